package autograd

import (
	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

func (t *Tape) clone(x *value) *value {
	y := t.newValue(x.Rows, x.Cols, x.tracked)
	t.pass.Add(&kernels.Copy{Dst: y.Tensor, Src: x.Tensor})
	t.onReturn(y, func(d kernels.Tensor) { t.flow(x, d) })
	return y
}

// keep copies activations that are about to be changed in place.
func (t *Tape) keep(x kernels.Tensor) kernels.Tensor {
	kept := t.newValue(x.Rows, x.Cols, false).Tensor
	t.pass.Add(&kernels.Copy{Dst: kept, Src: x})
	return kept
}

// add is sum += x.
func (t *Tape) add(sum, x *value) {
	t.pass.Add(&kernels.Add{Dst: sum.Tensor, Src: x.Tensor})
	sum.tracked = sum.tracked || x.tracked
	t.onReturn(sum, func(d kernels.Tensor) { t.flow(x, d) })
}

// dropout works in place.
func (t *Tape) dropout(x *value, rate float32) {
	if rate > 0 {
		t.scale(x, 1, t.mask(rate))
	}
}

func (t *Tape) scale(x *value, factor float32, mask kernels.Mask) {
	apply := func(x kernels.Tensor) { t.pass.Add(&kernels.Dropout{Out: x, X: x, Mask: mask, Scale: factor}) }
	apply(x.Tensor)
	t.onReturn(x, apply)
}

// norm returns x itself for a nil Norm.
func (t *Tape) norm(n *nn.Norm, x *value) *value {
	if n == nil {
		return x
	}
	y := t.newValue(x.Rows, x.Cols, x.tracked || t.Vectors[n.Weight.Buffer] != nil)
	t.pass.Add(&kernels.Norm{Out: y.Tensor, X: x.Tensor, Weight: n.Weight, Bias: n.Bias, Epsilon: n.Epsilon, Center: n.Center})
	t.onReturn(y, func(d kernels.Tensor) {
		dX, accumulate := t.sum(x)
		t.normGradient(n, x.Tensor, d, dX, accumulate)
	})
	return y
}

// normColumns normalises some of x's columns in place.
func (t *Tape) normColumns(n *nn.Norm, x *value, first, cols int) {
	if n == nil {
		return
	}
	before := t.keep(x.SliceCols(first, cols))
	t.pass.Add(&kernels.Norm{Out: x.SliceCols(first, cols), X: before, Weight: n.Weight, Bias: n.Bias, Epsilon: n.Epsilon, Center: n.Center})
	t.onReturn(x, func(d kernels.Tensor) {
		t.normGradient(n, before, d.SliceCols(first, cols), d.SliceCols(first, cols), false)
	})
}

func (t *Tape) normGradient(n *nn.Norm, x, d, dX kernels.Tensor, accumulate bool) {
	if bias := t.Vectors[n.Bias.Buffer]; bias != nil {
		t.sumRows(bias, d)
	}
	op := &kernels.NormGradient{DX: dX, DOut: d, X: x, Weight: n.Weight, Epsilon: n.Epsilon, Center: n.Center, Accumulate: accumulate}
	t.pass.Add(op)
	if weight := t.Vectors[n.Weight.Buffer]; weight != nil {
		op.Terms = t.floats(x.Rows, x.Cols)
		runs := op.Terms
		runs.Rows, runs.Cols, runs.Stride = x.Rows*x.Cols/n.Weight.Cols, n.Weight.Cols, n.Weight.Cols
		t.sumRows(weight, runs)
		t.heap.free(op.Terms)
	}
}

// activate returns f(x), or if gated f(x's left half) × its right half. Nothing else may read x.
func (t *Tape) activate(x *value, f kernels.Function, limit float32, gated bool) *value {
	halves := func(x kernels.Tensor) (gate, up kernels.Tensor) {
		if gated {
			return x.SliceCols(0, x.Cols/2), x.SliceCols(x.Cols/2, x.Cols/2)
		}
		return x, up
	}
	gate, up := halves(x.Tensor)
	y := t.newValue(gate.Rows, gate.Cols, x.tracked)
	t.pass.Add(&kernels.Activate{Out: y.Tensor, X: gate, Up: up, Function: f, Limit: limit})
	t.onReturn(y, func(d kernels.Tensor) {
		if gated {
			t.sum(x)
		} else {
			x.gradient, y.gradient = d, kernels.Tensor{}
		}
		dGate, dUp := halves(x.gradient)
		t.pass.Add(&kernels.ActivateGradient{DX: dGate, DUp: dUp, DOut: d, X: gate, Up: up, Function: f, Limit: limit})
	})
	return y
}
