package metric

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// prrEstimator is for the prediction-rejection ratio: how far refusing the rows that score highest lowers
// the mean loss of the rest, as a share of how far refusing those of the highest loss would.
func (s Sample) prrEstimator(c clustering) (estimator, error) {
	if _, err := Mean(s.Losses); err != nil {
		return estimator{}, err
	}
	least, most := slices.Min(s.Losses), slices.Max(s.Losses)
	if least == most {
		return estimator{}, errors.New("the prediction-rejection ratio needs labels that differ, but all are equal")
	}
	losses := make([]float64, len(s.Losses))
	for row, loss := range s.Losses {
		losses[row] = (loss - least) / (most - least)
	}
	t, err := eachTerm(s, func(scores []float64, folds []int) (statistic, error) {
		byScore, err := newRanking(scores, losses, folds, c)
		if err != nil {
			return nil, err
		}
		byLoss, _ := newRanking(losses, losses, folds, c)
		return rejectionRatio(byScore, byLoss, s.MaxRejection)
	})
	e := combined(t, c.count)
	if e.limits = unlimited; s.Minus == nil {
		e.limits.high = 1
	}
	return e, err
}

// rejectionRatio takes losses from 0 to 1. The unseen cluster has either loss, and is ranked first or last.
func rejectionRatio(byScore, byLoss *ranking, maxRejection float64) (statistic, error) {
	size, rows := byScore.typicalSize(), float64(len(byScore.of))
	var ours, oracle curve
	ratio := func(weights []float64, unseen float64) span {
		var first, last, ideal [2]float64 // gains, by the unseen cluster's loss
		for i, fold := range byScore.folds {
			ours.trace(fold, weights)
			oracle.trace(byLoss.folds[i], weights)
			more := unseen * size * float64(len(fold)) / rows
			for loss := range ideal {
				first[loss] += ours.gain(maxRejection, more, float64(loss), true)
				last[loss] += ours.gain(maxRejection, more, float64(loss), false)
				ideal[loss] += oracle.gain(maxRejection, more, float64(loss), loss == 0)
			}
		}
		if min(ideal[0], ideal[1]) < rounding {
			return span{math.NaN(), math.NaN()}
		}
		return span{min(last[0]/ideal[0], first[1]/ideal[1]), max(first[0]/ideal[0], last[1]/ideal[1])}
	}
	if math.IsNaN(ratio(onceEach(byScore.count), 0).low) {
		return nil, fmt.Errorf("even the best ranking gains nothing by refusing up to %v of the rows: they are too few, or the labels in each fold are equal", maxRejection)
	}
	return ratio, nil
}

// gain is how far the mean label falls as the last rows are refused, averaged over the numbers of rows that may be,
// and times the curve's weight. A part of a tie has the tie's mean. More weight, with a label of its own, comes first or last.
func (c *curve) gain(maxRejection, more, label float64, comesFirst bool) float64 {
	tie, rows := len(c.weightTo)-1, float64(c.rows)
	seen := c.weightTo[tie]
	weight, steps := seen+more, math.Floor(maxRejection*rows+rounding)
	mean, fall := (c.labelTo[tie]+float64(more*label))/weight, 0.0
	for refused := 1.0; refused < steps; refused++ {
		kept := weight * (rows - refused) / rows
		added := max(0, kept-seen)
		if comesFirst {
			added = min(kept, more)
		}
		for tie > 1 && c.weightTo[tie-1] >= kept-added {
			tie--
		}
		slope := (c.labelTo[tie] - c.labelTo[tie-1]) / (c.weightTo[tie] - c.weightTo[tie-1])
		fall += mean - (c.labelTo[tie-1]+float64(slope*(kept-added-c.weightTo[tie-1]))+float64(added*label))/kept
	}
	return weight * fall / max(steps, 1)
}
