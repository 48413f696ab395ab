package datasets

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

var joinBlock = &step.Schema{
	Type:  "join",
	Named: true,
	Doc: "Adds a column with the block's name, which holds the matching row of another table. " +
		"A row with several matches is repeated, with new ids. Joins apply after `concat`.",
	Attributes: []step.Attribute{
		{Name: "table", Type: lang.Table, Required: true, Doc: "The other table."},
		{Name: "on", Type: lang.MapOf(lang.Key), PerRow: true, Required: true, Doc: "Columns of the other table, each with the value that it must have: `{ row_id = row.row_id }`."},
		{Name: "unmatched", Type: lang.String, Default: "error", OneOf: []string{"error", "drop", "keep"}, Doc: "What becomes of a row with no match. With `keep`, the other table's fields are null."},
	},
}

// concatTables appends the rows of further tables to those of over.
func concatTables(a *step.Args, t *table.Table) (*table.Table, error) {
	if !a.Has("concat") {
		return t, nil
	}
	var tables []*table.Table
	if a.Has("over") {
		tables = append(tables, t)
	}
	var items []cty.Value
	if a.Value("concat").IsKnown() {
		items = a.Value("concat").AsValueSlice()
	}
	for _, item := range items {
		if other, ok := lang.AsTable(item); ok {
			tables = append(tables, other)
		}
	}
	if !a.Value("concat").IsKnown() || len(tables) < len(items) {
		a.Errorf("concat", "Unknown before the run", "Which blocks \"concat\" names must not depend on the results of the run.")
		return nil, nil
	}

	var ids, sources []string
	var columns []*table.Column
	taken := map[string]bool{}
	for i, part := range tables {
		before := len(ids)
		for row := range part.Len() {
			id := part.ID(row)
			for taken[id] {
				id = table.ContentID(id, "concat", i)
			}
			ids, taken[id] = append(ids, id), true
		}
		sources = append(sources, part.Sources()...)
		for _, c := range part.Columns[1:] {
			at := slices.IndexFunc(columns, func(earlier *table.Column) bool { return earlier.Name == c.Name })
			if at < 0 {
				at, columns = len(columns), append(columns, &table.Column{Name: c.Name, Origin: c.Origin, Values: make([]any, before)})
			}
			var err error
			if columns[at].Type, err = columns[at].Type.Union(c.Type); err != nil {
				a.Errorf("concat", "Wrong type", "The tables disagree on the column %q: %v.", c.Name, err)
				return nil, nil
			}
			columns[at].Append(c)
		}
		for _, c := range columns {
			c.Append(&table.Column{Values: make([]any, len(ids)-len(c.Values))})
		}
	}
	t = tabular.Settled(table.New(ids).WithLineage(ids, sources)).With(columns...)
	if a.Pending {
		t = t.Outline()
	}
	return t, nil
}

func joinTables(a *step.Args, t *table.Table) (_ *table.Table, err error) {
	for _, b := range a.Nested("join") {
		if t, err = joinTable(b, t); err != nil || a.Failed() {
			break
		}
	}
	return t, err
}

func checkJoinKey(e *lang.RowExpr, ours table.Type, theirs *table.Column) hcl.Diagnostics {
	if _, err := theirs.Type.Union(ours); err == nil {
		return nil
	}
	return lang.Errorf(e.Range(), "Wrong type", "The other table's %q is a %s, and this is a %s. Convert it with tonumber(), tostring() or tobool().", e.Name, theirs.Type, ours)
}

func joinTable(b *step.Args, t *table.Table) (*table.Table, error) {
	checkNewName(b, t)
	other, on := b.Table("table"), b.RowObject("on", t, lang.Key)
	var theirs []*table.Column
	for _, e := range on {
		c := other.Column(e.Name)
		if c == nil {
			b.Report(lang.Errorf(e.Range(), "Missing column", "The other table has no column %q.%s", e.Name, lang.Suggest(e.Name, other.RowType().FieldNames())))
		} else {
			b.Report(checkJoinKey(e, e.Type, c))
		}
		theirs = append(theirs, c)
	}
	if b.Failed() {
		return nil, nil
	}
	ours, err := tabular.ColumnsOf(on)
	if err != nil {
		return nil, err
	}
	for i, e := range on { // some types show only in the values
		if diags := checkJoinKey(e, ours[i].Type, theirs[i]); diags.HasErrors() {
			return nil, diags
		}
	}
	index := map[string][]int{}
	for row := range other.Len() {
		key := table.KeyText(tabular.ValuesAt(theirs, row)...)
		index[key] = append(index[key], row)
	}
	matches, total := make([][]int, t.Len()), 0
	for row := range matches {
		matches[row] = index[table.KeyText(tabular.ValuesAt(ours, row)...)]
		total += len(matches[row])
	}
	if total > step.MaxCrossedRows {
		b.Errorf("on", "Too many rows", "This would make %d rows, and the limit is %d.", total, step.MaxCrossedRows)
		return nil, nil
	}

	column := &table.Column{Name: b.Name, Type: other.RowType()}
	var rows []int
	var ids []string
	var joined [][]int // for each of rows, its match or none
	records := table.Map(other.Rows(), other.Row)
	for row, found := range matches {
		switch unmatched := b.String("unmatched"); {
		case len(found) == 0 && unmatched == "error":
			return nil, lang.Errorf(b.Range("on"), "No matching row", "The other table has no row with %s, for %s. To go on, set unmatched to \"drop\" or \"keep\".",
				tabular.DescribeKeys(ours, row), lang.DescribeRow(t, row))
		case len(found) == 0 && unmatched == "keep":
			rows, ids, column.Values = append(rows, row), append(ids, t.ID(row)), append(column.Values, map[string]any{})
			joined = append(joined, nil)
		}
		for i, match := range found {
			id := t.ID(row)
			if len(found) > 1 {
				id = table.ContentID(id, b.Name, other.ID(match))
			}
			rows, ids, column.Values = append(rows, row), append(ids, id), append(column.Values, records[match])
			joined = append(joined, found[i:i+1])
		}
	}
	column.Fitted = tabular.FittedForEach(tabular.FittedUnder(other, nil), joined)
	return tabular.Settled(tabular.Repeated(t, rows, ids, column.Values)).With(column), nil
}
