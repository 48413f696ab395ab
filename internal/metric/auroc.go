package metric

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// AUROC returns the probability that a row labelled true scores higher than one labelled false, with a
// tie counting half. It is undefined if a class is missing.
func AUROC(scores []float64, labels []bool) (float64, error) {
	e, err := Sample{Scores: scores, Labels: append([]bool{}, labels...)}.estimator()
	if err != nil {
		return 0, err
	}
	return e.statistic(onceEach(e.clusters), 0).low, nil
}

// A ranking is each fold's rows by rising score, which every resample of those rows can share.
type ranking struct {
	clustering
	folds [][]rankedRow
}

type rankedRow struct {
	cluster int
	label   float64 // 1 for true and 0 for false, or a loss between them
	endsTie bool    // the next row, if there is one, scores higher
}

func newRanking(scores []float64, labels []float64, folds []int, c clustering) (*ranking, error) {
	if len(scores) != len(labels) {
		return nil, fmt.Errorf("there are %d scores for %d labels", len(scores), len(labels))
	}
	if i := slices.IndexFunc(scores, math.IsNaN); i >= 0 {
		return nil, fmt.Errorf("the score of row %d is not a number", i+1)
	}
	if folds == nil {
		folds = make([]int, len(scores))
	}
	order := upTo(len(scores))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(folds[a]-folds[b], cmp.Compare(scores[a], scores[b]), a-b) })
	r := &ranking{clustering: c}
	ranked, start := make([]rankedRow, len(order)), 0
	for rank, row := range order {
		endsFold := rank+1 == len(order) || folds[order[rank+1]] != folds[row]
		ranked[rank] = rankedRow{c.of[row], labels[row], endsFold || scores[order[rank+1]] != scores[row]}
		if endsFold {
			r.folds, start = append(r.folds, ranked[start:rank+1]), rank+1
		}
	}
	return r, nil
}

// area is the AUROC over the pairs of a true and a false row of one fold. Whole weights give exact sums, so it rounds once.
func (r *ranking) area() (statistic, error) {
	size, err := r.typicalPairs()
	return func(weights []float64, unseen float64) span {
		var wins, pairs float64
		for _, fold := range r.folds {
			var positives, negatives, tiedPositives, tiedNegatives float64
			for _, row := range fold {
				weight := weights[row.cluster]
				tiedPositives += float64(weight * row.label)
				tiedNegatives += float64(weight * (1 - row.label))
				if row.endsTie {
					wins += float64(tiedPositives * (negatives + tiedNegatives/2))
					positives, negatives = positives+tiedPositives, negatives+tiedNegatives
					tiedPositives, tiedNegatives = 0, 0
				}
			}
			pairs += float64(positives * negatives)
		}
		return share(wins, pairs, float64(unseen*size))
	}, err
}

// typicalPairs is how many pairs a cluster of the rarer class is in. The unseen cluster wins or loses as many.
func (r *ranking) typicalPairs() (float64, error) {
	pairs := [2][]float64{make([]float64, r.count), make([]float64, r.count)} // by class, then cluster
	var all [2]int
	for _, fold := range r.folds {
		var counts [2]int
		for _, row := range fold {
			counts[int(row.label)]++
		}
		for _, row := range fold {
			class := int(row.label)
			pairs[class][row.cluster] += float64(counts[1-class])
		}
		all[0], all[1] = all[0]+counts[0], all[1]+counts[1]
	}
	size := max(typicalSize(pairs[0]), typicalSize(pairs[1]))
	switch {
	case all[0] == 0 || all[1] == 0:
		return 0, fmt.Errorf("AUROC needs both classes, but the labels are %d true and %d false", all[1], all[0])
	case size == 0:
		return 0, errors.New("AUROC compares rows of one fold, but no fold has both classes")
	}
	return size, nil
}
