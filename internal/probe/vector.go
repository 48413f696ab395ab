package probe

import "gonum.org/v1/gonum/floats"

// The loops in which a fit spends its time. Their slices are equally long. Where the processor
// allows, vector_amd64.go replaces them.
var (
	dot        = floats.Dot
	dotTile    = dotTilePlain
	addScaled  = floats.AddScaled
	addSquares = addSquaresPlain
)

func addSquaresPlain(sum []float64, times float64, x []float64) {
	for j, v := range x {
		sum[j] += times * v * v
	}
}

const tileRows, tileCols, tileStep = 4, 3, 4

// A tile holds the dot products of some rows with some others. Making them together reads each row once for several.
type tile [tileRows][tileCols]float64

// dotTilePlain takes the rows from the starts of x and y. The depth is a multiple of tileStep.
func dotTilePlain(sums *tile, x, y []float64, stride, depth int) {
	for a := range sums {
		for b := range sums[a] {
			sums[a][b] = floats.Dot(x[a*stride:][:depth], y[b*stride:][:depth])
		}
	}
}
