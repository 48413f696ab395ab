package lang

import (
	"cmp"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"lmx/internal/table"
)

var rowsFunc = function.New(&function.Spec{
	Params: []function.Parameter{{Name: "table", Type: cty.DynamicPseudoType}},
	Type: func(args []cty.Value) (cty.Type, error) {
		t, ok := AsTable(args[0])
		if !ok {
			return cty.NilType, function.NewArgErrorf(0, "a table is required")
		}
		return cty.List(CtyType(t.RowType())), nil
	},
	Impl: func(args []cty.Value, result cty.Type) (cty.Value, error) {
		t, _ := AsTable(args[0])
		if t.Pending {
			return cty.UnknownVal(result), nil
		}
		return ToCty(table.Map(t.Rows(), t.Row), table.ListOf(t.RowType())), nil
	},
})

var lengthFunc = function.New(&function.Spec{
	Params: []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType, AllowDynamicType: true}},
	Type:   function.StaticReturnType(cty.Number),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		v := args[0]
		switch t, isTable := AsTable(v); {
		case isTable && t.Pending:
			return cty.UnknownVal(cty.Number), nil
		case isTable:
			return cty.NumberIntVal(int64(t.Len())), nil
		case v.Type() == cty.String:
			return stdlib.Strlen(v)
		case v.CanIterateElements():
			return v.Length(), nil
		}
		return cty.NilVal, function.NewArgErrorf(0, "%s has no length", describe(v))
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
	params := []function.Parameter{{Name: "list", Type: cty.List(cty.Number)}}
	return ofKnown(params, function.StaticReturnType(cty.Number), func(args []cty.Value) (cty.Value, error) {
		sum := 0.0
		for _, item := range args[0].Elements() {
			if item.IsNull() {
				return cty.NullVal(cty.Number), nil
			}
			sum += float(item)
		}
		return numberOrNull(finish(sum, float64(args[0].LengthInt()))), nil
	})
}

func textTestFunc(test func(text, part string) bool) function.Function {
	params := []function.Parameter{{Name: "text", Type: cty.String}, {Name: "part", Type: cty.String}}
	return ofKnown(params, function.StaticReturnType(cty.Bool), func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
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
			golds = append(golds, gold.AsString())
		}
		return score(args[0].AsString(), golds), nil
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
		list, err := shuffle(args)
		if err != nil {
			return cty.NilVal, err
		}
		return list.Index(cty.Zero), nil
	})

// shuffle ranks positions by a hash, so that the order owes nothing to the
// random generator of one Go release.
func shuffle(args []cty.Value) (cty.Value, error) {
	seed, err := FromCty(args[1])
	if err != nil || args[0].LengthInt() == 0 {
		return args[0], err
	}
	type ranked struct {
		rank string
		item cty.Value
	}
	items := args[0].AsValueSlice()
	order := make([]ranked, len(items))
	for i, item := range items {
		order[i] = ranked{table.ContentID("shuffle", seed, i), item}
	}
	slices.SortStableFunc(order, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for i := range order {
		items[i] = order[i].item
	}
	return cty.ListVal(items), nil
}
