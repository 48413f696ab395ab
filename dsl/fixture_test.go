package dsl_test

import (
	"os"
	"path/filepath"
	"testing"

	"lmx/dsl"
	"lmx/internal/store"
	"lmx/internal/table"
)

// The folders were written by format 1, from the spec beside them, and must never be written again.
func TestFormatOneStillOpens(t *testing.T) {
	l := newLab(t)
	if err := os.CopyFS(l.dir, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	cache := must(store.Open(l.CacheDir, func(warning string) { t.Error(warning) }))
	defer cache.Close()
	entries := must(store.Entries(l.CacheDir))
	if len(entries) != 1 || entries[0].Step != "metric.mean" {
		t.Fatalf("the cache lists %+v", entries)
	}

	chunks := func() []string { return must(filepath.Glob(filepath.Join(l.CacheDir, "*", "*", "*.chunk"))) }
	before := chunks()
	r := l.apply(filepath.Join(l.dir, "spec.hcl"))
	equal(t, "the chunks after a run that needs nothing new", chunks(), before)

	old := filepath.Join(l.dir, "results")
	for _, d := range must(dsl.Diff(old, r.dir)) {
		if d.Name == "output.mean" {
			t.Errorf("%+v", d)
		}
	}
	equal(t, "the stored mean", must(table.ReadParquet(must(dsl.TablePath(old, "mean")))).Column("value").Values, []any{3.5})
}
