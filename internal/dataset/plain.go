package dataset

import (
	"cmp"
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

func newPlainDecoder(source io.Reader, options Options, paragraphs bool) *plainDecoder {
	columns := []string{newSpellings(options.Columns).respell("text")}
	return &plainDecoder{newCursor(newTextReader(source)), paragraphs, columns}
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

// A documentDecoder makes one row of a whole file, with its white space as it is.
type documentDecoder struct{ *plainDecoder }

func newDocumentDecoder(source io.Reader, options Options) (decoder, error) {
	return &documentDecoder{newPlainDecoder(source, options, false)}, nil
}

func (d *documentDecoder) next() (Record, error) {
	var text strings.Builder
	for d.startRow(); d.char != endOfText; d.advance() {
		text.WriteRune(d.char)
	}
	if d.fault != nil || strings.TrimFunc(text.String(), isBlank) == "" {
		return Record{}, cmp.Or(d.fault, io.EOF)
	}
	return Record{Line: d.rowLine, Columns: d.columns, Values: []any{text.String()}}, nil
}
