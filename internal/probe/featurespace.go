package probe

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A featureSpace holds the weights themselves, and solves Newton's equations by conjugate gradients with
// the Hessian's diagonal as preconditioner. It needs no memory beyond the rows, so it suits many of them.
// Its vectors have one entry for each feature, then one for the intercept.
type featureSpace struct {
	x             *mat.Dense
	weights       []float64
	change        []float64
	firstGradient float64
}

func newFeatureSpace(x *mat.Dense) *featureSpace {
	_, width := x.Dims()
	return &featureSpace{x: x, weights: make([]float64, width), change: make([]float64, width+1)}
}

func (s *featureSpace) propose(residuals, curvatures []float64) step {
	width := len(s.weights)
	descent, diagonal := make([]float64, width+1), make([]float64, width+1)
	floats.ScaleTo(descent[:width], -1, s.weights)
	floats.AddConst(1, diagonal[:width])
	for i, curvature := range curvatures {
		s.addRow(descent, residuals[i], i)
		for j, v := range s.x.RawRowView(i) {
			diagonal[j] += curvature * v * v
		}
		diagonal[width] += curvature
	}
	s.conjugateGradients(descent, diagonal, curvatures)

	logits := make([]float64, len(residuals))
	for i := range logits {
		logits[i] = s.logit(i, s.change)
	}
	return step{
		logits:      logits,
		intercept:   s.change[width],
		alongWeight: floats.Dot(s.weights, s.change[:width]),
		squaredNorm: floats.Dot(s.change[:width], s.change[:width]),
	}
}

// conjugateGradients solves Hessian·change = remainder, more exactly as the optimum nears.
func (s *featureSpace) conjugateGradients(remainder, diagonal, curvatures []float64) {
	size := len(remainder)
	scaled, direction, product := make([]float64, size), make([]float64, size), make([]float64, size)
	floats.DivTo(direction, remainder, diagonal)
	squaredNorm := floats.Dot(remainder, direction)
	if s.firstGradient == 0 {
		s.firstGradient = squaredNorm
	}
	target := squaredNorm * min(1e-2, max(1e-6, math.Sqrt(squaredNorm/s.firstGradient)))

	clear(s.change)
	for iteration := 0; squaredNorm > target && iteration < 10*size; iteration++ {
		copy(product, direction)
		product[size-1] = 0 // the intercept is not penalised
		for i, curvature := range curvatures {
			s.addRow(product, curvature*s.logit(i, direction), i)
		}
		length := squaredNorm / floats.Dot(direction, product)
		floats.AddScaled(s.change, length, direction)
		floats.AddScaled(remainder, -length, product)
		floats.DivTo(scaled, remainder, diagonal)
		previous := squaredNorm
		squaredNorm = floats.Dot(remainder, scaled)
		floats.AddScaledTo(direction, scaled, squaredNorm/previous, direction)
	}
}

func (s *featureSpace) logit(row int, v []float64) float64 {
	width := len(s.weights)
	return floats.Dot(s.x.RawRowView(row), v[:width]) + v[width]
}

func (s *featureSpace) addRow(v []float64, times float64, row int) {
	width := len(s.weights)
	floats.AddScaled(v[:width], times, s.x.RawRowView(row))
	v[width] += times
}

func (s *featureSpace) advance(length float64) {
	floats.AddScaled(s.weights, length, s.change[:len(s.weights)])
}
