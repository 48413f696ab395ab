package cuda

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"lmx/kernels"
)

// stagingBytes bounds the host memory that Load uses.
const stagingBytes = 16 << 20

// Load stores a weight dense and row by row, in the compute type.
func (d *device) Load(m kernels.Matrix) (kernels.Weight, error) {
	if m.IsMXFP4() {
		return d.loadMXFP4(m)
	}
	if m.Inputs != 0 {
		return kernels.Weight{}, fmt.Errorf("a GPU does not round activations to %v", m.Inputs)
	}
	if m.Quantized != 0 {
		if err := cmp.Or(d.info.Int8Fault, d.vouchForInt4(m)); err != nil {
			return kernels.Weight{}, err
		}
		return d.loadQuantized(m)
	}
	rows, cols := m.Shape()
	t, err := d.Alloc(d.compute, rows, cols)
	if err != nil {
		return kernels.Weight{}, err
	}
	first := 0
	for _, part := range m.Parts {
		if err := d.uploadPart(t.SliceRows(first, part.Rows), part, stagingBytes); err != nil {
			d.Free(t.Buffer)
			return kernels.Weight{}, err
		}
		first += part.Rows
	}
	return kernels.Weight{Buffer: t.Buffer, Rows: rows, Cols: cols}, nil
}

func (d *device) matrix(w kernels.Weight) kernels.Tensor {
	if format := formatOf(w); format != 0 {
		stride, _ := rowBytes(format, w.Cols)
		return kernels.Tensor{Buffer: w.Buffer, DType: kernels.I8, Rows: w.Rows, Cols: min(w.Cols, stride), Stride: stride}
	}
	return kernels.Tensor{Buffer: w.Buffer, DType: d.compute, Rows: w.Rows, Cols: w.Cols, Stride: w.Cols}
}

func (d *device) uploadPart(dst kernels.Tensor, part kernels.Part, chunkBytes int) error {
	size := part.Cols * d.compute.Size()
	if part.DType == d.compute && part.ColStride == 1 && part.RowStride == part.Cols {
		return d.Upload(dst, part.Data[:part.Rows*size])
	}
	chunkRows := max(1, chunkBytes/max(1, size))
	staging := make([]byte, min(chunkRows, part.Rows)*size)
	for first := 0; first < part.Rows; first += chunkRows {
		count := min(chunkRows, part.Rows-first)
		shareRows(count, func(from, to int) { convert(staging[from*size:], d.compute, part, first+from, to-from) })
		if err := d.Upload(dst.SliceRows(first, count), staging[:count*size]); err != nil {
			return err
		}
	}
	return nil
}

// convert writes count of a part's rows, from first on. It goes in strips of columns, so that a
// transposed part is read from the cache.
func convert(dst []byte, dtype kernels.DType, part kernels.Part, first, count int) {
	if part.DType == kernels.BF16 && dtype == kernels.F32 && part.ColStride == 1 {
		for row := range count {
			widen(dst[4*row*part.Cols:], part.Data[2*(first+row)*part.RowStride:][:2*part.Cols])
		}
		return
	}
	strip := part.Cols
	if part.ColStride != 1 {
		strip = 32
	}
	for left := 0; left < part.Cols; left += strip {
		for row := range count {
			for col := left; col < min(left+strip, part.Cols); col++ {
				dtype.Put(dst, row*part.Cols+col, part.DType.Get(part.Data, (first+row)*part.RowStride+col*part.ColStride))
			}
		}
	}
}

// widen turns bf16 into f32, as most checkpoints need for --dtype f32, without a call for each element.
func widen(dst, src []byte) {
	for ; len(src) >= 2; dst, src = dst[4:], src[2:] {
		binary.LittleEndian.PutUint32(dst, uint32(binary.LittleEndian.Uint16(src))<<16)
	}
}
