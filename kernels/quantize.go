package kernels

import "math"

// Quantize writes one of a part's rows as whole numbers from −127 to 127, and returns what they are multiples of.
// A row that is not finite gets a scale that is not either, so that the damage still shows.
func (p *Part) Quantize(dst []byte, row int) (scale float32) {
	first, largest := row*p.RowStride, float32(0)
	for col := range p.Cols {
		value := p.DType.Get(p.Data, first+col*p.ColStride)
		largest = max(largest, value, -value)
	}
	if scale = largest / 127; !(scale > 0) {
		clear(dst[:p.Cols])
		return scale
	}
	for col := range p.Cols {
		steps := math.RoundToEven(float64(p.DType.Get(p.Data, first+col*p.ColStride) / scale))
		I8.Put(dst, col, float32(min(max(steps, -127), 127)))
	}
	return scale
}
