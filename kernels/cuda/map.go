package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) mapElements(op *kernels.Map) error {
	k := ptx.Map{}
	d.pass(int(op.Function), op.Elements())
	for _, size := range op.Sizes[1:] {
		d.pass(size, ptx.Reciprocal(size))
	}
	for _, v := range [...]*kernels.View{&op.Out, &op.In[0], &op.In[1], &op.In[2]} {
		d.pass(pointer(v.Tensor), v.Steps[0], v.Steps[1], v.Steps[2], v.Steps[3])
	}
	return d.launch(k, grid{ceilDiv(op.Elements(), k.Threads()), 1, 1}, op.PickStep, op.PickCount)
}

func (d *device) reduce(op *kernels.Reduce) error {
	return d.launch(ptx.Reduce{Maximum: op.Maximum, Warps: warpsIf(op.X.Cols > 1024)}, grid{op.X.Rows, 1, 1}, op.Out, op.X, op.X.Cols)
}
