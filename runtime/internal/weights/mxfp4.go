package weights

import (
	"lmx/kernels"
	"lmx/safetensors"
)

// MXFP4Matrices is Matrices for a pair of tensors in MXFP4: the codes of each block, and its exponent.
func (l *Loader) MXFP4Matrices(blocks, scales string, count, rows, cols int) []kernels.Part {
	whole := kernels.Part{DType: kernels.MXFP4, Cols: cols}
	codes, _ := l.tensorOf(safetensors.U8, blocks, count, rows, cols/kernels.BlockSize, kernels.BlockSize/2)
	if exponents, ok := l.tensorOf(safetensors.U8, scales, count, rows, cols/kernels.BlockSize); ok && cols%kernels.BlockSize == 0 {
		whole.Data, whole.Exponents, whole.RowStride, whole.ColStride = codes.contiguous().Data, exponents.contiguous().Data, cols, 1
	}
	parts := make([]kernels.Part, count)
	for i := range parts {
		parts[i] = whole.SliceRows(i*rows, rows)
	}
	return parts
}
