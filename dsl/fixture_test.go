package dsl_test

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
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

	var bucketKey, recordKey store.Key
	must(hex.Decode(bucketKey[:], []byte("7083660052d03b7b6f2d823a143261b7")))
	must(hex.Decode(recordKey[:], []byte("d5adae06e9617356f4e7fe7e3463e85b3f7000ef3bdc01687973067fc6a76002")))
	if record, _ := must(cache.Bucket(bucketKey)).Get(recordKey); len(record) != 1 || !strings.Contains(string(record[0]), "3.5") {
		t.Errorf("the stored record is %q", record)
	}

	r := l.apply(filepath.Join(l.dir, "spec.hcl"))
	old := filepath.Join(l.dir, "results")
	for _, d := range must(dsl.Diff(old, r.dir)) {
		if d.Name == "output.mean" {
			t.Errorf("%+v", d)
		}
	}
	equal(t, "the stored mean", must(table.ReadParquet(must(dsl.TablePath(old, "mean")))).Column("value").Values, []any{3.5})
}
