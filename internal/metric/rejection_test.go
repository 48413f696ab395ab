package metric

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
)

func rejection(t *testing.T, scores []float64, labels []bool, coverages ...float64) float64 {
	t.Helper()
	estimate, err := Bootstrap{Resamples: 1}.Estimate(Sample{Scores: scores, Labels: labels, Coverages: coverages})
	if err != nil {
		t.Fatal(err)
	}
	return estimate.Value
}

// The cases have ties, one score for all, one class, and one row.
func TestRejectionAccuracyMatchesNumPy(t *testing.T) {
	for n, c := range load[struct {
		Scores, Coverages, Accuracies []float64
		Labels                        []bool
		AURAC                         float64
	}](t, "rejection.json") {
		for i, coverage := range c.Coverages {
			if got := rejection(t, c.Scores, c.Labels, coverage); !(math.Abs(got-c.Accuracies[i]) < 1e-14) {
				t.Errorf("case %d at %v: got %v, want %v", n, coverage, got, c.Accuracies[i])
			}
		}
		if got := rejection(t, c.Scores, c.Labels, AURACCoverages()...); !(math.Abs(got-c.AURAC) < 1e-14) {
			t.Errorf("case %d: AURAC is %v, want %v", n, got, c.AURAC)
		}
	}
	if _, err := (Bootstrap{}).Estimate(Sample{Labels: []bool{}, Coverages: []float64{1}}); !errors.Is(err, errNoRows) {
		t.Errorf("with no rows, the error is %v", err)
	}
}

func TestAResampleIsItsRowsRepeated(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		scores, labels, counts := make([]float64, 12), make([]bool, 12), make([]int, 12)
		var drawnScores []float64
		var drawnLabels []bool
		for i := range scores {
			scores[i], labels[i], counts[i] = float64(random.IntN(6)), random.IntN(2) == 0, max(random.IntN(3), i/11)
			for range counts[i] {
				drawnScores, drawnLabels = append(drawnScores, scores[i]), append(drawnLabels, labels[i])
			}
		}
		r, _ := newRanking(scores, labels)
		if got, want := r.rejectionAccuracy(AURACCoverages(), counts), rejection(t, drawnScores, drawnLabels, AURACCoverages()...); got != want {
			t.Fatalf("%v %v %v: got %v, want %v", scores, labels, counts, got, want)
		}
	}
}

func TestRougeLMatchesRougeScore(t *testing.T) {
	type pair struct {
		First, Second string
		F1            float64
	}
	// rouge-score gives 0 for these two, where lmx reads any script and calls two empty texts alike.
	for _, c := range append(load[pair](t, "rouge.json"), pair{"", "…", 1}, pair{"भारत में", "भारत", 2.0 / 3}) {
		if got := RougeL(c.First, c.Second); !(math.Abs(got-c.F1) < 1e-14) {
			t.Errorf("%q and %q: got %v, want %v", c.First, c.Second, got, c.F1)
		}
	}
}
