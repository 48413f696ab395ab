package presenting

import (
	"cmp"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/plot"
	"lmx/internal/table"
)

// plotMetric draws a metric's estimates against its last key, or for a heat map its last two. Its other keys give the series.
func plotMetric(a *step.Args, figure *plot.Figure, over *table.Table, keys []*table.Column) (columns map[string][]any, err error) {
	tabular.RefuseAttributes(a, `a metric's own keys; give "x" as well`, slices.DeleteFunc(slices.Clone(plotColumns), func(name string) bool { return name == "series" }))
	series, last := a.Row("series", over), len(keys)-1
	if last >= 0 && !a.IsSet("kind") && !isNumeric(keys[last]) {
		figure.Kind = plot.Bar
	}
	if needed := map[plot.Kind]int{plot.Line: 1, plot.Scatter: 1, plot.Bar: 1, plot.Heatmap: 2}[figure.Kind]; a.Known("kind") && (needed == 0 || len(keys) < needed) {
		a.Errorf("", "Missing required argument", "A metric with %d keys does not make a %s plot by itself. Give \"x\", or another \"kind\".", len(keys), figure.Kind)
	} else if a.Ready() {
		refuseUnread(a, figure.Kind)
	}
	if !a.Ready() {
		return nil, nil
	} else if figure.Kind != plot.Bar && figure.Kind != plot.Heatmap && !isNumeric(keys[last]) && over.Len() > 0 {
		a.Errorf("kind", "Cannot draw the plot", "A %s plot needs numbers, and the metric's last key is %q.", figure.Kind, keys[last].Name)
	}

	_, measure, _ := strings.Cut(over.Column("value").Origin, "metric.")
	measure, _, _ = strings.Cut(heading(measure), "[")
	if keys[0].Name == scoreKey && last > 0 && over.Len() > 0 && !varies(keys[0]) {
		measure = heading(table.Text(keys[0].Values[0]))
	}
	figure.XLabel, columns = cmp.Or(figure.XLabel, heading(keys[last].Name)), map[string][]any{"x": keys[last].Values}
	if figure.Kind == plot.Heatmap {
		figure.YLabel, columns["y"], columns["value"] = cmp.Or(figure.YLabel, heading(keys[last-1].Name)), keys[last-1].Values, over.Column("value").Values
		figure.Grid.Label = measure
		return columns, nil
	}
	figure.YLabel, columns["y"] = cmp.Or(figure.YLabel, measure), table.Map(over.Rows(), over.Row)
	if others := slices.DeleteFunc(slices.Clone(keys[:last]), func(key *table.Column) bool { return !varies(key) }); series != nil {
		columns["series"], err = series.Values()
	} else if len(others) > 0 {
		columns["series"] = table.Map(over.Rows(), func(row int) string { return seriesName(others, row) })
	}
	return columns, err
}

func seriesName(keys []*table.Column, row int) string {
	parts := make([]string, len(keys))
	for i, key := range keys {
		if parts[i] = table.Text(key.Values[row]); key.Name == scoreKey {
			parts[i] = heading(parts[i])
		} else if key.Type.Kind != table.String {
			parts[i] = heading(key.Name) + " " + parts[i]
		}
	}
	return strings.Join(parts, ", ")
}
