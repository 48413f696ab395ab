package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) storeKV(op *kernels.StoreKV) error {
	if err := d.requireCompute(op.K, op.V); err != nil {
		return err
	}
	k := ptx.StoreKV{T: d.compute, Width: accessWidth(op.K, op.V)}
	return d.launch(k, elementGrid(k, k.Width, op.K.Rows, op.K.Cols), op.Keys, op.Values, op.K, op.V, op.Slots, op.K.Cols, op.HeadDim)
}
