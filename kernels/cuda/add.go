package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) add(op *kernels.Add) error {
	dst, src := op.Dst, op.Src
	k := ptx.Add{Width: accessWidth(dst, src)}
	return d.launch(k, elementGrid(k, k.Width, dst.Rows, dst.Cols), dst, src, dst.Cols)
}
