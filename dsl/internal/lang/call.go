package lang

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// adapters ready each argument of a function, before cty converts it to the parameter's type.
// Functions that only pass objects on need none, and so keep them sparse.
var adapters = map[string]func(cty.Value) cty.Value{
	"keys": opened, "values": opened, "length": opened, "lookup": opened, "rows": opened, "highest": opened, "top": opened,
	"format": whollyOpened, "formatlist": whollyOpened, "jsonencode": whollyOpened,
	"distinct": listed, "sort": listed, "tolist": listed, "toset": listed, "setproduct": listed,
}

// comparesItems names the functions that compare all the items of their arguments with each other.
var comparesItems = map[string]bool{
	"distinct": true, "sort": true, "toset": true, "setunion": true, "setintersection": true, "setsubtract": true,
}

// call is the meaning of a function call.
func call(e *hclsyntax.FunctionCallExpr) meaning {
	f, exists := functionsByName[e.Name]
	ofTensors, isOfTensors := tensorFunctionsByName[e.Name]
	if !isOfTensors && (!exists || hidesErrors(e) || len(e.Args) == 0) {
		return e.Value
	}
	var params []function.Parameter
	if exists {
		if params = f.Params(); f.VarParam() != nil {
			params = append(params, *f.VarParam())
		}
	}
	shortcut, adapt := shortcutFor(e), adapterOf(e.Name, params)
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		args, diags := evaluateAll(e.Args, scope)
		if diags.HasErrors() {
			return cty.DynamicVal, diags
		}
		if !slices.ContainsFunc(args, func(v cty.Value) bool { return actsAsTensor(v.Type()) }) {
			if v, ok := shortcut(scope, args); ok {
				return v, nil
			}
		}
		run := *e
		if e.ExpandFinal {
			last := len(args) - 1
			args[last], _ = asLists(args[last]) // HCL refuses what is no list
			if hasItems(args[last].Type()) && args[last].IsKnown() && !args[last].IsNull() {
				args, run.ExpandFinal = append(args[:last], args[last].AsValueSlice()...), false
			}
		}
		if isOfTensors && run.ExpandFinal && (!exists || holdsType(cty.TupleVal(args).Type(), actsAsTensor)) {
			return UnknownTensor, nil
		} else if isOfTensors && takesTensors(e.Name, args) {
			return callTensors(ofTensors.impl, args, ofTensors.Call, e.Range())
		}
		for i := range args {
			var err error
			if args[i], err = plainArgument(e.Name, params[min(i, len(params)-1)], args[i]); err != nil {
				return cty.DynamicVal, Errorf(e.Range(), "Wrong type", "In %s(), %v.", e.Name, err)
			}
		}
		if comparesItems[e.Name] && !run.ExpandFinal {
			if err := checkItemsComparable(args); err != nil {
				return cty.DynamicVal, Errorf(e.Range(), "Wrong type", "Here %s() compares %v.", e.Name, err)
			}
		}
		run.Args = make([]hclsyntax.Expression, len(args))
		for i, arg := range args {
			run.Args[i] = evaluated(e.Args[min(i, len(e.Args)-1)], adapt(i, arg), nil)
		}
		v, diags := run.Value(scope)
		if isOfTensors {
			v = unlessUntyped(v, args...)
		}
		return v, diags
	}
}

// hidesErrors reports whether a call evaluates its own arguments, and outlives their errors.
func hidesErrors(e *hclsyntax.FunctionCallExpr) bool { return e.Name == "try" || e.Name == "can" }

func adapterOf(name string, params []function.Parameter) func(i int, arg cty.Value) cty.Value {
	if adapt := adapters[name]; adapt != nil {
		return func(_ int, arg cty.Value) cty.Value { return adapt(arg) }
	}
	return func(i int, arg cty.Value) cty.Value {
		if params[min(i, len(params)-1)].Type.IsCollectionType() {
			return listed(arg)
		}
		return arg
	}
}

// plainArgument readies an argument for a function that knows no tensors. Most take one as numbers, and a few just pass it on.
func plainArgument(name string, param function.Parameter, v cty.Value) (cty.Value, error) {
	switch {
	case !holdsType(v.Type(), actsAsTensor):
		return v, nil
	case name == "merge" || name == "length" || name == "lookup" && hasNames(v.Type()):
		return v, nil
	case name == "coalesce" && v.IsNull():
		return cty.NullVal(cty.DynamicPseudoType), nil
	case name == "coalesce" || name == "lookup":
		return withoutShapes(v), nil
	case param.Type.IsPrimitiveType() || slices.Contains([]string{"format", "tostring", "tonumber"}, name):
		return transformTensors(v, asNumber)
	case actsAsTensor(v.Type()) || name == "jsonencode":
		return Listed(v)
	case param.Type.Equals(cty.List(cty.Number)):
		return transformTensors(v, asNumber)
	}
	return withoutShapes(v), nil
}

func checkItemsComparable(lists []cty.Value) error {
	first := cty.DynamicPseudoType
	for _, list := range lists {
		for _, t := range itemTypes(list.Type()) {
			if err := checkComparable(first, t); err != nil {
				return err
			}
			if first == cty.DynamicPseudoType {
				first = t
			}
		}
	}
	return nil
}

// itemTypes returns the types that a list's items have.
func itemTypes(t cty.Type) []cty.Type {
	if t.IsTupleType() {
		return t.TupleElementTypes()
	}
	return []cty.Type{elementType(t)}
}
