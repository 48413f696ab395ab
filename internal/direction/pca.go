package direction

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Component is a principal axis of some rows.
type Component struct {
	// Axis has length 1, and its largest entry is positive. It is all zeros if no variance is left.
	Axis []float64
	// Explained is its share of the total variance.
	Explained float64
}

// PCA returns the first k principal components of one or more finite rows.
func PCA(rows [][]float32, k int) ([]Component, error) {
	n, width := len(rows), len(rows[0])
	centre, centred := Mean(rows), mat.NewDense(n, width, nil)
	for i, row := range rows {
		x := centred.RawRowView(i)
		for j, v := range row {
			x[j] = float64(v) - centre[j]
		}
	}
	// XXᵀ and XᵀX have the same eigenvalues, so the smaller will do.
	var square mat.SymDense
	if n < width {
		square.SymOuterK(1, centred)
	} else {
		square.SymOuterK(1, centred.T())
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(&square, true) {
		return nil, errors.New("the principal components did not converge")
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	values, total := eigen.Values(nil), square.Trace()

	const roundingError = 1e-13
	components := make([]Component, k)
	for c := range components {
		axis := make([]float64, width)
		components[c].Axis = axis
		at := len(values) - 1 - c
		if at < 0 || values[at] <= roundingError*total {
			continue
		}
		if n < width {
			mat.NewVecDense(width, axis).MulVec(centred.T(), vectors.ColView(at))
		} else {
			mat.Col(axis, at, &vectors)
		}
		Resize(axis, math.Copysign(1, floats.Max(axis)+floats.Min(axis)))
		components[c].Explained = values[at] / total
	}
	return components, nil
}
