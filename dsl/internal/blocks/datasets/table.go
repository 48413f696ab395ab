package datasets

import (
	"cmp"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
)

var TableBlock = &step.Schema{
	Type:  "table",
	Named: true,
	Doc:   "Reshapes a table. The attributes apply in the order below, and each sees the columns that those above it made.",
	Attributes: []step.Attribute{
		{Name: "over", Type: lang.Table, Doc: "The table to start from. By default, one row with no columns, for `cross` to multiply."},
		{Name: "concat", Type: lang.ListOf(lang.Table), Doc: "Tables whose rows follow those of `over`, if it is given. A column that one lacks is null there. A row whose id is taken gets a new one."},
		{Name: "cross", Type: lang.MapOf(lang.ListOf(lang.Any)), PerRow: true, Doc: "Repeats each row for every combination of the lists' items, which become columns. A constant list makes a sweep; a list from the row explodes it. The rows get new ids. By default, those made from one row share a fold and are resampled together."},
		{Name: "derive", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "New columns, each of which may use those written before it."},
		{Name: "filter", Type: lang.Bool, PerRow: true, Doc: "Keeps the rows for which this is true."},
		{Name: "sort_by", Type: tabular.KeysType, PerRow: true, Doc: "Sorts rows in ascending order, with nulls last and ties in order of id."},
		{Name: "limit", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Keeps the first rows: of the sorted order, or without `sort_by` of a seeded one."},
		{Name: "limit_by", Type: tabular.KeysType, PerRow: true, Doc: "Applies `limit` to each set of rows with equal values."},
		{Name: "group_by", Type: lang.MapOf(lang.Key), PerRow: true, Doc: "Key columns. The table becomes one row for each combination that occurs, in ascending order, with only these and the aggregates."},
		{Name: "aggregate", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "Columns of each group, or of the whole table without `group_by`. Here `row.x` and `row.step.x` are lists over the group's rows, in the order of `sort_by` or else of their ids: `{ n = length(row.x), total = sum(row.step.x) }`. Keys and earlier aggregates are single values."},
		{Name: "having", Type: lang.Bool, PerRow: true, Doc: "Keeps the groups for which this is true."},
		{Name: "select", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "Replaces all the columns with these. Rows keep their ids."},
		tabular.SeedAttribute,
	},
	Blocks: []*step.Schema{joinBlock, groupBlock, reassignBlock, pivotBlock},
	Build:  buildTable,
	Streams: func(a *step.Args) bool {
		return len(a.Blocks) == 0 && !slices.ContainsFunc([]string{"concat", "sort_by", "limit", "limit_by", "group_by", "aggregate", "having"}, a.Has)
	},
}

func buildTable(a *step.Args) (step.Result, error) {
	t := step.OneRow()
	if a.Has("over") {
		t = a.Table("over")
	}
	if a.Pending {
		t = t.Outline()
	}
	for _, stage := range []func(*step.Args, *table.Table) (*table.Table, error){
		concatTables, joinTables, crossTable, groupColumns, tabular.DeriveColumns, arrangeRows, reassignColumns, aggregateRows, selectColumns,
	} {
		var err error
		if t, err = stage(a, t); err != nil || a.Failed() {
			return step.Result{}, err
		}
	}
	return step.Result{Table: t}, nil
}

// checkNewName checks a nested block that adds a column under its own name.
func checkNewName(b *step.Args, t *table.Table) {
	if b.CheckName(); t.Column(b.Name) != nil {
		b.Errorf("", "Name collides with a column", "The table already has a column named %q.", b.Name)
	}
}

func selectColumns(a *step.Args, t *table.Table) (*table.Table, error) {
	if !a.Has("select") {
		return t, nil
	}
	parts := a.Parts("select", t)
	exprs := make([]*lang.RowExpr, len(parts))
	for i, part := range parts {
		exprs[i] = a.Bind(part, t, lang.Any)
		tabular.CheckOwnName(a, exprs[i], nil)
	}
	if a.Failed() {
		return nil, nil
	}
	selected := &table.Table{Columns: t.Columns[:1], Pending: t.Pending}
	for i, part := range parts {
		column, err := tabular.DerivedColumn(a, t, part, exprs[i])
		if err != nil {
			return nil, err
		}
		selected = selected.With(column)
	}
	return selected, nil
}

func crossTable(a *step.Args, t *table.Table) (*table.Table, error) {
	t, _, err := tabular.CrossRows(a, t)
	return t, err
}

func arrangeRows(a *step.Args, t *table.Table) (*table.Table, error) {
	t, err := tabular.FilterTable(a, t)
	if err != nil {
		return nil, err
	}
	sortBy, limitBy := a.Row("sort_by", t), a.Row("limit_by", t)
	if limitBy != nil && !a.Has("limit") {
		a.Errorf("limit_by", "Missing required argument", "\"limit_by\" needs a \"limit\".")
	}
	if a.Failed() {
		return nil, nil
	}
	rows := t.Rows()
	if sortBy != nil {
		keys, err := sortBy.Values()
		if err != nil {
			return nil, err
		}
		rows = t.RowsByID()
		slices.SortStableFunc(rows, func(i, j int) int { return table.Compare(keys[i], keys[j]) })
	} else if a.Has("limit") {
		seededOrder(t, rows, a.Seed())
	}
	if limitBy == nil {
		return t.Select(tabular.LimitRows(a, rows)), nil
	}
	keys, err := limitBy.Values()
	if err != nil {
		return nil, err
	}
	groups, distinct := tabular.Numbered(keys)
	kept, limit := make([]int, len(distinct)), a.Int("limit")
	return t.Select(slices.DeleteFunc(rows, func(row int) bool { kept[groups[row]]++; return kept[groups[row]] > limit })), nil
}

// seededOrder sorts rows by a hash of their ids, so that the order of any two
// does not depend on which others there are.
func seededOrder(t *table.Table, rows []int, seed int) {
	ranks := make([]uint64, t.Len())
	for _, row := range rows {
		ranks[row] = rank(seed, t.ID(row))
	}
	slices.SortFunc(rows, func(i, j int) int { return cmp.Or(cmp.Compare(ranks[i], ranks[j]), cmp.Compare(t.ID(i), t.ID(j))) })
}

func rank(seed int, id string) uint64 { return store.KeyOf("order", seed, id).Uint64() }
