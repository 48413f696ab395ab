package entropy

import (
	"math"
	"slices"
)

const (
	splitCandidates = 100
	lowestThreshold = 1e-10 // just above 0, so that an entropy of 0 is always low
)

// BestSplit returns the threshold t that best divides entropies into low (< t) and high (>= t).
//
// Of 100 equally spaced thresholds from 1e-10 to the largest entropy, it is the first that minimises the
// squared deviations of both groups from their own means (Kossen et al., 2024). With no entropies, or
// identical ones, it is 1e-10.
func BestSplit(entropies []float64) float64 {
	sorted := slices.Sorted(slices.Values(entropies))
	if len(sorted) == 0 {
		return lowestThreshold
	}
	largest := max(sorted[len(sorted)-1], lowestThreshold)
	step := (largest - lowestThreshold) / (splitCandidates - 1)
	best, leastError := lowestThreshold, math.Inf(1)
	for i := range splitCandidates {
		threshold := float64(float64(i)*step) + lowestThreshold // the conversion forbids a fused multiply-add
		if i == splitCandidates-1 {
			threshold = largest
		}
		low, _ := slices.BinarySearch(sorted, threshold)
		if e := squaredDeviations(sorted[:low]) + squaredDeviations(sorted[low:]); e < leastError {
			best, leastError = threshold, e
		}
	}
	return best
}

func squaredDeviations(values []float64) float64 {
	var total, sum float64
	for _, v := range values {
		total += v
	}
	centre := total / float64(len(values))
	for _, v := range values {
		sum += (v - centre) * (v - centre)
	}
	return sum
}
