package kernels

import (
	"math"
	"slices"
	"testing"
)

func TestQuantize(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	columns := []float32{-254, 0, 1, 1, 5, 0, nan, inf, 7, 0, 1, 1, 100.9, 0, 1, 1}
	part, got := Part{Data: Bytes(columns), DType: F32, Rows: 4, Cols: 4, RowStride: 1, ColStride: 4}, make([]byte, 4)
	// Halves go to the even neighbour, and −127 is the byte 129.
	if scale := part.Quantize(got, 0); scale != 2 || !slices.Equal(got, []byte{129, 2, 4, 50}) {
		t.Errorf("got %v × %v", got, scale)
	}
	if scale := part.Quantize(got, 1); scale != 0 || !slices.Equal(got, make([]byte, 4)) {
		t.Errorf("zeros became %v × %v", got, scale)
	}
	for _, row := range []int{2, 3} {
		if scale := part.Quantize(got, row); scale < inf {
			t.Errorf("row %d is not finite, but its scale is %v", row, scale)
		}
	}
}
