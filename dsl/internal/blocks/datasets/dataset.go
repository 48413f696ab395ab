package datasets

import (
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/dataset"
	"lmx/internal/table"
)

var DatasetBlock = &step.Schema{
	Type:  "dataset",
	Named: true,
	Doc: "Rows from files, or written in the spec. Give `source` or `rows`. A row's id comes from its content, or its `key`, and from how often that came before. One of lmx's own tables keeps its ids. " +
		"With `reserve` or `limit`, rows are put in a seeded order that does not depend on their order in the file.",
	Attributes: []step.Attribute{
		{Name: "rows", Type: lang.Any, Doc: "A list of records, such as `[{ text = \"Hello\", label = true }]`. They are read as a JSON Lines file of the same records would be."},
		{Name: "source", Type: lang.String, Doc: "A path, an https URL, or `hf://datasets/OWNER/NAME[@REVISION]/FILE`. Downloads are cached. In a path or a Hugging Face file, `*`, `?` and `[…]` match several files, which are read in order of name, and `**` matches any number of folders. A folder stands for the files of one format in it and beneath it. A file named `.gz` or `.zst` is decompressed."},
		{Name: "sha256", Type: lang.String, Doc: "Refuses a file that has another SHA-256. Several files are hashed as one, end to end."},
		{Name: "format", Type: lang.String, OneOf: dataset.Formats(), Doc: "By default, the file's extension. `txt` has a row for each line, `paragraphs` for each run of lines between blank ones, and `document` for each file, in the column `text`."},
		{Name: "header", Type: lang.ListOf(lang.String), Doc: "Names the columns of a CSV file that has no header, or of JSON rows that are lists or single values."},
		{Name: "decimal", Type: lang.String, OneOf: []string{".", ","}, Doc: "A CSV file's decimal mark, which settles numbers such as `1,234`. By default, the file's other numbers must show it."},
		{Name: "records", Type: lang.String, Doc: "Where the rows are in nested JSON, such as `data.paragraphs.qas`. A row also has the members of the objects around it; if that would repeat a name, the outer one gains `outer_`. In XML, the name of the rows' elements, such as `entry`; by default they are the root's children, which must have one name unless this is `*`."},
		{Name: "orient", Type: lang.String, OneOf: dataset.Orients(), Doc: "The layout of a table that is one JSON object, by the name that pandas gives it. With `records`, the object is one row. By default, the file must show its layout."},
		{Name: "key", Type: lang.Either(lang.String, lang.ListOf(lang.String)), Doc: "The dataset's column, or columns, that tell its rows apart. A row's id then comes from these alone, so that correcting or adding another column changes no selection, fold or sample."},
		{Name: "file_column", Type: lang.String, Doc: "Adds a column of this name, with the name of each row's file; or for a folder, its path from there."},
		{Name: "exclude", Type: lang.ListOf(lang.String), Doc: "Passes over the files of a folder or a pattern whose own names match one of these, such as `*-draft.csv`. A file that `source` names is always read."},
		{Name: "filter", Type: lang.Bool, PerRow: true, Doc: "Keeps the rows for which this is true, before `reserve` and `limit`."},
		{Name: "reserve", Type: lang.Whole, Default: 0, Bound: step.AtLeast(0), Doc: "Sets the first rows aside, for use as few-shot examples. They do not change with `limit`, and neither they nor their copies are among the dataset's rows."},
		{Name: "limit", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Keeps at most this many of the other rows. Raising it only adds rows."},
		{Name: "derive", Type: tabular.DeriveAttribute.Type, PerRow: true, Doc: "New columns, as in `table`, of the rows that are kept or reserved. They change no row's id."},
		tabular.SeedAttribute,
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
	locate := LocateDataset
	if a.Has("rows") {
		locate = writtenRows
	} else if !a.Has("source") {
		a.Errorf("", "Missing required argument", `A dataset block needs "source", the path or address of its file; or "rows", a list of records.`)
	}
	if a.Failed() {
		return step.Result{}, nil
	}
	source, err := locate(a)
	if err != nil || a.Failed() {
		return step.Result{}, err
	}
	all, err := readRows(a, source, columns)
	if err != nil || a.Failed() {
		return step.Result{}, err
	}
	passing := all
	if a.Has("filter") {
		passing, err = tabular.InParts(a, all, tabular.FilterTable)
	}
	if err != nil || a.Failed() {
		return step.Result{}, err
	}
	reserved, rest, err := arrange(a, passing)
	if err != nil {
		return step.Result{}, err
	}
	if rest.Len() == 0 {
		a.Errorf("source", "No rows", "%s has %d rows, of which %d pass the filter and %d are to be reserved. That leaves none.",
			source.Name, all.Len(), passing.Len(), a.Int("reserve"))
		return step.Result{}, nil
	}
	kept := rest
	if a.Has("derive") {
		if rest, err = tabular.InParts(a, rest, tabular.DeriveColumns); err == nil && !a.Failed() {
			reserved, err = tabular.DeriveColumns(a, reserved)
		}
		if err != nil || a.Failed() {
			return step.Result{}, err
		}
	}
	for _, t := range slices.Compact([]*table.Table{all, passing, kept}) {
		if t.Spool != nil && t != rest {
			t.Spool.Close()
		}
	}
	a.Session.Datasets = append(a.Session.Datasets, step.Dataset{Step: a.Address, Path: source.Name, SHA256: source.Digest, Rows: rest.Len()})
	return step.Result{Table: rest, Parts: map[string]*table.Table{"reserved": reserved}}, nil
}
