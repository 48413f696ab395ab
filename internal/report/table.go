package report

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A tableView is a Table with its cells formatted for the template.
type tableView struct {
	Columns []column
	Rows    [][]cell
	Total   int
}

type column struct {
	Name    string
	Numeric bool
}

// A cell shows Text, with an Interval after it, or else Chips, Groups, a Passage or a Diff.
type cell struct {
	Text      string
	Interval  string
	Chips     []chip
	Groups    [][]chip
	Passage   Passage
	Diff      Diff
	Numeric   bool
	Undefined bool
}

type chip struct {
	Text  string
	Count int
}

func newTableView(t *Table) tableView {
	rows := t.Rows[:min(len(t.Rows), MaxTableRows)]
	view := tableView{Rows: make([][]cell, len(rows)), Total: len(t.Rows)}
	for j, name := range t.Columns {
		values := make([]any, len(rows))
		for i, row := range rows {
			values[i] = row[j]
		}
		decimals := decimalsFor(values)
		numeric := slices.ContainsFunc(values, isNumber) &&
			!slices.ContainsFunc(values, func(v any) bool { return v != nil && !isNumber(v) })
		view.Columns = append(view.Columns, column{name, numeric})
		for i, value := range values {
			c := newCell(value, decimals)
			c.Numeric = numeric
			view.Rows[i] = append(view.Rows[i], c)
		}
	}
	return view
}

func isNumber(value any) bool {
	switch value.(type) {
	case int, int64, float64, Estimate:
		return true
	}
	return false
}

// decimalsFor gives the numbers of a column the same decimals, so that their points line up.
func decimalsFor(values []any) int {
	largest, whole := 0.0, true
	for _, value := range values {
		var numbers []float64
		switch v := value.(type) {
		case float64:
			numbers = []float64{v}
		case Estimate:
			numbers, whole = []float64{v.Value, v.Low, v.High}, false
		}
		for _, n := range numbers {
			if !math.IsNaN(n) && !math.IsInf(n, 0) {
				largest, whole = max(largest, math.Abs(n)), whole && n == math.Trunc(n)
			}
		}
	}
	switch {
	case whole:
		return 0
	case largest >= 100:
		return 1
	}
	return 3
}

// formatNumber rounds to decimals, unless that would show a small number as zero or a huge one in full.
func formatNumber(n float64, decimals int) string {
	if n == 0 {
		n = 0 // not -0
	}
	text := strconv.FormatFloat(n, 'f', decimals, 64)
	if size := math.Abs(n); size >= 1<<53 || size > 0 && size < math.Pow10(-decimals)/2 {
		text = strconv.FormatFloat(n, 'g', 3, 64)
	}
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		return "−" + rest
	}
	return text
}

func newCell(value any, decimals int) cell {
	switch v := value.(type) {
	case nil:
		return cell{Undefined: true}
	case float64:
		return cell{Text: formatNumber(v, decimals), Undefined: math.IsNaN(v)}
	case Estimate:
		c := newCell(v.Value, decimals)
		if !math.IsNaN(v.Low) && !math.IsNaN(v.High) {
			c.Interval = "[" + formatNumber(v.Low, decimals) + ", " + formatNumber(v.High, decimals) + "]"
		}
		return c
	case Passage:
		return cell{Passage: v}
	case Diff:
		return cell{Diff: v}
	case map[string]any:
		value = members(v)
	}
	list, isList := elements(value)
	if !isList {
		return cell{Text: inline(value)}
	}
	var c cell
	for _, element := range list {
		group, isGroup := elements(element)
		if !isGroup {
			return cell{Chips: chips(list)}
		}
		c.Groups = append(c.Groups, countedChips(group))
	}
	return c
}

func elements(value any) (list []any, isList bool) {
	slice := reflect.ValueOf(value)
	if slice.Kind() != reflect.Slice {
		return nil, false
	}
	for i := range slice.Len() {
		list = append(list, slice.Index(i).Interface())
	}
	return list, true
}

func members(object map[string]any) []string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(object)) {
		list = append(list, key+": "+inline(object[key]))
	}
	return list
}

func chips(values []any) []chip {
	list := make([]chip, len(values))
	for i, value := range values {
		list[i] = chip{inline(value), 1}
	}
	return list
}

func countedChips(values []any) []chip {
	var list []chip
	position := map[string]int{}
	for _, c := range chips(values) {
		if i, seen := position[c.Text]; seen {
			list[i].Count++
			continue
		}
		position[c.Text] = len(list)
		list = append(list, c)
	}
	return list
}

// inline writes any value as one piece of text.
func inline(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case float64, Estimate:
		c := newCell(v, decimalsFor([]any{v}))
		return strings.TrimSpace(c.Text + " " + c.Interval)
	case map[string]any:
		return "{" + strings.Join(members(v), ", ") + "}"
	}
	list, isList := elements(value)
	if !isList {
		return fmt.Sprint(value)
	}
	texts := make([]string, len(list))
	for i, element := range list {
		texts[i] = inline(element)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
