package metric

import (
	"math"
	"strings"
	"testing"
)

func TestRejectionAndCalibrationMatchLMPolygraph(t *testing.T) {
	largest := map[string]float64{}
	for n, c := range load[struct {
		Scores, Losses                                            []float64
		Labels                                                    []bool
		Bins                                                      int
		MaxRejection, OfLabels, OfLosses, Brier, CalibrationError float64
	}](t, "polygraph.json") {
		check := func(name string, s Sample, want float64) {
			s.Scores = c.Scores
			got, err := Bootstrap{Resamples: 20}.Estimate(s)
			if err != nil || !(math.Abs(got.Value-want) < 1e-12 && got.Low < got.High) {
				t.Errorf("case %d: %s is %+v (error: %v), want %v", n, name, got, err, want)
			}
			largest[name] = max(largest[name], math.Abs(got.Value-want))
		}
		check("the PRR of labels", Sample{Losses: indicators(c.Labels), MaxRejection: c.MaxRejection}, c.OfLabels)
		check("the PRR of losses", Sample{Losses: c.Losses, MaxRejection: c.MaxRejection}, c.OfLosses)
		check("the Brier score", Sample{Labels: c.Labels, Brier: true}, c.Brier)
		check("the calibration error", Sample{Labels: c.Labels, Bins: c.Bins}, c.CalibrationError)
	}
	t.Log("largest differences:", largest)
}

func TestThePRRRanksWithinFolds(t *testing.T) {
	// The second fold's scores are all higher. Each ranks its own rows perfectly.
	s := Sample{Scores: []float64{1, 2, 3, 11, 12, 13}, Losses: []float64{0, 1, 1, 0, 0, 1}, MaxRejection: 1}
	pooled, _ := Bootstrap{}.Estimate(s)
	s.Folds[0] = []int{0, 0, 0, 1, 1, 1}
	if got, err := (Bootstrap{}).Estimate(s); got.Value != 1 || got.High != 1 || got.Low > 0.5 || pooled.Value > 0.5 || err != nil {
		t.Errorf("got %+v (error: %v), and without folds %v", got, err, pooled.Value)
	}
}

func TestUndefinedRejectionAndCalibrationSayWhy(t *testing.T) {
	scores := []float64{0, 0.5, 1.5}
	for want, s := range map[string]Sample{
		"all are equal":          {Scores: scores, Losses: []float64{1, 1, 1}, MaxRejection: 1},
		"they are too few":       {Scores: scores, Losses: scores, MaxRejection: 0.5},
		"in each fold are equal": {Scores: scores, Losses: []float64{0, 0, 1}, MaxRejection: 1, Folds: [3][]int{{0, 0, 1}}},
		"not a finite number":    {Scores: scores, Losses: []float64{0, 1, math.Inf(1)}, MaxRejection: 1},
		"a score is 1.5":         {Scores: scores, Labels: make([]bool, 3), Bins: 5},
		"no rows":                {Labels: []bool{}, Brier: true},
	} {
		if _, err := (Bootstrap{}).Estimate(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
}
