package probe

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A loss is the data's part of the objective, as a function of the training rows' logits.
type loss struct {
	sign     []float64 // +1 for true, -1 for false
	cost     []float64 // C times the class weight
	baseline float64   // the best intercept when every weight is 0
}

func newLoss(train []int, labels []bool, c float64, balanced bool) (*loss, error) {
	positives := 0
	for _, row := range train {
		if labels[row] {
			positives++
		}
	}
	negatives := len(train) - positives
	if positives == 0 || negatives == 0 {
		return nil, &OneClassError{Positives: positives, Negatives: negatives}
	}
	l := &loss{sign: make([]float64, len(train)), cost: make([]float64, len(train))}
	if !balanced {
		l.baseline = math.Log(float64(positives) / float64(negatives))
	}
	for i, row := range train {
		sign, classSize := -1.0, negatives
		if labels[row] {
			sign, classSize = 1, positives
		}
		l.sign[i], l.cost[i] = sign, c
		if balanced {
			l.cost[i] *= float64(len(train)) / float64(2*classSize)
		}
	}
	return l, nil
}

// derivatives returns the negated first derivative of row i's loss at a logit, and the second derivative.
func (l *loss) derivatives(i int, logit float64) (residual, curvature float64) {
	const widestMargin = 200 // keeps the curvature and its inverse finite
	odds := math.Exp(min(max(l.sign[i]*logit, -widestMargin), widestMargin))
	wrong := 1 / (1 + odds)
	return l.sign[i] * l.cost[i] * wrong, l.cost[i] * wrong * (odds * wrong)
}

// A space is a way to represent the weights w, and to solve Newton's equations for them. w starts at 0.
type space interface {
	// propose finds Newton's step Δw, given each row's derivatives.
	propose(residuals, curvatures []float64) step
	// advance adds length·Δw to w.
	advance(length float64)
}

// A step is what the line search needs to know about a change of weights and intercept.
type step struct {
	logits      []float64 // the change in each row's logit
	intercept   float64
	alongWeight float64 // w·Δw
	squaredNorm float64 // Δw·Δw
}

const (
	maxNewtonSteps = 200
	// Convergence is superlinear, so after a step this small the error in a logit is far smaller still.
	logitTolerance = 1e-5
)

var errNotConverged = errors.New("the probe did not converge: standardise its features, or lower C")

// minimize runs Newton's method. It leaves the weights in s and returns the intercept.
func minimize(l *loss, s space) (intercept float64, err error) {
	n := len(l.sign)
	intercept = l.baseline
	logits := slices.Repeat([]float64{intercept}, n)
	residuals, curvatures := make([]float64, n), make([]float64, n)
	for range maxNewtonSteps {
		for i, logit := range logits {
			residuals[i], curvatures[i] = l.derivatives(i, logit)
		}
		proposal := s.propose(residuals, curvatures)
		size := floats.Norm(proposal.logits, math.Inf(1))
		if math.IsNaN(size) || math.IsInf(size, 0) {
			break
		}
		length := 1.0
		if size > logitTolerance {
			length = l.lineSearch(logits, proposal)
		}
		s.advance(length)
		intercept += length * proposal.intercept
		floats.AddScaled(logits, length, proposal.logits)
		if size <= logitTolerance {
			return intercept, nil
		}
	}
	return 0, errNotConverged
}

// lineSearch returns the multiple of a step that minimises the objective. Probes usually separate their
// training rows, and there Newton's own length is much too short: it widens the margin by about 1 a step.
func (l *loss) lineSearch(logits []float64, s step) float64 {
	low, high, length := 0.0, math.Inf(1), 1.0
	for range 60 {
		slope, curvature := s.alongWeight+length*s.squaredNorm, s.squaredNorm
		for i, change := range s.logits {
			r, c := l.derivatives(i, logits[i]+length*change)
			slope -= r * change
			curvature += c * change * change
		}
		next := length - slope/curvature
		if math.Abs(next-length) <= 1e-3*length {
			return length
		}
		if slope < 0 {
			low = length
		} else {
			high = length
		}
		if !(next > low && next < high) {
			next = min((low+high)/2, 2*length)
		}
		length = next
	}
	return low
}
