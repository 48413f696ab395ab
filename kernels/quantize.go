package kernels

import (
	"encoding/binary"
	"math"
)

// Quantize writes one of a part's rows as whole numbers from −127 to 127, and returns what they are multiples of.
// A row that is not finite gets a scale that is not either, so that the damage still shows.
func (p *Part) Quantize(dst []byte, row int) (scale float32) {
	values := p.row(row)
	if scale = largestMagnitude(values) / 127; scale > 0 && scale <= math.MaxFloat32 {
		inSteps(dst, values, scale)
	} else {
		clear(dst[:p.Cols])
	}
	return scale
}

func largestMagnitude(values []float32) float32 {
	// Magnitudes are ordered as their bits are, with NaN above all, and integers compare far faster than floats.
	largest := uint32(0)
	for _, value := range values {
		largest = max(largest, math.Float32bits(value)&math.MaxInt32)
	}
	return math.Float32frombits(largest)
}

func inSteps(dst []byte, values []float32, step float32) {
	// Floats near this are the whole numbers, so adding it rounds to even, and the sum's bits count the steps.
	const rounder = 0x1.8p23
	for col, value := range values {
		steps := math.Float32bits(value/step+rounder) - math.Float32bits(rounder)
		dst[col] = byte(min(max(int32(steps), -127), 127))
	}
}

func (p *Part) row(row int) []float32 {
	values, data, stride := make([]float32, p.Cols), p.Data[row*p.RowStride*p.DType.Size():], p.ColStride
	if p.DType == BF16 { // as most checkpoints are; a call of Get costs more than the rest of an element's work
		for col := range values {
			values[col] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*col*stride:])) << 16)
		}
		return values
	}
	for col := range values {
		values[col] = p.DType.Get(data, col*stride)
	}
	return values
}
