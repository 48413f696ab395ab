package dataset

import (
	"bufio"
	"bytes"
	"slices"
)

// A layout is a guess at how a file of separated values is arranged.
type layout struct {
	separator rune
	titles    int // rows above the header
	wanted    int // header cells that the caller asked for
	fitting   int // rows from the header down that have its number of cells, if it has several
}

const layoutRows = 100

// detectLayout tries each separator on the start of a file. usual wins unless another fits better.
// width is the number of columns if the file has no header, and otherwise 0.
func detectLayout(start []byte, names spellings, width int, usual rune) layout {
	var best layout
	for i, separator := range []rune{usual, ',', ';', '\t', '|'} {
		scanner := rowScanner{newCursor(bufio.NewReader(bytes.NewReader(start))), separator}
		var rows []row
		for len(rows) < layoutRows {
			r, err := scanner.nextRow()
			if err != nil {
				break // the real reading reports it
			}
			rows = append(rows, r)
		}
		var l layout
		if width == 0 {
			l = findHeader(rows, names)
		} else {
			l.fitting = len(slices.DeleteFunc(rows, func(r row) bool { return len(r.cells) < width || r.width() > width }))
		}
		l.separator = separator
		if i == 0 || l.wanted > best.wanted || l.wanted == best.wanted && l.fitting > best.fitting {
			best = l
		}
	}
	return best
}

// findHeader takes the first row with the most wanted names. Failing that, it takes the first row that
// is not a title: a row of one cell, or one half as wide as the table at most.
func findHeader(rows []row, names spellings) layout {
	var l layout
	if len(rows) == 0 {
		return l
	}
	widths := make([]int, len(rows))
	for i, r := range rows {
		widths[i] = r.width()
		found := map[string]bool{}
		for _, cell := range r.cells {
			if name := foldName(cell); names[name] != nil {
				found[name] = true
			}
		}
		// Below a row that could be the header, one wanted word is more likely to be data.
		if len(found) > l.wanted && (len(found) > 1 || !slices.ContainsFunc(widths[:i], func(w int) bool { return w > 1 && w >= widths[i] })) {
			l.titles, l.wanted = i, len(found)
		}
	}
	if l.wanted == 0 {
		typical := slices.Sorted(slices.Values(widths))[len(widths)/2]
		l.titles = slices.IndexFunc(widths, func(width int) bool { return 2*width > typical })
	}
	if header := rows[l.titles]; header.width() > 1 {
		for _, r := range rows[l.titles:] {
			if len(r.cells) >= header.width() && r.width() <= len(header.cells) {
				l.fitting++
			}
		}
	}
	return l
}
