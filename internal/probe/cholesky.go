package probe

import "math"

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
	var sums tile
	for first := 0; first < c.n; first += tileRows {
		done, end := 0, min(first+tileRows, c.n)
		for ; end == first+tileRows && done+tileCols <= first; done += tileCols {
			depth := done - done%tileStep
			dotTile(&sums, c.lower[first*c.n:], c.lower[done*c.n:], c.n, depth)
			for b := range tileCols {
				j, above := done+b, c.row(done+b)
				for a := range tileRows {
					row, sum := c.row(first+a), sums[a][b]
					for k := depth; k < j; k++ {
						sum += row[k] * above[k]
					}
					row[j] = (gram[(first+a)*c.n+j] - sum) / above[j]
				}
			}
		}
		for i := first; i < end; i++ {
			row := c.row(i)
			copy(row[done:], gram[i*c.n+done:])
			c.forward(row[:i], done)
			row[i] = math.Sqrt(max(row[i]-dot(row[:i], row[:i]), 0) + ridge[i])
		}
	}
}

// forward overwrites x with L⁻¹x, using as much of L as x is long. Its first entries are already done.
func (c *cholesky) forward(x []float64, done int) {
	for j := done; j < len(x); j++ {
		row := c.row(j)
		x[j] = (x[j] - dot(row[:j], x[:j])) / row[j]
	}
}

// solve overwrites x with (LLᵀ)⁻¹x.
func (c *cholesky) solve(x []float64) {
	c.forward(x, 0)
	for j := c.n - 1; j >= 0; j-- {
		row := c.row(j)
		x[j] /= row[j]
		addScaled(x[:j], -x[j], row[:j])
	}
}
