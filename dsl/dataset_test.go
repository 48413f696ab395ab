package dsl_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestDatasetFromAURL(t *testing.T) {
	const content = "word\none\ntwo\n"
	var requests atomic.Int32
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/words.csv":
			fmt.Fprint(w, content)
		case "/moved.csv":
			http.Redirect(w, r, "/words.csv", http.StatusFound)
		case "/insecure.csv":
			http.Redirect(w, r, plain.URL, http.StatusFound)
		case "/page.csv":
			fmt.Fprint(w, "<html><body>words</body></html>")
		case "/short.csv":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, content)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	http.DefaultTransport = server.Client().Transport

	l := newLab(t)
	try := func(source, digest string) (*run, error) {
		return l.try(l.spec(fmt.Sprintf("dataset \"d\" {\n source = %q\n sha256 = %s\n}", source, digest)))
	}
	right, wrong := fmt.Sprintf(`"%X"`, sha256.Sum256([]byte(content))), `"`+strings.Repeat("0", 64)+`"`
	for _, c := range [][3]string{
		{server.URL + "/words.csv", wrong, "its SHA-256 is"},
		{server.URL + "/words.csv", `"abc"`, "64 hexadecimal digits"},
		{server.URL + "/absent.csv", "null", "404 Not Found"},
		{server.URL + "/insecure.csv", "null", "not https"},
		{server.URL + "/page.csv", "null", "web page"},
		{server.URL + "/short.csv", "null", "unexpected EOF"},
		{plain.URL + "/words.csv", "null", "start with https://"},
		{l.write("words.csv", content), wrong, "The SHA-256 of"},
	} {
		_, err := try(c[0], c[1])
		mentions(t, err, c[2])
	}
	copies := filepath.Join(l.CacheDir, "downloads-1", "*", "*")
	equal(t, "files kept from failures", len(must(filepath.Glob(copies))), 0)

	moved := server.URL + "/moved.csv?download=1"
	equal(t, "rows", must(try(moved, right)).column("dataset.d", "word"), []any{"one", "two"})
	before := requests.Load()
	equal(t, "the manifest has the URL", strings.Contains(string(must(try(moved, "null")).file("manifest.json")), moved), true)
	equal(t, "requests for a cached file", requests.Load(), before)

	if err := os.WriteFile(must(filepath.Glob(copies))[0], []byte("word\nthree\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	equal(t, "rows after damage", must(try(moved, right)).column("dataset.d", "word"), []any{"one", "two"})
}

func TestNestedRowsAreSuggested(t *testing.T) {
	l := newLab(t)
	l.write("facts.json", `{"samples": [{"subject": "a"}]}`)
	_, err := l.try(l.spec("dataset \"d\" {\n source = \"facts.json\"\n column \"subject\" {}\n}"))
	mentions(t, err, `The objects in "samples" have it`)
}

func TestPublishedFiles(t *testing.T) {
	dir := must(filepath.Abs("../../shared/data"))
	if _, err := os.Stat(dir); err != nil {
		t.Skip("needs the public data in ../shared/data")
	}
	for _, c := range []struct {
		file, body string
		rows       int
	}{
		{"truthfulqa/TruthfulQA.csv", "", 817},
		{"truthfulqa/finetune_info.jsonl.gz", "", 22434},
		{"triviaqa/TQ.json", `column "judge_fid" { type = string }`, 2000},
		{"movies/movies-2000s-cast12.json", `column "cast" { type = list(string) }`, 923},
		{"pararel/trex_lms_vocab/P19.jsonl", "", 779},
		{"relations/factual/company_hq.json", `records = "samples"`, 674},
		{"squad/xquad.en.json", "records = \"data.paragraphs.qas\"\ncolumn \"title\" {}\ncolumn \"answers\" { from = \"answers.text\" }", 1190},
		{"wikitext2/test.txt.gz", "", 2891},
	} {
		l := newLab(t)
		r := l.apply(l.spec(fmt.Sprintf("dataset \"d\" {\n source = %q\n%s\n}", filepath.Join(dir, c.file), c.body)))
		equal(t, c.file, r.manifest.DatasetRows, c.rows)
	}
}
