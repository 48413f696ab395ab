package spread

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestAgainstNumPyAndScikitLearn(t *testing.T) {
	var cases []struct {
		Vectors, Queries [][]float32
		EigenScore       float64
		Distances        []float64
	}
	data, err := os.ReadFile("testdata/spread.json")
	if err = errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for i, c := range cases {
		distances, err := Mahalanobis(c.Vectors, c.Queries)
		got, want := append(distances, EigenScore(c.Vectors)), append(c.Distances, c.EigenScore)
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-8, 0)); diff != "" || err != nil {
			t.Errorf("case %d (error: %v):\n%s", i, err, diff)
		}
	}
}

func TestIdenticalVectors(t *testing.T) {
	same := slices.Repeat([][]float32{{1e4, -1e4, 0, 0, 0, 0}}, 4)
	// One eigenvalue is 4 × 2e8, and the other three are 0.
	if got, want := EigenScore(same), (math.Log(8e8+1e-3)+3*math.Log(1e-3))/4; math.Abs(got-want) > 1e-9 {
		t.Errorf("EigenScore is %v, want %v", got, want)
	}
	for _, vectors := range [][][]float32{same, slices.Repeat(same, 3), same[:2], nil} {
		if _, err := Mahalanobis(vectors, same); !errors.Is(err, ErrSingular) {
			t.Errorf("%d vectors: the error is %v", len(vectors), err)
		}
	}
	for _, vectors := range [][][]float32{nil, {{float32(math.Inf(1)), 0}}} {
		if got := EigenScore(vectors); !math.IsNaN(got) {
			t.Errorf("EigenScore(%v) is %v", vectors, got)
		}
	}
}
