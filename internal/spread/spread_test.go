package spread

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestAgainstNumPyAndScikitLearn(t *testing.T) {
	var cases []struct {
		Vectors, Queries [][]float32
		Distances        []float64
	}
	data, err := os.ReadFile("testdata/spread.json")
	if err = errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for i, c := range cases {
		distances, err := Mahalanobis(c.Vectors, c.Queries)
		if diff := cmp.Diff(c.Distances, distances, cmpopts.EquateApprox(1e-8, 0)); diff != "" || err != nil {
			t.Errorf("case %d (error: %v):\n%s", i, err, diff)
		}
	}
}

func TestIdenticalVectors(t *testing.T) {
	same := slices.Repeat([][]float32{{1e4, -1e4, 0, 0, 0, 0}}, 4)
	for _, vectors := range [][][]float32{same, slices.Repeat(same, 3), same[:2], nil} {
		if _, err := Mahalanobis(vectors, same); !errors.Is(err, ErrSingular) {
			t.Errorf("%d vectors: the error is %v", len(vectors), err)
		}
	}
}
