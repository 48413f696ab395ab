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

func (d *device) ropeAndStore(op *kernels.RopeAndStore) error {
	k, x, pairs := ptx.RopeStore{T: d.compute}, op.QKV, op.Angles.Cols/2
	if d.compute == kernels.F32 || pairs%k.Width() != 0 || !aligned(k.Width(), op.Out, x, op.Angles) {
		return d.runAll(op.Parts(&d.fusionParts))
	}
	_, keyWidth := op.Widths()
	return d.launch(k, elementGrid(k, k.Width(), x.Rows, x.Cols), op.Out, x, op.Angles, op.Keys, op.Values, op.Slots, x.Cols, keyWidth, pairs, op.HeadDim)
}
