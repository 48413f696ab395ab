package lang

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/internal/table"
)

// loop is the meaning of a for expression. It can be interrupted, and has a type before its items are known.
func loop(e *hclsyntax.ForExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		collection, diags := e.CollExpr.Value(scope)
		collection, err := asLists(opened(collection))
		if err != nil {
			return cty.DynamicVal, Errorf(e.CollExpr.Range(), "Wrong type", "In this loop, %v.", err)
		}
		ctx := contextOf(scope)
		interruptible := func(part hclsyntax.Expression) hclsyntax.Expression {
			if part == nil {
				return nil
			}
			return newNode(part, nil, func(inner *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
				if interrupted(ctx) {
					return cty.DynamicVal, nil
				}
				v, diags := part.Value(inner)
				return v, naming(inner.Variables[e.ValVar], diags)
			})
		}
		run := *e
		run.CollExpr = evaluated(e.CollExpr, collection, diags)
		run.KeyExpr, run.ValExpr, run.CondExpr = interruptible(e.KeyExpr), interruptible(e.ValExpr), interruptible(e.CondExpr)
		v, diags := run.Value(scope)
		switch {
		case v.IsKnown() || diags.HasErrors():
			return v, diags
		case e.KeyExpr != nil:
			return cty.UnknownVal(cty.Map(cty.DynamicPseudoType)), diags
		}
		item, _ := run.ValExpr.Value(loopScope(e, collection, scope)) // Evaluate reports its mistakes
		return cty.UnknownVal(cty.List(item.Type())), diags
	}
}

// naming says which row a loop had reached at a mistake, if its items are a table's.
func naming(item cty.Value, diags hcl.Diagnostics) hcl.Diagnostics {
	if !diags.HasErrors() || !item.Type().IsObjectType() || !item.Type().HasAttribute(table.IDColumn) || !item.IsKnown() || item.IsNull() {
		return diags
	}
	row, attributes := table.New([]string{""}), Attributes(item)
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if v := attributes[name]; v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
			row = row.With(&table.Column{Name: name, Values: []any{AsText(v)}})
		}
	}
	diags = copied(diags)
	diags[0].Detail += fmt.Sprintf("\n\nThe loop is at %s.", DescribeRow(row, 0))
	return diags
}

// loopScope is the scope of a for expression's parts, for any one of its items.
func loopScope(e *hclsyntax.ForExpr, collection cty.Value, scope *hcl.EvalContext) *hcl.EvalContext {
	collection, _ = asLists(collection) // loop reports a failure
	inner := scope.NewChild()
	inner.Variables = map[string]cty.Value{e.ValVar: cty.UnknownVal(elementType(collection.Type()))}
	if e.KeyVar != "" {
		inner.Variables[e.KeyVar] = cty.DynamicVal
	}
	return inner
}

// templateLoop is the meaning of %{ for }. HCL's own takes only a tuple, and loop's unknown result is a list.
func templateLoop(e *hclsyntax.TemplateJoinExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		texts, diags := e.Tuple.Value(scope)
		if !texts.IsKnown() {
			return cty.UnknownVal(cty.String), diags
		}
		return (&hclsyntax.TemplateJoinExpr{Tuple: evaluated(e.Tuple, texts, diags)}).Value(scope)
	}
}

// conditional is the meaning of a ? b : c. It is HCL's, but quick where that must make a list of a long tuple.
func conditional(e *hclsyntax.ConditionalExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		yes, yesDiags := e.TrueResult.Value(scope)
		no, noDiags := e.FalseResult.Value(scope)
		if !yes.Type().Equals(no.Type()) && !yes.IsNull() && !no.IsNull() {
			if actsAsTensor(yes.Type()) || actsAsTensor(no.Type()) {
				return chooseTensor(e, scope, [2]cty.Value{yes, no}, [2]hcl.Diagnostics{yesDiags, noDiags})
			}
			yes, no = withoutShapes(yes), withoutShapes(no)
		}
		s, t := yes.Type(), no.Type()
		staysTuple := s.IsTupleType() && t.IsTupleType() && s.Length() == t.Length()
		if hasItems(s) && hasItems(t) && !staysTuple {
			yes, no = listed(yes), listed(no)
		}
		run := *e
		run.TrueResult, run.FalseResult = evaluated(e.TrueResult, yes, yesDiags), evaluated(e.FalseResult, no, noDiags)
		return run.Value(scope)
	}
}

// chooseTensor is a conditional between a tensor and something else, such as a number or a list, which cty cannot make one type of.
func chooseTensor(e *hclsyntax.ConditionalExpr, scope *hcl.EvalContext, results [2]cty.Value, diags [2]hcl.Diagnostics) (cty.Value, hcl.Diagnostics) {
	run := *e
	run.TrueResult, run.FalseResult = evaluated(e.TrueResult, cty.True, diags[0]), evaluated(e.FalseResult, cty.False, diags[1])
	switch isFirst, diags := run.Value(scope); {
	case !isFirst.IsKnown():
		return UnknownTensor, diags
	case isFirst.True():
		return results[0], diags
	default:
		return results[1], diags
	}
}

// listed makes a list of a tuple whose items have one type, and returns anything else as it is.
// cty's own conversion takes time with the square of the length.
func listed(v cty.Value) cty.Value {
	if !v.Type().IsTupleType() || !v.IsKnown() || v.IsNull() || v.LengthInt() == 0 {
		return v
	}
	items := v.AsValueSlice()
	if !cty.CanListVal(items) {
		return v
	}
	return cty.ListVal(items)
}
