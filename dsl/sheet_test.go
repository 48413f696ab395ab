package dsl_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lmx/dsl"
)

const sheetSpec = `
variable "ratings" { default = null }
variable "suffix" { default = "" }
table "t" {
  cross  = { input = range(12), system = ["old", "new"] }
  derive = { text = "${row.system == "old" ? "=Café, \"x\"" : "fine"}${var.suffix}" }
}
sheet "rated" {
  over    = table.t
  item    = row.input
  show    = { input = row.input, text = row.text }
  flags   = ["made up"]
  numbers = ["rank"]
  source  = var.ratings
}
metric "m" {
  over  = sheet.rated
  kind  = "mean"
  score = { made_up = row.rated["made up"], rank = row.rated.rank }
  by    = { system = row.system }
}
output "m" { value = [metric.m.value, metric.m.estimate.made_up.new.rows] }`

func sheetPath(dir string) string {
	return must(filepath.Glob(filepath.Join(dir, "sheets", "*.csv")))[0]
}

func (r *run) sheet() [][]string {
	text := strings.TrimPrefix(string(must(os.ReadFile(sheetPath(r.dir)))), "\uFEFF")
	return must(csv.NewReader(strings.NewReader(text)).ReadAll())
}

func csvText(rows [][]string, separator rune) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = separator
	must(0, w.WriteAll(rows))
	return text.String()
}

// rate marks the old system's rows in the first ten items, and ranks the new one's.
func rate(blank [][]string, mark, rank string) (rows [][]string) {
	for i, row := range blank {
		if row = slices.Clone(row); i > 0 && i <= 20 && row[3] == "fine" {
			row[5] = rank
		} else if i > 0 && i <= 20 {
			row[4] = mark
		}
		rows = append(rows, row)
	}
	return rows
}

func TestASheetIsBlindAndShuffled(t *testing.T) {
	l := newLab(t)
	rows := l.apply(l.spec(sheetSpec)).sheet()
	equal(t, "headings", rows[0], []string{"code", "item", "input", "text", "made up", "rank"})
	var inputs []string
	newFirst := 0
	for pair := range slices.Chunk(rows[1:], 2) {
		equal(t, "an item's rows", pair[0][1:3], pair[1][1:3])
		if inputs = append(inputs, pair[0][2]); pair[0][3] == "fine" {
			newFirst++
			equal(t, "a formula stays text", pair[1][3], `'=Café, "x"`)
		}
	}
	if len(inputs) != 12 || slices.Equal(inputs[:3], []string{"0", "1", "2"}) || newFirst < 2 || newFirst > 10 {
		t.Errorf("the order is %v, and one system is first %d times", inputs, newFirst)
	}
}

func TestASheetIsReadAsPeopleSaveIt(t *testing.T) {
	l := newLab(t)
	spec := l.spec(sheetSpec)
	blank := l.apply(spec).sheet()
	want := func(madeUp, rank float64) []any {
		return []any{map[string]any{"made_up": map[string]any{"old": madeUp, "new": 0.0}, "rank": map[string]any{"old": nil, "new": rank}}, 10.0}
	}
	sorted := rate(blank, "1", "1.5")
	slices.Reverse(sorted[1:])
	for i := range sorted {
		sorted[i] = []string{sorted[i][5], "note", sorted[i][4], sorted[i][0]}
	}
	for name, text := range map[string]string{
		"plain.csv":  csvText(rate(blank, "x", "1.5"), ','),
		"german.csv": "\uFEFFMy ratings;;;;;\r\n" + strings.ReplaceAll(strings.ToUpper(csvText(rate(blank, " true ", "1,5"), ';')), "\n", "\r\n;;;;;\r\n"),
		"latin.csv":  strings.ReplaceAll(csvText(rate(blank, "Yes", "1.5"), ','), "é", "\xe9"),
		"tabs.tsv":   csvText(rate(blank, "✓", "1.50")[:21], '\t') + "\n\n",
		"sorted.csv": csvText(sorted, ','),
	} {
		equal(t, name, l.apply(spec, "ratings="+l.write(name, text)).outputs["m"], want(1, 1.5))
	}
	l.write("raters/a.csv", csvText(rate(blank, "x", "1"), ','))
	l.write("raters/b.csv", csvText(rate(blank, "no", "4"), ';'))
	equal(t, "two raters", l.apply(spec, "ratings="+filepath.Join(l.dir, "raters")).outputs["m"], want(0.5, 2.5))

	good := csvText(rate(blank, "x", "1"), ',')
	for text, want := range map[string]string{
		csvText(blank, ','):                        "has no ratings",
		csvText(rate(blank, "maybe", "1"), ','):    `column "made up": "maybe" is not a mark`,
		csvText(rate(blank, "x", "first"), ','):    `column "rank": "first" is not a number`,
		strings.Replace(good, "rank", "place", 1):  `no column "rank"`,
		strings.Replace(good, blank[1][0], "", 1):  "bad.csv:2: the row has ratings but no code",
		good + csvText([][]string{blank[1]}, ','):  "bad.csv:26: line 2 has the same code",
		strings.Replace(good, blank[1][0], "q", 1): `bad.csv:2: no row has the code "q"`,
	} {
		_, err := l.try(spec, "ratings="+l.write("bad.csv", text))
		mentions(t, err, want)
	}
	_, err := l.try(spec, "ratings="+l.write("good.csv", good), "suffix=!")
	mentions(t, err, "The sheet is of other rows or texts")
}

func TestASheetFilledInPlaceIsKept(t *testing.T) {
	l := newLab(t)
	spec := l.spec(sheetSpec)
	l.OutDir = l.apply(spec).dir
	path := sheetPath(l.OutDir)
	must(0, os.WriteFile(path, []byte("hours of work"), 0o666))
	for _, suffix := range []string{"", "!"} {
		l.Vars = map[string]string{"suffix": suffix}
		must(dsl.Apply(t.Context(), spec, l.Options))
	}
	equal(t, "the sheet", string(must(os.ReadFile(path))), "hours of work")
	equal(t, "sheets", len(must(os.ReadDir(filepath.Dir(path)))), 2)
}
