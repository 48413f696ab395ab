package blocks

import (
	"cmp"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
)

var keysType = lang.Either(lang.Key, lang.ListOf(lang.Key))

var tableBlock = &step.Schema{
	Type:  "table",
	Named: true,
	Doc:   "Reshapes a table. The attributes apply in the order below, and each sees the columns that those above it made.",
	Attributes: []step.Attribute{
		{Name: "over", Type: lang.Table, Doc: "The table to start from. By default, one row with no columns, for `cross` to multiply."},
		{Name: "concat", Type: lang.ListOf(lang.Table), Doc: "Tables whose rows follow those of `over`, if it is given. A column that one lacks is null there. A row whose id is taken gets a new one."},
		{Name: "cross", Type: lang.MapOf(lang.ListOf(lang.Any)), PerRow: true, Doc: "Repeats each row for every combination of the lists' items, which become columns. A constant list makes a sweep; a list from the row explodes it. The rows get new ids. By default, those made from one row share a fold and are resampled together."},
		{Name: "derive", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "New columns, each of which may use those written before it."},
		{Name: "filter", Type: lang.Bool, PerRow: true, Doc: "Keeps the rows for which this is true."},
		{Name: "sort_by", Type: keysType, PerRow: true, Doc: "Sorts rows in ascending order, with nulls last and ties in order of id."},
		{Name: "limit", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Keeps the first rows: of the sorted order, or without `sort_by` of a seeded one."},
		{Name: "limit_by", Type: keysType, PerRow: true, Doc: "Applies `limit` to each set of rows with equal values."},
		{Name: "group_by", Type: lang.MapOf(lang.Key), PerRow: true, Doc: "Key columns. The table becomes one row for each combination that occurs, in ascending order, with only these and the aggregates."},
		{Name: "aggregate", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "Columns of each group, or of the whole table without `group_by`. Here `row.x` and `row.step.x` are lists over the group's rows, in the order of `sort_by` or else of their ids: `{ n = length(row.x), total = sum(row.step.x) }`. Keys and earlier aggregates are single values."},
		{Name: "having", Type: lang.Bool, PerRow: true, Doc: "Keeps the groups for which this is true."},
		{Name: "select", Type: lang.MapOf(lang.Any), PerRow: true, Doc: "Replaces all the columns with these. Rows keep their ids."},
		seedAttribute,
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
		concatTables, joinTables, crossTable, groupColumns, deriveColumns, arrangeRows, reassignColumns, aggregateRows, selectColumns,
	} {
		var err error
		if t, err = stage(a, t); err != nil || a.Failed() {
			return step.Result{}, err
		}
	}
	return step.Result{Table: t}, nil
}

func checkNewColumn(a *step.Args, t *table.Table, e *lang.RowExpr) {
	if t.Column(e.Name) != nil {
		a.Report(lang.Errorf(e.Range(), "Name collides with a column", "The table already has a column named %q.", e.Name))
	}
}

// checkNewName checks a nested block that adds a column under its own name.
func checkNewName(b *step.Args, t *table.Table) {
	if b.CheckName(); t.Column(b.Name) != nil {
		b.Errorf("", "Name collides with a column", "The table already has a column named %q.", b.Name)
	}
}

// checkOwnName checks a column for a new table that has ids and the given fields.
func checkOwnName(a *step.Args, e *lang.RowExpr, fields []table.Field) {
	if _, taken := table.RecordOf(fields...).Field(e.Name); taken || e.Name == table.IDColumn {
		a.Report(lang.Errorf(e.Range(), "Name collides with a column", "A %s has a column of its own named %q.", a.Type(), e.Name))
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
		checkOwnName(a, exprs[i], nil)
	}
	if a.Failed() {
		return nil, nil
	}
	selected := &table.Table{Columns: t.Columns[:1], Pending: t.Pending}
	for i, part := range parts {
		column, err := derivedColumn(a, t, part, exprs[i])
		if err != nil {
			return nil, err
		}
		selected = selected.With(column)
	}
	return selected, nil
}

// derivedColumn evaluates e, which is part bound to t.
func derivedColumn(a *step.Args, t *table.Table, part lang.Part, e *lang.RowExpr) (*table.Column, error) {
	column, err := e.Column()
	if err == nil {
		column.Fitted = fittedParts(part.Expr, a.Scope, t)
	}
	return column, err
}

func crossTable(a *step.Args, t *table.Table) (*table.Table, error) {
	t, _, err := crossRows(a, t)
	return t, err
}

// crossRows also returns, for each row that it makes, the row of t that it repeats.
func crossRows(a *step.Args, t *table.Table) (_ *table.Table, sources []int, _ error) {
	parts := a.Parts("cross", t)
	exprs := make([]*lang.RowExpr, len(parts))
	for i, part := range parts {
		exprs[i] = a.Bind(part, t, lang.ListOf(lang.Any))
		checkNewColumn(a, t, exprs[i])
	}
	if a.Failed() {
		return nil, nil, nil
	}
	lists := make([]*table.Column, len(exprs))
	sizes := slices.Repeat([]float64{1}, t.Len())
	for i, e := range exprs {
		var err error
		if lists[i], err = derivedColumn(a, t, parts[i], e); err != nil {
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
		t, sources = repeated(t, rows, ids, column.Values).With(column), next
	}
	return settled(t), sources, nil
}

func deriveColumns(a *step.Args, t *table.Table) (*table.Table, error) {
	for _, part := range a.Parts("derive", t) {
		e := a.Bind(part, t, lang.Any)
		if checkNewColumn(a, t, e); a.Failed() {
			return nil, nil
		}
		column, err := derivedColumn(a, t, part, e)
		if err != nil {
			return nil, err
		}
		t = t.With(column)
	}
	return t, nil
}

func arrangeRows(a *step.Args, t *table.Table) (*table.Table, error) {
	t, err := filterTable(a, t)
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
		return t.Select(limitRows(a, rows)), nil
	}
	keys, err := limitBy.Values()
	if err != nil {
		return nil, err
	}
	groups, distinct := numbered(keys)
	kept, limit := make([]int, len(distinct)), a.Int("limit")
	return t.Select(slices.DeleteFunc(rows, func(row int) bool { kept[groups[row]]++; return kept[groups[row]] > limit })), nil
}

// filterRows returns the rows that pass the block's filter.
func filterRows(a *step.Args, t *table.Table) ([]int, error) { return rowsWhere(a, "filter", t) }

// rowsWhere returns the rows for which an attribute is true, or all if it is absent.
func rowsWhere(a *step.Args, attribute string, t *table.Table) ([]int, error) {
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

func limitRows(a *step.Args, rows []int) []int {
	if a.Has("limit") {
		return rows[:min(a.Int("limit"), len(rows))]
	}
	return rows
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
