package metric

import "slices"

// AURACCoverages are the points whose mean accuracy is the area under the rejection-accuracy curve:
// 20 equally spaced from 0.1 to 1.
func AURACCoverages() []float64 {
	coverages := make([]float64, 20)
	for i := range coverages {
		coverages[i] = float64(19+9*i) / 190
	}
	return coverages
}

// rejectionAccuracy returns the share of false labels among the rows whose score is at most its
// quantile at a coverage, averaged over the coverages. Row i occurs counts[i] times.
//
// An interpolated quantile lies from one score up to, but short of, the next higher one. So the rows
// kept are those up to its lower neighbour, with that one's ties.
func (r *ranking) rejectionAccuracy(coverages []float64, counts []int) float64 {
	kept, right := make([]int, len(r.tieEnds)), make([]int, len(r.tieEnds))
	rows, rights, start := 0, 0, 0
	for tie, end := range r.tieEnds {
		for rank := start; rank < end; rank++ {
			count := counts[r.order[rank]]
			rows, rights = rows+count, rights+count*(1-r.positive[rank])
		}
		kept[tie], right[tie], start = rows, rights, end
	}
	sum := 0.0
	for _, coverage := range coverages {
		const rounding = 1e-9 // so that 0.29 × 100 is 29
		tie, _ := slices.BinarySearch(kept, int(coverage*float64(rows-1)+rounding)+1)
		sum += float64(right[tie]) / float64(kept[tie])
	}
	return sum / float64(len(coverages))
}
