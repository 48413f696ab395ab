package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lmx/internal/atomicfile"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	s := must(Open(dir, func(warning string) { t.Errorf("warning: %s", warning) }))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func TestRecordsOutliveTheStoreThatWroteThem(t *testing.T) {
	dir := t.TempDir()
	records := []Record{{[]byte("small"), {}}, {bytes.Repeat([]byte("mapped"), mapBytes)}, nil}
	// Two stores write to one bucket, as two runs would.
	writers := []*Bucket{must(open(t, dir).Bucket(KeyOf("b"))), must(open(t, dir).Bucket(KeyOf("b")))}
	for i, record := range records {
		check(t, writers[i%2].Put(KeyOf(i), record))
		check(t, writers[i%2].Commit())
	}
	reader := open(t, dir)
	for i, want := range records {
		got, ok := must(reader.Bucket(KeyOf("b"))).Get(KeyOf(i))
		if !ok || !cmp.Equal(got, want, cmp.Comparer(bytes.Equal)) {
			t.Errorf("record %d: found %v, with %d parts", i, ok, len(got))
		}
	}
	if _, ok := must(reader.Bucket(KeyOf("other"))).Get(KeyOf(0)); ok {
		t.Error("a record shows in another bucket")
	}
}

func TestAChunkIsCommittedWhenItIsDue(t *testing.T) {
	dir := t.TempDir()
	b := must(open(t, dir).Bucket(KeyOf("b")))
	b.lastCommit = time.Now().Add(-2 * time.Second)
	check(t, b.Put(KeyOf(1), Record{[]byte("x")}))
	if _, ok := must(open(t, dir).Bucket(KeyOf("b"))).Get(KeyOf(1)); !ok {
		t.Error("the record would not survive a crash")
	}
}

// The expected bytes follow docs/reference/formats.md; later versions must read them.
func TestTheChunkFormatIsFixed(t *testing.T) {
	want := "LMXCHNK1" + "k" + strings.Repeat("\x00", 31) + "\x02" + "\x02{}" + "\x00" + "\x26\x66\xe0\xd9"
	if got := sealChunk(appendRecord(nil, Key{'k'}, Record{[]byte("{}"), nil})); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnyDamageToAChunkIsFound(t *testing.T) {
	chunk := sealChunk(appendRecord(appendRecord(nil, KeyOf(1), Record{[]byte("one")}), KeyOf(2), Record{[]byte("two")}))
	for i := range chunk {
		flipped := bytes.Clone(chunk)
		flipped[i] ^= 0x10
		for name, damaged := range map[string][]byte{"flipped": flipped, "cut": chunk[:i]} {
			if _, err := parseChunk(damaged); !errors.Is(err, errDamaged) {
				t.Errorf("%s at byte %d: %v", name, i, err)
			}
		}
	}
}

func TestADamagedChunkIsUnmappedAndDeleted(t *testing.T) {
	dir := t.TempDir()
	check(t, open(t, dir).Visit(KeyOf("b"), func(b *Bucket) error { return b.Put(KeyOf(1), Record{make([]byte, 2*mapBytes)}) }))
	path := must(filepath.Glob(filepath.Join(dir, "*", "*", "*.chunk")))[0]
	check(t, os.Truncate(path, mapBytes+1))
	warning := ""
	check(t, must(Open(dir, func(text string) { warning = text })).Visit(KeyOf("b"), func(b *Bucket) error {
		if _, err := os.Stat(path); err == nil || len(b.mappings) > 0 || !strings.Contains(warning, "is damaged") {
			t.Errorf("looking for it: %v; %d mappings; warning %q", err, len(b.mappings), warning)
		}
		return nil
	}))
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte("old"), 0o666))
	err := atomicfile.Write(path, func(w io.Writer) error {
		must(w.Write(make([]byte, 1<<20)))
		return io.ErrShortWrite
	})
	if files := must(os.ReadDir(filepath.Dir(path))); !errors.Is(err, io.ErrShortWrite) || len(files) != 1 || string(must(os.ReadFile(path))) != "old" {
		t.Errorf("error %v, files %v", err, files)
	}
}

func TestAWeekOfChunksCanBeMapped(t *testing.T) {
	chunks := 0
	for age := time.Duration(0); age < 7*24*time.Hour; chunks++ {
		age += commitInterval(age)
	}
	if chunks > 65530/4 || commitInterval(3*time.Minute) != 2*time.Second || commitInterval(1000*time.Hour) != time.Minute {
		t.Errorf("%d chunks in a week, every %v at first and %v at last", chunks, commitInterval(3*time.Minute), commitInterval(1000*time.Hour))
	}
}
