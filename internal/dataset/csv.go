package dataset

import (
	"errors"
	"fmt"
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
	styled    []bool // whether a column's numbers are in style
	style     numberStyle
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
	d.takeSample()
	if len(options.Header) > 0 && d.startsWithTitle() {
		return nil, errorAt(d.sample[0].line, "the row has one cell, as a title does: remove it, since with a given header every row is data")
	}
	d.findNumbers(options)
	d.findKinds(options)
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
}

// sampled returns a column's cells in the sample that are not empty.
func (d *csvDecoder) sampled(column int) (cells []string) {
	for _, r := range d.sample {
		if cell := r.cells[d.positions[column]]; cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

// findNumbers decides which columns hold numbers in a local style, and what that style is.
func (d *csvDecoder) findNumbers(options Options) {
	d.style = numberStyle{point: options.Decimal == ".", comma: options.Decimal == ",", semicolons: d.scanner.separator == ';'}
	d.styled = make([]bool, len(d.columns))
	for i, name := range d.columns {
		cells := d.sampled(i)
		mayBe := (d.style.semicolons || options.Decimal != "") && options.wants(name) &&
			!slices.Contains(options.Verbatim, name) && !slices.Contains(options.Lists, name)
		d.styled[i] = slices.Contains(options.Numbers, name) || mayBe && len(cells) > 0 && !slices.ContainsFunc(cells, isNotNumber)
		if d.styled[i] && options.Decimal == "" {
			for _, cell := range cells {
				d.style.learn(cell)
			}
		}
	}
}

func (d *csvDecoder) findKinds(options Options) {
	for i, name := range d.columns {
		if !options.wants(name) || slices.Contains(options.Verbatim, name) {
			d.kinds = append(d.kinds, verbatimKind)
			continue
		}
		cells := d.sampled(i)
		for j := 0; j < len(cells) && d.styled[i]; j++ {
			cells[j], _ = d.style.plain(cells[j]) // reported when its row is read
		}
		d.kinds = append(d.kinds, kindOf(cells))
	}
}

// startsWithTitle reports whether the first row, unlike the others, fills only the first of several cells.
func (d *csvDecoder) startsWithTitle() bool {
	isLone := func(r row) bool { return r.width() == 1 }
	titles := slices.IndexFunc(d.sample, func(r row) bool { return !isLone(r) })
	return len(d.columns) > 2 && titles > 0 && !slices.ContainsFunc(d.sample[titles:], isLone)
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
		case given && r.line == 1 && r.width() == 1 && strings.HasPrefix(r.cells[0], "sep="):
			// Excel's note of the separator.
		case given && r.width() > width:
			return row{}, errorAt(r.line, "the row has %d cells, but the given header has %d, %q: name every column, and put double quotes around a cell that contains %q",
				r.width(), width, d.header.cells, d.scanner.separator)
		case given && len(r.cells) < width:
			return row{}, errorAt(r.line, "the row has only %d of the %d cells that the given header names, %q: complete it or remove it",
				len(r.cells), width, d.header.cells)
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
		if values[i], err = d.value(i, r.cells[position]); err != nil {
			return Record{}, errorAt(r.line, "column %q holds %.60q, %v", d.columns[i], r.cells[position], err)
		}
	}
	return Record{Line: r.line, Columns: d.columns, Values: values}, nil
}

func (d *csvDecoder) value(column int, cell string) (value any, err error) {
	if d.styled[column] {
		if cell, err = d.style.plain(cell); err != nil {
			return nil, err
		}
	}
	if value, err = d.kinds[column].value(cell); err != nil {
		return nil, fmt.Errorf(`which is not a well-formed list (%w): write it as ["first", "second"], or give the column the type string`, err)
	}
	return value, nil
}
