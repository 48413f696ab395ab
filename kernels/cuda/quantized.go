package cuda

import (
	"errors"
	"runtime"
	"sync"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

// rowBytes pads a quantized row's codes to whole 16-byte loads, and its blocks' exponents to whole words.
func rowBytes(format kernels.DType, cols int) (codes, exponents int) {
	if format == kernels.I8 {
		return ceilDiv(cols, 16) * 16, 0
	}
	blocks := ceilDiv(cols, kernels.BlockSize)
	return blocks * kernels.BlockSize / 2, ceilDiv(blocks, 4) * 4
}

// loadQuantized stores a weight's rows, then in int4 their blocks' scales, and then their own.
func (d *device) loadQuantized(m kernels.Matrix) (kernels.Weight, error) {
	rows, cols := m.Shape()
	codes, exponents := rowBytes(m.Quantized, cols)
	t, err := d.Alloc(kernels.I8, rows, codes+exponents+4)
	if err != nil {
		return kernels.Weight{}, err
	}
	t.Buffer.(*buffer).format = m.Quantized
	fill := func(data []byte) {
		done := 0
		for _, part := range m.Parts {
			shareRows(part.Rows, func(from, to int) {
				for own := from; own < to; own++ {
					row, scale := done+own, float32(0)
					if dst := data[row*codes:][:codes]; m.InBlocks() {
						scale = part.QuantizeBlocks(m.Quantized, dst, data[rows*codes+row*exponents:][:exponents], own)
					} else {
						scale = part.Quantize(dst, own)
					}
					kernels.F32.Put(data[rows*(codes+exponents):], row, scale)
				}
			})
			done += part.Rows
		}
	}
	var data []byte
	if m.Cache != nil {
		data = m.Cache("rows", rows*t.Cols, fill)
	} else {
		data = make([]byte, rows*t.Cols)
		fill(data)
	}
	if err := d.Upload(t, data); err != nil {
		d.Free(t.Buffer)
		return kernels.Weight{}, err
	}
	return kernels.Weight{Buffer: t.Buffer, Rows: rows, Cols: cols}, nil
}

// shareRows gives each core a run of count rows.
func shareRows(count int, work func(from, to int)) {
	share := ceilDiv(count, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	for from := 0; from < count; from += share {
		workers.Go(func() { work(from, min(from+share, count)) })
	}
	workers.Wait()
}

// loadMXFP4 stores a weight's codes, and after them their exponents.
func (d *device) loadMXFP4(m kernels.Matrix) (kernels.Weight, error) {
	rows, cols := m.Shape()
	codeBytes, exponentBytes := rowBytes(kernels.MXFP4, cols)
	t, err := d.Alloc(kernels.I8, rows, codeBytes+exponentBytes)
	if err != nil {
		return kernels.Weight{}, err
	}
	t.Buffer.(*buffer).format = kernels.MXFP4
	w := kernels.Weight{Buffer: t.Buffer, Rows: rows, Cols: cols}
	codes, exponents, done := d.matrix(w), exponentsOf(w), 0
	chunkRows := min(rows, max(1, stagingBytes/t.Cols))
	stagedCodes, stagedExponents := make([]byte, chunkRows*codes.Cols), make([]byte, chunkRows*exponents.Cols)
	for _, part := range m.Parts {
		for first := 0; first < part.Rows && err == nil; first += chunkRows {
			count := min(chunkRows, part.Rows-first)
			for row := range count {
				rowCodes, rowExponents := part.MXFP4Row(first + row)
				copy(stagedCodes[row*codes.Cols:], rowCodes)
				copy(stagedExponents[row*exponents.Cols:], rowExponents)
			}
			err = errors.Join(d.Upload(codes.SliceRows(done, count), stagedCodes[:count*codes.Cols]),
				d.Upload(exponents.SliceRows(done, count), stagedExponents[:count*exponents.Cols]))
			done += count
		}
	}
	if err != nil {
		d.Free(t.Buffer)
	}
	return w, err
}

func exponentsOf(w kernels.Weight) kernels.Tensor {
	codes, stride := rowBytes(formatOf(w), w.Cols)
	return kernels.Tensor{Buffer: w.Buffer, DType: kernels.I8, Offset: w.Rows * codes, Rows: w.Rows, Cols: stride, Stride: stride}
}

// formatOf is how a weight is quantized, or 0 if it is in the compute type.
func formatOf(w kernels.Weight) kernels.DType {
	if b := resolve(w.Buffer); b != nil {
		return b.format
	}
	return 0
}

// isScaled reports whether each of a weight's rows has a scale, and isCoded whether each of its blocks has.
func isScaled(w kernels.Weight) bool { return formatOf(w) == kernels.I8 || formatOf(w) == kernels.I4 }
func isCoded(w kernels.Weight) bool  { return formatOf(w) == kernels.MXFP4 || formatOf(w) == kernels.I4 }

// matMulsFor is the products that take weights of a format.
func (d *device) matMulsFor(format kernels.DType) *[]ptx.MatMul {
	switch format {
	case kernels.I8:
		return &d.int8MatMuls
	case kernels.I4:
		return &d.int4MatMuls
	case kernels.MXFP4:
		return &d.mxfp4MatMuls
	}
	return &d.matMuls
}

func scalesOf(w kernels.Weight) kernels.Tensor {
	codes, exponents := rowBytes(formatOf(w), w.Cols)
	return kernels.Tensor{Buffer: w.Buffer, DType: kernels.F32, Offset: w.Rows * (codes + exponents), Rows: 1, Cols: w.Rows, Stride: w.Rows}
}
