package dataset

import (
	"errors"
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
	for {
		if len(lines) == 0 {
			d.startRow()
		}
		line, err := d.readLine()
		if err != nil && (len(lines) == 0 || !errors.Is(err, io.EOF)) {
			return Record{}, err
		}
		line = strings.TrimRightFunc(line, isBlank)
		if line != "" {
			lines = append(lines, line)
		}
		if len(lines) > 0 && (line == "" || !d.paragraphs) {
			text := strings.TrimLeftFunc(strings.Join(lines, "\n"), isBlank)
			return Record{Line: d.rowLine, Columns: d.columns, Values: []any{text}}, nil
		}
	}
}
