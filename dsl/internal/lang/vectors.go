package lang

import (
	"math"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"gonum.org/v1/gonum/floats"

	"lmx/internal/table"
)

// listFunc is a function of a list of numbers. A null among them makes the result null.
func listFunc(result table.Type, f func([]float64) any) function.Function {
	params := []function.Parameter{{Name: "list", Type: cty.List(cty.Number)}}
	return ofKnown(params, function.StaticReturnType(CtyType(result)), func(args []cty.Value) (cty.Value, error) {
		xs := make([]float64, 0, args[0].LengthInt())
		for _, item := range args[0].Elements() {
			if item.IsNull() {
				return ToCty(nil, result), nil
			}
			xs = append(xs, float(item))
		}
		return ToCty(f(xs), result), nil
	})
}

func logSumExp(xs []float64) float64 {
	if len(xs) == 0 {
		return math.Inf(-1)
	}
	return floats.LogSumExp(xs)
}

var (
	logSumExpFunc = listFunc(table.Float.Type(), func(xs []float64) any { return table.Number(logSumExp(xs)) })

	softmaxFunc = listFunc(table.ListOf(table.Float.Type()), func(xs []float64) any {
		total := logSumExp(xs)
		return table.Map(xs, func(x float64) any { return table.Number(math.Exp(x - total)) })
	})

	argmaxFunc = listFunc(table.Int.Type(), func(xs []float64) any {
		if len(xs) == 0 {
			return nil
		}
		return int64(floats.MaxIdx(xs))
	})

	medianFunc = listFunc(table.Float.Type(), func(xs []float64) any {
		if slices.Sort(xs); len(xs) == 0 {
			return nil
		}
		return table.Number((xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2)
	})
)

var countFunc = ofKnown([]function.Parameter{{Name: "list", Type: cty.List(cty.Bool)}}, function.StaticReturnType(cty.Number),
	func(args []cty.Value) (cty.Value, error) {
		var count int64
		for _, item := range args[0].Elements() {
			if item.RawEquals(cty.True) {
				count++
			}
		}
		return cty.NumberIntVal(count), nil
	})
