package datasets

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lmx/dsl/internal/lang"
	"lmx/internal/dataset"
	"lmx/internal/table"
)

// A ratedRow is a line of a filled sheet.
type ratedRow struct {
	place   string // its file and line
	code    string
	answers []any // a number or nil for each question
}

func (r ratedRow) isFilled() bool {
	return slices.ContainsFunc(r.answers, func(answer any) bool { return answer != nil })
}

// readFilled returns the rows of each rater's file.
func (s *sheet) readFilled() (raters [][]ratedRow) {
	if !s.Has("source") {
		return nil
	}
	paths, err := matchFiles(s.Path("source"), s.String("source"), "")
	for i := 0; i < len(paths) && err == nil; i++ {
		var rows []ratedRow
		rows, err = s.readRater(paths[i])
		raters = append(raters, rows)
	}
	if err != nil {
		s.Errorf("source", "Cannot read the ratings", "%v", err)
	}
	return raters
}

func (s *sheet) readRater(path string) (rows []ratedRow, err error) {
	wanted := append([]string{codeColumn}, s.questions...)
	records, err := readAnyCodePage(path, dataset.Options{Columns: wanted, Verbatim: wanted})
	if err != nil {
		return nil, err
	}
	lines := map[string]int{}
	for _, record := range records {
		row := ratedRow{place: fmt.Sprintf("%s:%d", record.File, record.Line)}
		for i, name := range wanted {
			value, found := record.Get(name)
			if !found {
				return nil, fmt.Errorf("%s has no column %q: keep the sheet's headings as they are.%s", path, name, lang.Suggest(name, record.Columns))
			}
			cell := ""
			if value != nil {
				cell = strings.ToLower(strings.TrimSpace(table.Text(value)))
			}
			if i == 0 {
				row.code = cell
			} else if value, err = readAnswer(cell, i <= s.flags); err != nil {
				return nil, fmt.Errorf("%s: column %q: %w", row.place, name, err)
			} else {
				row.answers = append(row.answers, value)
			}
		}
		switch line, repeated := lines[row.code]; {
		case row.code == "" && row.isFilled():
			return nil, fmt.Errorf("%s: the row has ratings but no code: put its code back, or remove the row", row.place)
		case row.code == "":
		case repeated:
			return nil, fmt.Errorf("%s: line %d has the same code: keep one row for each, and one file for each rater", row.place, line)
		default:
			lines[row.code], rows = record.Line, append(rows, row)
		}
	}
	if !slices.ContainsFunc(rows, ratedRow.isFilled) {
		return nil, fmt.Errorf("%s has no ratings: fill in %q, and save it as CSV", path, s.questions)
	}
	return rows, nil
}

// readAnyCodePage also takes what Excel saves as plain CSV, since the texts that it garbles are not read.
func readAnyCodePage(path string, options dataset.Options) (records []dataset.Record, err error) {
	records, err = dataset.ReadFile(path, options)
	if err == nil {
		return records, nil
	}
	content, _ := os.ReadFile(path)
	if utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return nil, err
	}
	reader, err := dataset.NewReader(bytes.NewReader(bytes.ToValidUTF8(content, []byte("?"))), path, options)
	if err != nil {
		return nil, err
	}
	return reader.ReadAll()
}

func readAnswer(cell string, isFlag bool) (any, error) {
	x, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	isNumber := err == nil && table.Number(x) != nil
	switch {
	case cell == "":
		return nil, nil
	case isNumber && (!isFlag || x == 0 || x == 1):
		return x, nil
	case !isFlag:
		return nil, fmt.Errorf("%.40q is not a number, such as 2 or 2.5", cell)
	case slices.Contains([]string{"x", "×", "✓", "✔", "y", "yes", "true"}, cell):
		return 1.0, nil
	case slices.Contains([]string{"-", "–", "n", "no", "false"}, cell):
		return 0.0, nil
	}
	return nil, fmt.Errorf("%.40q is not a mark: write x or 1 for yes, and 0 or nothing for no", cell)
}

// ratings returns each row's code, with the mean of the raters' answers.
func (s *sheet) ratings(raters [][]ratedRow) []any {
	rowOf, values := map[string]int{}, make([]any, len(s.codes))
	for row, code := range s.codes {
		rowOf[code], values[row] = row, map[string]any{codeColumn: code}
	}
	type cell struct{ row, question int }
	sums, counts := map[cell]float64{}, map[cell]float64{}
	for _, rows := range raters {
		begun := map[int]bool{}
		for _, r := range rows {
			row, known := rowOf[r.code]
			if !known {
				s.Errorf("source", "Cannot read the ratings", "%s: no row has the code %.40q. The sheet is of other rows or texts: "+
					"run with the settings that wrote it, or rate the sheet of this run.", r.place, r.code)
				return values
			}
			begun[s.items[row]] = begun[s.items[row]] || r.isFilled()
		}
		for _, r := range rows {
			for question, answer := range r.answers {
				if at := (cell{rowOf[r.code], question}); answer != nil || question < s.flags && begun[s.items[at.row]] {
					x, _ := answer.(float64)
					sums[at], counts[at] = sums[at]+x, counts[at]+1
				}
			}
		}
	}
	for at, count := range counts {
		values[at.row].(map[string]any)[s.questions[at.question]] = table.Number(sums[at] / count)
	}
	return values
}
