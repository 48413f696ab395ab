package tabular

import (
	"slices"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/internal/table"
)

// ColumnsOf evaluates expressions, such as those of a by attribute.
func ColumnsOf(exprs []*lang.RowExpr) (_ []*table.Column, err error) {
	columns := make([]*table.Column, len(exprs))
	for i := 0; i < len(exprs) && err == nil; i++ {
		columns[i], err = exprs[i].Column()
	}
	return columns, err
}

func ValuesAt(columns []*table.Column, row int) []any {
	return table.Map(columns, func(c *table.Column) any { return c.Values[row] })
}

func DescribeKeys(columns []*table.Column, row int) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = c.Name + " = " + table.KeyText(c.Values[row])
	}
	return strings.Join(parts, ", ")
}

// GroupsOf divides rows by their keys. Groups are in the order of their keys, and
// rows stay in order within each. With no keys there is one group, even of no rows.
func GroupsOf(keys []*table.Column, rows []int) (groups [][]int) {
	if len(keys) == 0 {
		return [][]int{rows}
	}
	place := map[string]int{}
	for _, row := range rows {
		key := table.KeyText(ValuesAt(keys, row)...)
		if _, seen := place[key]; !seen {
			place[key], groups = len(groups), append(groups, nil)
		}
		groups[place[key]] = append(groups[place[key]], row)
	}
	slices.SortFunc(groups, func(a, b []int) int { return table.Compare(ValuesAt(keys, a[0]), ValuesAt(keys, b[0])) })
	return groups
}

// KeyNamer returns a function that gives each of the keys a text of its own. A string is its own text.
// Any other key whose text a string has taken, as "null" takes null's, is put in brackets.
func KeyNamer(keys []any) func(key any) string {
	taken := map[string]bool{}
	for _, key := range keys {
		if text, ok := key.(string); ok {
			taken[text] = true
		}
	}
	return func(key any) string {
		name := table.Text(key)
		if _, isString := key.(string); !isString {
			for taken[name] {
				name = "(" + name + ")"
			}
		}
		return name
	}
}

// Numbered returns for each key how many distinct ones first appear before it.
func Numbered(keys []any) (numbers []int, byText map[string]int) {
	numbers, byText = make([]int, len(keys)), map[string]int{}
	for i, key := range keys {
		text := table.KeyText(key)
		if _, seen := byText[text]; !seen {
			byText[text] = len(byText)
		}
		numbers[i] = byText[text]
	}
	return numbers, byText
}

func Pick[T any](values []T, rows []int) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

var KeysType = lang.Either(lang.Key, lang.ListOf(lang.Key))
