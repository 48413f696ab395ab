package probe

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A cholesky is the lower triangle L of a factorisation LLᵀ. gonum's own also estimates the condition
// number, and gives up where rounding makes a pivot negative, as repeated rows of large features do.
type cholesky struct {
	n     int
	lower []float64
}

func newCholesky(n int) *cholesky { return &cholesky{n: n, lower: make([]float64, n*n)} }

func (c *cholesky) row(i int) []float64 { return c.lower[i*c.n:][:i+1] }

// factorize factorises gram + diag(ridge), where gram is positive semidefinite and ridge is positive.
func (c *cholesky) factorize(gram, ridge []float64) {
	for i := range c.n {
		row := c.row(i)
		copy(row, gram[i*c.n:])
		c.forward(row[:i])
		row[i] = math.Sqrt(max(row[i]-floats.Dot(row[:i], row[:i]), 0) + ridge[i])
	}
}

// forward overwrites x with L⁻¹x, using as much of L as x is long.
func (c *cholesky) forward(x []float64) {
	for j := range x {
		row := c.row(j)
		x[j] = (x[j] - floats.Dot(row[:j], x[:j])) / row[j]
	}
}

// solve overwrites x with (LLᵀ)⁻¹x.
func (c *cholesky) solve(x []float64) {
	c.forward(x)
	for j := c.n - 1; j >= 0; j-- {
		row := c.row(j)
		x[j] /= row[j]
		floats.AddScaled(x[:j], -x[j], row[:j])
	}
}
