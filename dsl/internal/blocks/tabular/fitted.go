package tabular

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

// WithFitted marks fields of a step's column with the model that made each row's.
func WithFitted(a *step.Args, result step.Result, models []string, fields ...string) step.Result {
	column := result.Table.Column(a.Name)
	for _, name := range fields {
		column.Fitted = append(column.Fitted, table.Fitted{Path: []string{name}, By: models})
	}
	return result
}

// Predictions is the result of a step that adds probes' predictions to a table.
func Predictions(a *step.Args, over *table.Table, fields []table.Field, values []any, probes []string) step.Result {
	return WithFitted(a, Extended(a, over, table.RecordOf(fields...), values), probes, "logit", "probability")
}

// FittedParts finds the parts of an expression's value that are worked out from fitted parts of a row.
func FittedParts(expr hcl.Expression, scope *hcl.EvalContext, t *table.Table) (parts []table.Fitted) {
	if parts, isLookup := lookedUp(lang.Written(expr), scope, t); isLookup {
		return parts
	}
	lookups := lookupsIn(expr, scope, t)
	if lookups == nil && !hasFitted(t) {
		return nil
	}
	if path, ok := rowPath(expr, scope); ok {
		return FittedUnder(t, path)
	}
	switch e := lang.Written(expr).(type) {
	case *hclsyntax.ParenthesesExpr:
		return FittedParts(e.Expression, scope, t)
	case *hclsyntax.ConditionalExpr:
		if condition := constant(e.Condition, scope); condition.RawEquals(cty.True) {
			return FittedParts(e.TrueResult, scope, t)
		} else if condition.RawEquals(cty.False) {
			return FittedParts(e.FalseResult, scope, t)
		}
	}
	fields, isObject, _ := lang.Parts("", expr, scope, t)
	for _, field := range fields {
		parts = append(parts, within(field.Name, FittedParts(field.Expr, scope, t))...)
	}
	if isObject {
		return parts
	}
	parts = lookups
	for _, traversal := range expr.Variables() {
		if path, ok := rowPath(&hclsyntax.ScopeTraversalExpr{Traversal: traversal}, scope); ok {
			parts = append(parts, FittedUnder(t, path)...)
		}
	}
	if parts == nil {
		return nil
	}
	return []table.Fitted{{By: FittedBy(parts)}}
}

func hasFitted(t *table.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c *table.Column) bool { return c.Fitted != nil })
}

// lookupsIn returns the fitted parts of all that an expression looks up in other tables.
func lookupsIn(expr hcl.Expression, scope *hcl.EvalContext, t *table.Table) (parts []table.Fitted) {
	if node, ok := expr.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
			found, _ := lookedUp(node, scope, t)
			parts = append(parts, found...)
			return nil
		})
	}
	return parts
}

// lookedUp returns the fitted parts of a node such as lookup(probe.p.best, { … }).p.logit, for each row of t.
func lookedUp(node any, scope *hcl.EvalContext, t *table.Table) (_ []table.Fitted, isLookup bool) {
	e, ok := node.(*hclsyntax.RelativeTraversalExpr)
	if !ok {
		return nil, false
	}
	call, ok := lang.Written(e.Source).(*hclsyntax.FunctionCallExpr)
	if !ok || call.Name != "lookup" || len(call.Args) == 0 {
		return nil, false
	}
	other, ok := lang.AsTable(constant(call.Args[0], scope))
	if !ok {
		return nil, false
	}
	parts := FittedUnder(other, namesOf(e.Traversal))
	if parts == nil {
		return nil, true
	}
	id := &hclsyntax.RelativeTraversalExpr{Source: e.Source, Traversal: hcl.Traversal{hcl.TraverseAttr{Name: table.IDColumn}}, SrcRange: e.SrcRange}
	bound, diags := lang.NewRowExpr("", id, scope, t, lang.Any)
	if diags.HasErrors() { // its keys need the variables of a for expression
		return nil, true
	}
	ids, err := bound.Values()
	if err != nil { // it is not meant to be evaluated for every row
		return nil, true
	}
	rowOf, matches := map[any][]int{}, make([][]int, len(ids))
	for row := range other.Len() {
		rowOf[other.ID(row)] = []int{row}
	}
	for row, id := range ids {
		matches[row] = rowOf[id]
	}
	return FittedForEach(parts, matches), true
}

// rowPath returns the names in a reference to the row, such as row.answer[each.key]. It passes over the indices of lists.
func rowPath(expr hcl.Expression, scope *hcl.EvalContext) (path []string, ok bool) {
	var steps hcl.Traversal
	switch e := lang.Written(expr).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		ok, steps = e.Traversal.RootName() == lang.RowVariable, e.Traversal[1:]
	case *hclsyntax.RelativeTraversalExpr:
		path, ok = rowPath(e.Source, scope)
		steps = e.Traversal
	case *hclsyntax.IndexExpr:
		key := constant(e.Key, scope)
		path, ok = rowPath(e.Collection, scope)
		ok, steps = ok && key.IsKnown(), hcl.Traversal{hcl.TraverseIndex{Key: key}}
	}
	if !ok {
		return nil, false
	}
	return append(path, namesOf(steps)...), true
}

func namesOf(steps hcl.Traversal) (names []string) {
	for _, step := range steps {
		if name, isName := lang.StepName(step); isName {
			names = append(names, name)
		}
	}
	return names
}

// constant is an expression's value, or an unknown one if it needs the row.
func constant(expr hcl.Expression, scope *hcl.EvalContext) cty.Value {
	value, diags := lang.Evaluate(expr, scope)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

// FittedUnder returns the fitted parts of the value at a path from the row. With no path, that is the whole row.
func FittedUnder(t *table.Table, path []string) (parts []table.Fitted) {
	for _, c := range t.Columns {
		parts = append(parts, Under(within(c.Name, c.Fitted), path)...)
	}
	return parts
}

// Under returns the parts of a value that lie on or under a path, as they are seen from its end.
func Under(parts []table.Fitted, path []string) (inner []table.Fitted) {
	for _, part := range parts {
		if common := min(len(path), len(part.Path)); slices.Equal(path[:common], part.Path[:common]) {
			inner = append(inner, table.Fitted{Path: part.Path[common:], By: part.By})
		}
	}
	return inner
}

// within returns parts as they are seen from the record that holds them under a name.
func within(name string, parts []table.Fitted) (outer []table.Fitted) {
	for _, part := range parts {
		outer = append(outer, table.Fitted{Path: slices.Concat([]string{name}, part.Path), By: part.By})
	}
	return outer
}

// FittedBy names for each row the combination of models behind the parts. It is nil if there are none.
func FittedBy(parts []table.Fitted) (by []string) {
	for i, part := range parts {
		if i == 0 {
			by = part.By
		} else if !slices.Equal(by, part.By) {
			by = slices.Clone(by)
			for row := range by {
				by[row] += " " + part.By[row]
			}
		}
	}
	return by
}

// FittedForEach returns parts for the rows of another table, each of which is made of some of the parts' rows, or of none.
func FittedForEach(parts []table.Fitted, groups [][]int) (regrouped []table.Fitted) {
	for _, part := range parts {
		by := make([]string, len(groups))
		for i, group := range groups {
			// A value that draws on several models is on the scale of no one of them.
			if models := slices.Compact(Pick(part.By, group)); len(models) == 1 {
				by[i] = models[0]
			}
		}
		regrouped = append(regrouped, table.Fitted{Path: part.Path, By: by})
	}
	return regrouped
}
