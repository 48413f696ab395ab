package entropy

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"testing"
)

func load[Case any](t *testing.T, name string) (cases []Case) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err = errors.Join(err, json.Unmarshal(data, &cases)); err != nil {
		t.Fatal(err)
	}
	return cases
}

func expect(t *testing.T, name string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-13) || math.Signbit(got) != math.Signbit(want) {
		t.Errorf("%s: got %v, want %v", name, got, want)
	}
}

func TestEntropiesMatchSciPy(t *testing.T) {
	for _, c := range load[struct {
		Clusters           []int
		Scores             []float64
		Discrete, Weighted float64
	}](t, "entropies.json") {
		expect(t, "discrete", Discrete(c.Clusters), c.Discrete)
		expect(t, "weighted", Weighted(c.Clusters, c.Scores), c.Weighted)
	}
}

func TestEntropiesByHand(t *testing.T) {
	never := math.Inf(-1)
	fourAndOne := -0.8*math.Log(0.8) - 0.2*math.Log(0.2) // 0.5004
	expect(t, "four alike and one different", Discrete([]int{0, 0, 1, 0, 0}), fourAndOne)
	expect(t, "repeats of a likely answer", Weighted([]int{0, 0, 1, 0, 0}, []float64{-.1, -.1, -.1, -.1, -.1}), fourAndOne)
	expect(t, "uniform over 8", Discrete([]int{0, 1, 2, 3, 4, 5, 6, 7}), math.Log(8))
	expect(t, "a sample of probability 0", Weighted([]int{0, 1, 2}, []float64{0, 0, never}), math.Ln2)
	expect(t, "every sample of probability 0", Weighted([]int{0, 1}, []float64{never, never}), math.Ln2)
	expect(t, "scores that underflow", Weighted([]int{0, 1}, []float64{-2000, -2000}), math.Ln2)
	expect(t, "identical samples", Weighted([]int{0, 0, 0}, []float64{-1, -2, -3}), 0)
	expect(t, "no samples", Discrete(nil), 0)
}

func TestEqualPartitionsTieExactly(t *testing.T) {
	want := Discrete([]int{0, 0, 0, 0, 1, 1, 1, 2, 2, 3})
	for _, clusters := range [][]int{{0, 1, 1, 2, 2, 2, 3, 3, 3, 3}, {0, 0, 1, 2, 2, 2, 2, 3, 3, 3}} {
		if got := Discrete(clusters); got != want {
			t.Errorf("%v: got %v, want %v", clusters, got, want)
		}
	}
}

func TestBestSplit(t *testing.T) {
	for _, c := range load[struct {
		Entropies []float64
		Threshold float64
	}](t, "splits.json") {
		expect(t, "NumPy", BestSplit(c.Entropies), c.Threshold)
	}
	for _, entropies := range [][]float64{nil, {0, 0}, {0.7, 0.7, 0.7}, {0, 0, 2, 2}} {
		expect(t, "the first of equal thresholds", BestSplit(entropies), 1e-10)
	}
}
