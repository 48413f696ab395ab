package weights

import (
	"slices"

	"lmx/kernels"
)

// Host is a device that only holds what a Loader gives it, so that a model that is built on it can be read by ReadRow.
// Its matrices are views of the checkpoint's files.
type Host struct{ kernels.Device }

// Info implements kernels.Device.
func (Host) Info() kernels.Info { return kernels.Info{Compute: kernels.F32} }

// Load implements kernels.Device.
func (Host) Load(m kernels.Matrix) (kernels.Weight, error) {
	rows, cols := m.Shape()
	return kernels.Weight{Buffer: &m, Rows: rows, Cols: cols}, nil
}

// Alloc implements kernels.Device.
func (Host) Alloc(dtype kernels.DType, rows, cols int) (kernels.Tensor, error) {
	m := &kernels.Matrix{Parts: []kernels.Part{{DType: dtype, Rows: rows, Cols: cols, RowStride: cols, ColStride: 1}}}
	return kernels.Tensor{Buffer: m, DType: dtype, Rows: rows, Cols: cols, Stride: cols}, nil
}

// Upload implements kernels.Device.
func (Host) Upload(dst kernels.Tensor, src []byte) error {
	dst.Buffer.(*kernels.Matrix).Parts[0].Data = slices.Clone(src)
	return nil
}

// Run does nothing: what a model works out from its weights as it loads has no name.
func (Host) Run([]kernels.Op) error { return nil }

// Free implements kernels.Device.
func (Host) Free(kernels.Buffer) {}

// ReadRow fills dst from one row of a matrix on Host, or with zeros if there is no matrix.
func ReadRow(dst []float32, matrix kernels.Buffer, row, col int) {

	clear(dst)
	m, _ := matrix.(*kernels.Matrix)
	for i := 0; m != nil; i++ {
		if part := &m.Parts[i]; row >= part.Rows {
			row -= part.Rows
			continue
		}
		for n := range dst {
			dst[n] = m.Parts[i].At(row, col+n)
		}
		break
	}
}
