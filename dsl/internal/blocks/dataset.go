package blocks

import (
	"fmt"
	"slices"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/dataset"
	"lmx/internal/table"
)

var datasetBlock = &step.Schema{
	Type:  "dataset",
	Named: true,
	Doc: "Rows from files. A row's id comes from its content and from how often that content came before. " +
		"With `reserve` or `limit`, rows are put in a seeded order that does not depend on their order in the file.",
	Attributes: []step.Attribute{
		{Name: "source", Type: lang.String, Required: true, Doc: "A path, an https URL, or `hf://datasets/OWNER/NAME[@REVISION]/FILE`. Downloads are cached. In a path or a Hugging Face file, `*`, `?` and `[…]` match several files, which are read in order of name. A folder stands for the files of one format in it and beneath it. A file named `.gz` or `.zst` is decompressed."},
		{Name: "sha256", Type: lang.String, Doc: "Refuses a file that has another SHA-256. Several files are hashed as one, end to end."},
		{Name: "format", Type: lang.String, OneOf: dataset.Formats(), Doc: "By default, the file's extension. `txt` has a row for each line, and `paragraphs` for each run of lines between blank ones, in the column `text`."},
		{Name: "header", Type: lang.ListOf(lang.String), Doc: "Names the columns of a CSV file that has no header."},
		{Name: "records", Type: lang.String, Doc: "Where the rows are in nested JSON, such as `data.paragraphs.qas`. A row also has the members of the objects around it; if that would repeat a name, the outer one gains `outer_`. In XML, the name of the rows' elements, such as `entry`; by default they are the root's children."},
		{Name: "file_column", Type: lang.String, Doc: "Adds a column of this name, with the name of each row's file; or for a folder, its path from there."},
		{Name: "filter", Type: lang.Bool, PerRow: true, Doc: "Keeps the rows for which this is true, before `reserve` and `limit`."},
		{Name: "reserve", Type: lang.Whole, Default: 0, Bound: step.AtLeast(0), Doc: "Sets the first rows aside, for use as few-shot examples. They do not change with `limit`, and neither they nor their copies are among the dataset's rows."},
		{Name: "limit", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Keeps at most this many of the other rows. Raising it only adds rows."},
		seedAttribute,
	},
	Blocks: []*step.Schema{columnBlock},
	Yields: []step.Yield{{Doc: "`dataset.NAME` is the table of rows, and `dataset.NAME.reserved` the table of those set aside."}},
	Build:  buildDataset,
}

func buildDataset(a *step.Args) (step.Result, error) {
	columns := declaredColumns(a)
	if slices.ContainsFunc(columns, func(c *datasetColumn) bool { return c.name == a.String("file_column") }) {
		a.Errorf("file_column", "Name collides with a column", "A column block has the name %q too.", a.String("file_column"))
	}
	if a.Pending {
		a.Errorf("", "Unknown before the run", "A dataset must not depend on the results of the run. Use a table block.")
	}
	if a.Failed() {
		return step.Result{}, nil
	}
	source, err := locateDataset(a)
	if err != nil || a.Failed() {
		return step.Result{}, err
	}
	path := source.name
	fileColumn := a.String("file_column")
	if fileColumn != "" && len(columns) > 0 {
		columns = append(columns, &datasetColumn{args: a, name: fileColumn, from: fileColumn})
	}
	var records []dataset.Record
	for _, file := range source.paths {
		more, err := dataset.ReadFile(file, readingOptions(a, columns))
		if err == nil && fileColumn != "" {
			err = addFileColumn(more, fileColumn, source.shortName(file))
		}
		if err != nil {
			a.Errorf("source", "Cannot read the dataset", "%v", err)
			return step.Result{}, nil
		}
		records = append(records, more...)
	}
	all, contents := tabulate(a, path, records, columns)
	if a.Failed() {
		return step.Result{}, nil
	}
	rows, err := filterRows(a, all)
	if err != nil || a.Failed() {
		return step.Result{}, err
	}

	reserve := a.Int("reserve")
	if reserve > 0 || a.Has("limit") {
		seededOrder(all, rows, a.Seed())
	}
	reserved := rows[:min(reserve, len(rows))]
	taken := map[string]bool{}
	for _, row := range reserved {
		taken[contents[row]] = true
	}
	rest := slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return taken[contents[row]] })
	if len(rest) == 0 {
		a.Errorf("source", "No rows", "%s has %d rows, of which %d pass the filter and %d are to be reserved. That leaves none.",
			path, len(records), len(rows), reserve)
		return step.Result{}, nil
	}
	rest = limitRows(a, rest)

	a.Session.Datasets = append(a.Session.Datasets, step.Dataset{Step: a.Address, Path: source.name, SHA256: source.digest, Rows: len(rest)})
	return step.Result{Table: all.Select(rest), Parts: map[string]*table.Table{"reserved": all.Select(reserved)}}, nil
}

func addFileColumn(records []dataset.Record, column, name string) error {
	for i, r := range records {
		if slices.Contains(r.Columns, column) {
			return fmt.Errorf("%s:%d: there is already a column %q: choose another file_column", r.File, r.Line, column)
		}
		records[i].Columns, records[i].Values = append(slices.Clip(r.Columns), column), append(r.Values, name)
	}
	return nil
}

func readingOptions(a *step.Args, columns []*datasetColumn) dataset.Options {
	options := dataset.Options{Format: a.String("format"), Header: a.Strings("header")}
	if path := a.String("records"); path != "" {
		options.Records = strings.Split(path, ".")
	}
	for _, c := range columns {
		options.Columns = append(options.Columns, c.from)
		if c.typed && c.typ.Kind == table.String {
			options.Verbatim = append(options.Verbatim, c.from)
		}
	}
	return options
}

// tabulate returns the records as a table, and each row's id before copies are
// told apart.
func tabulate(a *step.Args, path string, records []dataset.Record, columns []*datasetColumn) (*table.Table, []string) {
	var inFile []string
	seen := map[string]bool{}
	for _, record := range records {
		for _, name := range record.Columns {
			if !seen[name] {
				seen[name], inFile = true, append(inFile, name)
			}
		}
	}
	if len(columns) == 0 {
		for _, name := range inFile {
			columns = append(columns, &datasetColumn{args: a, name: name, from: name, optional: true})
		}
	}
	for _, c := range columns {
		if c.name == table.IDColumn {
			c.args.Errorf("", "Reserved name", "%q is the name of lmx's own ids. Choose and rename columns with column blocks.", c.name)
		} else if !c.optional && !slices.ContainsFunc(records, c.isIn) {
			c.args.Errorf("from", "Missing column", "%s has no column %q.%s%s", path, c.from, lang.Suggest(c.from, inFile), c.suggestRecords(records[0]))
		}
	}
	if a.Failed() {
		return nil, nil
	}

	rows := make([]map[string]any, len(records))
	ids, contents := make([]string, len(records)), make([]string, len(records))
	copies := map[string]int{}
	for i, record := range records {
		rows[i] = make(map[string]any, len(columns))
		for _, c := range columns {
			v, err := c.read(record)
			if err != nil {
				c.args.Errorf("", "Invalid data", "%s:%d: column %q: %v.", record.File, record.Line, c.from, err)
				return nil, nil
			}
			if v != nil {
				rows[i][c.name] = v
			}
		}
		contents[i] = table.ContentID(rows[i])
		copies[contents[i]]++
		if ids[i] = contents[i]; copies[contents[i]] > 1 {
			ids[i] = fmt.Sprintf("%s-%d", contents[i], copies[contents[i]])
		}
	}
	var fields []table.Field
	for _, c := range columns {
		fields = append(fields, table.Field{Name: c.name, Type: c.typ})
	}
	return table.FromRecords(ids, fields, rows), contents
}
