package datasets

import (
	"fmt"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/probe"
	"lmx/internal/table"
)

var splitFields = []table.Field{
	tabular.Field("fold", table.Int, "The fold that tests the row, from 0; null if there is only one."),
	tabular.ListField("inner", table.Int.Type(), "For each outer fold, the inner fold that validates the row while that one is held out; null for the row's own."),
}

var SplitBlock = &step.Schema{
	Type:  "split",
	Named: true,
	Doc: "Divides rows among the folds of a nested cross-validation. Steps that fit or choose share one split, " +
		"so no test row can leak into a threshold or a layer. They find a row in it by its id, its `group` or the row that it was made from: " +
		"so rows that `cross` makes from a question share its fold.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "folds", Type: lang.Whole, Default: 5, Bound: step.From(1, 100), Doc: "Outer folds, each of which is tested once. With 1, every row trains fold 0 and none is tested, as for a final fit."},
		{Name: "inner_folds", Type: lang.Whole, Default: 3, Bound: step.From(2, 100), Doc: "Folds of each outer fold's training rows, on which choices are made."},
		{Name: "validation", Type: lang.Number, Bound: step.Share(false), Doc: "In place of `inner_folds`: choices are made once, on this share of the training groups. They are inner fold 0, and the rest 1."},
		{Name: "group", Type: lang.Key, PerRow: true, Doc: "Rows with equal values stay together. By default a group is a row with its copies, and all the rows that were made from them."},
		tabular.SeedAttribute,
	},
	Yields: []step.Yield{{Doc: "Adds a column with:", Fields: splitFields}},
	Build:  buildSplit,
}

// Folds is a split's handle.
type Folds struct {
	Address           string
	Count, InnerCount int
	rows              map[string]int // from a row's id to its place in the assignments
	groups            map[string]int // likewise, from a group's key
	families          map[string]int // likewise, from a family that is not just the row of that id; -1 if it is in several groups
	// groupsOf finds the group of each row of any table, if the split has groups.
	groupsOf func(*table.Table) ([]any, error)
	*probe.Split
}

var SplitType = lang.Handle[*Folds]("split")

func buildSplit(a *step.Args) (step.Result, error) {
	over := tabular.Input(a)
	group := a.Row("group", over)
	f := &Folds{Address: a.Address, Count: a.Int("folds"), InnerCount: a.Int("inner_folds"), rows: map[string]int{}, groups: map[string]int{}, families: map[string]int{}}
	if a.Has("validation") {
		if f.InnerCount = 1; a.IsSet("inner_folds") {
			a.Errorf("validation", "Invalid split", "Give at most one of \"inner_folds\" and \"validation\".")
		}
	}
	if group != nil {
		f.groupsOf = func(t *table.Table) ([]any, error) {
			e, diags := lang.NewRowExpr("group", a.Expr("group"), a.Scope, t, lang.Key)
			if diags.HasErrors() {
				return nil, diags
			}
			return e.Values()
		}
	}
	var values []any
	var names []string
	if a.Ready() {
		keys, err := tabular.PresentOrNil(group, over)
		if err != nil {
			return step.Result{}, err
		}
		groups := f.index(over, keys)
		switch {
		case len(groups) == 0:
			f.Split = &probe.Split{Inner: make([][]int, f.Count)}
		case a.Has("validation"):
			f.Split, err = probe.NewHoldout(groups, f.Count, a.Float("validation"), a.Stream())
		default:
			f.Split, err = probe.NewSplit(groups, f.Count, f.InnerCount, a.Stream())
		}
		if err != nil {
			if group == nil && len(f.families) > 0 {
				err = fmt.Errorf("%w. Copies of a row, and rows that were made from one, are a group. To part them, set group = row.row_id", err)
			}
			a.Errorf("folds", "Cannot split the rows", "%v", err)
			return step.Result{}, nil
		}
		values, names = f.records(), f.names(f.Outer)
	}
	// An expression reads a row's fold to find what was fitted without it, such as a direction.
	result := tabular.WithFitted(a, tabular.Extended(a, over, table.RecordOf(splitFields...), values), names, "fold")
	result.Handle = f
	return result, nil
}

// index notes where each row is, and returns the name under which it is assigned. Its key is nil if the split has no group.
func (f *Folds) index(t *table.Table, keys []any) (groups []string) {
	sizes := map[string]int{}
	for row := range keys {
		sizes[tabular.FamilyOf(t, row)]++
	}
	for row, key := range keys {
		family, group := tabular.FamilyOf(t, row), t.ID(row)
		if key != nil {
			group, f.groups[table.KeyText(key)] = table.ContentID(key), row
		} else if sizes[family] > 1 {
			group = family
		}
		f.rows[t.ID(row)], groups = row, append(groups, group)
		if family == t.ID(row) && sizes[family] == 1 {
			continue
		}
		if first, seen := f.families[family]; !seen {
			f.families[family] = row
		} else if first >= 0 && groups[first] != group {
			f.families[family] = -1
		}
	}
	return groups
}

// records returns each row's record. The rows with the same folds share one.
func (f *Folds) records() []any {
	records, shared := make([]any, len(f.Outer)), map[string]any{}
	var key []byte
	for row := range records {
		key = key[:0]
		for _, assignment := range f.Inner { // which also show the outer fold
			key = append(key, byte(assignment[row]))
		}
		if records[row] = shared[string(key)]; records[row] == nil {
			records[row] = f.record(row)
			shared[string(key)] = records[row]
		}
	}
	return records
}

// names tells the outer folds of an assignment apart from each other, and from those of other splits.
func (f *Folds) names(outer []int) []string {
	names := make([]string, f.Count+1)
	for fold := range names {
		names[fold] = fmt.Sprint(f.Address, " ", fold)
	}
	return tabular.Pick(names, outer)
}

func (f *Folds) record(row int) map[string]any {
	inner := table.Map(f.Inner, func(assignment []int) any {
		if assignment[row] < 0 {
			return nil
		}
		return int64(assignment[row])
	})
	if f.Count == 1 {
		return map[string]any{"inner": inner}
	}
	return map[string]any{"fold": int64(f.Outer[row]), "inner": inner}
}

// Places finds each row of another table in the assignments, or gives it -1. The error is that of reading its group.
func (f *Folds) Places(t *table.Table) (places []int, err error) {
	places = make([]int, t.Len())
	var groups []any
	for row := range places {
		at, ok := f.rows[t.ID(row)]
		if !ok && f.groupsOf != nil && groups == nil && err == nil {
			groups, err = f.groupsOf(t)
		}
		if !ok && groups != nil {
			at, ok = f.groups[table.KeyText(groups[row])]
		}
		if !ok {
			at, ok = f.families[tabular.FamilyOf(t, row)]
		}
		if !ok {
			at, ok = f.rows[tabular.FamilyOf(t, row)]
		}
		if places[row] = at; !ok {
			places[row] = -1
		}
	}
	return places, err
}

// Of returns the folds of another table's rows, in that table's order.
func (f *Folds) Of(a *step.Args, t *table.Table) (*probe.Split, error) {
	places, err := f.Places(t)
	switch row := slices.Index(places, -1); {
	case row < 0:
		return f.Select(places), nil
	case err != nil:
		return nil, lang.Errorf(a.Range("split"), "Row is not in the split",
			"%s lacks the id of %s, and its \"group\" cannot be read from this table: %v", f.Address, lang.DescribeRow(t, row), err)
	default:
		return nil, lang.Errorf(a.Range("split"), "Row is not in the split",
			"%s lacks %s. Make the split over the same rows as this step, or give it a \"group\" that these rows share.", f.Address, lang.DescribeRow(t, row))
	}
}
