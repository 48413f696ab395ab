package tabular

import (
	"errors"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

var (
	filterAttribute = step.Attribute{Name: "filter", Type: lang.Bool, PerRow: true,
		Doc: "Keeps the rows for which this is true. It applies before the step runs, unless it reads a column that the step makes."}
	DeriveAttribute = step.Attribute{Name: "derive", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "New columns of the step's table, as in `table`."}
)

// Shaped gives a block that reads a table the attributes filter and derive.
func Shaped(schema *step.Schema) *step.Schema {
	inner, outer := *schema, *schema
	outer.Attributes = append(slices.Clip(schema.Attributes), filterAttribute, DeriveAttribute)
	buildAll := func(instances []*step.Args) (results []step.Result, err error) {
		for _, a := range instances {
			defer func() { a.Over, a.IsFiltered = nil, false }()
			if a.Has("filter") && a.Has("over") {
				if a.Over, _, err = FilterEarly(a, a.Table("over")); err != nil || a.Failed() {
					return nil, err
				}
			}
		}
		if results, err = inner.BuildEach(instances); len(results) < len(instances) {
			return results, err
		}
		for i := 0; i < len(instances) && err == nil && !instances[i].Failed(); i++ {
			results[i].Table, err = shapeResult(instances[i], results[i].Table)
		}
		return results, err
	}
	outer.Build, outer.BuildAll = nil, buildAll
	if inner.Build != nil {
		outer.Build, outer.BuildAll = (&step.Schema{BuildAll: buildAll}).BuildOne, nil
	}
	return &outer
}

// FilterEarly applies a step's filter to a table that has all the columns it reads, unless that is done. It also returns the rows that it kept.
func FilterEarly(a *step.Args, t *table.Table) (_ *table.Table, kept []int, err error) {
	if a.IsFiltered || !a.Has("filter") || !lang.ReadsOnly(a.Expr("filter"), t) {
		return t, t.Rows(), nil
	}
	if a.IsFiltered = true; !a.Settled("filter") {
		t = t.Outline()
	}
	kept, err = filterRows(a, t)
	return t.Select(kept), kept, err
}

func shapeResult(a *step.Args, t *table.Table) (_ *table.Table, err error) {
	isToFilter := a.Has("filter") && !a.IsFiltered
	switch {
	case !isToFilter && !a.Has("derive"):
		return t, nil
	case t == nil:
		a.Errorf("", "Invalid step", "This step makes no table, so it takes no \"derive\", and its \"filter\" can read only the columns of \"over\".")
		return nil, nil
	case a.Pending:
		t = t.Outline()
	}
	if t, err = DeriveColumns(a, t); err != nil || a.Failed() || !isToFilter {
		return t, err
	}
	return FilterTable(a, t)
}

// InParts changes a table that may be on disk, a part at a time. The result is nil after a mistake.
func InParts(a *step.Args, t *table.Table, change func(*step.Args, *table.Table) (*table.Table, error)) (*table.Table, error) {
	spool := a.Session.NewSpool()
	for part, err := range t.Parts() {
		if err == nil {
			part, err = change(a, part)
		}
		if err == nil && !a.Failed() {
			err = errors.Join(spool.Add(part), a.Context.Err())
		}
		if err != nil || a.Failed() {
			return nil, err
		}
	}
	return spool.Table()
}

func FilterTable(a *step.Args, t *table.Table) (*table.Table, error) {
	kept, err := filterRows(a, t)
	return t.Select(kept), err
}
