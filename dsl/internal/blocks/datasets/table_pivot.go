package datasets

import (
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

var pivotBlock = &step.Schema{
	Type:  "pivot",
	Named: true,
	Doc: "Turns keys into fields. Each row of `group_by` gets a column with the block's name: an object with a field for each row of its group. " +
		"A field that a group lacks reads as null, and `aggregate` and `having` can use the column.",
	Attributes: []step.Attribute{
		{Name: "key", Type: lang.Key, PerRow: true, Required: true, Doc: "The field's name. Two rows of a group must not have the same."},
		{Name: "value", Type: lang.Any, PerRow: true, Required: true, Doc: "Its value."},
	},
}

var groupBlock = &step.Schema{
	Type:  "group",
	Named: true,
	Doc:   "Adds a column with the block's name, which holds aggregates of the row's own group. All the rows stay. It applies before `derive`.",
	Attributes: []step.Attribute{
		{Name: "by", Type: tabular.KeysType, PerRow: true, Doc: "Rows with equal values are a group. By default, all the rows are one."},
		{Name: "aggregate", Type: lang.MapOf(lang.Any), PerRow: true, Required: true, Doc: "The column's fields. As in the table's own `aggregate`, `row.x` is a list over the group's rows."},
	},
}

// pivoted evaluates a pivot block for some groups of a table's rows.
func pivoted(b *step.Args, t *table.Table, groups [][]int) (*table.Column, error) {
	key, value := b.Row("key", t), b.Row("value", t)
	if b.Failed() {
		return nil, nil
	}
	columns, err := tabular.ColumnsOf([]*lang.RowExpr{key, value})
	if err != nil {
		return nil, err
	}
	keys, values := columns[0].Values, columns[1].Values
	name, column := tabular.KeyNamer(keys), &table.Column{Name: b.Name}
	for _, group := range groups {
		fields := map[string]any{}
		for _, row := range group {
			if _, twice := fields[name(keys[row])]; twice {
				return nil, lang.Errorf(key.Range(), "Two values for one field", "%q comes again in %s. Add a key to \"group_by\", or sum the rows up first.", name(keys[row]), lang.DescribeRow(t, row))
			}
			fields[name(keys[row])] = values[row]
		}
		column.Values = append(column.Values, fields)
		if column.Type, err = column.Type.Widen(fields); err != nil {
			return nil, lang.Errorf(value.Range(), "Wrong type", "\"value\" cannot be a column: %v.", err)
		}
	}
	return column, nil
}

func groupColumns(a *step.Args, t *table.Table) (_ *table.Table, err error) {
	for _, b := range a.Nested("group") {
		var keys []*table.Column
		checkNewName(b, t)
		if by := b.Row("by", t); by != nil && !a.Failed() {
			if keys, err = tabular.ColumnsOf([]*lang.RowExpr{by}); err != nil {
				return nil, err
			}
		}
		groups := groupRows(t, keys, t.RowsByID())
		found, err := aggregated(b, t, groups, groupTable(t, keys, groups))
		if err != nil || a.Failed() {
			return nil, err
		}
		aggregates, groupOf := &table.Table{Columns: found.Columns[1:]}, make([]int, t.Len())
		for i, group := range groups {
			for _, row := range group {
				groupOf[row] = i
			}
		}
		t = t.With(&table.Column{Name: b.Name, Type: aggregates.RowType(), Values: tabular.Pick(table.Map(found.Rows(), aggregates.Row), groupOf)})
	}
	return t, nil
}
