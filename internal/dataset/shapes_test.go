package dataset

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
)

func readWith(name, text string, options Options) ([]Record, error) {
	return read(name, strings.NewReader(text), options)
}

func expectWith(t *testing.T, name, text string, options Options, want ...object) []Record {
	t.Helper()
	records, err := readWith(name, text, options)
	if diff := cmp.Diff(want, objects(records)); err != nil || diff != "" {
		t.Fatalf("%s %.200q (error: %v)\n%s", name, text, err, diff)
	}
	return records
}

const articles = `{"data": [
 {"id": "a,1", "paragraphs": [
  {"qas": [
    {"id": 1, "answers": [{"text": "x"}, {"text": "y"}]},
    {"id": 2, "answers": []}
   ], "context": "}: \"]"},
  {"context": "empty", "qas": []}]},
 {"Paragraphs": {"qas": {"id": 3}}}
], "version": 1.5}`

var toQuestions = Options{Records: []string{"data", "paragraphs", "qas"}}

func TestNestedRecords(t *testing.T) {
	answers := []any{object{"text": "x"}, object{"text": "y"}}
	records := expectWith(t, "a.json", articles, toQuestions,
		object{"id": 1.0, "answers": answers, "context": `}: "]`, "outer_id": "a,1", "version": 1.5},
		object{"id": 2.0, "answers": []any{}, "context": `}: "]`, "outer_id": "a,1", "version": 1.5},
		object{"id": 3.0, "version": 1.5})
	for i, want := range []struct {
		Line  int
		Texts any
	}{{4, []any{"x", "y"}}, {5, []any{}}, {8, nil}} {
		texts, _ := records[i].Get("answers.text")
		if records[i].Line != want.Line || !cmp.Equal(texts, want.Texts) {
			t.Errorf("row %d: line %d and %v, want %v", i, records[i].Line, texts, want)
		}
	}
	if texts, _ := records[0].Get("answers.Text"); !cmp.Equal(texts, []any{"x", "y"}) {
		t.Errorf("in another letter case, the texts are %v", texts)
	}
	if _, found := records[0].Get("answers.start"); found {
		t.Error("found a member that no answer has")
	}
}

func TestNestedRecordsCutShortAnywhere(t *testing.T) {
	for end := range len(articles) {
		_, err := readWith("a.json", articles[:end], toQuestions)
		if _, located := errors.AsType[*contentError](err); !located {
			t.Errorf("%q: %v", articles[:end], err)
		}
	}
}

func TestOnlyARowIsHeldToTheLimit(t *testing.T) {
	row := `{"text": "` + strings.Repeat("x", maxRowBytes/2) + `"}`
	records, err := readWith("a.json", `{"rows": [`+row+","+row+","+row+"]}", Options{Records: []string{"rows"}})
	if len(records) != 3 || err != nil {
		t.Errorf("%d rows, and %v", len(records), err)
	}
}

func TestGivenHeader(t *testing.T) {
	options := Options{Header: []string{"q", "a", "key"}, Verbatim: []string{"a"}}
	const rows = "\"Which; or, what?\",['x'],1\nq,TRUE,2\n"
	for _, text := range []string{rows, "Q,A,Key\n" + rows, "sep=,\n" + rows, "Which; or, what?\t['x']\t1\nq\tTRUE\t2\n"} {
		expectWith(t, "a.csv", text, options, object{"q": "Which; or, what?", "a": "['x']", "key": 1.0}, object{"q": "q", "a": "TRUE", "key": 2.0})
	}
}

func TestPlainText(t *testing.T) {
	const text = "\uFEFF \r\n one \r\n  two\n \n\n[\"three\"]"
	expectWith(t, "a.txt", text, Options{}, object{"text": "one"}, object{"text": "two"}, object{"text": `["three"]`})
	expectWith(t, "a.raw", text, Options{Format: "document"}, object{"text": " \n one \n  two\n \n\n[\"three\"]"})
	records := expectWith(t, "a.md", text, Options{Format: "paragraphs"}, object{"text": "one\n  two"}, object{"text": `["three"]`})
	if records[0].Line != 2 || records[1].Line != 6 {
		t.Errorf("lines %d and %d", records[0].Line, records[1].Line)
	}
}

func TestCompression(t *testing.T) {
	for name, wrap := range map[string]func(io.Writer) io.WriteCloser{
		"a.csv.GZ":  func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"a.csv.zst": func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		var packed bytes.Buffer
		w := wrap(&packed)
		if _, err := io.WriteString(w, "a,b\nx,1\n"); errors.Join(err, w.Close()) != nil {
			t.Fatal("cannot compress")
		}
		expectWith(t, name, packed.String(), Options{}, object{"a": "x", "b": 1.0})
		for end := range packed.Len() {
			if _, err := readWith(name, packed.String()[:end], Options{}); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s cut to %d bytes: %v", name, end, err)
			}
		}
	}
}

func TestShapesThatDoNotFit(t *testing.T) {
	rows, header := Options{Records: []string{"rows"}}, Options{Header: []string{"a", "b"}}
	for _, c := range []struct {
		name, text string
		options    Options
		want       string
	}{
		{"a.json", "\n{\"row\": []}", rows, `a.json:2: the object that starts here has no "rows" to take rows from, only ["row"]`},
		{"a.json", `{"rows": "x"}`, rows, "an object in rows should be"},
		{"a.json", `{"rows": [{"a": 1} {"a": 2}]}`, rows, "a comma or ]"},
		{"a.json", `{"n": 1 2, "rows": [{"a": 1}]}`, rows, "not valid JSON"},
		{"a.json", `{"rows": []}`, rows, "no rows"},
		{"a.csv", "a,b\n1,2", rows, "is for JSON"},
		{"a.xml", "<a/>", header, "is for csv"},
		{"a.csv", "1,2\n1,2,3", header, "a.csv:2: the row has 3 cells, but the given header has 2"},
		{"a.csv", "Quiz\n1,2", header, "a.csv:1: the row has only 1 of the 2 cells"},
		{"a.csv", "Quiz,,\n,,\n1,2,3", Options{Header: []string{"a", "b", "c"}}, "a.csv:1: the row has one cell, as a title does"},
		{"a.json", "{}", Options{Decimal: ","}, "is for csv"},
		{"a.txt", "one\n\xff", Options{}, "a.txt:2: the text is not UTF-8"},
	} {
		if _, err := readWith(c.name, c.text, c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q: got %v, want %s", c.name, c.text, err, c.want)
		}
	}
}
