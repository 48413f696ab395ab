package metric

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"strings"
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

func TestEstimatesMatchScikitLearnAndSciPy(t *testing.T) {
	// The resamples differ from SciPy's. With 20,000, an end's standard error is about 0.001, and an
	// accuracy moves in steps of one row. A 90% interval would be 0.013 narrower at each end.
	check := func(name string, got Estimate, err error, want Estimate, tolerance float64) {
		if err != nil || !(math.Abs(got.Value-want.Value) < 1e-14) ||
			!(max(math.Abs(got.Low-want.Low), math.Abs(got.High-want.High)) <= tolerance) {
			t.Errorf("%s: got %v (error: %v), want %v", name, got, err, want)
		}
	}
	b := Bootstrap{Resamples: 20000}
	for _, c := range load[struct {
		Scores          []float64
		Labels          []bool
		AUROC, Accuracy Estimate
	}](t, "auroc.json") {
		got, err := b.Estimate(Sample{Scores: c.Scores, Labels: c.Labels})
		check("AUROC", got, err, c.AUROC, 0.004)
		got, err = b.Estimate(Sample{Scores: indicators(c.Labels)})
		check("accuracy", got, err, c.Accuracy, 1.001/float64(len(c.Labels)))
	}
}

func TestAUROCByHand(t *testing.T) {
	labels := []bool{false, false, true, true}
	for want, scores := range map[float64][]float64{
		1: {math.Inf(-1), 2, 3, math.Inf(1)}, 0: {4, 3, 2, 1}, 0.5: {7, 7, 7, 7}, 0.875: {1, 2, 2, 3},
	} {
		if got, err := AUROC(scores, labels); got != want || err != nil {
			t.Errorf("%v: got %v (error: %v), want %v", scores, got, err, want)
		}
	}
}

func TestResampledAUROCCountsPairs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		scores, labels, counts := make([]float64, 12), make([]bool, 12), make([]int, 12)
		for i := range scores {
			scores[i], labels[i], counts[i] = float64(random.IntN(5)), i%3 == 0, random.IntN(3)
		}
		var wins, pairs float64
		for i := range scores {
			for j := range scores {
				if weight := float64(counts[i] * counts[j]); labels[i] && !labels[j] {
					pairs += weight
					wins += weight * min(max(scores[i]-scores[j]+0.5, 0), 1)
				}
			}
		}
		r, _ := newRanking(scores, labels)
		if got, defined := r.area(counts); defined != (pairs > 0) || defined && got != wins/pairs {
			t.Fatalf("%v drawn %v times: got %v, want %v of %v", scores, counts, got, wins, pairs)
		}
	}
}

func TestBootstrapFollowsItsSettings(t *testing.T) {
	values := Sample{Scores: []float64{1, 4, 2, 8, 5.5, 7, 3.3}}
	first, _ := Bootstrap{Seed: 1}.Estimate(values)
	again, _ := Bootstrap{Seed: 1}.Estimate(values)
	other, _ := Bootstrap{Seed: 2}.Estimate(values)
	narrow, _ := Bootstrap{Seed: 1, Level: 0.5}.Estimate(values)
	if first != again || first == other || narrow.Low <= first.Low || narrow.High >= first.High {
		t.Errorf("seed 1: %v then %v; seed 2: %v; level 0.5: %v", first, again, other, narrow)
	}
	if got, err := (Bootstrap{}).Estimate(Sample{Scores: []float64{0, 1}, Labels: []bool{false, true}}); got != (Estimate{1, 1, 1}) || err != nil {
		t.Errorf("two rows: %v (error: %v)", got, err)
	}
}

func TestUndefinedValuesAreExplained(t *testing.T) {
	failure := func(_ any, err error) error { return err }
	oneClass := failure(Bootstrap{}.Estimate(Sample{Scores: []float64{1, 2, 3}, Labels: []bool{true, true, true}}))
	for want, err := range map[string]error{
		"3 true and 0 false":       oneClass,
		"0 true and 0 false":       failure(AUROC(nil, nil)),
		"row 2 is not a number":    failure(AUROC([]float64{1, math.NaN()}, []bool{true, false})),
		"1 scores for 2 labels":    failure(AUROC([]float64{1}, []bool{true, false})),
		"no rows":                  failure(Accuracy(nil)),
		"row 1 is +Inf":            failure(Mean([]float64{math.Inf(1)})),
		"such as 0.95, not 95":     failure(Bootstrap{Level: 95}.Estimate(Sample{Scores: []float64{1}})),
		"from 1 to 1000000, not -": failure(Bootstrap{Resamples: -1}.Estimate(Sample{Scores: []float64{1}})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnswersScoreAsInSQuAD(t *testing.T) {
	for _, c := range load[struct {
		Answer, Normal string
		Golds          []string
		F1             float64
		Exact          bool
	}](t, "squad.json") {
		normal, f1, exact := normalize(c.Answer), TokenF1(c.Answer, c.Golds), ExactMatch(c.Answer, c.Golds)
		if normal != c.Normal || !(math.Abs(f1-c.F1) < 1e-15) || exact != c.Exact {
			t.Errorf("got %q, %v, %v for %+v", normal, f1, exact, c)
		}
	}
	if TokenF1("", nil) != 0 || ExactMatch("", nil) {
		t.Error("an answer matches no gold answers")
	}
}

func BenchmarkAUROCInterval(b *testing.B) {
	scores, labels := make([]float64, 200), make([]bool, 200)
	for i := range scores {
		scores[i], labels[i] = math.Sin(float64(i)), i%3 == 0
	}
	for b.Loop() {
		if _, err := (Bootstrap{}).Estimate(Sample{Scores: scores, Labels: labels}); err != nil {
			b.Fatal(err)
		}
	}
}
