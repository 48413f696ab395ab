package lang

import (
	"errors"
	"math/bits"
	"math/rand/v2"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime/tensor"
)

var lengthFunc = function.New(&function.Spec{
	Params: []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType, AllowDynamicType: true}},
	Type: func(args []cty.Value) (cty.Type, error) {
		t := args[0].Type()
		if _, isTable := PeekTable(args[0]); isTable || t == cty.String || t == cty.DynamicPseudoType || hasItems(t) || hasNames(t) || actsAsTensor(t) {
			return cty.Number, nil
		}
		return cty.NilType, function.NewArgErrorf(0, "%s has no length", describe(args[0]))
	},
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		v := args[0]
		switch t, isTable := PeekTable(v); {
		case isTable && t.Pending:
			return cty.UnknownVal(cty.Number), nil
		case isTable:
			return cty.NumberIntVal(int64(t.Len())), nil
		case actsAsTensor(v.Type()):
			if shape := AsTensor(v).Shape(); len(shape) > 0 && shape[0].Size != tensor.Unknown {
				return cty.NumberIntVal(int64(shape[0].Size)), nil
			}
			return cty.NilVal, function.NewArgErrorf(0, "%s has no length that is known here", describe(v))
		case v.Type() == cty.String:
			return cty.NumberIntVal(int64(len(graphemes(AsText(v))))), nil
		}
		return v.Length(), nil
	},
})

// ofKnown is a function whose result is unknown until all of its arguments are
// known through and through.
func ofKnown(params []function.Parameter, result function.TypeFunc, impl func([]cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{Params: params, Type: result, Impl: func(args []cty.Value, result cty.Type) (cty.Value, error) {
		if !cty.TupleVal(args).IsWhollyKnown() {
			return cty.UnknownVal(result), nil
		}
		return impl(args)
	}})
}

func numberOrNull(x float64) cty.Value { return ToCty(table.Number(x), table.Float.Type()) }

func float(v cty.Value) float64 {
	x, _ := v.AsBigFloat().Float64()
	return x
}

// mathFunc gives null where cty's own functions would panic on NaN.
func mathFunc(f func(...float64) float64, names ...string) function.Function {
	var params []function.Parameter
	for _, name := range names {
		params = append(params, function.Parameter{Name: name, Type: cty.Number})
	}
	return ofKnown(params, function.StaticReturnType(cty.Number), func(args []cty.Value) (cty.Value, error) {
		xs := make([]float64, len(args))
		for i, arg := range args {
			xs[i] = float(arg)
		}
		return numberOrNull(f(xs...)), nil
	})
}

func totalFunc(finish func(sum, count float64) float64) function.Function {
	return listFunc(table.Float.Type(), func(xs []float64) any {
		sum := 0.0
		for _, x := range xs {
			sum += x
		}
		return table.Number(finish(sum, float64(len(xs))))
	})
}

func answerFunc(result cty.Type, score func(answer string, golds []string) cty.Value) function.Function {
	params := []function.Parameter{{Name: "answer", Type: cty.String}, {Name: "golds", Type: cty.List(cty.String)}}
	return ofKnown(params, function.StaticReturnType(result), func(args []cty.Value) (cty.Value, error) {
		var golds []string
		for _, gold := range args[1].Elements() {
			if gold.IsNull() {
				return cty.NilVal, function.NewArgErrorf(1, "a gold answer is null")
			}
			golds = append(golds, AsText(gold))
		}
		return score(AsText(args[0]), golds), nil
	})
}

var seededParams = []function.Parameter{
	{Name: "list", Type: cty.List(cty.DynamicPseudoType)},
	{Name: "seed", Type: cty.DynamicPseudoType},
}

var shuffleFunc = ofKnown(seededParams,
	func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
	shuffle)

var choiceFunc = ofKnown(seededParams,
	func(args []cty.Value) (cty.Type, error) { return args[0].Type().ElementType(), nil },
	func(args []cty.Value) (cty.Value, error) {
		if args[0].LengthInt() == 0 {
			return cty.NilVal, errors.New("the list is empty")
		}
		draw, err := drawer(args[1])
		if err != nil {
			return cty.NilVal, err
		}
		return args[0].Index(cty.NumberIntVal(int64(draw(args[0].LengthInt())))), nil
	})

func shuffle(args []cty.Value) (cty.Value, error) {
	draw, err := drawer(args[1])
	if err != nil || args[0].LengthInt() == 0 {
		return args[0], err
	}
	items := args[0].AsValueSlice()
	for i := range items {
		j := i + draw(len(items)-i)
		items[i], items[j] = items[j], items[i]
	}
	return cty.ListVal(items), nil
}

// drawer returns a source of numbers below n. It uses only PCG's raw output,
// which no Go release may change.
func drawer(seed cty.Value) (func(n int) int, error) {
	v, err := FromCty(seed)
	source := rand.NewPCG(store.KeyOf("shuffle", v).Uint64(), 0)
	return func(n int) int {
		below, _ := bits.Mul64(source.Uint64(), uint64(n))
		return int(below)
	}, err
}
