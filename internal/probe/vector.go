package probe

import "gonum.org/v1/gonum/floats"

// The three loops in which a fit spends its time. Their slices are equally long. Where the processor
// allows, vector_amd64.go replaces them.
var (
	dot        = floats.Dot
	addScaled  = floats.AddScaled
	addSquares = addSquaresPlain
)

func addSquaresPlain(sum []float64, times float64, x []float64) {
	for j, v := range x {
		sum[j] += times * v * v
	}
}
