package datasets

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/dataset"
	"lmx/internal/table"
)

// A tabulator turns records into a table, a part at a time.
type tabulator struct {
	*step.Args
	source   DatasetSource
	columns  []*datasetColumn
	declared bool
	inFile   []string
	known    map[string]bool
	ids      identifier
	asText   map[string]bool  // the columns of whole numbers that must be read as text
	records  []dataset.Record // of the next part
	spool    *table.Spool
}

// readRows returns every row of the source. It reports mistakes in the files through a.
func readRows(a *step.Args, source DatasetSource, columns []*datasetColumn) (*table.Table, error) {
	fileColumn := a.String("file_column")
	if fileColumn != "" && len(columns) > 0 {
		columns = append(columns, &datasetColumn{args: a, name: fileColumn, from: fileColumn})
	}
	for asText := map[string]bool{}; ; {
		t := &tabulator{
			Args: a, source: source, declared: len(columns) > 0, known: map[string]bool{},
			ids: identifier{key: keyColumns(a)}, asText: asText, spool: a.Session.NewSpool(),
		}
		for _, c := range columns {
			fresh := *c // reading widens its type
			t.columns = append(t.columns, &fresh)
		}
		if rows, err := t.readFiles(); !errors.Is(err, errLongNumbers) {
			return rows, err
		}
		t.spool.Close()
	}
}

func keyColumns(a *step.Args) []string {
	if name := a.String("key"); name != "" {
		return []string{name}
	}
	return a.Strings("key")
}

func (t *tabulator) readFiles() (*table.Table, error) {
	options := readingOptions(t.Args, t.columns)
	options.Several = len(t.source.Paths) > 1
	names := make([]string, len(t.source.Paths))
	for i, file := range t.source.Paths {
		names[i] = t.source.shortName(file)
	}
	if t.source.Written != "" {
		options.Format, options.Orient = "jsonl", "records"
		if err := t.readFile("", options, ""); err != nil || t.Failed() {
			return nil, err
		}
	}
	for i, partition := range dataset.Partitions(names) {
		options.Partition = partition
		if err := t.readFile(t.source.Paths[i], options, t.String("file_column")); err != nil || t.Failed() {
			return nil, err
		}
	}
	if err := t.flush(); err != nil || t.Failed() {
		return nil, err
	}
	return t.spool.Table()
}

func (t *tabulator) readFile(file string, options dataset.Options, fileColumn string) error {
	reader, err := t.open(file, options)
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
		if !t.declared {
			t.findID(&record, options)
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

func (t *tabulator) open(file string, options dataset.Options) (*dataset.Reader, error) {
	if t.source.Written != "" {
		return dataset.NewReader(strings.NewReader(t.source.Written), "rows", options)
	}
	return dataset.Open(file, options)
}

// findID is for a dataset with no column blocks, whose columns the spec has not chosen.
func (t *tabulator) findID(record *dataset.Record, options dataset.Options) {
	takeOwnID(record)
	if len(t.records) == 0 && t.source.Written == "" {
		t.ids.description = dataset.SharedDescription(*record, t.source.Paths[1:], options)
	}
}

func addFileColumn(r *dataset.Record, column, name string) error {
	if slices.Contains(r.Columns, column) {
		return fmt.Errorf("%s:%d: there is already a column %q: choose another file_column", r.File, r.Line, column)
	}
	r.Columns, r.Values = append(slices.Clip(r.Columns), column), append(r.Values, name)
	return nil
}

func readingOptions(a *step.Args, columns []*datasetColumn) dataset.Options {
	options := dataset.Options{Format: a.String("format"), Header: a.Strings("header"), Decimal: a.String("decimal"), Orient: a.String("orient")}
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
	if len(t.records) == 0 {
		t.Errorf("source", "No rows", "%s has no rows of data.", t.source.Name)
		return nil
	}
	if t.findColumns(); t.Failed() {
		return nil
	}
	ids, rows := make([]string, len(t.records)), make([]map[string]any, len(t.records))
	for i, record := range t.records {
		rows[i] = make(map[string]any, len(t.columns))
		for _, c := range t.columns {
			v, err := c.read(record, t.asText[c.name])
			if errors.Is(err, errLongNumbers) {
				t.asText[c.name] = true
				return err
			} else if err != nil {
				c.args.Errorf("", "Invalid data", "%s:%d: column %q: %v.", record.File, record.Line, c.from, err)
				return nil
			}
			if v != nil {
				rows[i][c.name] = v
			}
		}
		var err error
		if ids[i], err = t.ids.id(record, rows[i]); err != nil {
			t.Errorf("key", "Invalid key", "%s:%d: %v. Name columns that tell every row apart.", record.File, record.Line, err)
			return nil
		}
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
			t.known[name], t.inFile = true, append(t.inFile, name)
			if !t.declared {
				t.columns = append(t.columns, &datasetColumn{args: t.Args, name: name, from: name, optional: true})
			}
		}
	}
	for _, c := range t.columns {
		if c.name == table.IDColumn {
			c.args.Errorf("", "Reserved name", "%q is the name of lmx's own ids. Choose and rename columns with column blocks.", c.name)
		} else if !c.optional && t.spool.Len() == 0 && !slices.ContainsFunc(t.records, c.isIn) {
			c.args.Errorf("from", "Missing column", "%s has no column %q.%s%s", t.source.Name, c.from, lang.Suggest(c.from, t.inFile), c.suggestRecords(t.records[0]))
		}
	}
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.name
	}
	for _, name := range t.ids.key {
		if !slices.Contains(names, name) {
			t.Errorf("key", "Invalid key", "The dataset has no column %q.%s", name, lang.Suggest(name, names))
		}
	}
}
