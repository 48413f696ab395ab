package presenting

import (
	"cmp"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

// A metricSheet sets metrics side by side, with a row for each combination of keys.
type metricSheet struct {
	keys    []string
	rows    map[string]int
	columns []string
	cells   []map[string]any
	// With a score in several metrics, its name alone would not say which metric a column is of.
	sharesScores, scoresAreRows bool
}

// sheetFor chooses a layout: a row for each score if the metrics share scores and all have some, or else a column for each.
func sheetFor(metrics []*table.Table) (sheet metricSheet) {
	allHaveScores, owners := true, map[any]int{}
	for i, t := range metrics {
		keys, _ := metricKeys(t)
		if len(keys) == 0 || keys[0].Name != scoreKey {
			allHaveScores = false
			continue
		}
		for _, score := range keys[0].Values {
			if owner, isKnown := owners[score]; isKnown && owner != i {
				sheet.sharesScores = true
			}
			owners[score] = i
		}
	}
	sheet.scoresAreRows = sheet.sharesScores && allHaveScores
	return sheet
}

// sectionMetrics returns the columns of a section's metrics.
func sectionMetrics(b *step.Args) []*table.Column {
	var parts []lang.Part
	var metrics []*table.Table
	refuse := func(part lang.Part) {
		b.Report(lang.Errorf(part.Expr.Range(), "Wrong type", "Each of \"metrics\" must be a metric, and all must have the same keys in \"by\"."))
	}
	for _, part := range b.Parts("metrics", step.OneRow()) {
		value, diags := lang.Evaluate(part.Expr, b.Scope)
		t, isTable := lang.AsTable(value)
		if b.Report(diags); b.Failed() || value.IsNull() || !value.IsKnown() {
			continue
		}
		if isTable {
			parts, metrics = append(parts, part), append(metrics, t)
		} else {
			refuse(part)
		}
	}
	sheet := sheetFor(metrics)
	for i, part := range parts {
		if !b.Failed() && !sheet.add(part.Name, metrics[i]) {
			refuse(part)
		}
	}
	return sheet.finished()
}

// add reports whether a table is a metric's, with the sheet's keys. If it has other keys, each of its scores may get its own columns.
func (s *metricSheet) add(title string, t *table.Table) bool {
	keys, isMetric := metricKeys(t)
	scores := make([]any, t.Len())
	if len(keys) > 1 && keys[0].Name == scoreKey && !s.scoresAreRows {
		scores, keys = keys[0].Values, keys[1:]
	}
	var names []string
	for _, key := range keys {
		names = append(names, heading(key.Name))
	}
	if s.rows == nil {
		s.keys, s.columns, s.rows = names, slices.Clone(names), map[string]int{}
	}
	if !isMetric || !slices.Equal(names, s.keys) {
		return false
	}
	for row, score := range scores {
		name, isScore := score.(string)
		if isScore && s.sharesScores {
			name = title + ", " + name
		}
		s.addEstimate(s.rowOf(tabular.ValuesAt(keys, row)), cmp.Or(heading(name), title), t.Row(row))
	}
	return true
}

func (s *metricSheet) rowOf(keys []any) map[string]any {
	if _, exists := s.rows[table.KeyText(keys...)]; !exists {
		cells := map[string]any{}
		for i, name := range s.keys {
			cells[name] = keys[i]
		}
		s.rows[table.KeyText(keys...)], s.cells = len(s.cells), append(s.cells, cells)
	}
	return s.cells[s.rows[table.KeyText(keys...)]]
}

// countColumns come last, from the first estimate of each row that has them.
var countColumns = []string{"rows", "positives", "negatives", "note"}

func (s *metricSheet) addEstimate(cells map[string]any, title string, estimate map[string]any) {
	put := func(column string, value any) {
		if cells[column] = value; !slices.Contains(s.columns, column) {
			s.columns = append(s.columns, column)
		}
	}
	for _, taken := cells[title]; taken || slices.Contains(countColumns, title); _, taken = cells[title] {
		title += "′"
	}
	put(title, estimate)
	if difference, isPaired := estimate[differenceField].(map[string]any); isPaired {
		// One with no interval lacks those keys, and would be shown as a plain record.
		put(title+" less the baseline's", map[string]any{"value": difference["value"], "low": difference["low"], "high": difference["high"]})
		estimate[tabular.PValueField.Name] = difference[tabular.PValueField.Name]
	}
	put("p of "+title, estimate[tabular.PValueField.Name])
	for _, count := range countColumns {
		if cells[count] == nil {
			cells[count] = estimate[count]
		}
	}
}

func (s *metricSheet) finished() (columns []*table.Column) {
	for _, name := range slices.Concat(s.columns, countColumns) {
		c := &table.Column{Name: name, Values: table.Map(s.cells, func(cells map[string]any) any { return cells[name] })}
		if slices.Contains(countColumns, name) {
			c.Name = heading(name)
		}
		if slices.Contains(s.keys, name) || slices.ContainsFunc(c.Values, func(v any) bool { return v != nil }) {
			columns = append(columns, c)
		}
	}
	return columns
}
