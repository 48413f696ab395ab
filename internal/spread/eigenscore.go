package spread

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// EigenScore returns the mean logarithm of the eigenvalues of ZZᵀ + 0.001·I, where the rows of Z are
// the vectors, each less the mean of its own entries (Chen et al., 2024). It is NaN for no vectors.
func EigenScore(vectors [][]float32) float64 {
	const ridge = 1e-3
	if len(vectors) == 0 {
		return math.NaN()
	}
	z := matrixOf(vectors)
	for i := range vectors {
		row := z.RawRowView(i)
		floats.AddConst(-floats.Sum(row)/float64(len(row)), row)
	}
	// Squaring Z first would lose the small eigenvalues of repeated samples to rounding.
	var svd mat.SVD
	if !finite(z) || !svd.Factorize(z, mat.SVDNone) {
		return math.NaN()
	}
	singular := make([]float64, len(vectors))
	copy(singular, svd.Values(nil))
	sum := 0.0
	for _, s := range singular {
		sum += math.Log(s*s + ridge)
	}
	return sum / float64(len(vectors))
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

func finite(x *mat.Dense) bool { return math.Abs(mat.Sum(x)) <= math.MaxFloat64 }
