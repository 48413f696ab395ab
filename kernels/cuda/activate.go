package cuda

import (
	"fmt"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) activate(op *kernels.Activate) error {
	x := op.X
	k := ptx.Activate{T: x.DType, Function: op.Function, Width: accessWidth(op.Out, x, op.Up)}
	if k.Formula() == "" {
		return fmt.Errorf("no GPU kernel computes activation %d", op.Function)
	}
	return d.launch(k, elementGrid(k, k.Width, x.Rows, x.Cols), op.Out, x, op.Up, x.Cols, op.Limit)
}
