package dataset

import (
	"io"
	"strings"
)

// A plainDecoder makes a row of each line or paragraph.
type plainDecoder struct {
	*cursor
	paragraphs bool
	columns    []string
}

func newPlainDecoder(source io.Reader, options Options, paragraphs bool) (decoder, error) {
	columns := []string{newSpellings(options.Columns).respell("text")}
	return &plainDecoder{newCursor(newTextReader(source)), paragraphs, columns}, nil
}

func (d *plainDecoder) next() (Record, error) {
	var lines []string
	for d.char != endOfText {
		if len(lines) == 0 {
			d.startRow()
		}
		line := d.readLine()
		if line != "" {
			lines = append(lines, line)
		}
		if len(lines) > 0 && (line == "" || !d.paragraphs) {
			break
		}
	}
	if d.fault != nil {
		return Record{}, d.fault
	}
	if len(lines) == 0 {
		return Record{}, io.EOF
	}
	text := strings.TrimLeftFunc(strings.Join(lines, "\n"), isBlank)
	return Record{Line: d.rowLine, Columns: d.columns, Values: []any{text}}, nil
}

// readLine keeps a line's indentation, but not the space after it.
func (d *plainDecoder) readLine() string {
	var line strings.Builder
	for ; d.char != '\n' && d.char != endOfText; d.advance() {
		line.WriteRune(d.char)
	}
	d.advance()
	return strings.TrimRightFunc(line.String(), isBlank)
}
