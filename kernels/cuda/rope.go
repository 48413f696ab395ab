package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) rope(op *kernels.Rope) error {
	x, pairs := op.X, op.Angles.Cols/2
	k := ptx.Rope{T: x.DType, Width: accessWidth(x, op.Angles)}
	if pairs%k.Width != 0 || op.HeadDim%k.Width != 0 {
		k.Width = 1
	}
	cols := x.Cols / op.HeadDim * pairs
	return d.launch(k, elementGrid(k, k.Width, x.Rows, cols), x, op.Angles, cols, pairs, op.HeadDim)
}
