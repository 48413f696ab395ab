package plain

import (
	"math"
	"slices"

	"lmx/kernels"
)

// A rounded weight has the values that its Format leaves, in f32.
type rounded struct {
	kernels.Tensor
	inputs kernels.DType
}

func (d device) loadRounded(m kernels.Matrix) kernels.Weight {
	rows, cols := m.Shape()
	values := make([]float32, 0, rows*cols)
	blockScales := make([]byte, (cols+kernels.BlockSize-1)/kernels.BlockSize)
	codes := make([]byte, len(blockScales)*kernels.BlockSize)
	for _, part := range m.Parts {
		for r := range part.Rows {
			var scale float32
			if m.InBlocks() {
				scale = part.QuantizeBlocks(m.Quantized, codes, blockScales, r)
			} else if m.Quantized != 0 {
				scale = part.Quantize(codes, r)
			}
			for c := range cols {
				value, blockScale := float32(int8(codes[c])), kernels.BlockScale(blockScales[c/kernels.BlockSize])
				switch {
				case m.Quantized == 0:
					value = roundTo(m.Inputs, part.At(r, c))
				case m.Quantized == kernels.I4:
					value = roundTo(d.compute, kernels.I4Values[codes[c/2]>>(c%2*4)&15]*blockScale) * scale
				case m.InBlocks():
					value = value * blockScale * scale
				default:
					value *= scale
				}
				values = append(values, value)
			}
		}
	}
	whole := kernels.Tensor{Buffer: &buffer{kernels.Bytes(values)}, DType: kernels.F32, Rows: rows, Cols: cols, Stride: cols}
	return kernels.Weight{Buffer: rounded{whole, m.Inputs}, Rows: rows, Cols: cols}
}

func roundTo(dtype kernels.DType, value float32) float32 {
	var element [4]byte
	dtype.Put(element[:], 0, value)
	return dtype.Get(element[:], 0)
}

// inputOf returns x as a product with w reads it.
func inputOf(w kernels.Weight, x kernels.Tensor) kernels.Tensor {
	weight, _ := w.Buffer.(rounded)
	if weight.inputs == 0 {
		return x
	}
	var values []float32
	for row := range x.Rows {
		for block := range slices.Chunk(getRow(x, row), kernels.BlockSize) {
			largest := float32(max(slices.Max(block), -slices.Min(block), kernels.LeastInputRange))
			for _, value := range block {
				if weight.inputs == kernels.BF16 {
					values = append(values, roundTo(kernels.BF16, float32(value)))
				} else {
					values = append(values, float32(math.RoundToEven(float64(float32(value)*(127/largest))))*(largest/127))
				}
			}
		}
	}
	return kernels.Tensor{Buffer: &buffer{kernels.Bytes(values)}, DType: kernels.F32, Rows: x.Rows, Cols: x.Cols, Stride: x.Cols}
}
