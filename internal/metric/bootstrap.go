package metric

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// An Estimate is a statistic of all the rows, with the ends of its confidence interval.
type Estimate struct{ Value, Low, High float64 }

// MaxResamples is the most resamples that a [Bootstrap] takes.
const MaxResamples = 1_000_000

// A Bootstrap makes percentile intervals by resampling rows with replacement. The resamples depend only
// on the seed and the number of rows, so statistics of the same rows are paired.
type Bootstrap struct {
	Resamples int     // 0 means 1000; at most MaxResamples
	Level     float64 // the interval's coverage, between 0 and 1; 0 means 0.95
	Seed      uint64
}

// A Sample is the rows behind a statistic.
type Sample struct {
	Scores []float64
	// Labels, if not nil, make the statistic an AUROC instead of a mean.
	Labels []bool
	// Coverages, with Labels, make it the mean rejection accuracy at these shares of the rows instead.
	Coverages []float64
	// Macro, with Labels, makes it this measure of the classes instead. Scores are then predictions, 0 or 1.
	Macro Macro `json:",omitempty"`
	// BLEU makes it a corpus's BLEU instead. Scores, Times and Minus then hold a [BLEUCounts] for each row, end to end.
	BLEU bool `json:",omitempty"`
	// Clusters, if not nil, numbers each row's cluster from 0, with no gaps. A cluster is drawn whole.
	Clusters []int
	// The statistic of Times multiplies that of Scores, and then that of Minus is subtracted. Either may be nil.
	Times, Minus []float64
}

// Rows returns how many rows the sample has.
func (s Sample) Rows() int {
	if s.BLEU {
		return len(s.Scores) / len(BLEUCounts{})
	}
	return len(s.Scores)
}

// Estimate returns a sample's statistic with an interval. For an AUROC, a resample that lacks a class is drawn again.
func (b Bootstrap) Estimate(s Sample) (Estimate, error) {
	var terms [3]statistic
	for i, scores := range [][]float64{s.Scores, s.Times, s.Minus} {
		if i > 0 && scores == nil {
			continue
		}
		var err error
		if terms[i], err = s.statistic(scores); err != nil {
			return Estimate{}, err
		}
	}
	units, rowCounts := s.Rows(), make([]int, len(s.Clusters))
	if s.Clusters != nil {
		units = slices.Max(s.Clusters) + 1
	}
	return b.estimate(units, func(counts []int) (float64, bool) {
		if s.Clusters != nil {
			for row, cluster := range s.Clusters {
				rowCounts[row] = counts[cluster]
			}
			counts = rowCounts
		}
		value, defined := terms[0](counts)
		if terms[1] != nil {
			factor, _ := terms[1](counts)
			value = float64(value * factor)
		}
		if terms[2] != nil {
			baseline, _ := terms[2](counts)
			value -= baseline
		}
		return value, defined
	})
}

// A statistic is given how often each row was drawn.
type statistic func(counts []int) (value float64, defined bool)

func (s Sample) statistic(scores []float64) (statistic, error) {
	if s.BLEU {
		return bleuStatistic(scores)
	}
	if s.Labels == nil {
		_, err := Mean(scores)
		return func(counts []int) (float64, bool) { return resampledMean(scores, counts), true }, err
	}
	if s.Macro != "" {
		return s.Macro.statistic(scores, s.Labels)
	}
	r, err := newRanking(scores, s.Labels)
	switch {
	case err != nil:
		return nil, err
	case s.Coverages == nil:
		return r.area, r.checkClasses()
	case len(scores) == 0:
		return nil, errNoRows
	}
	return func(counts []int) (float64, bool) { return r.rejectionAccuracy(s.Coverages, counts), true }, nil
}

// Ratio is the sum of parts over the sum of wholes, which must be above 0. A part is drawn with its whole.
func (b Bootstrap) Ratio(parts, wholes []float64) (Estimate, error) {
	if len(parts) == 0 {
		return Estimate{}, errNoRows
	}
	return b.estimate(len(parts), func(counts []int) (float64, bool) {
		part, whole := 0.0, 0.0
		for i, count := range counts {
			part, whole = part+float64(float64(count)*parts[i]), whole+float64(float64(count)*wholes[i])
		}
		return part / whole, true
	})
}

// estimate resamples a statistic, which must be defined
// on the rows themselves and on a fair share of their resamples.
func (b Bootstrap) estimate(rows int, statistic statistic) (Estimate, error) {
	resamples, level := cmp.Or(b.Resamples, 1000), cmp.Or(b.Level, 0.95)
	if resamples < 1 || resamples > MaxResamples {
		return Estimate{}, fmt.Errorf("the number of resamples must be from 1 to %d, not %d", MaxResamples, resamples)
	}
	if !(level > 0 && level < 1) {
		return Estimate{}, fmt.Errorf("the confidence level must be between 0 and 1, such as 0.95, not %v", level)
	}
	counts := onceEach(rows)
	value, _ := statistic(counts)

	random := rand.NewPCG(b.Seed, uint64(rows))
	values := make([]float64, 0, resamples)
	for len(values) < resamples {
		clear(counts)
		for range rows {
			row, _ := bits.Mul64(random.Uint64(), uint64(rows))
			counts[row]++
		}
		if v, defined := statistic(counts); defined {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	return Estimate{Value: value, Low: quantile(values, (1-level)/2), High: quantile(values, (1+level)/2)}, nil
}

// quantile interpolates between order statistics as NumPy does by default, which gonum's kinds do not.
func quantile(sorted []float64, q float64) float64 {
	position := q * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (position-float64(below))*(sorted[above]-sorted[below])
}
