package table

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"reflect"
)

// PartRows is the most rows of a dataset that are held in memory without need.
const PartRows = 1 << 14

func init() {
	for _, value := range []any{[]any{}, map[string]any{}} {
		gob.Register(value)
	}
}

// A Spool is a table in parts, which once there are several wait in a temporary file, or else are made when they are read.
// The file cannot hold activations.
// Any number of goroutines may read it once it is complete.
type Spool struct {
	dir     string
	outline *Table
	only    *Table // the first part, until there is a second
	file    *os.File
	ends    []int64 // of each part in the file
	// generate, if it is set, makes each of count parts, and there is no file.
	generate func(n int) (*Table, error)
	count    int
	rows     int
	err      error // of Whole
}

// NewSpool returns an empty spool, whose file will be in dir.
func NewSpool(dir string) *Spool { return &Spool{dir: dir, outline: &Table{}} }

// Generated returns a table with the columns of an outline, whose parts are made each time that they are read.
// Several goroutines may call part at once.
func Generated(outline *Table, rows, count int, part func(n int) (*Table, error)) *Table {
	s := &Spool{outline: outline.Select(nil), generate: part, count: count, rows: rows}
	return &Table{Columns: s.outline.Columns, Spool: s}
}

// Len returns the number of rows.
func (s *Spool) Len() int { return s.rows }

// Outline returns the columns with no rows. Each has the narrowest type that holds every part's values.
func (s *Spool) Outline() *Table { return s.outline.Select(nil) }

// Add appends a part. A column that it lacks is null there.
func (s *Spool) Add(part *Table) (err error) {
	for _, c := range part.Columns {
		known := s.outline.Column(c.Name)
		if known == nil {
			s.outline.Columns = append(s.outline.Columns, &Column{Name: c.Name, Type: c.Type, Origin: c.Origin, Label: c.Label})
		} else if !reflect.DeepEqual(known.Type, c.Type) {
			for row, v := range c.Values {
				if known.Type, err = known.Type.Widen(v); err != nil {
					return fmt.Errorf("%q cannot be a column: at row %s, %w", c.Name, part.ID(row), err)
				}
			}
		}
	}
	s.rows, s.count = s.rows+part.Len(), s.count+1
	if s.only == nil && s.file == nil {
		s.only = part
		return nil
	}
	if s.file == nil {
		err = s.create()
	}
	if err == nil {
		err = s.write(part)
	}
	if err != nil {
		return fmt.Errorf("keeping a large table on disk: %w", err)
	}
	return nil
}

func (s *Spool) create() (err error) {
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return err
	}
	if s.file, err = os.CreateTemp(s.dir, ".spool-"); err != nil {
		return err
	}
	os.Remove(s.file.Name()) // where an open file can lose its name, not even a killed process leaves it behind
	defer func() { s.only = nil }()
	return s.write(s.only)
}

// spooled is a part as it is in the file.
type spooled struct {
	Values  map[string][]any
	Fitted  map[string][]Fitted
	Sources []string
}

func newSpooled(part *Table) spooled {
	stored := spooled{map[string][]any{}, map[string][]Fitted{}, part.Columns[0].sources}
	for _, c := range part.Columns {
		stored.Values[c.Name], stored.Fitted[c.Name] = c.Values, c.Fitted
	}
	return stored
}

func (s *Spool) write(part *Table) error {
	if err := gob.NewEncoder(s.file).Encode(newSpooled(part)); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return err
}

// Part returns the part that was added nth, counting from 0.
func (s *Spool) Part(n int) (*Table, error) {
	if s.only != nil {
		return s.only, nil
	}
	stored, err := s.read(n)
	if err != nil {
		return nil, err
	}
	part := s.Outline()
	part.Columns[0].sources = stored.Sources
	for _, c := range part.Columns {
		c.Values, c.Fitted = stored.Values[c.Name], stored.Fitted[c.Name]
		if c.Values == nil {
			c.Values = make([]any, len(stored.Values[IDColumn]))
		}
	}
	return part, nil
}

func (s *Spool) read(n int) (stored spooled, err error) {
	if s.generate != nil {
		part, err := s.generate(n)
		if err != nil {
			return stored, err
		}
		return newSpooled(part), nil
	}
	var start int64
	if n > 0 {
		start = s.ends[n-1]
	}
	if err := gob.NewDecoder(bufio.NewReader(io.NewSectionReader(s.file, start, s.ends[n]-start))).Decode(&stored); err != nil {
		return stored, fmt.Errorf("reading a large table back from disk: %w", err)
	}
	for _, values := range stored.Values {
		restoreEmptyLists(values)
	}
	return stored, nil
}

// restoreEmptyLists works in place. gob reads an empty list as a nil one, whose JSON, and so whose ContentID, is null's.
func restoreEmptyLists(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for name, field := range v {
			v[name] = restoreEmptyLists(field)
		}
	case []any:
		for i, item := range v {
			v[i] = restoreEmptyLists(item)
		}
		if v == nil {
			return []any{}
		}
	case []int32:
		if v == nil {
			return []int32{}
		}
	case []float32:
		if v == nil {
			return []float32{}
		}
	}
	return v
}

// Count returns the number of parts.
func (s *Spool) Count() int { return s.count }

// Table returns the spool's rows: in memory if they are few, and otherwise as a table whose Spool is s.
func (s *Spool) Table() (*Table, error) {
	if s.only != nil || s.rows <= PartRows {
		return s.Whole(), s.err
	}
	return &Table{Columns: s.outline.Columns, Spool: s}, nil
}

// Whole reads every row into memory. If it cannot, it returns those that it could, and Err says why.
func (s *Spool) Whole() *Table {
	whole := s.Outline()
	for n := 0; n < s.Count() && s.err == nil; n++ {
		var part *Table
		if part, s.err = s.Part(n); s.err == nil {
			whole.Append(part)
		}
	}
	return whole
}

// Err returns the failure of Whole, if there was one.
func (s *Spool) Err() error { return s.err }

// Close removes the file. It may be called twice.
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	defer os.Remove(s.file.Name())
	if err := s.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// Parts yields a spooled table part by part, and any other as it is. An error ends them.
func (t *Table) Parts() iter.Seq2[*Table, error] {
	return func(yield func(*Table, error) bool) {
		if t.Spool == nil {
			yield(t, nil)
			return
		}
		for n := range t.Spool.Count() {
			if part, err := t.Spool.Part(n); !yield(part, err) || err != nil {
				return
			}
		}
	}
}

// Append adds the rows of a table that has the same columns.
func (t *Table) Append(more *Table) {
	ids := t.Columns[0]
	if ids.sources == nil && more.Columns[0].sources != nil {
		ids.sources = t.Sources()
	}
	if ids.sources != nil {
		ids.sources = append(ids.sources, more.Sources()...)
	}
	for _, c := range t.Columns {
		c.Append(more.Column(c.Name))
	}
}
