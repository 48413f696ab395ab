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

func TestPlotsAndSectionsReadMetrics(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`
table "t" { cross = { n = range(8) } }
metric "m" {
  over  = table.t
  kind  = "mean"
  by    = { half = row.n < 4 ? "first" : "second" }
  score = row.n
}
plot "short" {
  for_each = ["first", "second"]
  over     = metric.m
  filter   = row.half == each.key
  kind     = "bar"
  x        = row.half
  y        = row
}
table "first" {
  over   = metric.m
  filter = row.half == "first"
}
plot "long" {
  over = table.first
  kind = "bar"
  x    = row.half
  y    = row.value
  low  = row.low
  high = row.high
}
report {
  section "Plots" { plot = values(plot.short) }
  section "Table" { over = metric.m }
}`))
	equal(t, "a filtered plot of estimates", string(r.file("plots/short@first.svg")), string(r.file("plots/long.svg")))
	page := string(r.file("report.html"))
	equal(t, "plots in the section", strings.Count(page, "<figure"), 2)
	equal(t, "headings", regexp.MustCompile(`\w+</th>`).FindAllString(page, -1), []string{"Half</th>", "Value</th>", "Rows</th>"})
	equal(t, "an interval after the value", strings.Contains(page, `1.500</bdi> <span class="interval">`), true)
}

func TestHeatmap(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(heatmapSpec))
	var names []string
	for _, match := range regexp.MustCompile(`>([^<\s]+)</text>`).FindAllSubmatch(r.file("plots/p.svg"), 7) {
		names = append(names, string(match[1]))
	}
	equal(t, "the axes' names", names, []string{"Layer", "9", "10", "Position", "the", "cat", "the"})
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

func TestAHeatmapSortsAColumnOfWholeNumbers(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`
table "t" { cross = { n = range(9) } }
split "cv" {
  over  = table.t
  folds = 3
}
table "falling" {
  over     = split.cv
  sort_by  = -row.cv.fold
  limit    = 1
  limit_by = row.cv.fold
}
plot "p" {
  over  = table.falling
  kind  = "heatmap"
  x     = row.cv.fold
  y     = "all"
  value = row.n
}`))
	var names []string
	for _, match := range regexp.MustCompile(`>([^<\s]+)</text>`).FindAllSubmatch(r.file("plots/p.svg"), 4) {
		names = append(names, string(match[1]))
	}
	equal(t, "the columns", names, []string{"Fold", "0", "1", "2"})
}
