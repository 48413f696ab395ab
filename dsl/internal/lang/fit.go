package lang

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"lmx/internal/simplex"
)

func numbersOf(args []cty.Value, i int) (xs []float64, _ error) {
	for _, item := range args[i].Elements() {
		if item.IsNull() {
			return nil, function.NewArgErrorf(i, "the list holds a null")
		}
		xs = append(xs, float(item))
	}
	return xs, nil
}

var nucleusFunc = ofKnown(
	[]function.Parameter{{Name: "probabilities", Type: cty.List(cty.Number)}, {Name: "p", Type: cty.Number}},
	function.StaticReturnType(cty.Number),
	func(args []cty.Value) (cty.Value, error) {
		probabilities, err := numbersOf(args, 0)
		return cty.NumberIntVal(int64(simplex.Nucleus(probabilities, float(args[1])))), err
	})

var linearFitFunc = ofKnown(
	[]function.Parameter{{Name: "xs", Type: cty.List(cty.Number)}, {Name: "ys", Type: cty.List(cty.Number)}},
	function.StaticReturnType(cty.Object(map[string]cty.Type{"slope": cty.Number, "intercept": cty.Number, "r2": cty.Number})),
	func(args []cty.Value) (cty.Value, error) {
		xs, err := numbersOf(args, 0)
		if err != nil {
			return cty.NilVal, err
		}
		ys, err := numbersOf(args, 1)
		if err != nil {
			return cty.NilVal, err
		}
		if len(xs) != len(ys) {
			return cty.NilVal, function.NewArgErrorf(1, "there are %d xs and %d ys", len(xs), len(ys))
		}
		null := cty.NullVal(cty.Number)
		fit := map[string]cty.Value{"slope": null, "intercept": null, "r2": null}
		if len(xs) > 0 && floats.Min(xs) < floats.Max(xs) {
			intercept, slope := stat.LinearRegression(xs, ys, nil, false)
			fit["slope"], fit["intercept"], fit["r2"] = numberOrNull(slope), numberOrNull(intercept), numberOrNull(stat.RSquared(xs, ys, nil, intercept, slope))
		}
		return cty.ObjectVal(fit), nil
	})
