package plain

import (
	"math"

	"lmx/kernels"
)

func mapElements(op *kernels.Map) {
	for n := range op.Elements() {
		column := func(v kernels.View) (column int) {
			for axis, rest := kernels.MapAxes-1, n; axis >= 0; axis-- {
				column, rest = column+rest%op.Sizes[axis]*v.Steps[axis], rest/op.Sizes[axis]
			}
			return column
		}
		var in [3]float64
		for i := range op.Function.Operands() {
			in[i] = get(op.In[i].Tensor, 0, column(op.In[i]))
		}
		value := math.NaN()
		switch b := in[1]; {
		case op.Function == kernels.FromInteger:
			value = float64(getInt(op.In[0].Tensor, 0, column(op.In[0])))
		case op.Function != kernels.Pick:
			value = scalar(op.Function, in[0], b, in[2])
		case b == math.Floor(b) && b >= 0 && b < float64(op.PickCount):
			value = get(op.In[0].Tensor, 0, column(op.In[0])+int(b)*op.PickStep)
		}
		put(op.Out.Tensor, 0, column(op.Out), value)
	}
}

func scalar(f kernels.Scalar, a, b, c float64) float64 {
	choose := func(condition bool, yes, no float64) float64 {
		if condition {
			return yes
		}
		return no
	}
	return [kernels.Scalars]float64{
		kernels.Identity: a, kernels.Floor: math.Floor(a), kernels.Sqrt: math.Sqrt(a), kernels.Exp: math.Exp(a), kernels.Log: math.Log(a),
		kernels.Logistic: 1 / (1 + math.Exp(-a)), kernels.HyperbolicTangent: math.Tanh(a),
		kernels.Plus: a + b, kernels.Minus: a - b, kernels.Times: a * b, kernels.Over: a / b, kernels.Greatest: max(a, b), kernels.Least: min(a, b),
		kernels.Less: choose(a < b, 1, 0), kernels.AtMost: choose(a <= b, 1, 0), kernels.Equal: choose(a == b, 1, 0),
		kernels.Where: choose(a != 0, b, c),
	}[f]
}

func reduce(op *kernels.Reduce) {
	for row := range op.X.Rows {
		result := get(op.X, row, 0)
		for _, x := range getRow(op.X, row)[1:] {
			if op.Maximum {
				result = max(result, x)
			} else {
				result += x
			}
		}
		put(op.Out, row, 0, result)
	}
}
