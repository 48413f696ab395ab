package hooks

import (
	"reflect"
	"testing"

	"lmx/kernels"
	"lmx/runtime/tensor"
)

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func each[T any](entries []Entry, field func(Entry) T) (values []T) {
	for _, e := range entries {
		values = append(values, field(e))
	}
	return values
}

func TestColumns(t *testing.T) {
	same(t, "a list keeps its order", ColumnsOf([]int{4, 5, 6, 1, 2, 9}), Columns{{4, 7}, {1, 3}, {9, 10}})
	union := Union([]Run{{8, Open}, {2, 4}, {5, 5}, {0, 3}, {9, 12}})
	same(t, "a union", union, Columns{{0, 4}, {8, Open}})
	same(t, "its count", []int{union.Count(3), union.Count(6), union.Count(10)}, []int{3, 4, 6})
	same(t, "its list", union.List(10), []int{0, 1, 2, 3, 8, 9})
	same(t, "none is not all", []int{Union(nil).Count(5), Columns(nil).Count(5)}, []int{0, 5})
}

func TestARowsEditsKeepTheirOrder(t *testing.T) {
	var table Table
	point := Point{Residual, 2}
	for scale := range 2 {
		for _, row := range []int{7, 3} {
			table.Edit(&Edit{Point: point, Width: 4, Scale: float32(scale)}, 0, row, 1)
		}
	}
	edits := table.At(point).Edits
	same(t, "rows", each(edits, func(e Entry) int { return e.Row }), []int{3, 3, 7, 7})
	same(t, "one row's", each(OfRow(edits, 7), func(e Entry) float32 { return e.Scale }), []float32{0, 1})
	same(t, "other layers", []bool{table.At(Point{Residual, 1}).Empty(), table.At(Point{Residual, 3}).Empty()}, []bool{true, true})
}

// A formula reads what the edits before it left, so it shares its stage with no other edit of its row.
func TestEachFormulaOfARowHasItsOwnStage(t *testing.T) {
	var table Table
	point := Point{Residual, 0}
	plain := &Edit{Point: point, Width: 4}
	formula := &Edit{Point: point, Width: 4, Parts: []int{0}, Formula: &Formula{Formula: &tensor.Formula{}}}
	for range 2 {
		table.Reset()
		for _, e := range []*Edit{plain, formula, formula, plain, plain} {
			table.Edit(e, 0, 0, 1)
			table.Edit(e, 1, 1, 2)
		}
		table.Edit(plain, 2, 2, 3)
		same(t, "stages", each(table.At(point).Edits, func(e Entry) int32 { return e.Stage }), []int32{0, 1, 3, 4, 4, 0, 1, 3, 4, 4, 0})
	}
}

func TestAVectorIsSentOnce(t *testing.T) {
	var table Table
	e := &Edit{Point: Point{Residual, 0}, Width: 8, Columns: Columns{{1, 2}, {5, 6}}, First: 10, Vectors: [][]float32{{1, 2}, {3, 4}}}
	for row, position := range []int{10, 11, 10} {
		table.Edit(e, position, row, 1)
	}
	same(t, "vectors", table.Vectors(), []float32{1, 2, 3, 4})
	same(t, "offsets", each(table.At(e.Point).Edits, func(e Entry) int { return e.Vector }), []int{0, 1, 2, 3, 0, 1})
}

func TestACaptureOverKeysTakesOnlyThoseInSight(t *testing.T) {
	var table Table
	c := &Capture{Site: AttentionWeights, Layers: []int{0}, PartAxis: HeadAxis, Parts: []int{1, 3}, Columns: Columns{{2, Open}}}
	same(t, "too early a token", table.Capture(c, 1, 0, 2), Span{0, 0})
	same(t, "a later one", table.Capture(c, 4, 1, 5), Span{0, 6})
	last := table.At(Point{AttentionWeights, 0}).Captures[1]
	same(t, "the last head", last.AmongKeys(16), Entry{Action: kernels.HookCapture, Row: 1, Column: 3*16 + 2, Width: 3, Vector: 3})
}

func TestADigestFollowsWhatAnEditDoes(t *testing.T) {
	base := Edit{Point: Point{Residual, 1}, End: 3, Scale: 2, Vectors: [][]float32{{1, 2}}}
	moved := base
	moved.First, moved.End = 5, 9
	seen := map[Digest]string{base.Digest(): "nothing"}
	same(t, "an edit that is only moved", moved.Digest(), base.Digest())
	for name, change := range map[string]func(*Edit){
		"site":          func(e *Edit) { e.Site = Logits },
		"layer":         func(e *Edit) { e.Layer++ },
		"part":          func(e *Edit) { e.Part++ },
		"action":        func(e *Edit) { e.Action++ },
		"scale":         func(e *Edit) { e.Scale++ },
		"columns":       func(e *Edit) { e.Columns = Columns{{0, 2}} },
		"vector":        func(e *Edit) { e.Vectors = [][]float32{{1, 3}} },
		"vectors":       func(e *Edit) { e.Vectors = [][]float32{{1}, {2}} },
		"moved vectors": func(e *Edit) { e.Vectors, e.First = [][]float32{{1}, {2}}, 1 },
	} {
		e := base
		change(&e)
		if other, isTaken := seen[e.Digest()]; isTaken {
			t.Errorf("changing %s gives the digest of changing %s", name, other)
		}
		seen[e.Digest()] = name
	}
}
