package blocks

import (
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/probe"
	"lmx/internal/table"
)

var splitFields = []table.Field{
	field("fold", table.Int, "The fold that tests the row, from 0."),
	listField("inner", table.Int.Type(), "For each outer fold, the inner fold that validates the row while that one is held out; null for the row's own."),
}

var splitBlock = &step.Schema{
	Type:  "split",
	Named: true,
	Doc: "Deals rows into the folds of a nested cross-validation. Steps that fit or choose share one split, " +
		"and find a row in it by id, so no test row can leak into a threshold or a layer.",
	Attributes: []step.Attribute{
		overAttribute,
		{Name: "folds", Type: lang.Whole, Default: 5, Bound: step.From(2, 100), Doc: "Outer folds, each of which is tested once."},
		{Name: "inner_folds", Type: lang.Whole, Default: 3, Bound: step.From(2, 100), Doc: "Folds of each outer fold's training rows, on which choices are made."},
		{Name: "group", Type: lang.Key, PerRow: true, Doc: "Rows with equal values stay together. By default each row is its own group."},
		seedAttribute,
	},
	Yields: []step.Yield{{Doc: "Adds a column with:", Fields: splitFields}},
	Build:  buildSplit,
}

// folds is a split's handle.
type folds struct {
	address      string
	outer, inner int
	rows         map[string]int // from a row's id to its place in the assignments
	*probe.Split
}

var splitType = lang.Handle[*folds]("split")

func buildSplit(a *step.Args) (step.Result, error) {
	over := input(a)
	group := a.Row("group", over)
	f := &folds{address: a.Address, outer: a.Int("folds"), inner: a.Int("inner_folds"), rows: map[string]int{}}
	var values []any
	if a.Ready() {
		keys, err := presentOrNil(group, over)
		if err != nil {
			return step.Result{}, err
		}
		groups := make([]string, over.Len())
		for row, key := range keys {
			f.rows[over.ID(row)] = row
			if groups[row] = over.ID(row); key != nil {
				groups[row] = table.ContentID(key)
			}
		}
		if f.Split, err = probe.NewSplit(groups, f.outer, f.inner, a.Stream()); err != nil {
			a.Errorf("folds", "Cannot split the rows", "%v", err)
			return step.Result{}, nil
		}
		values = table.Map(over.Rows(), f.record)
	}
	result := extended(a, over, table.RecordOf(splitFields...), values)
	result.Handle = f
	return result, nil
}

func (f *folds) record(row int) map[string]any {
	inner := table.Map(f.Inner, func(assignment []int) any {
		if assignment[row] < 0 {
			return nil
		}
		return int64(assignment[row])
	})
	return map[string]any{"fold": int64(f.Outer[row]), "inner": inner}
}

// of returns the folds of another table's rows, in that table's order.
func (f *folds) of(a *step.Args, t *table.Table) (*probe.Split, error) {
	split := &probe.Split{Inner: make([][]int, f.outer)}
	for row := range t.Len() {
		at, ok := f.rows[t.ID(row)]
		if !ok {
			return nil, lang.Errorf(a.Range("split"), "Row is not in the split",
				"%s lacks %s. Make the split over the same rows as this step.", f.address, lang.DescribeRow(t, row))
		}
		split.Outer = append(split.Outer, f.Outer[at])
		for fold := range split.Inner {
			split.Inner[fold] = append(split.Inner[fold], f.Inner[fold][at])
		}
	}
	return split, nil
}
