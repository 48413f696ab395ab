package dataset

import (
	"io"
	"slices"
	"strings"
)

// A row is the cells of one record of separated values.
type row struct {
	line  int
	cells []string
}

// width returns the number of cells up to the last that is not empty.
func (r row) width() int {
	width := len(r.cells)
	for width > 0 && r.cells[width-1] == "" {
		width--
	}
	return width
}

// A rowScanner splits text into rows. encoding/csv must choose between refusing a quote typed inside a
// cell and letting an unclosed one swallow the rows below it; this accepts the first and reports the second.
type rowScanner struct {
	*cursor
	separator rune
}

// maxColumns bounds the memory of a row of empty cells. It is the width of a spreadsheet.
const maxColumns = 16384

// nextRow returns the next row that is not blank, or io.EOF.
func (s *rowScanner) nextRow() (row, error) {
	for s.char != endOfText {
		r := row{line: s.startRow()}
		for more := true; more; s.advance() {
			cell, err := s.cell()
			if s.fault != nil {
				return row{}, s.fault
			}
			if err != nil {
				return row{}, err
			}
			if r.cells = append(r.cells, cell); len(r.cells) > maxColumns {
				return row{}, errorAt(r.line, "the row has more than the limit of %d cells: remove the empty columns, or split the row", maxColumns)
			}
			more = s.char == s.separator
		}
		if slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" }) {
			return r, nil
		}
	}
	if s.fault != nil {
		return row{}, s.fault
	}
	return row{}, io.EOF
}

func (s *rowScanner) atCellEnd() bool {
	return s.char == s.separator || s.char == '\n' || s.char == endOfText
}

// bareText reads to the end of the cell.
func (s *rowScanner) bareText() string {
	var text strings.Builder
	for ; !s.atCellEnd(); s.advance() {
		text.WriteRune(s.char)
	}
	return strings.TrimRightFunc(text.String(), isBlank)
}

// cell reads one cell. Space around it counts only inside quotes.
func (s *rowScanner) cell() (string, error) {
	for !s.atCellEnd() && isBlank(s.char) {
		s.advance()
	}
	if s.char != '"' {
		return s.bareText(), nil
	}
	opened := s.line
	var text strings.Builder
	for s.advance(); ; s.advance() {
		if s.char == endOfText {
			return "", errorAt(opened, "the quote that opens a cell here is never closed: close it, and write a quote inside a cell as \"\"")
		}
		if s.char == '"' {
			if s.advance(); s.char != '"' {
				break
			}
		}
		text.WriteRune(s.char)
	}
	quoted, rest := text.String(), s.bareText()
	if rest == "" {
		return quoted, nil
	}
	if strings.ContainsAny(quoted, "\"\n"+string(s.separator)) {
		return "", errorAt(opened, `a quoted cell starts here, but text follows its closing quote on line %d: close the cell's quote, and write a quote inside it as ""`, s.line)
	}
	return `"` + quoted + `"` + rest, nil // a cell that merely begins with a quotation
}
