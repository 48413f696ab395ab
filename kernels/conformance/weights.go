package conformance

import (
	"fmt"
	"math"

	"lmx/kernels"
)

var storedTypes = []kernels.DType{kernels.F32, kernels.BF16, kernels.F16}

// A storage is a way that a checkpoint lays out a matrix.
type storage uint8

const (
	rowMajor storage = iota
	transposed
	unaligned // row-major with gaps between rows, from an odd address
	scattered // neither stride is 1
)

// A form describes a matrix's parts, which share its rows unevenly.
type form []struct {
	dtype   kernels.DType
	storage storage
}

func single(dtype kernels.DType) form { return form{{dtype, rowMajor}} }

var awkwardForms = []struct {
	name string
	form form
}{
	{"transposed-f32", form{{kernels.F32, transposed}}},
	{"transposed-f16", form{{kernels.F16, transposed}}},
	{"unaligned-f32", form{{kernels.F32, unaligned}}},
	{"unaligned-bf16", form{{kernels.BF16, unaligned}}},
	{"scattered", form{{kernels.BF16, scattered}}},
	{"three-parts", form{{kernels.BF16, rowMajor}, {kernels.BF16, transposed}, {kernels.BF16, unaligned}}},
	{"mixed-halves", form{{kernels.BF16, rowMajor}, {kernels.F16, rowMajor}}},
	{"mixed-all", form{{kernels.F16, unaligned}, {kernels.F32, transposed}, {kernels.BF16, rowMajor}}},
}

// weight loads a matrix whose products with unit inputs have unit size. The compute type holds
// its values exactly.
func (s *scene) weight(f form, rows, cols int, lookupOnly bool) kernels.Weight {
	matrix := kernels.Matrix{LookupOnly: lookupOnly, Format: s.format, Experts: s.experts}
	scale := float32(math.Sqrt(12 / float64(cols)))
	for i, spec := range f {
		part := kernels.Part{DType: spec.dtype, Rows: rows, Cols: cols, RowStride: cols, ColStride: 1}
		if i < len(f)-1 {
			part.Rows = rows/2 + 1
		}
		rows -= part.Rows
		skip := 0
		switch spec.storage {
		case transposed:
			part.RowStride, part.ColStride = 1, part.Rows
		case unaligned:
			part.RowStride, skip = cols+3, 1
		case scattered:
			part.RowStride, part.ColStride = 2*cols+1, 2
		}
		elements := (part.Rows-1)*part.RowStride + (cols-1)*part.ColStride + 1
		part.Data = make([]byte, skip+elements*part.DType.Size())[skip:]
		s.fillOnce(part.Data, func() {
			for r := range part.Rows {
				for c := range cols {
					value := scale * (s.random.Float32() - 0.5)
					if s.compute != kernels.F32 {
						value = rounded(s.compute, rounded(part.DType, value))
					}
					part.DType.Put(part.Data, r*part.RowStride+c*part.ColStride, value)
				}
			}
		})
		matrix.Parts = append(matrix.Parts, part)
	}
	weight, err := s.device.Load(matrix)
	must(err)
	s.buffers = append(s.buffers, weight.Buffer)
	if !lookupOnly { // the device may not keep them
		for _, part := range matrix.Parts {
			clear(part.Data)
		}
	}
	return weight
}

func (c *catalog) embedCases() {
	add := func(sh shape, name string, f form, vocabulary int, lookupOnly, accumulate bool) {
		details := fmt.Sprintf("%v,%s,lookup=%t,accumulate=%t", sh, name, lookupOnly, accumulate)
		c.add("Embed", sh.class, details, func(s *scene) { s.embed(sh, f, vocabulary, lookupOnly, accumulate) })
	}
	add(shape{Tiny, 3, 24, dense}, "bf16", single(kernels.BF16), 5, false, true)
	add(shape{Normal, 0, 24, dense}, "bf16", single(kernels.BF16), 5, false, false)
	for _, lookupOnly := range []bool{false, true} {
		for _, dtype := range storedTypes {
			add(shape{Normal, 5, 64, dense}, dtype.String(), single(dtype), 70, lookupOnly, false)
			add(shape{Normal, 7, 37, odd}, dtype.String(), single(dtype), 131, lookupOnly, true)
		}
		for _, f := range awkwardForms {
			add(shape{Normal, 9, 19, strided}, f.name, f.form, 41, lookupOnly, false)
		}
	}
	add(shape{Wide, 70, 72, dense}, "bf16", single(kernels.BF16), 70001, false, false)
	add(shape{Wide, 70, 4096, dense}, "f16", single(kernels.F16), 100, true, true)
}

func (s *scene) embed(sh shape, f form, vocabulary int, lookupOnly, accumulate bool) {
	s.layout = sh.layout
	ids := make([]int, sh.rows)
	for i := range ids {
		ids[i] = s.random.IntN(vocabulary)
	}
	if sh.rows > 2 {
		ids[0], ids[1], ids[2] = vocabulary-1, 0, vocabulary-1
	}
	s.run(&kernels.Embed{
		Out:   s.output("Out", kernels.F32, sh.rows, sh.cols, s.initial(accumulate), within(2e-7)),
		Table: s.weight(f, vocabulary, sh.cols, lookupOnly), IDs: s.list("IDs", ids),
		Scale: 2.75, Accumulate: accumulate,
	})
}

// initial fills an output: with numbers if the op adds to it, and otherwise with NaN, which it must not read.
func (s *scene) initial(accumulate bool) filler {
	if accumulate {
		return s.normal(0, 1)
	}
	return constant(nan)
}
