package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) embed(op *kernels.Embed) error {
	out, table := op.Out, d.matrix(op.Table)
	if table.DType == kernels.I8 {
		k := ptx.Int8Embed(d.compute)
		return d.launch(k, elementGrid(k, 1, out.Rows, out.Cols), out, table, pointer(scalesOf(op.Table)), op.IDs, out.Cols, op.Scale, op.Accumulate)
	}
	k := ptx.Embed{T: d.compute, Width: accessWidth(out, table)}
	return d.launch(k, elementGrid(k, k.Width, out.Rows, out.Cols), out, table, op.IDs, out.Cols, op.Scale, op.Accumulate)
}
