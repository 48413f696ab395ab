package metric

import (
	"math"
	"slices"
)

// AURACCoverages are the points whose mean accuracy is the area under the rejection-accuracy curve:
// 20 equally spaced from 0.1 to 1.
func AURACCoverages() []float64 {
	coverages := make([]float64, 20)
	for i := range coverages {
		coverages[i] = float64(19+9*i) / 190
	}
	return coverages
}

const rounding = 1e-9 // so that 0.29 × 100 is 29

// A curve has the weight of a fold's rows, and the weighted sum of their labels, at the start and up to the end of each tie.
type curve struct {
	rows              int
	weightTo, labelTo []float64
}

func (c *curve) trace(fold []rankedRow, weights []float64) {
	c.rows, c.weightTo, c.labelTo = len(fold), append(c.weightTo[:0], 0), append(c.labelTo[:0], 0)
	var weight, label float64
	for _, row := range fold {
		weight, label = weight+weights[row.cluster], label+float64(weights[row.cluster]*row.label)
		if row.endsTie {
			c.weightTo, c.labelTo = append(c.weightTo, weight), append(c.labelTo, label)
		}
	}
}

// rejectionAccuracy is the share of false labels among the rows whose score is at most its fold's
// quantile at a coverage, averaged over the coverages.
//
// An interpolated quantile lies from one score up to, but short of, the next higher one. So the rows
// kept are those up to its lower neighbour, with that one's ties. In a resample, the same share of the weight is kept.
func (r *ranking) rejectionAccuracy(coverages []float64) statistic {
	size := r.typicalSize()
	var c curve
	return func(weights []float64, unseen float64) (mean span) {
		kept, right := make([]float64, len(coverages)), make([]float64, len(coverages))
		for _, fold := range r.folds {
			c.trace(fold, weights)
			weight := c.weightTo[len(c.weightTo)-1]
			rows := float64(len(fold))
			for i, coverage := range coverages {
				wanted := math.Floor(coverage*(rows-1)+rounding) + 1
				tie, _ := slices.BinarySearch(c.weightTo, weight*(wanted/rows)*(1-rounding))
				kept[i], right[i] = kept[i]+c.weightTo[tie], right[i]+(c.weightTo[tie]-c.labelTo[tie])
			}
		}
		for i := range coverages {
			s := share(right[i], kept[i], float64(unseen*size))
			mean = span{mean.low + s.low, mean.high + s.high}
		}
		return span{mean.low / float64(len(coverages)), mean.high / float64(len(coverages))}
	}
}
