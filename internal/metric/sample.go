package metric

import (
	"math"
	"slices"
)

// A Sample is the rows behind a statistic.
type Sample struct {
	Scores []float64
	// Labels, if not nil, make the statistic an AUROC instead of a mean.
	Labels []bool
	// Coverages, with Labels, make it the mean rejection accuracy at these shares of the rows instead.
	Coverages []float64
	// Macro, with Labels, makes it this measure of the classes instead. Scores are then predictions, 0 or 1.
	Macro Macro `json:",omitempty"`
	// Brier, with Labels, makes it the Brier score instead, and Bins the calibration error in so many equal bins.
	// Scores are then the probabilities of true labels.
	Brier bool `json:",omitempty"`
	Bins  int  `json:",omitempty"`
	// MaxRejection, if above 0, makes it the prediction-rejection ratio of Losses instead, as up to this share of the rows is refused.
	MaxRejection float64   `json:",omitempty"`
	Losses       []float64 `json:",omitempty"`
	// BLEU makes it a corpus's BLEU instead. Scores, Times and Minus then hold a [BLEUCounts] for each row, end to end.
	BLEU bool `json:",omitempty"`
	// Continuous says that the scores are measurements. If they are all 0, that is then no sign that they are shares.
	Continuous bool `json:",omitempty"`
	// Clusters, if not nil, numbers each row's cluster from 0, with no gaps. A cluster is resampled whole.
	Clusters []int
	// The statistic of Times multiplies that of Scores, and then that of Minus is subtracted. Either may be nil.
	Times, Minus []float64
	// Folds numbers each row's fold, for Scores, Times and Minus in turn. A row is ranked only against those
	// of its own fold. Where the list is nil, all the rows are of one.
	Folds [3][]int
}

// Rows returns how many rows the sample has.
func (s Sample) Rows() int {
	if s.BLEU {
		return len(s.Scores) / len(BLEUCounts{})
	}
	return len(s.Scores)
}

func (s Sample) isOfProbabilities() bool { return s.Brier || s.Bins > 0 }

// terms holds something for each of a sample's Scores, Times and Minus. The last two may be nil.
type terms[T any] [3]T

// eachTerm makes a T of the scores and the folds of each term that the sample has.
func eachTerm[T any](s Sample, build func(scores []float64, folds []int) (T, error)) (t terms[T], err error) {
	for i, scores := range [][]float64{s.Scores, s.Times, s.Minus} {
		if err == nil && (i == 0 || scores != nil) {
			t[i], err = build(scores, s.Folds[i])
		}
	}
	return t, err
}

// combined is the first term times the second, less the third. The factors of a product cannot be negative.
func combined(t terms[statistic], clusters int) estimator {
	return estimator{clusters: clusters, limits: span{-1, 1}, statistic: func(weights []float64, unseen float64) span {
		s := t[0](weights, unseen)
		if t[1] != nil {
			factor := t[1](weights, unseen)
			s = span{float64(s.low * factor.low), float64(s.high * factor.high)}
		}
		if t[2] != nil {
			baseline := t[2](weights, unseen)
			s = span{s.low - baseline.high, s.high - baseline.low}
		}
		return s
	}}
}

func (s Sample) estimator() (estimator, error) {
	if s.Rows() == 0 && (s.Labels == nil || s.Macro != "" || s.Coverages != nil || s.isOfProbabilities()) {
		return estimator{}, errNoRows
	}
	c := newClustering(s.Clusters, s.Rows())
	switch {
	case s.BLEU:
		return s.bleuEstimator(c)
	case s.MaxRejection > 0:
		return s.prrEstimator(c)
	case s.Labels == nil:
		return s.meanEstimator(c)
	}
	t, err := eachTerm(s, func(scores []float64, folds []int) (statistic, error) {
		if s.Macro != "" {
			return s.Macro.statistic(scores, s.Labels, c)
		} else if s.isOfProbabilities() {
			return s.calibration(scores, c)
		}
		r, err := newRanking(scores, indicators(s.Labels), folds, c)
		switch {
		case err != nil:
			return nil, err
		case s.Coverages != nil:
			return r.rejectionAccuracy(s.Coverages), nil
		}
		return r.area()
	})
	return combined(t, c.count), err
}

var unlimited = span{math.Inf(-1), math.Inf(1)}

// A clustering says which rows are resampled together.
type clustering struct {
	of    []int // each row's cluster
	count int
}

// newClustering makes each row a cluster if clusters is nil.
func newClustering(clusters []int, rows int) clustering {
	if len(clusters) > 0 {
		return clustering{clusters, slices.Max(clusters) + 1}
	}
	return clustering{upTo(rows), rows}
}

func (c clustering) typicalSize() float64 {
	sizes := make([]float64, c.count)
	for _, cluster := range c.of {
		sizes[cluster]++
	}
	return typicalSize(sizes)
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
