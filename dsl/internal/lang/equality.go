package lang

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// CompareByContent gives the == and != under a node lmx's meaning. In HCL's own, a
// column's list never equals a literal, which is a tuple: row.tags == [] is always false.
func CompareByContent(root hclsyntax.Node) {
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		if e, ok := node.(*hclsyntax.BinaryOpExpr); ok && comparisons[e.Op] != nil {
			e.Op = comparisons[e.Op]
		}
		return nil
	})
}

var comparisons = map[*hclsyntax.Operation]*hclsyntax.Operation{
	hclsyntax.OpEqual:    comparison(true),
	hclsyntax.OpNotEqual: comparison(false),
}

func comparison(ifSame bool) *hclsyntax.Operation {
	return &hclsyntax.Operation{Type: cty.Bool, Impl: function.New(&function.Spec{
		Params: stdlib.EqualFunc.Params(),
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !args[0].IsWhollyKnown() || !args[1].IsWhollyKnown() {
				return cty.UnknownVal(cty.Bool), nil
			}
			return cty.BoolVal(same(args[0], args[1]) == ifSame), nil
		},
	})}
}

var containsFunc = function.New(&function.Spec{
	Params: []function.Parameter{
		{Name: "list", Type: cty.DynamicPseudoType},
		{Name: "value", Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true},
	},
	Type: function.StaticReturnType(cty.Bool),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		switch {
		case !hasItems(args[0].Type()):
			return cty.NilVal, function.NewArgErrorf(0, "a list is required")
		case !args[0].IsWhollyKnown() || !args[1].IsWhollyKnown():
			return cty.UnknownVal(cty.Bool), nil
		}
		return cty.BoolVal(holds(args[0].AsValueSlice(), args[1])), nil
	},
})

func hasItems(t cty.Type) bool { return t.IsListType() || t.IsTupleType() || t.IsSetType() }
func hasNames(t cty.Type) bool { return t.IsMapType() || t.IsObjectType() }

// same compares two known values. If either is a set, order and repeats do not count.
func same(a, b cty.Value) bool {
	switch s, t := a.Type(), b.Type(); {
	case a.IsNull() || b.IsNull():
		return a.IsNull() && b.IsNull()
	case hasItems(s) && hasItems(t) && (s.IsSetType() || t.IsSetType()):
		these, those := a.AsValueSlice(), b.AsValueSlice()
		return holdsAll(these, those) && holdsAll(those, these)
	case hasItems(s) && hasItems(t):
		return slices.EqualFunc(a.AsValueSlice(), b.AsValueSlice(), same)
	case hasNames(s) && hasNames(t):
		return maps.EqualFunc(a.AsValueMap(), b.AsValueMap(), same)
	}
	return a.RawEquals(b)
}

func holds(list []cty.Value, value cty.Value) bool {
	return slices.ContainsFunc(list, func(item cty.Value) bool { return same(item, value) })
}

func holdsAll(list, values []cty.Value) bool {
	return !slices.ContainsFunc(values, func(value cty.Value) bool { return !holds(list, value) })
}
