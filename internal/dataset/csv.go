package dataset

import (
	"errors"
	"io"
	"slices"
)

// The rows at the start of a file that decide its columns' kinds.
const (
	sampleRows  = 1000
	sampleBytes = 8 << 20
)

type csvDecoder struct {
	scanner   rowScanner
	header    row
	positions []int // of the cells that have a name
	columns   []string
	kinds     []kind
	sample    []row // read, but not yet returned
	afterward error // what ended the sample early
}

func newCSVDecoder(source io.Reader, names spellings, usualSeparator rune) (decoder, error) {
	text := newTextReader(source)
	start, err := text.Peek(bufferBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	layout := detectLayout(start, names, usualSeparator)
	d := &csvDecoder{scanner: rowScanner{newCursor(text), layout.separator}}
	for range layout.titles + 1 {
		if d.header, err = d.scanner.nextRow(); errors.Is(err, io.EOF) {
			return nil, errorAt(0, "the file has no header and no rows of data")
		} else if err != nil {
			return nil, err
		}
	}
	var written []string
	for position, name := range d.header.cells {
		if foldName(name) != "" {
			d.positions, written = append(d.positions, position), append(written, name)
		}
	}
	if d.columns, err = names.columns(written, d.header.line); err != nil {
		return nil, err
	}
	d.takeSample()
	return d, nil
}

func (d *csvDecoder) takeSample() {
	for size := 0; len(d.sample) < sampleRows && size < sampleBytes; {
		r, err := d.dataRow()
		if err != nil {
			d.afterward = err
			break
		}
		d.sample = append(d.sample, r)
		for _, cell := range r.cells {
			size += len(cell) + 1
		}
	}
	for _, position := range d.positions {
		var cells []string
		for _, r := range d.sample {
			if r.cells[position] != "" {
				cells = append(cells, r.cells[position])
			}
		}
		d.kinds = append(d.kinds, kindOf(cells))
	}
}

// dataRow returns the next row that is as wide as the header and is not, as in joined files, a copy of it.
func (d *csvDecoder) dataRow() (row, error) {
	width := d.header.width()
	for {
		r, err := d.scanner.nextRow()
		switch {
		case err != nil:
			return row{}, err
		case r.width() > width:
			return row{}, errorAt(r.line, "the row has %d cells, but the header on line %d has %d: name every column, and put double quotes around a cell that contains %q",
				r.width(), d.header.line, width, d.scanner.separator)
		case len(r.cells) < width:
			return row{}, errorAt(r.line, "the row has only %d of the %d cells that the header on line %d names: complete it or remove it",
				len(r.cells), width, d.header.line)
		case width == 1 || !slices.Equal(r.cells[:width], d.header.cells[:width]):
			return r, nil
		}
	}
}

func (d *csvDecoder) next() (Record, error) {
	var r row
	var err error
	switch {
	case len(d.sample) > 0:
		r, d.sample = d.sample[0], d.sample[1:]
	case d.afterward != nil:
		err = d.afterward
	default:
		r, err = d.dataRow()
	}
	if err != nil {
		return Record{}, err
	}
	values := make([]any, len(d.columns))
	for i, position := range d.positions {
		if values[i], err = d.kinds[i].value(r.cells[position]); err != nil {
			return Record{}, errorAt(r.line, `column %q holds %.60q, which is not a well-formed list (%v): write it as ["first", "second"]`,
				d.columns[i], r.cells[position], err)
		}
	}
	return Record{Line: r.line, Columns: d.columns, Values: values}, nil
}
