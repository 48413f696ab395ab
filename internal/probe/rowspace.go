package probe

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A rowSpace represents the weights as a combination of the training rows, w = Xᵀa, which the optimum
// always is. With the Gram matrix K = XXᵀ, residuals r and curvatures D, Newton's step solves
//
//	(K + D⁻¹) Δa + Δb = D⁻¹(r − a),   Σ(a + Δa) = 0
//
// exactly, so its cost depends on neither the number of features nor their scales.
type rowSpace struct {
	n            int
	gram         []float64 // K, n by n
	coefficients []float64 // a
	change       []float64 // Δa
	factor       *cholesky
	ridge        []float64 // D⁻¹
	perIntercept []float64 // (K + D⁻¹)⁻¹ 1
	logits       []float64
}

func newRowSpace(gram *mat.SymDense, train []int) *rowSpace {
	n := len(train)
	s := &rowSpace{n: n, gram: make([]float64, n*n), factor: newCholesky(n)}
	for _, vector := range []*[]float64{&s.coefficients, &s.change, &s.ridge, &s.perIntercept, &s.logits} {
		*vector = make([]float64, n)
	}
	upper := gram.RawSymmetric()
	for i, a := range train {
		for j, b := range train {
			s.gram[i*n+j] = upper.Data[min(a, b)*upper.Stride+max(a, b)]
		}
	}
	return s
}

func (s *rowSpace) propose(residuals, curvatures []float64) step {
	for i, curvature := range curvatures {
		s.ridge[i] = 1 / curvature
		s.change[i] = (residuals[i] - s.coefficients[i]) / curvature
		s.perIntercept[i] = 1
	}
	s.factor.factorize(s.gram, s.ridge)
	s.factor.solve(s.change)
	s.factor.solve(s.perIntercept)
	intercept := (floats.Sum(s.change) + floats.Sum(s.coefficients)) / floats.Sum(s.perIntercept)
	floats.AddScaled(s.change, -intercept, s.perIntercept)

	for i := range s.logits {
		s.logits[i] = dot(s.gram[i*s.n:][:s.n], s.change)
	}
	proposal := step{
		logits:      s.logits,
		intercept:   intercept,
		alongWeight: floats.Dot(s.coefficients, s.logits),
		squaredNorm: floats.Dot(s.change, s.logits),
	}
	floats.AddConst(intercept, s.logits)
	return proposal
}

func (s *rowSpace) advance(length float64) { floats.AddScaled(s.coefficients, length, s.change) }
