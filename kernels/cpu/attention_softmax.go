package cpu

import (
	"math"

	"lmx/kernels"
)

// exponentials replaces a head's scores with exp(score − top). Their total has the head's sink in it, if there are sinks.
func (w *worker) exponentials(scores []float32, sinks *kernels.Tensor, head int) (top, total float32) {
	top = max(w.Maximum(scores), -math.MaxFloat32) // −Inf less itself would be NaN
	if !sinks.Present() {
		return top, w.ExpSum(scores, scores, top, 1)
	}
	sink := floatRow(sinks, 0)[head]
	top = max(top, sink)
	return top, w.ExpSum(scores, scores, top, 1) + float32(math.Exp(float64(sink-top)))
}

func (d *device) attentionSoftmax(op *kernels.AttentionSoftmax) error {
	c := alike(&op.X)
	c.require(op.Heads > 0 && op.X.Cols%op.Heads == 0, "a run of keys for each head")
	c.optional("Sinks", &op.Sinks, 1, op.Heads)
	c.tensor("Visible", &op.Visible, kernels.I32, op.X.Rows, 2)
	for i := 0; i < op.X.Rows && c.err == nil; i++ {
		visible := intRow(&op.Visible, i)
		c.index("the end of the keys in sight", int(visible[1]), 1, op.X.Cols/op.Heads+1)
		c.index("the first key in sight", int(visible[0]), 0, int(visible[1]))
	}
	return d.eachRow(c, op, op.X.Rows, 24*op.X.Cols, softmaxRow)
}

func softmaxRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.AttentionSoftmax)
	visible, keys := intRow(&op.Visible, row), op.X.Cols/op.Heads
	for head := range op.Heads {
		run := floatRow(&op.X, row)[head*keys:][:keys]
		clear(run[:visible[0]])
		clear(run[visible[1]:])
		seen := run[visible[0]:visible[1]]
		if _, total := w.exponentials(seen, &op.Sinks, head); total != 0 {
			w.Affine(seen, seen, 0, 1/total)
		}
	}
}

func (d *device) attentionSoftmaxGradient(op *kernels.AttentionSoftmaxGradient) error {
	c := alike(&op.D, &op.Weights)
	c.require(op.Heads > 0 && op.D.Cols%op.Heads == 0, "a run of keys for each head")
	return d.eachRow(c, op, op.D.Rows, 8*op.D.Cols, softmaxGradientRow)
}

func softmaxGradientRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.AttentionSoftmaxGradient)
	keys := op.D.Cols / op.Heads
	terms := grow(&w.floats, keys)[:keys]
	for head := range op.Heads {
		d, weights := floatRow(&op.D, row)[head*keys:][:keys], floatRow(&op.Weights, row)[head*keys:][:keys]
		w.times(terms, d, weights)
		w.Affine(d, d, w.Sum(terms), 1)
		w.times(d, d, weights)
	}
}
