package plain

import (
	"fmt"
	"math"

	"lmx/kernels"
)

func (d device) runTraining(op kernels.Op) error {
	switch op := op.(type) {
	case *kernels.Product:
		d.product(op)
	case *kernels.Map:
		mapElements(op)
	case *kernels.Reduce:
		reduce(op)
	case *kernels.SumRows:
		sumRows(op)
	case *kernels.Clear:
		zero(op.X)
	case *kernels.Dropout:
		fill(op.Out, false, func(i, c int) float64 { return get(op.X, i, c) * float64(op.Scale) * float64(op.Mask.Factor(i, c)) })
	case *kernels.NormGradient:
		normGradient(op)
	case *kernels.ActivateGradient:
		activateGradient(op)
	case *kernels.DenseAttention:
		denseAttention(op)
	case *kernels.DenseAttentionGradient:
		denseAttentionGradient(op)
	case *kernels.AttentionSoftmaxGradient:
		attentionSoftmaxGradient(op)
	case *kernels.RouteGradient:
		routeGradient(op)
	case *kernels.CombineGradient:
		combineGradient(op)
	case *kernels.ExpertProduct:
		d.expertProduct(op)
	case *kernels.CrossEntropy:
		crossEntropy(op)
	case *kernels.SumSquares:
		fill(op.Out, false, func(i, _ int) float64 { return dot(getRow(op.X, i), getRow(op.X, i)) })
	case *kernels.AdamW:
		adamW(op)
	default:
		return fmt.Errorf("plain: unknown op %T", op)
	}
	return nil
}

// fill sets each element of a tensor, or adds to it.
func fill(t kernels.Tensor, accumulate bool, value func(row, col int) float64) {
	for row := range t.Rows {
		for col := range t.Cols {
			sum := value(row, col)
			if accumulate {
				sum += get(t, row, col)
			}
			put(t, row, col, sum)
		}
	}
}

func (d device) product(op *kernels.Product) {
	b := op.B
	if !b.Present() {
		b = d.matrix(op.W)
	}
	rows, cols := d.factor(op.A, op.TransposeA), d.factor(b, !op.TransposeB)
	fill(op.Out, op.Accumulate, func(i, j int) float64 {
		if op.Bias.Present() {
			return dot(rows[i], cols[j]) + get(op.Bias, 0, j)
		}
		return dot(rows[i], cols[j])
	})
}

// factor returns a tensor's rows or its columns, rounded as a Product reads them.
func (d device) factor(t kernels.Tensor, columns bool) [][]float64 {
	lines, dtype := make([][]float64, t.Rows), d.compute
	if columns {
		lines = make([][]float64, t.Cols)
	}
	var rounded [4]byte
	for row := range t.Rows {
		for col, value := range getRow(t, row) {
			line := row
			if columns {
				line = col
			}
			dtype.Put(rounded[:], 0, float32(value))
			lines[line] = append(lines[line], float64(dtype.Get(rounded[:], 0)))
		}
	}
	return lines
}

func sumRows(op *kernels.SumRows) {
	for group := range op.Groups.Rows {
		field := func(column int) int { return getInt(op.Groups, group, column) }
		fill(op.Dst.SliceRows(field(kernels.GroupRow), 1), op.Accumulate, func(_, c int) (sum float64) {
			for i := range field(kernels.GroupCount) {
				sum += get(op.Src, getInt(op.Members, field(kernels.GroupFirst)+i, 0), c)
			}
			return sum * float64(op.Scale)
		})
	}
}

func mean(x []float64) (sum float64) {
	for _, value := range x {
		sum += value / float64(len(x))
	}
	return sum
}

func normGradient(op *kernels.NormGradient) {
	width := op.Weight.Cols
	for i := range op.X.Rows {
		for first := 0; first < op.X.Cols; first += width {
			run := func(t kernels.Tensor) kernels.Tensor { return t.SliceRows(i, 1).SliceCols(first, width) }
			x, dOut, weighted := getRow(run(op.X), 0), getRow(run(op.DOut), 0), getRow(op.Weight, 0)
			for c := range weighted {
				weighted[c] *= dOut[c]
			}
			if op.Center && !op.GainOnly {
				xMean, weightedMean := mean(x), mean(weighted)
				for c := range x {
					x[c], weighted[c] = x[c]-xMean, weighted[c]-weightedMean
				}
			}
			variance := dot(x, x)/float64(width) + float64(op.Epsilon)
			along := dot(weighted, x) / float64(width) / variance
			if op.GainOnly {
				variance, along = 1, 0
			}
			if op.Terms.Present() {
				fill(run(op.Terms), false, func(_, c int) float64 { return dOut[c] * x[c] / math.Sqrt(variance) })
			}
			fill(run(op.DX), op.Accumulate, func(_, c int) float64 { return (weighted[c] - along*x[c]) / math.Sqrt(variance) })
		}
	}
}

func activateGradient(op *kernels.ActivateGradient) {
	limit := float64(op.Limit)
	fill(op.DX, false, func(i, c int) float64 {
		x, dOut := get(op.X, i, c), get(op.DOut, i, c)
		if op.Up.Present() {
			factor, derivative := gain(op.Function, get(op.Up, i, c), limit)
			put(op.DUp, i, c, dOut*apply(op.Function, x, limit)*derivative)
			dOut *= factor
		}
		return dOut * slope(op.Function, x, limit)
	})
}

// slope is the derivative of apply. At a corner it is what PyTorch takes.
func slope(f kernels.Function, x, limit float64) float64 {
	switch f {
	case kernels.SiLU:
		sigmoid := 1 / (1 + math.Exp(-x))
		return sigmoid * (1 + x*(1-sigmoid))
	case kernels.GELU:
		return math.Erfc(-x/math.Sqrt2)/2 + x*math.Exp(-x*x/2)/math.Sqrt(2*math.Pi)
	case kernels.GELUTanh:
		c := math.Sqrt(2 / math.Pi)
		tanh := math.Tanh(c * (x + 0.044715*x*x*x))
		return (1+tanh)/2 + x/2*(1-tanh*tanh)*c*(1+3*0.044715*x*x)
	case kernels.Tanh:
		return 1 - math.Pow(math.Tanh(x/limit), 2)
	case kernels.ClampedSwiGLU:
		if x > limit {
			return 0
		}
		return slope(kernels.SiLU, kernels.SwiGLUSlope*x, 0)
	}
	if f == kernels.ReLU && x > 0 || f == kernels.Clamp && math.Abs(x) <= limit {
		return 1
	}
	return 0
}

func crossEntropy(op *kernels.CrossEntropy) {
	for i := range op.X.Rows {
		x, target := getRow(op.X, i), getInt(op.Targets, i, 0)
		total := logSumExp(x)
		put(op.Losses, i, 0, total-x[target])
		for c, value := range x {
			gradient := math.Exp(value - total)
			if c == target {
				gradient--
			}
			put(op.X, i, c, gradient*float64(op.Scale))
		}
	}
}

func adamW(op *kernels.AdamW) {
	approach := func(moment kernels.Tensor, i, c int, goal float64, gain float32) float64 {
		value := get(moment, i, c) + float64(gain)*(goal-get(moment, i, c))
		if math.Abs(value) < kernels.SmallestMoment {
			value = 0
		}
		put(moment, i, c, value)
		return value
	}
	fill(op.Value, false, func(i, c int) float64 {
		g := float64(op.GradientScale) * get(op.Gradient, i, c)
		mean, square := approach(op.Mean, i, c, g, op.MeanGain), approach(op.Square, i, c, g*g, op.SquareGain)
		return float64(op.Shrink)*get(op.Value, i, c) - float64(op.Rate)*mean/(math.Sqrt(square)+float64(op.Epsilon))
	})
}
