package probe

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		dot, dotTile, addScaled, addSquares = dotAVX2, dotTileAVX2, addScaledAVX2, addSquaresAVX2
	}
}

//go:noescape
func dotAVX2(x, y []float64) float64

//go:noescape
func addScaledAVX2(sum []float64, times float64, x []float64)

//go:noescape
func addSquaresAVX2(sum []float64, times float64, x []float64)

//go:noescape
func dotTileAVX2(sums *tile, x, y []float64, stride, depth int)
