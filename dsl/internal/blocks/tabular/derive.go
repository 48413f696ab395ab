package tabular

import (
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

// DerivedColumn evaluates e, which is part bound to t.
func DerivedColumn(a *step.Args, t *table.Table, part lang.Part, e *lang.RowExpr) (*table.Column, error) {
	column, err := e.Column()
	if err == nil {
		column.Fitted = FittedParts(part.Expr, a.Scope, t)
	}
	return column, err
}

func DeriveColumns(a *step.Args, t *table.Table) (*table.Table, error) {
	for _, part := range a.Parts("derive", t) {
		e := a.Bind(part, t, lang.Any)
		if CheckNewColumn(a, t, e); a.Failed() {
			return nil, nil
		}
		column, err := DerivedColumn(a, t, part, e)
		if err != nil {
			return nil, err
		}
		t = t.With(column)
	}
	return t, nil
}

// CrossRows also returns, for each row that it makes, the row of t that it repeats.
func CrossRows(a *step.Args, t *table.Table) (_ *table.Table, sources []int, _ error) {
	parts := a.Parts("cross", t)
	exprs := make([]*lang.RowExpr, len(parts))
	for i, part := range parts {
		exprs[i] = a.Bind(part, t, lang.ListOf(lang.Any))
		CheckNewColumn(a, t, exprs[i])
	}
	if a.Failed() {
		return nil, nil, nil
	}
	lists := make([]*table.Column, len(exprs))
	sizes := slices.Repeat([]float64{1}, t.Len())
	for i, e := range exprs {
		var err error
		if lists[i], err = DerivedColumn(a, t, parts[i], e); err != nil {
			return nil, nil, err
		}
		for row, v := range lists[i].Values {
			items, _ := v.([]any)
			sizes[row] *= float64(len(items))
		}
	}
	total := 0.0
	for _, size := range sizes {
		total += size
	}
	if len(exprs) > 0 && total > step.MaxCrossedRows {
		a.Errorf("cross", "Too many rows", "This would make %.0f rows, and the limit is %d.", total, step.MaxCrossedRows)
		return nil, nil, nil
	}

	sources = slices.DeleteFunc(t.Rows(), func(row int) bool { return sizes[row] == 0 })
	t = t.Select(sources)
	for _, list := range lists {
		column := &table.Column{Name: list.Name}
		if list.Type.Kind == table.List {
			column.Type = *list.Type.Elem
		}
		var rows, next []int
		var ids []string
		for row, source := range sources {
			copies := map[string]int{}
			for _, item := range list.Values[source].([]any) {
				content := table.ContentID(item)
				copies[content]++
				ids = append(ids, table.ContentID(t.ID(row), list.Name, content, copies[content]))
				rows, next, column.Values = append(rows, row), append(next, source), append(column.Values, item)
			}
		}
		column.Fitted = table.SelectFitted(list.Fitted, next)
		t, sources = Repeated(t, rows, ids, column.Values).With(column), next
	}
	return Settled(t), sources, nil
}

// filterRows returns the rows that pass the block's filter.
func filterRows(a *step.Args, t *table.Table) ([]int, error) { return RowsWhere(a, "filter", t) }

// RowsWhere returns the rows for which an attribute is true, or all if it is absent.
func RowsWhere(a *step.Args, attribute string, t *table.Table) ([]int, error) {
	filter := a.Row(attribute, t)
	if filter == nil || a.Failed() {
		return t.Rows(), nil
	}
	keep, err := filter.Present()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(t.Rows(), func(row int) bool { return !keep[row].(bool) }), nil
}

func LimitRows(a *step.Args, rows []int) []int {
	if a.Has("limit") {
		return rows[:min(a.Int("limit"), len(rows))]
	}
	return rows
}
