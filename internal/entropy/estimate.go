package entropy

import (
	"math"
	"slices"
)

// Discrete returns the entropy of the clusters' shares of the samples, and 0 for no samples.
// clusters holds each sample's cluster, numbered from 0.
func Discrete(clusters []int) float64 {
	return Weighted(clusters, make([]float64, len(clusters)))
}

// Weighted returns the entropy of the clusters when sample i weighs exp(scores[i]), normalised over all
// samples. A score is usually the mean of an answer's log-probabilities. Repeated samples count every time.
// If every score is -Inf, the samples weigh the same.
func Weighted(clusters []int, scores []float64) float64 {
	if len(clusters) != len(scores) {
		panic("entropy: clusters and scores differ in length")
	}
	if len(clusters) == 0 {
		return 0
	}
	best := slices.Max(scores)
	masses := make([]float64, slices.Max(clusters)+1)
	for i, cluster := range clusters {
		if scores[i] == best {
			masses[cluster]++
		} else {
			masses[cluster] += math.Exp(scores[i] - best)
		}
	}
	// Summing in order of size gives equal partitions equal bits, so that they tie when ranked.
	slices.Sort(masses)
	var total, entropy float64
	for _, mass := range masses {
		total += mass
	}
	for _, mass := range masses {
		if p := mass / total; p > 0 {
			entropy -= p * math.Log(p)
		}
	}
	return entropy
}
