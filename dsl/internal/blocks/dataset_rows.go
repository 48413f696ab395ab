package blocks

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/dataset"
	"lmx/internal/table"
)

// A tabulator turns records into a table, a part at a time.
type tabulator struct {
	*step.Args
	source   datasetSource
	columns  []*datasetColumn
	declared bool
	inFile   []string
	known    map[string]bool
	copies   copyCounter
	records  []dataset.Record // of the next part
	spool    *table.Spool
}

// readRows returns every row of the source. It reports mistakes in the files through a.
func readRows(a *step.Args, source datasetSource, columns []*datasetColumn) (*table.Table, error) {
	fileColumn := a.String("file_column")
	if fileColumn != "" && len(columns) > 0 {
		columns = append(columns, &datasetColumn{args: a, name: fileColumn, from: fileColumn})
	}
	t := &tabulator{Args: a, source: source, columns: columns, declared: len(columns) > 0, known: map[string]bool{}, spool: a.Session.NewSpool()}
	options := readingOptions(a, columns)
	for _, file := range source.paths {
		if err := t.readFile(file, options, fileColumn); err != nil || a.Failed() {
			return nil, err
		}
	}
	if err := t.flush(); err != nil || a.Failed() {
		return nil, err
	}
	return t.spool.Table()
}

func (t *tabulator) readFile(file string, options dataset.Options, fileColumn string) error {
	reader, err := dataset.Open(file, options)
	if err == nil {
		defer reader.Close()
	}
	for err == nil && !t.Failed() {
		var record dataset.Record
		if record, err = reader.Next(); err == nil && fileColumn != "" {
			err = addFileColumn(&record, fileColumn, t.source.shortName(file))
		}
		if err != nil {
			break
		}
		if len(t.records) == table.PartRows {
			if err := t.flush(); err != nil {
				return err
			}
		}
		t.records = append(t.records, record)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		t.Errorf("source", "Cannot read the dataset", "%v", err)
	}
	return nil
}

func addFileColumn(r *dataset.Record, column, name string) error {
	if slices.Contains(r.Columns, column) {
		return fmt.Errorf("%s:%d: there is already a column %q: choose another file_column", r.File, r.Line, column)
	}
	r.Columns, r.Values = append(slices.Clip(r.Columns), column), append(r.Values, name)
	return nil
}

func readingOptions(a *step.Args, columns []*datasetColumn) dataset.Options {
	options := dataset.Options{Format: a.String("format"), Header: a.Strings("header"), Decimal: a.String("decimal")}
	if path := a.String("records"); path != "" {
		options.Records = strings.Split(path, ".")
	}
	for _, c := range columns {
		options.Columns = append(options.Columns, c.from)
		switch {
		case !c.typed:
		case c.typ.Kind == table.String:
			options.Verbatim = append(options.Verbatim, c.from)
		case c.typ.Kind == table.Float:
			options.Numbers = append(options.Numbers, c.from)
		case c.typ.Kind == table.List:
			options.Lists = append(options.Lists, c.from)
		}
	}
	return options
}

func (t *tabulator) flush() error {
	if t.findColumns(); t.Failed() {
		return nil
	}
	ids, rows := make([]string, len(t.records)), make([]map[string]any, len(t.records))
	for i, record := range t.records {
		rows[i] = make(map[string]any, len(t.columns))
		for _, c := range t.columns {
			v, err := c.read(record)
			if err != nil {
				c.args.Errorf("", "Invalid data", "%s:%d: column %q: %v.", record.File, record.Line, c.from, err)
				return nil
			}
			if v != nil {
				rows[i][c.name] = v
			}
		}
		ids[i] = t.copies.id(table.ContentID(rows[i]))
	}
	var fields []table.Field
	for _, c := range t.columns {
		fields = append(fields, table.Field{Name: c.name, Type: c.typ})
	}
	t.records = t.records[:0]
	return errors.Join(t.spool.Add(table.FromRecords(ids, fields, rows)), t.Context.Err())
}

func (t *tabulator) findColumns() {
	for _, record := range t.records {
		for _, name := range record.Columns {
			if t.known[name] {
				continue
			}
			if t.known[name], t.inFile = true, append(t.inFile, name); !t.declared {
				t.columns = append(t.columns, &datasetColumn{args: t.Args, name: name, from: name, optional: true})
			}
		}
	}
	for _, c := range t.columns {
		if c.name == table.IDColumn {
			c.args.Errorf("", "Reserved name", "%q is the name of lmx's own ids. Choose and rename columns with column blocks.", c.name)
		} else if !c.optional && t.spool.Len() == 0 && !slices.ContainsFunc(t.records, c.isIn) {
			c.args.Errorf("from", "Missing column", "%s has no column %q.%s%s", t.source.name, c.from, lang.Suggest(c.from, t.inFile), c.suggestRecords(t.records[0]))
		}
	}
}

// A copyCounter tells rows of equal content apart. It is all that grows with a streamed dataset, so it keeps
// eight bytes a row, in short lists, where a map would take several times that.
type copyCounter struct {
	seen  map[uint16][]uint64
	extra map[uint64]int
}

// id is a row's content id, with its number after a dash unless it is the first of its kind.
func (c *copyCounter) id(content string) string {
	if c.seen == nil {
		c.seen, c.extra = map[uint16][]uint64{}, map[uint64]int{}
	}
	hash, _ := strconv.ParseUint(content, 16, 64) // a ContentID is 16 hexadecimal digits
	list := uint16(hash) % (1 << 13)
	at, found := slices.BinarySearch(c.seen[list], hash)
	if !found {
		c.seen[list] = slices.Insert(c.seen[list], at, hash)
		return content
	}
	c.extra[hash]++
	return fmt.Sprintf("%s-%d", content, c.extra[hash]+1)
}

func contentOf(id string) string {
	content, _, _ := strings.Cut(id, "-")
	return content
}
