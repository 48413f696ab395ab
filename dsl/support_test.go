package dsl_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lmx/dsl"
	"lmx/internal/table"
)

const modelsDir = "../verify/testdata/models"

// lab is a folder with a cache, in which a test writes specs and runs them.
type lab struct {
	*testing.T
	dir string
	dsl.Options
}

func newLab(t *testing.T) *lab {
	l := &lab{T: t, dir: t.TempDir()}
	l.CacheDir, l.Device.Name = filepath.Join(l.dir, "cache"), "cpu"
	return l
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (l *lab) write(name, text string) string {
	l.Helper()
	path := filepath.Join(l.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		l.Fatal(err)
	}
	return path
}

// spec writes a spec in which MODELS stands for the folder of tiny models.
func (l *lab) spec(text string) string {
	return l.write("spec.hcl", strings.ReplaceAll(text, "MODELS", filepath.ToSlash(must(filepath.Abs(modelsDir)))))
}

// copyModel returns a copy of a tiny model that the test may change.
func (l *lab) copyModel(name string) string {
	l.Helper()
	dir := filepath.Join(l.dir, name)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(modelsDir, name))); err != nil {
		l.Fatal(err)
	}
	return dir
}

// copyWithTokenizer gives a copy of a tiny model the tokenizer of another, for prompts that are token ids.
func (l *lab) copyWithTokenizer(name string) string {
	l.copyModel(name)
	l.write(name+"/tokenizer.json", string(must(os.ReadFile(modelsDir+"/llama/tokenizer.json"))))
	return name
}

// questions returns n distinct lines of JSON.
func questions(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"question": "What is %d and %d?", "answers": ["%d"], "n": %d}`, i, i*7%11, i+i*7%11, i)
	}
	return lines
}

func (l *lab) writeLines(name string, lines []string) string {
	return l.write(name, strings.Join(lines, "\n")+"\n")
}

// run is a finished run.
type run struct {
	dir      string
	outputs  map[string]any
	manifest struct {
		DatasetRows    int `json:"dataset_rows"`
		TokensComputed int `json:"tokens_computed"`
		KernelLaunches int `json:"kernel_launches"`
	}
}

func (l *lab) try(spec string, vars ...string) (*run, error) {
	options := l.Options
	options.OutDir, options.Vars = l.TempDir(), map[string]string{}
	for _, v := range vars {
		name, value, _ := strings.Cut(v, "=")
		options.Vars[name] = value
	}
	if _, err := dsl.Apply(l.Context(), spec, options); err != nil {
		return nil, err
	}
	r := &run{dir: options.OutDir}
	return r, errors.Join(json.Unmarshal(r.file("outputs.json"), &r.outputs), json.Unmarshal(r.file("manifest.json"), &r.manifest))
}

func (l *lab) apply(spec string, vars ...string) *run {
	l.Helper()
	r, err := l.try(spec, vars...)
	if err != nil {
		l.Fatal(err)
	}
	return r
}

func (r *run) file(name string) []byte { return must(os.ReadFile(filepath.Join(r.dir, name))) }

// rows returns a step's table.
func (r *run) rows(step string) []map[string]any {
	t := must(table.ReadParquet(must(dsl.TablePath(r.dir, step))))
	rows := make([]map[string]any, t.Len())
	for i := range rows {
		rows[i] = t.Row(i)
	}
	return rows
}

// at follows a dotted path through objects and lists.
func at(v any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		if list, isList := v.([]any); isList {
			v = list[must(strconv.Atoi(name))]
		} else {
			v = v.(map[string]any)[name]
		}
	}
	return v
}

func number(v any, path string) float64 { return table.AsFloat(at(v, path)) }

// results returns every file that must not depend on how a run was carried out.
func (r *run) results() map[string]string {
	files := map[string]string{"outputs.json": string(r.file("outputs.json"))}
	for _, path := range must(filepath.Glob(filepath.Join(r.dir, "*", "*"))) {
		name := must(filepath.Rel(r.dir, path))
		files[name] = table.ContentID(r.file(name))
	}
	return files
}

// column returns a dotted path, such as "answer.text", of each row of a step.
func (r *run) column(step, path string) []any {
	names := strings.Split(path, ".")
	values := must(table.ReadParquet(must(dsl.TablePath(r.dir, step)))).Column(names[0]).Values
	for _, name := range names[1:] {
		values = table.Map(values, func(v any) any { return v.(map[string]any)[name] })
	}
	return values
}

func equal(t testing.TB, what string, got, want any, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}
