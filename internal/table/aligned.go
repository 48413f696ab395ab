package table

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"lmx/internal/progress"
)

const (
	maxCellWidth = 40
	minCellWidth = 16 // of text that is cut to make room for other columns
	columnGap    = 2
)

// A textColumn is a column as a terminal shows it, with its name first.
type textColumn struct {
	cells []string
	// It takes width, and can be cut to least. A number is never cut.
	width, least int
	isDull       bool // it is the first to be left out
}

func newTextColumn(c *Column) *textColumn {
	shown := &textColumn{cells: []string{progress.Printable(c.Name)}}
	shown.isDull = c.Name == IDColumn || !slices.ContainsFunc(c.Values, func(v any) bool { return v != nil })
	shown.width = runewidth.StringWidth(shown.cells[0])
	shown.least = shown.width
	for _, v := range c.Values {
		text := Text(v)
		if x, ok := v.(float64); ok && x != float64(int64(x)) {
			text = strconv.FormatFloat(x, 'g', 6, 64)
		}
		text = runewidth.Truncate(progress.Printable(text), maxCellWidth, "…")
		shown.cells, shown.width = append(shown.cells, text), max(shown.width, runewidth.StringWidth(text))
	}
	if shown.least = max(shown.least, min(shown.width, minCellWidth)); c.Type.Kind == Int || c.Type.Kind == Float {
		shown.least = shown.width
	}
	return shown
}

// fit leaves out columns, and narrows the widest of the others, until a line has at most so many cells of a terminal.
func fit(columns []*textColumn, line int) []*textColumn {
	total := func(width func(*textColumn) int) int {
		sum := -columnGap
		for _, c := range columns {
			sum += width(c) + columnGap
		}
		return sum
	}
	for columns = slices.Clone(columns); len(columns) > 1 && total(func(c *textColumn) int { return c.least }) > line; {
		at := slices.IndexFunc(columns, func(c *textColumn) bool { return c.isDull })
		if at < 0 {
			at = len(columns) - 1
		}
		columns = slices.Delete(columns, at, at+1)
	}
	for total(func(c *textColumn) int { return c.width }) > line {
		slices.MaxFunc(columns, func(a, b *textColumn) int { return (a.width - a.least) - (b.width - b.least) }).width--
	}
	return columns
}

// WriteText writes the table in aligned columns, with long cells cut short and numbers rounded.
// If line is above 0, no line is wider than that, and it returns the columns for which there was no room.
func (t *Table) WriteText(w io.Writer, line int) (leftOut []string, _ error) {
	var all []*textColumn
	for _, c := range flatten(t.Columns) {
		all = append(all, newTextColumn(c))
	}
	columns := all
	if line > 0 {
		columns = fit(all, line)
	}
	for _, c := range all {
		if !slices.Contains(columns, c) {
			leftOut = append(leftOut, c.cells[0])
		}
	}
	out := bufio.NewWriter(w)
	for row := range t.Len() + 1 {
		var text strings.Builder
		for i, c := range columns {
			cell := runewidth.Truncate(c.cells[row], c.width, "…")
			if i < len(columns)-1 {
				cell = runewidth.FillRight(cell, c.width+columnGap)
			}
			text.WriteString(cell)
		}
		fmt.Fprintln(out, strings.TrimRight(text.String(), " "))
	}
	return leftOut, out.Flush()
}

// Paths lists the columns, and the fields of their records under dotted names such as answer.text.
func (t *Table) Paths() (paths []string) {
	for _, c := range withFields(t.Columns) {
		paths = append(paths, c.Name)
	}
	return paths
}

// AtPaths returns a table for printing, which has only some of the Paths as its columns.
func (t *Table) AtPaths(paths []string) *Table {
	all, chosen := withFields(t.Columns), &Table{}
	for _, path := range paths {
		chosen.Columns = append(chosen.Columns, all[slices.IndexFunc(all, func(c *Column) bool { return c.Name == path })])
	}
	return chosen
}

func withFields(columns []*Column) (all []*Column) {
	for _, c := range columns {
		all = append(append(all, c), withFields(c.fields())...)
	}
	return all
}
