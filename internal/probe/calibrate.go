package probe

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// A Calibration turns a probe's logit z into Slope·z + Offset, whose probability is as often right as it says.
type Calibration struct {
	Slope  float64 `json:"slope"`
	Offset float64 `json:"offset"`
}

// leastSlope keeps the order of a probe's logits where they say nothing, and leaves its probabilities at the base rate.
const leastSlope = 1e-4

// Calibrate is Platt's scaling, as scikit-learn's "sigmoid", of logits for rows that their probes did not train on.
// Its targets stop short of 0 and 1, so that a few rows in the right order do not give certainty.
func Calibrate(logits []float64, labels []bool) (Calibration, error) {
	var counts [2]float64
	for _, label := range labels {
		counts[classIndex(label)]++
	}
	if counts[0] == 0 || counts[1] == 0 {
		return Calibration{}, &OneClassError{Positives: int(counts[1]), Negatives: int(counts[0])}
	}
	targets := [2]float64{1 / (counts[0] + 2), (counts[1] + 1) / (counts[1] + 2)}
	rate := (counts[0]*targets[0] + counts[1]*targets[1]) / float64(len(labels))
	mean, spread := stat.PopMeanStdDev(logits, nil)
	if !(spread > 0) {
		spread = 1
	}

	// A row with a soft target is a true and a false row that share its cost. So large a cost leaves the penalty no say.
	const cost = 1e9
	l, rows := &loss{baseline: math.Log(rate / (1 - rate))}, make([][]float64, 0, 2*len(logits))
	for i, logit := range logits {
		x, target := []float64{(logit - mean) / spread}, targets[classIndex(labels[i])]
		rows, l.sign, l.cost = append(rows, x, x), append(l.sign, 1, -1), append(l.cost, cost*target, cost*(1-target))
	}
	space := newFeatureSpace(newMatrix(rows, 1, 1))
	intercept, err := minimize(l, space)
	slope := space.weights[0]
	if slope < leastSlope {
		slope, intercept = leastSlope, l.baseline
	}
	return Calibration{Slope: slope / spread, Offset: intercept - slope*mean/spread}, err
}

func classIndex(label bool) int {
	if label {
		return 1
	}
	return 0
}

// Apply makes a model give calibrated logits.
func (c Calibration) Apply(m *Model) {
	floats.Scale(c.Slope, m.Weights)
	m.Intercept = c.Slope*m.Intercept + c.Offset
}

// LogLoss is the mean of minus the log-probability that logits give to their labels.
func LogLoss(logits []float64, labels []bool) float64 {
	total := 0.0
	for i, logit := range logits {
		if labels[i] {
			logit = -logit
		}
		total += max(logit, 0) + math.Log1p(math.Exp(-math.Abs(logit)))
	}
	return total / float64(len(logits))
}
