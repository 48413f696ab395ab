package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

// shortRun is the widest norm, such as one head's, that is left to a single warp.
const shortRun = 256

func (d *device) norm(op *kernels.Norm) error {
	x, width := op.X, op.Weight.Cols
	k := ptx.Norm{In: x.DType, Out: op.Out.DType, Width: accessWidth(op.Out, x, op.Weight, op.Bias), Long: width > shortRun}
	return d.launch(k, grid{x.Rows, x.Cols / width, 1}, op.Out, x, pointer(op.Weight), pointer(op.Bias), width, op.Epsilon, op.Center)
}
