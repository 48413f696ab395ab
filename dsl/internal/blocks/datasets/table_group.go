package datasets

import (
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/matching"
	"lmx/internal/table"
)

var reassignBlock = &step.Schema{
	Type:  "reassign",
	Named: true,
	Doc: "Adds a column with the block's name: a seeded permutation of `value`, in which no group gets a value that it has, or one twice. " +
		"It makes false pairs from true ones. Where no permutation serves every row, the fewest possible rows repeat another value, " +
		"or get null if none is allowed. It applies after `limit`.",
	Attributes: []step.Attribute{
		{Name: "value", Type: lang.Key, PerRow: true, Required: true, Doc: "What is reassigned, such as a fact's object."},
		{Name: "group", Type: tabular.KeysType, PerRow: true, Doc: "Such as the fact's subject. By default each row is its own group."},
		{Name: "avoid", Type: lang.ListOf(lang.Key), PerRow: true, Doc: "Further values that the row's group must not get."},
	},
}

func reassignColumns(a *step.Args, t *table.Table) (*table.Table, error) {
	for _, b := range a.Nested("reassign") {
		checkNewName(b, t)
		order := t.RowsByID()
		sorted := t.Select(order)
		value, group, avoid := b.Row("value", sorted), b.Row("group", sorted), b.Row("avoid", sorted)
		if a.Failed() {
			return nil, nil
		}
		values, err := value.Present()
		if err != nil {
			return nil, err
		}
		groups := sorted.Columns[0].Values
		if group != nil {
			if groups, err = group.Present(); err != nil {
				return nil, err
			}
		}
		avoided, err := tabular.PresentOrNil(avoid, sorted)
		if err != nil {
			return nil, err
		}

		groupNumbers, _ := tabular.Numbered(groups)
		valueNumbers, numberOf := tabular.Numbered(values)
		rows, distinct := make([]matching.Row, len(order)), make([]any, len(numberOf))
		column := &table.Column{Name: b.Name, Type: value.Type, Values: make([]any, len(order))}
		for i := range rows {
			if column.Type, err = column.Type.Widen(values[i]); err != nil {
				return nil, lang.Errorf(value.Range(), "Wrong type", "\"value\" cannot be a column: %v.", err)
			}
			rows[i], distinct[valueNumbers[i]] = matching.Row{Group: groupNumbers[i], Value: valueNumbers[i]}, values[i]
			for _, v := range step.Items[any](avoided[i]) {
				if _, err := column.Type.Widen(v); err != nil {
					return nil, lang.Errorf(avoid.Range(), "Wrong type", "\"avoid\" cannot be compared with \"value\": %v. Convert it with tonumber() or tostring().", err)
				}
				if number, occurs := numberOf[table.KeyText(v)]; occurs {
					rows[i].Avoid = append(rows[i].Avoid, number)
				}
			}
		}
		for i, number := range matching.Reassign(rows, a.Stream(b.Name)) {
			if number >= 0 {
				column.Values[order[i]] = distinct[number]
			}
		}
		t = t.With(column)
	}
	return t, nil
}

func aggregateRows(a *step.Args, t *table.Table) (*table.Table, error) {
	if !a.Has("group_by") && !a.Has("aggregate") && len(a.Nested("pivot")) == 0 {
		if a.Has("having") {
			a.Errorf("having", "Nothing is grouped", "\"having\" filters the groups of \"group_by\". For rows, use \"filter\".")
		}
		return t, nil
	}
	by := a.RowObject("group_by", t, lang.Key)
	for _, e := range by {
		tabular.CheckOwnName(a, e, nil)
	}
	if a.Failed() {
		return nil, nil
	}
	keys, err := tabular.ColumnsOf(by)
	if err != nil {
		return nil, err
	}
	rows := t.RowsByID()
	if a.Has("sort_by") {
		rows = t.Rows()
	}
	groups := groupRows(t, keys, rows)
	result := groupTable(t, keys, groups)
	for _, key := range keys {
		result = result.With(&table.Column{Name: key.Name, Type: key.Type, Values: table.Map(groups, func(group []int) any { return key.Values[group[0]] })})
	}
	for _, b := range a.Nested("pivot") {
		checkNewName(b, result)
		column, err := pivoted(b, t, groups)
		if err != nil || a.Failed() {
			return nil, err
		}
		result = result.With(column)
	}
	if result, err = aggregated(a, t, groups, result); err != nil || a.Failed() {
		return nil, err
	}
	kept, err := tabular.RowsWhere(a, "having", result)
	return result.Select(kept), err
}

// groupRows is groupsOf, but a table whose rows are still to come has no groups.
func groupRows(t *table.Table, keys []*table.Column, rows []int) [][]int {
	if t.Pending {
		return nil
	}
	return tabular.GroupsOf(keys, rows)
}

// groupTable has a row for each group, and no columns.
func groupTable(t *table.Table, keys []*table.Column, groups [][]int) *table.Table {
	ids := make([]string, len(groups))
	for i, group := range groups {
		if ids[i] = table.ContentID(); len(keys) > 0 {
			ids[i] = table.ContentID(tabular.ValuesAt(keys, group[0])...)
		}
	}
	result := table.New(ids).WithLineage(ids, tabular.SourcesOfGroups(t, groups, ids))
	result.Pending = t.Pending
	return result
}

// aggregated adds a block's aggregates to a table with a row for each group of t.
func aggregated(a *step.Args, t *table.Table, groups [][]int, result *table.Table) (*table.Table, error) {
	lists := &table.Table{Columns: result.Columns[:1], Pending: t.Pending}
	for _, c := range t.Columns[1:] {
		lists = lists.With(&table.Column{Name: c.Name, Type: gatheredType(c.Type), Fitted: tabular.FittedForEach(c.Fitted, groups), Values: table.Map(groups, func(group []int) any {
			return gathered(c.Type, tabular.Pick(c.Values, group))
		})})
	}
	lists = lists.With(result.Columns...)
	for _, part := range a.Parts("aggregate", lists) {
		e := a.Bind(part, lists, lang.Any)
		if tabular.CheckNewColumn(a, result, e); a.Failed() {
			return nil, nil
		}
		column, err := tabular.DerivedColumn(a, lists, part, e)
		if err != nil {
			return nil, err
		}
		result, lists = result.With(column), lists.With(column)
	}
	return result, nil
}

// gathered turns a group's values into a list, or its records into a record of
// lists, so that row.step.field reads as it does for one row.
func gathered(t table.Type, values []any) any {
	if t.Kind != table.Record || t.IsAnyObject() {
		return values
	}
	record := make(map[string]any, len(t.Fields))
	for _, f := range t.Fields {
		record[f.Name] = gathered(f.Type, table.Map(values, func(v any) any { fields, _ := v.(map[string]any); return fields[f.Name] }))
	}
	return record
}

func gatheredType(t table.Type) table.Type {
	if t.Kind != table.Record || t.IsAnyObject() {
		return table.ListOf(t)
	}
	t = table.RecordOf(slices.Clone(t.Fields)...)
	for i, f := range t.Fields {
		t.Fields[i].Type = gatheredType(f.Type)
	}
	return t
}
