package cpu

import (
	"errors"
	"math"

	"lmx/kernels"
)

func (d *device) runTraining(op kernels.Op) error {
	switch op := op.(type) {
	case *kernels.Product:
		return d.multiply(op)
	case *kernels.Map:
		return d.mapElements(op)
	case *kernels.Reduce:
		return d.reduce(op)
	case *kernels.SumRows:
		return d.sumRows(op)
	case *kernels.Clear:
		return d.eachRow(alike(&op.X), op, op.X.Rows, 4*op.X.Cols, clearRow)
	case *kernels.Dropout:
		return d.eachRow(alike(&op.X, &op.Out), op, op.X.Rows, 12*op.X.Cols, dropoutRow)
	case *kernels.NormGradient:
		return d.normGradient(op)
	case *kernels.ActivateGradient:
		return d.activateGradient(op)
	case *kernels.DenseAttention:
		return d.denseAttention(op, nil)
	case *kernels.DenseAttentionGradient:
		return d.denseAttention(&op.Attention, op)
	case *kernels.AttentionSoftmaxGradient:
		return d.attentionSoftmaxGradient(op)
	case *kernels.RouteGradient:
		return d.eachRow(alike(&op.DLogits, &op.DWeights, &op.Route.Logits, &op.Route.Weights), op, op.DLogits.Rows, 32*op.DLogits.Cols, routeGradientRow)
	case *kernels.CombineGradient:
		return d.combineGradient(op)
	case *kernels.ExpertProduct:
		return d.expertProduct(op)
	case *kernels.CrossEntropy:
		c := alike(&op.X)
		c.floats("Losses", &op.Losses, op.X.Rows, 1)
		c.indices("Targets", &op.Targets, op.X.Rows, 0, op.X.Cols)
		return d.eachRow(c, op, op.X.Rows, 24*op.X.Cols, crossEntropyRow)
	case *kernels.SumSquares:
		c := alike(&op.X)
		c.floats("Out", &op.Out, op.X.Rows, 1)
		return d.eachRow(c, op, op.X.Rows, 4*op.X.Cols, sumSquaresRow)
	case *kernels.AdamW:
		return d.eachRow(alike(&op.Value, &op.Mean, &op.Square, &op.Gradient), op, op.Value.Rows, 32*op.Value.Cols, adamWRow)
	}
	return errors.ErrUnsupported
}

// alike checks tensors of floats that have one shape.
func alike(tensors ...*kernels.Tensor) (c checker) {
	for _, t := range tensors {
		c.floats("an operand", t, tensors[0].Rows, tensors[0].Cols)
	}
	return c
}

// times is dst = a × b.
func (w *worker) times(dst, a, b []float32) { w.Normalize(dst, a, b, nil, 0, 1) }

// drop applies part of a row of a mask, from a column on.
func (w *worker) drop(dst, x []float32, mask kernels.Mask, row, col int, scale float32) {
	w.Training.Drop(dst, x, mask.Key(row, col), mask.Threshold(), scale*mask.Gain())
}

func clearRow(_ *worker, o kernels.Op, row int) { clear(floatRow(&o.(*kernels.Clear).X, row)) }

func dropoutRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Dropout)
	w.drop(floatRow(&op.Out, row), floatRow(&op.X, row), op.Mask, row, 0, op.Scale)
}

// sumCols is how many columns of a group make a task of SumRows, so that one large group is shared too.
const sumCols = 256

func (d *device) sumRows(op *kernels.SumRows) error {
	c := alike(&op.Src)
	c.floats("Dst", &op.Dst, op.Dst.Rows, op.Src.Cols)
	c.tensor("Groups", &op.Groups, kernels.I32, op.Groups.Rows, kernels.GroupColumns)
	c.indices("Members", &op.Members, op.Members.Rows, 0, op.Src.Rows)
	for i := 0; i < op.Groups.Rows && c.err == nil; i++ {
		group := intRow(&op.Groups, i)
		c.index("a group's row", int(group[kernels.GroupRow]), 0, op.Dst.Rows)
		c.index("a group's first member", int(group[kernels.GroupFirst]), 0, op.Members.Rows-int(group[kernels.GroupCount])+1)
	}
	members := 1 + op.Members.Rows/max(1, op.Groups.Rows)
	return d.eachRow(c, op, op.Groups.Rows*ceilDiv(op.Src.Cols, sumCols), 4*members*sumCols, sumRowsPart)
}

func sumRowsPart(w *worker, o kernels.Op, task int) {
	op := o.(*kernels.SumRows)
	parts := ceilDiv(op.Src.Cols, sumCols)
	group, first := intRow(&op.Groups, task/parts), task%parts*sumCols
	sum := grow(&w.floats, min(sumCols, op.Src.Cols-first))
	clear(sum)
	for i := range int(group[kernels.GroupCount]) {
		w.AddScaled(sum, floatRow(&op.Src, indexAt(&op.Members, int(group[kernels.GroupFirst])+i))[first:], 1)
	}
	if dst := floatRow(&op.Dst, int(group[kernels.GroupRow]))[first:][:len(sum)]; op.Accumulate {
		w.AddScaled(dst, sum, op.Scale)
	} else {
		w.Affine(dst, sum, 0, op.Scale)
	}
}

func (d *device) normGradient(op *kernels.NormGradient) error {
	c, width := alike(&op.X, &op.DOut, &op.DX), op.Weight.Cols
	c.optional("Terms", &op.Terms, op.X.Rows, op.X.Cols)
	c.floats("Weight", &op.Weight, 1, width)
	c.require(width > 0 && op.X.Cols%width == 0, "rows that are a multiple of the weight's width")
	return d.eachRow(c, op, op.X.Rows, 24*op.X.Cols, normGradientRow)
}

func normGradientRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.NormGradient)
	weight, width := floatRow(&op.Weight, 0), op.Weight.Cols
	memory := grow(&w.floats, 3*width)
	normal, weighted, spare := memory[:width], memory[width:2*width], memory[2*width:]
	for first := 0; first < op.X.Cols; first += width {
		run := func(t *kernels.Tensor) []float32 { return floatRow(t, row)[first:][:width] }
		w.times(weighted, run(&op.DOut), weight)
		if op.GainOnly {
			copy(normal, run(&op.X))
		} else {
			w.throughNormalization(op, weighted, normal, spare, run(&op.X))
		}
		if op.Terms.Present() {
			w.times(run(&op.Terms), run(&op.DOut), normal)
		}
		if op.Accumulate {
			w.AddScaled(run(&op.DX), weighted, 1)
		} else {
			copy(run(&op.DX), weighted)
		}
	}
}

// throughNormalization sets normal to x normalised, and turns its gradient d into x's.
func (w *worker) throughNormalization(op *kernels.NormGradient, d, normal, spare, x []float32) {
	width := float32(len(x))
	var mean, dMean float32
	if op.Center {
		mean, dMean = w.Sum(x)/width, w.Sum(d)/width
	}
	scale := float32(1 / math.Sqrt(float64(w.SumSquares(x, mean))/float64(width)+float64(op.Epsilon)))
	w.Affine(normal, x, mean, scale)
	w.Affine(d, d, dMean, scale)
	w.times(spare, d, normal)
	w.AddScaled(d, normal, -w.Sum(spare)/width)
}

func (d *device) activateGradient(op *kernels.ActivateGradient) error {
	c := alike(&op.X, &op.DOut, &op.DX)
	if op.Up.Present() {
		c.floats("Up", &op.Up, op.X.Rows, op.X.Cols)
		c.floats("DUp", &op.DUp, op.X.Rows, op.X.Cols)
	}
	c.require(op.Function >= kernels.SiLU && int(op.Function) < len(d.Activate), "a known function")
	return d.eachRow(c, op, op.X.Rows, 24*op.X.Cols, activateGradientRow)
}

func activateGradientRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.ActivateGradient)
	x, dOut, dX := floatRow(&op.X, row), floatRow(&op.DOut, row), floatRow(&op.DX, row)
	if op.Up.Present() {
		up, dUp := floatRow(&op.Up, row), floatRow(&op.DUp, row)
		w.Activate[op.Function](dUp, x, dOut, op.Limit)
		if op.Function == kernels.ClampedSwiGLU {
			w.Training.Slope[kernels.Clamp](dUp, up, dUp, op.Limit)
		}
		w.times(dX, dOut, w.gain(op.Function, up, op.Limit))
		dOut = dX
	}
	w.Training.Slope[op.Function](dX, x, dOut, op.Limit)
}

func crossEntropyRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.CrossEntropy)
	x, target := floatRow(&op.X, row), indexAt(&op.Targets, row)
	top, chosen, total := w.Maximum(x), x[target], 0.0
	for first := 0; first < len(x); first += logitBlock {
		block := x[first:min(first+logitBlock, len(x))]
		total += float64(w.ExpSum(block, block, top, 1))
	}
	floatRow(&op.Losses, row)[0] = float32(math.Log(total) + float64(top) - float64(chosen))
	chosen = float32((float64(x[target])/total - 1) * float64(op.Scale))
	w.Affine(x, x, 0, float32(float64(op.Scale)/total))
	x[target] = chosen
}

func sumSquaresRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.SumSquares)
	floatRow(&op.Out, row)[0] = w.SumSquares(floatRow(&op.X, row), 0)
}

func adamWRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.AdamW)
	w.Training.AdamW(floatRow(&op.Value, row), floatRow(&op.Mean, row), floatRow(&op.Square, row), floatRow(&op.Gradient, row), &op.AdamWStep)
}
