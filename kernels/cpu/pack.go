package cpu

import (
	"encoding/binary"

	"lmx/kernels"
	"lmx/kernels/cpu/internal/simd"
)

// A packJob has a task for each panel.
type packJob struct {
	*weight
	source []kernels.Part
}

func packingOf(w *weight, source []kernels.Part) job {
	switch w.dtype {
	case kernels.MXFP4, kernels.I4:
		return &codesJob{w, source}
	case kernels.I8:
		return &quantizeJob{w, source}
	}
	return &packJob{w, source}
}

// packCols is how many columns are packed at a time, so that what is written stays in the cache.
const packCols = 256

func (j *packJob) run(w *worker, panel int) {
	size := j.dtype.Size()
	if w.bytes == nil {
		w.bytes = make([]byte, simd.MaxWidth*packCols*4)
	}
	for col := 0; col < j.cols; col += packCols {
		cols := min(packCols, j.cols-col)
		var rows [simd.MaxWidth][]byte
		for i := range j.width {
			row := panel*j.width + i
			rows[j.slot(row)] = j.read(w.bytes[i*packCols*size:][:cols*size], row, col)
		}
		dst, inPairs := j.panels.data[panel*j.panelBytes()+col*j.width*size:], j.rounding != nil
		for i := 0; i < j.width; i += 4 {
			if inPairs && cols%2 == 1 { // the last has no partner
				for slot := i; slot < i+4; slot++ {
					copy(dst[2*j.inWords(slot, cols-1, 2):], rows[slot][2*cols-2:])
				}
			}
			if size == 2 && !inPairs {
				transposeHalves(dst[2*i:], 2*j.width, rows[i], rows[i+1], rows[i+2], rows[i+3])
			} else {
				transposeWords(dst[4*i:], 4*j.width, rows[i], rows[i+1], rows[i+2], rows[i+3])
			}
		}
	}
}

// A quantizeJob is a packJob for int8.
type quantizeJob packJob

func (j *quantizeJob) run(_ *worker, panel int) {
	dst := j.panels.data[panel*j.panelBytes():][:j.panelBytes()]
	steps, blockScales := make([]byte, j.depth), make([]byte, j.depth/kernels.BlockSize)
	for row := panel * j.width; row < min((panel+1)*j.width, j.rows); row++ {
		part, own := locate(j.source, row)
		slot := j.slot(row)
		if j.rounding == nil {
			j.scales[row] = part.Quantize(steps, own)
			for col, step := range steps {
				dst[col*j.width+slot] = step
			}
			continue
		}
		j.scales[row] = part.QuantizeBlocks(kernels.I8, steps, blockScales, own)
		for number, scale := range blockScales {
			block := dst[j.bytes(number*kernels.BlockSize):]
			block[slot] = scale
			for col := 0; col < kernels.BlockSize; col += 4 {
				word := binary.LittleEndian.Uint32(steps[number*kernels.BlockSize+col:])
				binary.LittleEndian.PutUint32(block[j.width+j.inWords(slot, col, 4):], word^0x80808080)
			}
		}
	}
}

// read returns some of a row in the panels' type: where it lies if it can, and otherwise in spare.
func (j *packJob) read(spare []byte, row, col int) []byte {
	if row >= j.rows {
		clear(spare)
		return spare
	}
	part, row := locate(j.source, row)
	size, first := j.dtype.Size(), row*part.RowStride+col*part.ColStride
	if part.DType == j.dtype && part.ColStride == 1 {
		return part.Data[first*size:][:len(spare)]
	}
	for i := range len(spare) / size {
		at := first + i*part.ColStride
		switch {
		case part.DType != j.dtype:
			j.dtype.Put(spare, i, part.DType.Get(part.Data, at))
		case size == 2:
			*(*[2]byte)(spare[2*i:]) = [2]byte(part.Data[2*at:])
		default:
			*(*[4]byte)(spare[4*i:]) = [4]byte(part.Data[4*at:])
		}
	}
	return spare
}

// transposeHalves writes four rows of 16-bit values as four columns, a 4×4 block at a time.
func transposeHalves(dst []byte, stride int, a, b, c, d []byte) {
	const even, low = 0x0000ffff0000ffff, 0x00000000ffffffff
	le := binary.LittleEndian
	i, at := 0, 0
	for ; i+8 <= len(a); i, at = i+8, at+4*stride {
		p, q, r, s := le.Uint64(a[i:i+8]), le.Uint64(b[i:i+8]), le.Uint64(c[i:i+8]), le.Uint64(d[i:i+8])
		p, q = p&even|q&even<<16, p>>16&even|q&^even
		r, s = r&even|s&even<<16, r>>16&even|s&^even
		le.PutUint64(dst[at:at+8], p&low|r<<32)
		le.PutUint64(dst[at+stride:at+stride+8], q&low|s<<32)
		le.PutUint64(dst[at+2*stride:at+2*stride+8], p>>32|r&^low)
		le.PutUint64(dst[at+3*stride:at+3*stride+8], q>>32|s&^low)
	}
	for ; i < len(a); i, at = i+2, at+stride {
		*(*[8]byte)(dst[at:]) = [8]byte{a[i], a[i+1], b[i], b[i+1], c[i], c[i+1], d[i], d[i+1]}
	}
}

// transposeWords writes four rows of 32-bit values as four columns.
func transposeWords(dst []byte, stride int, a, b, c, d []byte) {
	le := binary.LittleEndian
	for i, at := 0, 0; i+4 <= len(a); i, at = i+4, at+stride {
		out := dst[at : at+16]
		le.PutUint64(out, uint64(le.Uint32(a[i:i+4]))|uint64(le.Uint32(b[i:i+4]))<<32)
		le.PutUint64(out[8:], uint64(le.Uint32(c[i:i+4]))|uint64(le.Uint32(d[i:i+4]))<<32)
	}
}

// A codesJob is a packJob for MXFP4 and I4.
type codesJob packJob

func (j *codesJob) run(_ *worker, panel int) {
	var codes, scales [simd.MaxWidth][]byte
	for i := range j.width {
		// The padding repeats the last row. Nothing reads its sums.
		part, row := locate(j.source, min(panel*j.width+i, j.rows-1))
		if j.dtype == kernels.MXFP4 {
			codes[i], scales[i] = part.MXFP4Row(row)
			continue
		}
		codes[i], scales[i] = make([]byte, j.depth/2), make([]byte, j.depth/kernels.BlockSize)
		j.scales[panel*j.width+i] = part.QuantizeBlocks(kernels.I4, codes[i], scales[i], row)
	}
	const low, wordCodes = 0x0f0f0f0f0f0f0f0f, 16
	dst, lanes := j.panels.data[panel*j.panelBytes():], j.width/2
	for col := 0; col < j.depth; col += wordCodes {
		if col%kernels.BlockSize == 0 {
			for i := range j.width {
				dst[i] = scales[i][col/kernels.BlockSize]
			}
			dst = dst[j.width:]
		}
		for i := range lanes {
			a, b := binary.LittleEndian.Uint64(codes[i][col/2:]), binary.LittleEndian.Uint64(codes[lanes+i][col/2:])
			even, odd := a&low|b&low<<4, a>>4&low|b&^low
			for k := 0; k < wordCodes; k, even, odd = k+2, even>>8, odd>>8 {
				if j.rounding == nil {
					dst[k*lanes+i], dst[(k+1)*lanes+i] = byte(even), byte(odd)
				} else {
					at := k&^3*lanes + 4*i + k&3
					dst[at], dst[at+1] = byte(even), byte(odd)
				}
			}
		}
		dst = dst[wordCodes*lanes:]
	}
}
