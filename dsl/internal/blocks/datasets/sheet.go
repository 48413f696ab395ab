package datasets

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
)

// The columns that every sheet starts with.
const (
	codeColumn = "code"
	itemColumn = "item"
)

var SheetBlock = &step.Schema{
	Type:  "sheet",
	Named: true,
	Doc: "Writes the rows as a shuffled, blind CSV file for rating by hand, to `sheets/NAME-HASH.csv` among the results, and reads filled copies back. " +
		"A row is known there only by a code. lmx never replaces or removes a sheet.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "show", Type: lang.MapOf(lang.Key), PerRow: true, Required: true, Doc: "The columns that a rater sees."},
		{Name: "item", Type: tabular.KeysType, PerRow: true, Doc: "Rows with equal values stay together under one number, as do the outputs for one input. By default each row is its own item."},
		{Name: "flags", Type: lang.ListOf(lang.String), Doc: "Columns to mark with x, yes, true or 1. An empty cell means no if anything in its item is filled in; so do no, false, 0 and a dash."},
		{Name: "numbers", Type: lang.ListOf(lang.String), Doc: "Columns to fill with a number, such as a rank."},
		{Name: "source", Type: lang.String, Doc: "A filled sheet; or a folder or pattern with one for each rater. Rows may be sorted or left out, and columns added."},
		tabular.SeedAttribute,
	},
	Yields: []step.Yield{{Doc: "Adds a column with the row's `code`, and for each flag and number its mean over the raters. That is null where nobody has rated the row."}},
	Build:  buildSheet,
}

// A sheet is a sheet block that has been checked.
type sheet struct {
	*step.Args
	questions []string // the flags, then the numbers
	flags     int
	codes     []string // of each row
	items     []int
}

func buildSheet(a *step.Args) (step.Result, error) {
	over := tabular.Input(a)
	show, item := a.RowObject("show", over, lang.Key), a.Row("item", over)
	s := &sheet{Args: a, questions: slices.Concat(a.Strings("flags"), a.Strings("numbers")), flags: len(a.Strings("flags"))}
	s.check(show)
	fields := []table.Field{tabular.Field(codeColumn, table.String, "")}
	for _, question := range s.questions {
		fields = append(fields, tabular.Field(question, table.Float, ""))
	}
	if a.Failed() {
		return step.Result{}, nil
	}
	// The files are read before the run too, so that a mistake in one is found at once.
	filled := s.readFilled()
	if !a.Ready() {
		return tabular.Extended(a, over, table.RecordOf(fields...), nil), nil
	}

	shown, err := tabular.ColumnsOf(show)
	if err != nil {
		return step.Result{}, err
	}
	itemKeys := over.Columns[0].Values
	if item != nil {
		if itemKeys, err = item.Present(); err != nil {
			return step.Result{}, err
		}
	}
	s.items, _ = tabular.Numbered(itemKeys)
	for row := range over.Len() {
		// The letter keeps a spreadsheet from reading the code as a number.
		s.codes = append(s.codes, "r"+store.KeyOf(a.Stream(), over.ID(row), tabular.ValuesAt(shown, row)).String()[:12])
	}
	result := tabular.Extended(a, over, table.RecordOf(fields...), s.ratings(filled))
	result.Sheet, err = s.blank(shown, itemKeys)
	return result, err
}

func (s *sheet) check(show []*lang.RowExpr) {
	if !s.Known("flags", "numbers", "source") {
		s.Errorf("", "Unknown before the run", "A sheet's \"flags\", \"numbers\" and \"source\" must not depend on the results of the run.")
	} else if len(s.questions) == 0 {
		s.Errorf("", "Missing required argument", "There is nothing to rate: give \"flags\" or \"numbers\".")
	}
	names := append([]string{codeColumn, itemColumn}, s.questions...)
	for _, e := range show {
		names = append(names, e.Name)
	}
	for i, name := range names {
		if name == "" || slices.ContainsFunc(names[:i], func(earlier string) bool { return strings.EqualFold(earlier, name) }) {
			s.Errorf("", "Name collides with a column", "A sheet's columns need names that differ in more than letter case, and it has %q. Rename %q.", names, name)
			return
		}
	}
}

// blank returns the file, with the items in a seeded order and each one's rows in the order of their codes.
func (s *sheet) blank(shown []*table.Column, itemKeys []any) ([]byte, error) {
	order, places := make([]int, len(s.codes)), make([]uint64, len(s.codes))
	for row := range order {
		order[row], places[row] = row, s.Stream(itemKeys[row])
	}
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(places[i], places[j]), cmp.Compare(s.codes[i], s.codes[j]))
	})
	numbers, _ := tabular.Numbered(tabular.Pick(itemKeys, order))
	columns := []*table.Column{
		{Name: codeColumn, Values: table.Map(order, func(row int) string { return s.codes[row] })},
		{Name: itemColumn, Values: table.Map(numbers, func(number int) int64 { return int64(number + 1) })},
	}
	for _, c := range shown {
		columns = append(columns, &table.Column{Name: c.Name, Values: tabular.Pick(c.Values, order)})
	}
	for _, question := range s.questions {
		columns = append(columns, &table.Column{Name: question, Values: make([]any, len(order))})
	}
	file := bytes.NewBufferString("\uFEFF") // or Excel would not read it as UTF-8
	err := (&table.Table{Columns: columns}).WriteCSV(file, false)
	return file.Bytes(), err
}
