package dataset

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxRowBytes is the most text that one record may take.
const MaxRowBytes = 16 << 20

// A Record is one row of a file. Records of a JSON file may differ in their columns.
type Record struct {
	Line    int      // where the record starts, from 1
	Columns []string // in the file's order; shared between records, so not to be changed
	Values  []any    // one for each column: nil, bool, float64, string, []any or map[string]any
}

// Get returns the value of a column, and whether the record has that column.
func (r Record) Get(column string) (value any, ok bool) {
	if i := slices.Index(r.Columns, column); i >= 0 {
		return r.Values[i], true
	}
	return nil, false
}

// Options say how to read a file.
type Options struct {
	// Format is one of [Formats]. If empty, the file's extension names it.
	Format string
	// Columns are the names that the caller will look for; the file need not have them all. A column whose
	// name differs from one of them only in letter case or spacing is given that spelling. They also
	// tell a CSV file's header from the titles above it.
	Columns []string
}

// An Error is a fault in a file's content.
type Error struct {
	File  string
	Line  int // 0 if the fault has no one line
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Cause: fmt.Sprintf(format, args...)}
}

// A decoder yields a format's records, then io.EOF.
type decoder interface{ next() (Record, error) }

// formats maps each format, which is also a file extension, to what decodes its bytes.
var formats = map[string]func(io.Reader, spellings) (decoder, error){
	"json":   newJSONDecoder,
	"jsonl":  newJSONDecoder,
	"ndjson": newJSONDecoder,
	"csv":    func(r io.Reader, names spellings) (decoder, error) { return newCSVDecoder(r, names, ',') },
	"tsv":    func(r io.Reader, names spellings) (decoder, error) { return newCSVDecoder(r, names, '\t') },
}

// Formats lists the formats that can be read.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// A Reader streams the records of one file.
type Reader struct {
	name    string
	decoder decoder
	file    *os.File // if Open opened one
	started bool
}

// Open opens a file for reading. The caller closes it.
func Open(path string, options Options) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(file, path, options)
	if err != nil {
		file.Close()
		return nil, err
	}
	r.file = file
	return r, nil
}

// NewReader reads records from source. name stands for it in errors, and gives the default format.
func NewReader(source io.Reader, name string, options Options) (*Reader, error) {
	r := &Reader{name: name}
	format := strings.ToLower(cmp.Or(options.Format, strings.TrimPrefix(filepath.Ext(name), ".")))
	newDecoder, known := formats[format]
	if !known {
		return nil, r.locate(errorAt(0, "cannot read the format %q: save the data as one of %s", format, strings.Join(Formats(), ", ")))
	}
	var err error
	if r.decoder, err = newDecoder(source, newSpellings(options.Columns)); err != nil {
		return nil, r.locate(err)
	}
	return r, nil
}

// Next returns the next record, or io.EOF after the last. A file with no records is an error.
func (r *Reader) Next() (Record, error) {
	record, err := r.decoder.next()
	if errors.Is(err, io.EOF) {
		if r.started {
			return Record{}, io.EOF
		}
		err = errorAt(0, "the file has no rows of data")
	}
	if err != nil {
		return Record{}, r.locate(err)
	}
	r.started = true
	return record, nil
}

// Close closes the file that [Open] opened.
func (r *Reader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

func (r *Reader) locate(err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.File = r.name
		return fault
	}
	return fmt.Errorf("reading %s: %w", r.name, err)
}

// ReadFile returns all the records of a file.
func ReadFile(path string, options Options) ([]Record, error) {
	r, err := Open(path, options)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var records []Record
	for {
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
}

const bufferBytes = 256 << 10

func newTextReader(source io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), bufferBytes)
}
