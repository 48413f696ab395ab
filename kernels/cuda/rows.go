package cuda

import (
	"errors"
	"fmt"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

// These ops each take one launch over a tensor's rows.

func (d *device) activate(op *kernels.Activate) error {
	x := op.X
	k := ptx.Activate{T: x.DType, Function: op.Function, Width: accessWidth(op.Out, x, op.Up)}
	if k.Formula() == "" {
		return fmt.Errorf("no GPU kernel computes activation %d", op.Function)
	}
	return d.launch(k, elementGrid(k, k.Width, x.Rows, x.Cols), op.Out, x, op.Up, x.Cols, op.Limit)
}

func (d *device) add(op *kernels.Add) error {
	dst, src := op.Dst, op.Src
	k := ptx.Add{Width: accessWidth(dst, src)}
	return d.launch(k, elementGrid(k, k.Width, dst.Rows, dst.Cols), dst, src, dst.Cols)
}

func (d *device) copyRows(op *kernels.Copy) error {
	dst, src := op.Dst, op.Src
	k := ptx.Copy{In: src.DType, Out: dst.DType, Width: accessWidth(dst, src)}
	return d.launch(k, elementGrid(k, k.Width, op.Count(), src.Cols), dst, src, op.DstRows, op.SrcRows, src.Cols)
}

func (d *device) embed(op *kernels.Embed) error {
	out, table := op.Out, d.matrix(op.Table)
	if isCoded(op.Table) {
		return errors.New("an embedding cannot be in four bits")
	} else if table.DType == kernels.I8 {
		k := ptx.Int8Embed(d.compute)
		return d.launch(k, elementGrid(k, 1, out.Rows, out.Cols), out, table, pointer(scalesOf(op.Table)), op.IDs, out.Cols, op.Scale, op.Accumulate)
	}
	k := ptx.Embed{T: d.compute, Width: accessWidth(out, table)}
	return d.launch(k, elementGrid(k, k.Width, out.Rows, out.Cols), out, table, op.IDs, out.Cols, op.Scale, op.Accumulate)
}

func (d *device) hook(op *kernels.Hook) error {
	entries := op.Table.Rows
	return d.launch(ptx.Hook{T: op.X.DType}, grid{entries, 1, 1}, op.X, pointer(op.Table), entries, pointer(op.Vectors),
		op.Places, op.X.Cols, ptx.Reciprocal(op.X.Cols))
}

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

func (d *device) norm(op *kernels.Norm) error {
	x, width := op.X, op.Weight.Cols
	k := ptx.Norm{In: x.DType, Out: op.Out.DType, Width: accessWidth(op.Out, x, op.Weight, op.Bias), Warps: normWarps(width)}
	return d.launch(k, grid{x.Rows, x.Cols / width, 1}, op.Out, x, pointer(op.Weight), pointer(op.Bias), width, op.Epsilon, op.Center, op.GainOnly)
}

// normWarps gives a thread few columns, since a decoding step waits for each of its loads in turn.
// It depends on the width alone, and so a row's sum has one order.
func normWarps(width int) int {
	switch {
	case width <= 256:
		return ptx.NormWarps[0]
	case width <= 1024:
		return ptx.NormWarps[1]
	}
	return ptx.NormWarps[2]
}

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

func (d *device) storeKV(op *kernels.StoreKV) error {
	if err := d.requireCompute(op.K, op.V); err != nil {
		return err
	}
	k := ptx.StoreKV{T: d.compute, Width: accessWidth(op.K, op.V)}
	return d.launch(k, elementGrid(k, k.Width, op.K.Rows, op.K.Cols), op.Keys, op.Values, op.K, op.V, op.Slots, op.K.Cols, op.HeadDim)
}
