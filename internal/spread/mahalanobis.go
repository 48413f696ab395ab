package spread

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// ErrSingular reports that vectors are too few or too alike to have a covariance.
var ErrSingular = errors.New("the training rows are too few or too alike to have a covariance")

// Mahalanobis returns each query's distance from the mean of some vectors, which must be finite. Their
// covariance is shrunk by Ledoit and Wolf's rule, so there may be fewer vectors than dimensions.
func Mahalanobis(vectors, queries [][]float32) ([]float64, error) {
	if len(vectors) < 3 {
		return nil, ErrSingular
	}
	x := matrixOf(vectors)
	n, width := x.Dims()
	mean := make([]float64, width)
	for i := range n {
		floats.Add(mean, x.RawRowView(i))
	}
	for j := range mean {
		mean[j] /= float64(n)
	}
	for i := range n {
		floats.Sub(x.RawRowView(i), mean)
	}

	// The covariance is scale·XᵀX + ridge·I. With few rows, Woodbury's identity inverts it through XXᵀ.
	var gram mat.SymDense
	byRows := n < width
	if byRows {
		gram.SymOuterK(1, x)
	} else {
		gram.SymOuterK(1, x.T())
	}
	scale, ridge := shrink(x, &gram)
	gram.ScaleSym(scale, &gram)
	for i := range gram.SymmetricDim() {
		gram.SetSym(i, i, gram.At(i, i)+ridge)
	}
	var factor mat.Cholesky
	if byRows && !(ridge > 0) || !factor.Factorize(&gram) {
		return nil, ErrSingular
	}

	distances := make([]float64, len(queries))
	for i, query := range queries {
		offset := matrixOf([][]float32{query}).RawRowView(0)
		floats.Sub(offset, mean)
		v := mat.NewVecDense(width, offset)
		if byRows {
			v = new(mat.VecDense)
			v.MulVec(x, mat.NewVecDense(width, offset))
		}
		var solved mat.VecDense
		if factor.SolveVecTo(&solved, v) != nil {
			return nil, ErrSingular
		}
		square := mat.Dot(v, &solved)
		if byRows {
			square = (floats.Dot(offset, offset) - scale*square) / ridge
		}
		distances[i] = math.Sqrt(max(square, 0))
	}
	return distances, nil
}

// shrink is Ledoit and Wolf's estimate for centred rows x. gram is XXᵀ or XᵀX, whose norms are equal.
func shrink(x *mat.Dense, gram *mat.SymDense) (scale, ridge float64) {
	rows, columns := x.Dims()
	n, width := float64(rows), float64(columns)
	fourths := 0.0
	for i := range rows {
		square := floats.Dot(x.RawRowView(i), x.RawRowView(i))
		fourths += square * square
	}
	norm, variance := mat.Norm(gram, 2)/n, mat.Trace(gram)/n/width
	noise, distance := (fourths/n-norm*norm)/n, norm*norm-width*variance*variance
	shrinkage := 0.0
	if noise > 0 && distance > 0 {
		shrinkage = min(noise/distance, 1)
	}
	return (1 - shrinkage) / n, shrinkage * variance
}

func matrixOf(vectors [][]float32) *mat.Dense {
	x := mat.NewDense(len(vectors), len(vectors[0]), nil)
	for i, vector := range vectors {
		row := x.RawRowView(i)
		for j, v := range vector {
			row[j] = float64(v)
		}
	}
	return x
}
