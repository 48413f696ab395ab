package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) copyRows(op *kernels.Copy) error {
	dst, src := op.Dst, op.Src
	k := ptx.Copy{In: src.DType, Out: dst.DType, Width: accessWidth(dst, src)}
	return d.launch(k, elementGrid(k, k.Width, op.Count(), src.Cols), dst, src, op.DstRows, op.SrcRows, src.Cols)
}
