package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lmx/safetensors"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func written(write func(io.Writer) error) []byte {
	var buffer bytes.Buffer
	if err := write(&buffer); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

func save(t *testing.T, write func(io.Writer) error) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, written(write), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func randomType(r *rand.Rand, depth int) Type {
	kinds := []Kind{Unknown, Bool, Int, Float, String, TokenIDs, TokenFloats}
	switch choice := r.IntN(3); {
	case depth == 0 || choice == 0:
		return kinds[r.IntN(len(kinds))].Type()
	case choice == 1:
		return ListOf(randomType(r, depth-1))
	}
	record := RecordOf()
	for _, name := range []string{"z", "list", "a b"}[:1+r.IntN(3)] {
		record.Fields = append(record.Fields, Field{Name: name, Type: randomType(r, depth-1)})
	}
	return record
}

func randomValue(r *rand.Rand, t Type) any {
	if r.IntN(5) == 0 {
		return nil
	}
	n := r.IntN(3)
	switch t.Kind {
	case Bool:
		return n == 0
	case Int:
		return r.Int64N(1000) - 500
	case Float:
		return r.NormFloat64()
	case String:
		return []string{"", "e\u0301\n", "日本語"}[n]
	case TokenIDs:
		return []int32{7, 50_000}[:n]
	case TokenFloats:
		return []float32{-0.5, -3.25}[:n]
	case List:
		return Map(make([]int, n), func(int) any { return randomValue(r, *t.Elem) })
	case Record:
		record := map[string]any{}
		for _, f := range t.Fields {
			record[f.Name] = randomValue(r, f.Type)
		}
		return record
	}
	return nil
}

func randomTable(seed uint64, rows, columns int) *Table {
	r := rand.New(rand.NewPCG(seed, 0))
	ids := make([]string, rows)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	t := New(ids)
	for i := range columns {
		c := &Column{Name: fmt.Sprint("c", columns-i), Type: randomType(r, 4)}
		c.Values = Map(ids, func(string) any { return randomValue(r, c.Type) })
		t = t.With(c)
	}
	return t
}

func TestParquetKeepsAnyNesting(t *testing.T) {
	for seed := range uint64(40) {
		want := randomTable(seed, int(seed*seed%150), 4)
		got := must(ReadParquet(save(t, want.WriteParquet)))
		equal(t, fmt.Sprint("seed ", seed), string(written(got.WriteJSONL)), string(written(want.WriteJSONL)))
	}
}

func TestASpoolKeepsAnyNesting(t *testing.T) {
	for seed := range uint64(20) {
		want, spool := randomTable(seed, 30, 4), NewSpool(t.TempDir())
		for rows := range slices.Chunk(want.Rows(), 12) {
			equal(t, "adding", spool.Add(want.Select(rows)), nil)
		}
		equal(t, fmt.Sprint("seed ", seed), string(written(spool.Whole().WriteJSONL)), string(written(want.WriteJSONL)))
		equal(t, "closing", spool.Close(), nil)
	}
}

func TestPyArrowReadsTheSameValues(t *testing.T) {
	python := os.Getenv("LMX_TEST_PYTHON")
	if python == "" {
		t.Skip("set LMX_TEST_PYTHON to a Python with pyarrow")
	}
	table := randomTable(1, 50, 40)
	const script = "import json, sys, pyarrow.parquet as pq; print(json.dumps(pq.read_table(sys.argv[1]).to_pylist()))"
	var got, want any
	if err := json.Unmarshal(must(exec.Command(python, "-c", script, save(t, table.WriteParquet)).Output()), &got); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(JSON(Map(table.Rows(), table.Row))), &want); err != nil {
		t.Fatal(err)
	}
	equal(t, "rows", got, want)
}

func TestWiden(t *testing.T) {
	widen := func(values ...any) (t Type, err error) {
		for i := 0; i < len(values) && err == nil; i++ {
			t, err = t.Widen(values[i])
		}
		return t, err
	}
	equal(t, "numbers", must(widen(nil, int64(1), 0.5, int64(2))), Float.Type())
	equal(t, "records", must(widen(map[string]any{"b": []any{}}, map[string]any{"a": true, "b": []any{nil, "x"}})),
		Type{Kind: Record, Sparse: true, Fields: []Field{{Name: "b", Type: ListOf(String.Type())}, {Name: "a", Type: Bool.Type()}}})
	_, err := widen([]any{1.0}, []any{"one"})
	equal(t, "error", fmt.Sprint(err), "it mixes number and string values")
}

func TestTensorsAreStackedOnlyWhenAlike(t *testing.T) {
	tensor := func(values ...float32) *Tensor {
		return &Tensor{Shape: []int{len(values)}, Layers: []int{3}, Data: Float32Bytes(values)}
	}
	sample := func(t any) any { return map[string]any{"state": t, "text": "x"} }
	samples := ListOf(RecordOf(Field{Name: "state", Type: Activations.Type()}, Field{Name: "text", Type: String.Type()}))
	file := must(safetensors.Open(save(t, Tensors([]*Column{
		{Name: "alike", Type: samples, Values: []any{[]any{sample(tensor(1, 2))}, []any{sample(tensor(3, 4))}}},
		{Name: "ragged", Type: samples, Values: []any{[]any{sample(tensor(1))}, []any{sample(tensor(2, 3))}}},
		{Name: "gap", Type: Activations.Type(), Values: []any{nil, tensor(5)}},
	}).Write)))
	defer file.Close()
	equal(t, "names", file.Names(), []string{"alike.state", "gap/1", "ragged.state/0/0", "ragged.state/1/0"})
	stacked, _ := file.Tensor("alike.state")
	equal(t, "stacked", []any{stacked.Shape, must(stacked.Float32s())}, []any{[]int{2, 1, 2}, []float32{1, 2, 3, 4}})
	equal(t, "layers", file.Metadata()["alike.state.layers"], "[3]")
}

func TestTextStaysText(t *testing.T) {
	table := New([]string{"a", "b", "c"}).With(
		&Column{Name: "=text", Type: String.Type(), Values: []any{" @SUM(A1)", "\x1b[2J\u009b", "日本"}},
		&Column{Name: "n", Type: Float.Type(), Values: []any{-1.0, nil, 1.0 / 3}})
	csv := written(func(w io.Writer) error { return table.WriteCSV(w, true) })
	equal(t, "CSV", string(csv), "row_id,'=text,n\na,' @SUM(A1),-1\nb,\\x1b[2J\\u009b,\nc,日本,0.3333333333333333\n")
	equal(t, "JSON lines", strings.Split(string(written(table.WriteJSONL)), "\n")[1], `{"row_id":"b","=text":"\u001b[2J\u009b","n":null}`)
	equal(t, "text", string(written(func(w io.Writer) error { _, err := table.WriteText(w, 0); return err })), ""+
		"row_id  =text          n\n"+
		"a        @SUM(A1)      -1\n"+
		"b       \\x1b[2J\\u009b  null\n"+
		"c       日本           0.333333\n")
}

func TestSparseRecordsAreReadBackWhole(t *testing.T) {
	values := []any{map[string]any{"n": int64(1<<53 + 1)}, nil, map[string]any{"l": []any{0.5, nil}}, map[string]any{}}
	want := &Table{Columns: []*Column{{Name: "c", Type: AnyObject, Values: values}}}
	equal(t, "values", must(ReadParquet(save(t, want.WriteParquet))).Columns[0].Values, values)
}
