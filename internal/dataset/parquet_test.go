package dataset

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
)

const pyarrowFile = "testdata/pyarrow.parquet"

func TestParquetFromPyArrow(t *testing.T) {
	want := map[string][3]any{
		"question": {"Where?", "東京?", nil},
		"answers":  {map[string]any{"text": []any{"a", nil}, "start": []any{1.0, 2.0}}, map[string]any{"text": []any{}, "start": nil}, nil},
		"people":   {[]any{map[string]any{"name": "x", "born": "1969-07-20"}, nil}, []any{}, nil},
		"nested":   {[]any{[]any{1.0}, []any{}, nil, []any{2.0, 3.0}}, []any{[]any{}}, nil},
		"counts":   {map[string]any{"a": 1.0, "b": nil}, map[string]any{}, nil},
		"id":       {"9223372036854775809", 7.0, nil},
		"small":    {4294967295.0, 0.0, nil},
		"weight":   {0.1, nil, nil},
		"known":    {true, false, nil},
		"at":       {"2024-02-29T12:30:00.25", nil, nil},
		"nothing":  {nil, nil, nil},
	}
	for name, values := range want {
		records, err := ReadFile(pyarrowFile, Options{Columns: []string{name}})
		if err != nil || len(records) != 3 {
			t.Errorf("%s: %d records (error: %v)", name, len(records), err)
			continue
		}
		for i, record := range records {
			got, _ := record.Get(name)
			if diff := cmp.Diff(values[i], got); diff != "" {
				t.Errorf("%s, row %d:\n%s", name, record.Line, diff)
			}
		}
	}
	for name, message := range map[string]string{"price": `:2: the column "price" holds values of the type DECIMAL`, "image": `:3: the column "image" holds bytes`} {
		if _, err := ReadFile(pyarrowFile, Options{Columns: []string{name}}); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestParquetTextIsHeldToTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "long.parquet")
	if err := parquet.WriteFile(path, []struct{ Text string }{{strings.Repeat("x", maxRowBytes+1)}}); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(path, Options{}); err == nil || !strings.Contains(err.Error(), `:1: the column "Text" holds text longer than the limit`) {
		t.Errorf("the error is %v", err)
	}
}

func TestDamagedParquetNeverPanicsOrLosesRows(t *testing.T) {
	whole, err := os.ReadFile(pyarrowFile)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "damaged.parquet")
	for at := 0; at < len(whole); at += 7 {
		flipped := append([]byte{}, whole...)
		flipped[at] ^= 0x55
		for _, damaged := range [][]byte{whole[:at], flipped} {
			if err := os.WriteFile(path, damaged, 0o666); err != nil {
				t.Fatal(err)
			}
			records, err := ReadFile(path, Options{Columns: []string{"question", "answers.text"}})
			if err == nil && len(records) != 3 || err != nil && !strings.Contains(err.Error(), path) {
				t.Errorf("damage at byte %d of %d: %d records (error: %v)", at, len(damaged), len(records), err)
			}
		}
	}
}
