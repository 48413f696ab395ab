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

// A Bootstrap makes percentile intervals by resampling rows with replacement. The resamples depend only
// on the seed and the number of rows, so statistics of the same rows are paired.
type Bootstrap struct {
	Resamples int     // 0 means 1000; at most MaxResamples
	Level     float64 // the interval's coverage, between 0 and 1; 0 means 0.95
	Seed      uint64
}

// MaxResamples is the most resamples that a [Bootstrap] takes.
const MaxResamples = 1_000_000

// AUROC is [AUROC] with an interval. A resample that lacks a class is drawn again.
func (b Bootstrap) AUROC(scores []float64, labels []bool) (Estimate, error) {
	r, err := newRanking(scores, labels)
	if err != nil {
		return Estimate{}, err
	}
	return b.estimate(len(scores), r.area)
}

// Mean is [Mean] with an interval.
func (b Bootstrap) Mean(values []float64) (Estimate, error) {
	if _, err := Mean(values); err != nil {
		return Estimate{}, err
	}
	return b.estimate(len(values), func(counts []int) (float64, bool) { return resampledMean(values, counts), true })
}

// Accuracy is [Accuracy] with an interval.
func (b Bootstrap) Accuracy(correct []bool) (Estimate, error) { return b.Mean(indicators(correct)) }

// estimate resamples a statistic, which is given how often each row was drawn. The statistic must be
// defined on the rows themselves and on a fair share of their resamples.
func (b Bootstrap) estimate(rows int, statistic func(counts []int) (float64, bool)) (Estimate, error) {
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
