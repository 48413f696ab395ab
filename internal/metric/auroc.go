package metric

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// AUROC returns the probability that a row labelled true scores higher than one labelled false, with a
// tie counting half. It is undefined if a class is missing.
func AUROC(scores []float64, labels []bool) (float64, error) {
	r, err := newRanking(scores, labels)
	if err == nil {
		err = r.checkClasses()
	}
	if err != nil {
		return 0, err
	}
	area, _ := r.area(onceEach(len(scores)))
	return area, nil
}

// A ranking is rows sorted by score, which every resample of those rows can share.
type ranking struct {
	order    []int // rows by rising score
	positive []int // 1 or 0, in that order
	tieEnds  []int // where each run of equal scores ends in order
}

func newRanking(scores []float64, labels []bool) (*ranking, error) {
	if len(scores) != len(labels) {
		return nil, fmt.Errorf("there are %d scores for %d labels", len(scores), len(labels))
	}
	if i := slices.IndexFunc(scores, math.IsNaN); i >= 0 {
		return nil, fmt.Errorf("the score of row %d is not a number", i+1)
	}
	r := &ranking{order: make([]int, len(scores)), positive: make([]int, len(scores))}
	for i := range r.order {
		r.order[i] = i
	}
	slices.SortFunc(r.order, func(a, b int) int { return cmp.Compare(scores[a], scores[b]) })
	for rank, row := range r.order {
		if labels[row] {
			r.positive[rank] = 1
		}
		if rank+1 == len(scores) || scores[r.order[rank+1]] != scores[row] {
			r.tieEnds = append(r.tieEnds, rank+1)
		}
	}
	return r, nil
}

func (r *ranking) checkClasses() error {
	positives := 0
	for _, positive := range r.positive {
		positives += positive
	}
	if positives == 0 || positives == len(r.order) {
		return fmt.Errorf("AUROC needs both classes, but the labels are %d true and %d false", positives, len(r.order)-positives)
	}
	return nil
}

// area returns the AUROC when row i occurs counts[i] times. It counts in integers, so it rounds once.
func (r *ranking) area(counts []int) (area float64, defined bool) {
	var positives, negatives, halfWins int64
	start := 0
	for _, end := range r.tieEnds {
		var tied, tiedPositives int64
		for rank := start; rank < end; rank++ {
			count := counts[r.order[rank]]
			tied += int64(count)
			tiedPositives += int64(count * r.positive[rank])
		}
		tiedNegatives := tied - tiedPositives
		halfWins += tiedPositives * (2*negatives + tiedNegatives)
		positives += tiedPositives
		negatives += tiedNegatives
		start = end
	}
	if positives == 0 || negatives == 0 {
		return 0, false
	}
	return float64(halfWins) / float64(2*positives*negatives), true
}

func onceEach(rows int) []int { return slices.Repeat([]int{1}, rows) }
