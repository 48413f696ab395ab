package probe

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A basis rewrites some rows X as Z, with ZZᵀ = XXᵀ, by Cholesky's factorisation with pivoting. A probe of
// Z is a probe of X, but Z is triangular and no wider than it is tall, and its first columns take up the
// few directions of great variance that make a model's states hard to fit.
type basis struct {
	*matrix
	pivots []int // the row that ends at each column
}

func newBasis(gram *mat.SymDense, train []int) *basis {
	n := len(train)
	rows, left, floor := make([][]float64, n), make([]float64, n), make([]float64, n)
	for i, row := range train {
		const roundingError = 1e-14
		rows[i], left[i] = make([]float64, 0, n), gram.At(row, row)
		floor[i] = roundingError * left[i]
	}
	var pivots []int
	ended := make([]bool, n)
	for len(pivots) < n {
		pivot := floats.MaxIdx(left)
		if left[pivot] == 0 {
			break
		}
		length, earlier := math.Sqrt(left[pivot]), rows[pivot]
		rows[pivot], left[pivot], ended[pivot], pivots = append(earlier, length), 0, true, append(pivots, pivot)
		for i, row := range rows {
			if ended[i] {
				continue
			}
			v := (gram.At(train[i], train[pivot]) - dot(row, earlier)) / length
			rows[i], left[i] = append(row, v), left[i]-v*v
			if left[i] <= floor[i] {
				left[i] = 0
			}
		}
	}
	const lead = 16
	return &basis{newMatrix(rows, len(pivots), min(lead, len(pivots))), pivots}
}

// coefficients overwrites weights w on Z with the a for which w = Σ aⱼ Z[pivots[j]].
func (b *basis) coefficients(w []float64) {
	for j := len(w) - 1; j >= 0; j-- {
		row := b.rows[b.pivots[j]]
		w[j] /= row[j]
		addScaled(w[:j], -w[j], row[:j])
	}
}
