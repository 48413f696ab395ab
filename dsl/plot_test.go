package dsl_test

import (
	"regexp"
	"strings"
	"testing"
)

const heatmapSpec = `
table "cells" {
  cross  = { position = [2, 0, 1], layer = [10, 9] }
  derive = { token = ["the", "cat", "the"][row.position] }
}
plot "p" {
  over   = table.cells
  kind   = "heatmap"
  x      = row.layer
  y      = row.position
  y_tick = row.token
  value  = row.layer * row.position
}
report {
  section "Cells" {
    text = "There are ${length(table.cells)} cells."
    plot = plot.p
  }
}`

func TestHeatmap(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(heatmapSpec))
	var names []string
	for _, match := range regexp.MustCompile(`>([^<\s]+)</text>`).FindAllSubmatch(r.file("plots/p.svg"), 5) {
		names = append(names, string(match[1]))
	}
	equal(t, "the axes' names", names, []string{"9", "10", "the", "cat", "the"})
	equal(t, "a computed sentence", strings.Contains(string(r.file("report.html")), "<p>There are 6 cells.</p>"), true)

	for _, c := range []struct{ old, new, want string }{
		{"y      = row.position", "y = row.token", "Two values for one cell"},
		{"y_tick = row.token", "y_tick = row.layer", "Two names for one place"},
		{"value  = row.layer * row.position", "", `A heatmap plot needs "value"`},
		{`"heatmap"`, `"line"`, `A line plot has no use for "y_tick"`},
	} {
		_, err := l.try(l.spec(strings.Replace(heatmapSpec, c.old, c.new, 1)))
		mentions(t, err, c.want)
	}
}
