package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) embed(op *kernels.Embed) error {
	out, table := op.Out, d.matrix(op.Table)
	k := ptx.Embed{T: d.compute, Width: accessWidth(out, table)}
	return d.launch(k, elementGrid(k, k.Width, out.Rows, out.Cols), out, table, op.IDs, out.Cols, op.Scale, op.Accumulate)
}
