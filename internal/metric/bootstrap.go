package metric

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// An Estimate is a statistic of all the rows, with the ends of its confidence interval.
type Estimate struct {
	Value, Low, High float64
	// Gap, if it is set, says why there is no interval. Low and High then mean nothing.
	Gap Gap `json:",omitempty"`
	// P, for a difference, is the two-sided p-value of 0: one less the level of the widest interval that leaves 0 out.
	P float64 `json:",omitempty"`
}

// A Gap is a reason why the rows cannot support an interval.
type Gap string

// The gaps.
const (
	OneCluster  Gap = "there is no interval, since the rows are a single cluster"
	NoVariation Gap = "there is no interval, since the scores do not vary"
)

// MaxResamples is the most resamples that a [Bootstrap] takes.
const MaxResamples = 1_000_000

// A Bootstrap makes intervals by the Bayesian bootstrap, in which a resample gives each cluster a random weight.
// It also gives one to an unseen cluster, which is as bad or as good as a cluster could be. That keeps an interval
// honest where the rows are few or all alike, and fades as they grow in number.
//
// The weights depend only on the seed and the number of clusters, so statistics of the same rows are paired.
type Bootstrap struct {
	Resamples int     // 0 means 1000; at most MaxResamples
	Level     float64 // the interval's coverage, between 0 and 1; 0 means 0.95
	Seed      uint64
}

// A span is what a statistic comes to when the unseen cluster is at its worst, and at its best.
type span struct{ low, high float64 }

// share is part over whole, if some more were added to the whole that might all or none be in the part.
func share(part, whole, more float64) span {
	return span{part / (whole + more), (part + more) / (whole + more)}
}

// A statistic is given the weight of each cluster, and that of the unseen one.
type statistic func(weights []float64, unseen float64) span

// An estimator is a statistic, with what its interval needs to know.
type estimator struct {
	statistic
	clusters int
	limits   span // of the interval
	gap      Gap

	isDifference bool
}

// Estimate returns a sample's statistic with an interval.
func (b Bootstrap) Estimate(s Sample) (Estimate, error) {
	e, err := s.estimator()
	if err != nil {
		return Estimate{}, err
	}
	e.isDifference = s.Minus != nil
	return b.estimate(e)
}

// Ratio is the sum of parts over the sum of wholes. Each whole is above 0, and is a cluster with its part.
func (b Bootstrap) Ratio(parts, wholes []float64) (Estimate, error) {
	if len(parts) == 0 {
		return Estimate{}, errNoRows
	}
	s := &sums{width: 2, of: quotient}
	for i, part := range parts {
		s.numbers = append(s.numbers, part, wholes[i])
	}
	return b.estimate(shareEstimator(terms[*sums]{s}))
}

func (b Bootstrap) estimate(e estimator) (Estimate, error) {
	resamples, level := cmp.Or(b.Resamples, 1000), cmp.Or(b.Level, 0.95)
	if resamples < 1 || resamples > MaxResamples {
		return Estimate{}, fmt.Errorf("the number of resamples must be from 1 to %d, not %d", MaxResamples, resamples)
	}
	if !(level > 0 && level < 1) {
		return Estimate{}, fmt.Errorf("the confidence level must be between 0 and 1, such as 0.95, not %v", level)
	}
	weights := onceEach(e.clusters)
	value := e.statistic(weights, 0).low
	if e.clusters == 1 {
		e.gap = OneCluster
	}
	if e.gap != "" {
		return Estimate{Value: value, Gap: e.gap}, nil
	}

	random := rand.New(rand.NewPCG(b.Seed, uint64(e.clusters)))
	worst, best := make([]float64, resamples), make([]float64, resamples)
	for i := range resamples {
		for cluster := range weights {
			weights[cluster] = random.ExpFloat64()
		}
		s := e.statistic(weights, random.ExpFloat64())
		worst[i], best[i] = s.low, s.high
	}
	// At each end, the unseen cluster pulls outwards two times in three. For a proportion, every time would
	// give Clopper and Pearson's wide interval, and half the time the mid-p one, whose coverage dips under 92%.
	lows, highs := slices.Concat(worst, worst, best), slices.Concat(worst, best, best)
	low, high := quantile(lows, (1-level)/2), quantile(highs, (1+level)/2)
	estimate := Estimate{Value: value, Low: min(max(low, e.limits.low), value), High: max(min(high, e.limits.high), value)}
	if e.isDifference {
		estimate.P = pValue(lows, highs)
	}
	return estimate, nil
}

// pValue takes the sorted draws of an interval's two ends. It is never below what so many resamples can show.
func pValue(lows, highs []float64) float64 {
	notAbove, _ := slices.BinarySearch(lows, math.SmallestNonzeroFloat64)
	below, _ := slices.BinarySearch(highs, 0)
	return min(1, 2*float64(max(3, min(notAbove, len(highs)-below)))/float64(len(lows)))
}

// quantile sorts values, and interpolates between them as NumPy does by default, which gonum's kinds do not.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	position := q * float64(len(values)-1)
	below := int(position)
	above := min(below+1, len(values)-1)
	return values[below] + (position-float64(below))*(values[above]-values[below])
}

func onceEach(clusters int) []float64 { return slices.Repeat([]float64{1}, clusters) }

// typicalSize is the size of the cluster that an average row is in, or 0 if all are empty.
func typicalSize(sizes []float64) float64 {
	sum, squares := 0.0, 0.0
	for _, size := range sizes {
		sum, squares = sum+size, squares+float64(size*size)
	}
	if sum == 0 {
		return 0
	}
	return squares / sum
}
