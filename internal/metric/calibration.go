package metric

import (
	"fmt"
	"math"
	"slices"
	"sort"
)

// MaxBins is the most bins that a calibration error takes.
const MaxBins = 1000

// calibration is the Brier score or the calibration error of some probabilities.
func (s Sample) calibration(probabilities []float64, c clustering) (statistic, error) {
	if i := slices.IndexFunc(probabilities, func(p float64) bool { return !(p >= 0 && p <= 1) }); i >= 0 {
		return nil, fmt.Errorf("a score is %v, and a probability is from 0 to 1", probabilities[i])
	}
	misses := indicators(s.Labels)
	for row, p := range probabilities {
		misses[row] -= p
	}
	if s.Brier {
		return brier(misses, c), nil
	}
	bins := make([]int, len(misses))
	for row, p := range probabilities {
		bins[row] = sort.Search(s.Bins, func(bin int) bool { return p <= float64(bin+1)/float64(s.Bins) })
	}
	return calibrationError(misses, bins, c), nil
}

// brier is the mean square of each label less its probability. The unseen cluster is certain, and right or wrong.
func brier(misses []float64, c clustering) statistic {
	size := c.typicalSize()
	return func(weights []float64, unseen float64) span {
		var squares, weight float64
		for row, miss := range misses {
			squares, weight = squares+float64(weights[c.of[row]]*miss*miss), weight+weights[c.of[row]]
		}
		return share(squares, weight, float64(unseen*size))
	}
}

// calibrationError adds up the bins' gaps: the absolute sum of a bin's misses, over the number of all the rows.
//
// Noise widens a gap that is truly 0, and resampling widens it again, so the resamples' own low end could never reach 0.
// Unless a gap is clear of its noise, the low end therefore takes from it however far the resample moved it, either way.
func calibrationError(misses []float64, bins []int, c clustering) statistic {
	const clearance = 3 // standard errors
	size, count := c.typicalSize(), slices.Max(bins)+1
	gapsOf := func(weights []float64) (gaps []float64, weight float64) {
		gaps = make([]float64, count)
		for row, miss := range misses {
			gaps[bins[row]], weight = gaps[bins[row]]+float64(weights[c.of[row]]*miss), weight+weights[c.of[row]]
		}
		return gaps, weight
	}
	seen, rows := gapsOf(onceEach(c.count))
	variances, byCluster := make([]float64, count), map[[2]int]float64{}
	for row, miss := range misses {
		cell := [2]int{bins[row], c.of[row]}
		variances[bins[row]] += float64(miss * (miss + 2*byCluster[cell])) // what the square of the cluster's sum gains
		byCluster[cell] += miss
	}
	return func(weights []float64, unseen float64) span {
		gaps, weight := gapsOf(weights)
		var low, high float64
		for bin, gap := range gaps {
			expected := float64(seen[bin] * (weight / rows))
			if high += math.Abs(gap); seen[bin]*seen[bin] > clearance*clearance*variances[bin] {
				low += math.Abs(gap)
			} else {
				low += math.Abs(expected) - math.Abs(gap-expected)
			}
		}
		more := float64(unseen * size)
		return span{max(0, low-more) / (weight + more), (high + more) / (weight + more)}
	}
}
