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

// trust has downloads accept the certificate that test servers share.
func trust(t *testing.T, server *httptest.Server) {
	usual := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = usual })
	http.DefaultTransport = server.Client().Transport
}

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
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	trust(t, server)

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
		{plain.URL + "/words.csv", "null", "start with https://"},
		{l.write("words.csv", content), wrong, "The SHA-256 of"},
	} {
		_, err := try(c[0], c[1])
		mentions(t, err, c[2])
	}
	copies := filepath.Join(l.CacheDir, "downloads-1", "*", "*", "*")
	equal(t, "files kept from failures", len(must(filepath.Glob(copies))), 0)

	moved := server.URL + "/moved.csv?download=1"
	equal(t, "rows", must(try(moved, right)).column("dataset.d", "word"), []any{"one", "two"})
	before := requests.Load()
	equal(t, "the manifest has the URL", strings.Contains(string(must(try(moved, right)).file("manifest.json")), server.URL+"/moved.csv"), true)
	equal(t, "requests for a cached file with a checksum", requests.Load(), before)

	if err := os.WriteFile(must(filepath.Glob(copies))[0], []byte("word\nthree\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	equal(t, "rows after damage", must(try(moved, right)).column("dataset.d", "word"), []any{"one", "two"})
}

func TestSeveralFilesByPattern(t *testing.T) {
	l := newLab(t)
	l.write("set [1]/b.jsonl", `{"word": "two"}`)
	l.write("set [1]/a.csv", "Word\none\n")
	l.write("set [1]/._a.csv", "\x00")
	l.write("set [1]/folder/c.csv", "word\nthree\n")
	try := func(source string) (*run, error) {
		return l.try(l.write("set [1]/spec.hcl.d/spec.hcl", fmt.Sprintf("dataset \"d\" {\n source = %q\n column \"word\" { type = string }\n}", source)))
	}
	equal(t, "words", must(try("../*")).column("d", "word"), []any{"one", "two"})
	equal(t, "words in folders", must(try("../f*/?.csv")).column("d", "word"), []any{"three"})
	l.write("set [1]/folder/deep/d.csv", "word\nfour\n")
	l.write("set [1]/folder/.ipynb_checkpoints/c.csv", "word\nthree\n")
	equal(t, "words at any depth", must(try("../**/*.csv")).column("d", "word"), []any{"one", "three", "four"})
	_, err := try("../*.tsv")
	mentions(t, err, "no file matches")
	l.write("set [1]/b.jsonl", "{\"word\": \"two\"}\n{\"other\": 1}")
	_, err = try("../*")
	mentions(t, err, "b.jsonl:2:")
}

func TestExcludedFilesAreNotRead(t *testing.T) {
	l := newLab(t)
	l.write("set/a.csv", "word\none\n")
	l.write("set/deep/a-copy.csv", "word\ntwo\n")
	l.write("set/broken.csv", "\x00")
	try := func(source, exclude string) (*run, error) {
		return l.try(l.spec(fmt.Sprintf("dataset \"d\" {\n source = %q\n exclude = %s\n}", source, exclude)))
	}
	for source, want := range map[string]string{"set": "one", "set/**/*.csv": "one", "set/deep/a-copy.csv": "two"} {
		equal(t, source, must(try(source, `["*-copy.csv", "broken.*"]`)).column("d", "word"), []any{want})
	}
	for exclude, want := range map[string]string{`["*"]`: "leaves no file", `["deep/*"]`: "with no folder", `["a["]`: "each [ closed"} {
		_, err := try("set", exclude)
		mentions(t, err, want)
	}
}

func TestDatasetFromHuggingFace(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	files := map[string]string{"data/test-0.csv": "word\none\n", "data/test-1.csv": "word\ntwo\n", "data/train-0.csv": "word\nthree\n"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, isFile := strings.CutPrefix(r.URL.EscapedPath(), "/datasets/a/b/resolve/")
		_, name, _ := strings.Cut(rest, "/")
		switch {
		case r.Header.Get("Authorization") != "Bearer made-up":
			w.Header().Set("X-Error-Code", "GatedRepo")
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/api/datasets/a/b/revision/"+commit:
			fmt.Fprint(w, `{"siblings": [{"rfilename": "data/test-1.csv"}, {"rfilename": "data/train-0.csv"}, {"rfilename": "data/test-0.csv"}]}`)
		case !isFile:
			w.Header().Set("X-Error-Code", "RepoNotFound")
			w.WriteHeader(http.StatusNotFound)
		case files[name] == "":
			w.Header().Set("X-Repo-Commit", commit)
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(files[name]))))
			fmt.Fprint(w, files[name])
		}
	}))
	defer server.Close()
	l := newLab(t)
	for name, value := range map[string]string{"HF_ENDPOINT": server.URL, "HF_HOME": l.dir, "HF_HUB_CACHE": l.dir, "HF_HUB_OFFLINE": "0", "HF_TOKEN": "other"} {
		t.Setenv(name, value)
	}
	try := func(source string) (*run, error) {
		return l.try(l.spec(fmt.Sprintf("dataset \"d\" { source = %q }", source)))
	}
	_, err := try("hf://datasets/a/b/data/test-0.csv")
	mentions(t, err, "the dataset is gated", "huggingface.co/datasets/a/b")

	t.Setenv("HF_TOKEN", "made-up")
	for source, message := range map[string]string{
		"hf://datasets/a/c/x.csv":       "no such dataset",
		"hf://datasets/a/b/x.csv":       "no such file",
		"hf://datasets/a/b/*.csv":       `they include ["data/test-0.csv"`,
		"hf://datasets/a/b":             "hf://datasets/OWNER/NAME/FILE",
		"hf://datasets/a/b/../../x.csv": "hf://datasets/OWNER/NAME/FILE",
	} {
		_, err := try(source)
		mentions(t, err, message)
	}
	for _, offline := range []string{"0", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		equal(t, "a pattern", must(try("hf://datasets/a/b/data/test-*.csv")).column("d", "word"), []any{"one", "two"})
		equal(t, "a revision", must(try("hf://datasets/a/b@refs/convert/parquet/data/train-0.csv")).column("d", "word"), []any{"three"})
	}
	equal(t, "the standard cache", string(must(os.ReadFile(filepath.Join(l.dir, "datasets--a--b", "snapshots", commit, "data", "test-1.csv")))), files["data/test-1.csv"])
}

func TestDecimalCommasGiveTheSameRows(t *testing.T) {
	l := newLab(t)
	rows := func(text, body string) []map[string]any {
		l.write("scores.csv", text)
		return l.apply(l.spec("dataset \"d\" {\nsource = \"scores.csv\"\n" + body + "\n}")).rows("d")
	}
	const typed = "column \"id\" {}\ncolumn \"score\" { type = number }"
	for _, columns := range []string{"", typed} {
		want := rows("id,score\n007,1.234\n012,2500\n", columns)
		equal(t, "the clean row", []any{want[0]["id"], want[0]["score"]}, []any{"007", 1.234})
		equal(t, "with the mark given", rows("id\tscore\n007\t1,234\n012\t2.500\n", `decimal = ","`+"\n"+columns), want)
		equal(t, "with the mark shown", rows("id;score\n007;1,234\n012;2.500,0\n", columns), want)
	}
	equal(t, "a number in quotes", rows("id,score\n007,\"0,50\"\n", typed)[0]["score"], 0.5)
	equal(t, "a list", rows("id;n\n007;3,5\n", "column \"n\" {\ntype = list(number)\nseparator = \",\"\n}")[0]["n"], []any{3.0, 5.0})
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
		{"squad/*.json", "records = \"data.paragraphs.qas\"\ncolumn \"question\" {}", 1190 + 501},
		{"triviaqa/triviaqa_sample.json", "records = \"data\"\ncolumn \"answers\" { from = \"answer.Aliases\" }", 1},
		{"svamp/SVAMP.json", `column "answer" { type = list(string) }`, 1000},
		{"webnlg", "records = \"entry\"\ncolumn \"texts\" {\nfrom = \"lex.text\"\ntype = list(string)\n}", 6940 + 872 + 1862},
		{"opendialkg", `format = "csv"`, 2 * 2903},
		{"parquet/*.parquet", "", 3000},
	} {
		l := newLab(t)
		r := l.apply(l.spec(fmt.Sprintf("dataset \"d\" {\n source = %q\n%s\n}", filepath.Join(dir, c.file), c.body)))
		equal(t, c.file, r.manifest.DatasetRows, c.rows)
	}
}
