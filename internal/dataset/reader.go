package dataset

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRowBytes is the most text that one record may take.
const maxRowBytes = 16 << 20

// Options say how to read a file.
type Options struct {
	// Format is one of [Formats]. If empty, the file's extension names it.
	Format string
	// Columns are the names that the caller will look for; the file need not have them all. A column whose
	// name differs from one of them only in letter case or spacing is given that spelling. They also
	// tell a CSV file's header from the titles above it. If there are any, other columns may go unparsed.
	Columns []string
	// Verbatim names columns of a CSV file whose cells are text, whatever they look like.
	Verbatim []string
	// Numbers names columns of a CSV file whose numbers may have a decimal comma, or marks between thousands.
	// With Decimal, or semicolons between cells, so may any column of numbers that is not among Lists.
	Numbers, Lists []string
	// Decimal is a CSV file's decimal mark, "." or ",". If empty, the file's numbers must show it.
	Decimal string
	// Header names the columns of a CSV file that has no header, or of JSON rows that are not objects.
	Header []string
	// Records are the keys that lead from a JSON file's objects to those that are its rows. In XML, they
	// are the last names on the way to each row's element.
	Records []string
	// Orient is one of [Orients]. If empty, the file must show its layout.
	Orient string
	// Several says that the file is one of several, so that it may well hold one row or none.
	Several bool
	// Partition adds to a Parquet file's columns.
	Partition Partition
}

// wants reports whether the caller will look at a column, or inside it.
func (o Options) wants(column string) bool {
	return len(o.Columns) == 0 || slices.ContainsFunc(o.Columns, func(path string) bool { return strings.HasPrefix(path+".", column+".") })
}

// A contentError is a fault in a file's content.
type contentError struct {
	File  string
	Line  int // 0 if the fault has no one line
	Cause string
}

func (e *contentError) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

func errorAt(line int, format string, args ...any) *contentError {
	return &contentError{Line: line, Cause: fmt.Sprintf(format, args...)}
}

// A decoder yields a format's records, then io.EOF.
type decoder interface{ next() (Record, error) }

type format struct {
	newDecoder              func(io.Reader, Options) (decoder, error)
	header, records, orient bool // whether it takes these options. Decimal goes with a header and no orient.
}

// formats are known by name, which is also a file extension.
var formats = map[string]format{
	"json":       jsonFormat(false),
	"jsonl":      jsonFormat(true),
	"ndjson":     jsonFormat(true),
	"xml":        {newDecoder: newXMLDecoder, records: true},
	"parquet":    {newDecoder: newParquetDecoder},
	"csv":        {newDecoder: func(r io.Reader, o Options) (decoder, error) { return newCSVDecoder(r, o, ',') }, header: true},
	"tsv":        {newDecoder: func(r io.Reader, o Options) (decoder, error) { return newCSVDecoder(r, o, '\t') }, header: true},
	"txt":        {newDecoder: func(r io.Reader, o Options) (decoder, error) { return newPlainDecoder(r, o, false), nil }},
	"paragraphs": {newDecoder: func(r io.Reader, o Options) (decoder, error) { return newPlainDecoder(r, o, true), nil }},
	"document":   {newDecoder: newDocumentDecoder},
}

// decompress undoes the compression that a file's last extension names, and returns the extension under it.
func decompress(source io.Reader, name string) (_ io.Reader, extension string, err error) {
	name = strings.ToLower(name)
	switch extension = filepath.Ext(name); extension {
	case ".gz":
		source, err = gzip.NewReader(source)
	case ".zst":
		// Without concurrency there is nothing to close. The Pile's files need the 2 GiB window.
		source, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<31))
	default:
		return source, extension, nil
	}
	return source, filepath.Ext(strings.TrimSuffix(name, extension)), err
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

// NewReader reads records from source. name stands for it in errors, and gives the compression and the default format.
func NewReader(source io.Reader, name string, options Options) (*Reader, error) {
	r := &Reader{name: name}
	source, extension, err := decompress(source, name)
	if err != nil {
		return nil, r.locate(err)
	}
	formatName := strings.ToLower(cmp.Or(options.Format, strings.TrimPrefix(extension, ".")))
	switch f, known := formats[formatName]; {
	case !known:
		err = errorAt(0, "cannot read the format %q: save the data as one of %s", formatName, strings.Join(Formats(), ", "))
	case len(options.Header) > 0 && !f.header:
		err = errorAt(0, "a header is for csv, tsv and JSON, and this file is %s", formatName)
	case options.Decimal != "" && (!f.header || f.orient):
		err = errorAt(0, "a decimal mark is for csv and tsv, and this file is %s", formatName)
	case len(options.Records) > 0 && !f.records:
		err = errorAt(0, "a path to the records is for JSON and XML, and this file is %s", formatName)
	case options.Orient != "" && !f.orient:
		err = errorAt(0, "an orient is for JSON, and this file is %s", formatName)
	default:
		r.started = options.Several && formatName == "parquet" // Spark writes parts that have no rows
		r.decoder, err = f.newDecoder(source, options)
	}
	if err != nil {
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
	r.started, record.File = true, r.name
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
	if fault, ok := errors.AsType[*contentError](err); ok {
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
	return r.ReadAll()
}

// ReadAll returns the records that are left.
func (r *Reader) ReadAll() (records []Record, _ error) {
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
