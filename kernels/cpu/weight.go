package cpu

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// A weight is a matrix in panels, or for lookups only, still in its parts.
//
// A panel is one tile's width of outputs, stored [cols, width], so a product reads it from start
// to end. The last is padded with zeros. In int8, each output has a scale.
type weight struct {
	rows, cols int
	dtype      kernels.DType
	width      int
	panels     *buffer
	scales     []float32
	parts      []kernels.Part
	experts    []weight // each with its share of the panels
}

func (w *weight) multiplies() bool { return w.panels != nil && w.experts == nil }

func (w *weight) live() bool { return w.parts != nil || w.panels != nil && w.panels.data != nil }

func (w *weight) panelBytes() int { return w.bytes(w.cols) }

// bytes is the size of so many columns of a panel.
func (w *weight) bytes(cols int) int { return int(w.dtype.Bytes(int64(cols * w.width))) }

// slot is where an output stands in its panel. In bf16, outputs j and j + width/2 share a 32-bit word.
func (w *weight) slot(row int) int {
	j, lanes := row%w.width, w.width/2
	if w.dtype == kernels.BF16 {
		return 2*(j%lanes) + j/lanes
	}
	return j
}

// locate finds the part that holds a row, and the row's number in it.
func locate(parts []kernels.Part, row int) (*kernels.Part, int) {
	for row >= parts[0].Rows {
		row, parts = row-parts[0].Rows, parts[1:]
	}
	return &parts[0], row
}

func (d *device) Load(m kernels.Matrix) (kernels.Weight, error) {
	stored, err := storedType(m)
	if err != nil {
		return kernels.Weight{}, fmt.Errorf("cpu: %w", err)
	}
	w := &weight{dtype: cmp.Or(d.weights, stored), width: d.Width()}
	w.rows, w.cols = m.Shape()
	if m.Int8 {
		w.dtype = kernels.I8
	} else if m.IsMXFP4() {
		w.dtype = kernels.MXFP4
	}
	if m.LookupOnly {
		w.parts = slices.Clone(m.Parts)
	} else if err := d.pack(w, m); err != nil {
		return kernels.Weight{}, err
	}
	return kernels.Weight{Buffer: w, Rows: w.rows, Cols: w.cols}, nil
}

// pack gives a weight its panels. Each expert starts a new one.
func (d *device) pack(w *weight, m kernels.Matrix) (err error) {
	matrices := max(1, m.Experts)
	if w.rows%matrices != 0 {
		return fmt.Errorf("cpu: %d experts cannot share %d rows", m.Experts, w.rows)
	}
	panels := ceilDiv(w.rows/matrices, w.width)
	if w.panels, err = d.allocate(matrices*panels, w.panelBytes(), true); err != nil {
		return err
	}
	fill := func(w *weight, parts []kernels.Part) {
		var packing job = &packJob{w, parts}
		if m.Int8 {
			w.scales, packing = make([]float32, panels*w.width), &quantizeJob{w, parts}
		} else if m.IsMXFP4() {
			packing = &mxfp4Job{w, parts}
		}
		d.pool.run(packing, panels, w.rows*w.cols)
	}
	if m.Experts == 0 {
		fill(w, m.Parts)
	}
	for expert := range m.Experts {
		bytes := panels * w.panelBytes()
		own := weight{rows: w.rows / matrices, cols: w.cols, dtype: w.dtype, width: w.width, panels: &buffer{data: w.panels.data[expert*bytes:][:bytes]}}
		fill(&own, m.Expert(expert).Parts)
		w.experts = append(w.experts, own)
	}
	return nil
}

// storedType checks a matrix, and returns the narrowest type that holds all its parts.
func storedType(m kernels.Matrix) (kernels.DType, error) {
	if len(m.Parts) == 0 {
		return 0, errors.New("a matrix has no parts")
	}
	dtype := m.Parts[0].DType
	for i, p := range m.Parts {
		last := (p.Rows-1)*p.RowStride + (p.Cols-1)*p.ColStride
		switch {
		case m.IsMXFP4() != (p.DType == kernels.MXFP4), m.IsMXFP4() && (m.Experts == 0 || m.Int8 || m.LookupOnly):
			return 0, errors.New("only experts may be in MXFP4, wholly and without int8")
		case m.IsMXFP4() && (p.ColStride != 1 || p.Cols%kernels.MXFP4Block != 0 || p.RowStride%kernels.MXFP4Block != 0):
			return 0, fmt.Errorf("part %d of a matrix is not in whole blocks of MXFP4", i)
		case !isFloat(p.DType) && !m.IsMXFP4():
			return 0, fmt.Errorf("part %d of a matrix is not floating-point", i)
		case p.Rows < 1 || p.Cols < 1 || p.Cols != m.Parts[0].Cols:
			return 0, fmt.Errorf("part %d of a matrix of %d columns is [%d, %d]", i, m.Parts[0].Cols, p.Rows, p.Cols)
		case min(p.RowStride, p.ColStride, last) < 0 || last >= held(&p):
			return 0, fmt.Errorf("part %d of a matrix reaches beyond its %d bytes", i, len(p.Data))
		case p.DType != dtype:
			dtype = kernels.F32
		}
	}
	return dtype, nil
}

// held is how many elements a part's data has.
func held(p *kernels.Part) int {
	if p.DType == kernels.MXFP4 {
		return min(2*len(p.Data), kernels.MXFP4Block*len(p.Exponents))
	}
	return len(p.Data) / p.DType.Size()
}

// A packJob has a task for each panel.
type packJob struct {
	*weight
	source []kernels.Part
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
		dst := j.panels.data[panel*j.panelBytes()+col*j.width*size:][:cols*j.width*size]
		for i := 0; i < j.width; i += 4 {
			if size == 2 {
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
	dst, steps := j.panels.data[panel*j.panelBytes():][:j.panelBytes()], make([]byte, j.cols)
	for row := panel * j.width; row < min((panel+1)*j.width, j.rows); row++ {
		part, own := locate(j.source, row)
		slot := j.slot(row)
		j.scales[row] = part.Quantize(steps, own)
		for col, step := range steps {
			dst[col*j.width+slot] = step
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
