package dataset

import (
	"errors"
	"io"
	"slices"
	"strings"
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

func newCSVDecoder(source io.Reader, options Options, usualSeparator rune) (decoder, error) {
	text := newTextReader(source)
	start, err := text.Peek(bufferBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	names := newSpellings(options.Columns)
	layout := detectLayout(start, names, len(options.Header), usualSeparator)
	d := &csvDecoder{scanner: rowScanner{newCursor(text), layout.separator}, header: row{cells: options.Header}}
	for i := 0; len(options.Header) == 0 && i <= layout.titles; i++ {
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
	d.takeSample(options.Verbatim)
	return d, nil
}

func (d *csvDecoder) takeSample(verbatim []string) {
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
	for i, position := range d.positions {
		if slices.Contains(verbatim, d.columns[i]) {
			d.kinds = append(d.kinds, verbatimKind)
			continue
		}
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
	width, given := d.header.width(), d.header.line == 0
	if given {
		width = len(d.header.cells)
	}
	for {
		r, err := d.scanner.nextRow()
		switch {
		case err != nil:
			return row{}, err
		case given && (r.width() > width || len(r.cells) < width):
			return row{}, errorAt(r.line, "the row has %d cells, but the given header has %d: %q", r.width(), width, d.header.cells)
		case r.width() > width:
			return row{}, errorAt(r.line, "the row has %d cells, but the header on line %d has %d: name every column, and put double quotes around a cell that contains %q",
				r.width(), d.header.line, width, d.scanner.separator)
		case len(r.cells) < width:
			return row{}, errorAt(r.line, "the row has only %d of the %d cells that the header on line %d names: complete it or remove it",
				len(r.cells), width, d.header.line)
		case width == 1 || !slices.EqualFunc(r.cells[:width], d.header.cells[:width], strings.EqualFold):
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
