package simd

import (
	"math"
	"sync"
	"unsafe"

	"github.com/x448/float16"

	"lmx/kernels"
)

const (
	goLanes    = 8
	goWidth    = 2 * goLanes
	goTileRows = MaxTileRows
)

var GoLevel = Level{
	Name: "go", Title: "plain Go", Lanes: goLanes, TileRows: goTileRows,
	PanelProduct: [...]func(*Tile){
		kernels.F32: productF32Go, kernels.BF16: productBF16Go, kernels.F16: productF16Go, kernels.I8: productI8Go,
		kernels.MXFP4: productMXFP4Go, kernels.I4: productI4Go,
	},
	Roundings:        map[kernels.DType]*Rounding{kernels.I8: &goInt8, kernels.BF16: &goBF16},
	ScatteredProduct: scatteredProductGo,
	LaneProducts:     laneProductsGo,
	Activate: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU:          elementwise(func(x, _ float64) float64 { return x / (1 + math.Exp(-x)) }),
		kernels.GELU:          elementwise(func(x, _ float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }),
		kernels.GELUTanh:      elementwise(geluTanh),
		kernels.ReLU:          elementwise(func(x, _ float64) float64 { return max(x, 0) }),
		kernels.Tanh:          elementwise(func(x, limit float64) float64 { return limit * math.Tanh(x/limit) }),
		kernels.Clamp:         elementwise(func(x, limit float64) float64 { return min(max(x, -limit), limit) }),
		kernels.ClampedSwiGLU: elementwise(swiGLU),
	},
	Sum: SumGo, SumSquares: sumSquaresGo, Normalize: normalizeGo, Affine: affineGo, AddScaled: addScaledGo,
	Rotate: rotateGo, Maximum: maximumGo, ExpSum: ExpSumGo, FirstAbove: firstAboveGo,
	Spin: spinGo, Touch: touchGo, Scalars: goScalars, Training: goTraining,
}

// A goBlock is some rows of a tile's w, widened to f32.
type goBlock [kernels.BlockSize][goWidth]float32

func productF32Go(t *Tile) { productGo(t, kernels.F32) }

func productBF16Go(t *Tile) { productGo(t, kernels.BF16) }

func productF16Go(t *Tile) { productGo(t, kernels.F16) }

func productI8Go(t *Tile) { productGo(t, kernels.I8) }

func scatteredProductGo(t *Tile) { productGo(t, 0) }

// productGo multiplies by a panel of the given type, or with none, by scattered rows.
func productGo(t *Tile, panel kernels.DType) {
	var sums [goTileRows][goWidth]float32
	if t.From != nil {
		for r := range t.Rows {
			sums[r] = *(*[goWidth]float32)(unsafe.Add(unsafe.Pointer(t.From), r*t.FromStride))
		}
	}
	var block goBlock
	for first := 0; first < t.Depth; first += len(block) {
		w := block[:min(len(block), t.Depth-first)]
		t.widen(w, first, panel)
		if t.Widened != nil {
			copy(unsafe.Slice((*[goWidth]float32)(unsafe.Pointer(t.Widened)), t.Depth)[first:], w)
		}
		for r := range t.Rows {
			x := unsafe.Slice((*float32)(unsafe.Add(unsafe.Pointer(t.X), r*t.XStride+4*first)), len(w))
			multiplyAdd(&sums[r], x, w)
		}
	}
	t.finish(&sums)
}

// finish scales the sums, adds the bias and the old output, in that order, and stores them.
func (t *Tile) finish(sums *[goTileRows][goWidth]float32) {
	for r := range t.Rows {
		out := (*[goWidth]float32)(unsafe.Add(unsafe.Pointer(t.Out), r*t.OutStride))
		for j, value := range &sums[r] {
			if t.Scales != nil {
				value = float32(value * unsafe.Slice(t.Scales, goWidth)[j])
			}
			if t.Bias != nil {
				value += unsafe.Slice(t.Bias, goWidth)[j]
			}
			if t.Accumulate {
				value += out[j]
			}
			out[j] = value
		}
	}
}

// multiplyAdd is sums[j] += Σ x[k]·w[k][j], eight columns at a time so that they stay in registers.
func multiplyAdd(sums *[goWidth]float32, x []float32, w [][goWidth]float32) {
	w = w[:len(x)]
	for j := 0; j <= goLanes; j += goLanes {
		s := (*[goLanes]float32)(sums[j:])
		s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
		for k, a := range x {
			b := (*[goLanes]float32)(w[k][j:])
			s0, s1, s2, s3 = s0+a*b[0], s1+a*b[1], s2+a*b[2], s3+a*b[3]
			s4, s5, s6, s7 = s4+a*b[4], s5+a*b[5], s6+a*b[6], s7+a*b[7]
		}
		*s = [goLanes]float32{s0, s1, s2, s3, s4, s5, s6, s7}
	}
}

var f16Values = sync.OnceValue(func() *[1 << 16]float32 {
	var values [1 << 16]float32
	for bits := range values {
		values[bits] = float16.Frombits(uint16(bits)).Float32()
	}
	return &values
})

// widen reads the rows of w from first on.
func (t *Tile) widen(dst [][goWidth]float32, first int, panel kernels.DType) {
	switch panel {
	case kernels.F32:
		copy(dst, unsafe.Slice((*[goWidth]float32)(t.W), t.Depth)[first:])
	case kernels.BF16:
		src := unsafe.Slice((*[goLanes]uint32)(t.W), t.Depth)[first:]
		for k := range dst {
			for j, pair := range &src[k] {
				dst[k][j], dst[k][goLanes+j] = math.Float32frombits(pair<<16), math.Float32frombits(pair&^0xffff)
			}
		}
	case kernels.F16:
		src, values := unsafe.Slice((*[goWidth]uint16)(t.W), t.Depth)[first:], f16Values()
		for k := range dst {
			for j, bits := range &src[k] {
				dst[k][j] = values[bits]
			}
		}
	case kernels.I8:
		src := unsafe.Slice((*[goWidth]int8)(t.W), t.Depth)[first:]
		for k := range dst {
			for j, step := range &src[k] {
				dst[k][j] = float32(step)
			}
		}
	case kernels.MXFP4, kernels.I4:
		size := codeBlockBytes(goWidth)
		widenCodes(panel, unsafe.Slice(&dst[0][0], len(dst)*goWidth), unsafe.Slice((*byte)(unsafe.Add(t.W, first/len(dst)*size)), size))
	default:
		for k := range dst {
			run, place := (first+k)/t.RunLength, (first+k)%t.RunLength
			row := unsafe.Add(t.W, unsafe.Slice(t.Runs, run+1)[run].Offset+place*t.WStride)
			*(*[goLanes]float32)(dst[k][:]) = *(*[goLanes]float32)(row)
			*(*[goLanes]float32)(dst[k][goLanes:]) = *(*[goLanes]float32)(unsafe.Add(row, t.Second))
		}
	}
}

// laneProductsGo adds to each lane the dot product of that column of keys and of table.
// The number of rows is a multiple of 8.
func laneProductsGo(dst *[kernels.PageSize]float32, keys, table []float32, tableStride int) {
	for j := range dst {
		var sum float32
		for row := range len(keys) / len(dst) {
			sum += keys[row*len(dst)+j] * table[row*tableStride+j]
		}
		dst[j] += sum
	}
}

// elementwise makes an activation routine: dst = f(x), times up unless that is nil.
func elementwise(f func(x, limit float64) float64) func(dst, x, up []float32, limit float32) {
	return func(dst, x, up []float32, limit float32) {
		for i := range dst {
			value := float32(f(float64(x[i]), float64(limit)))
			if up != nil {
				value *= up[i]
			}
			dst[i] = value
		}
	}
}

func geluTanh(x, _ float64) float64 {
	return x / (1 + math.Exp(-2*math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x)))
}

func swiGLU(x, limit float64) float64 {
	x = min(x, limit)
	return x / (1 + math.Exp(-kernels.SwiGLUSlope*x))
}

func SumGo(x []float32) float32 {
	var sum float64
	for _, value := range x {
		sum += float64(value)
	}
	return float32(sum)
}

func sumSquaresGo(x []float32, mean float32) float32 {
	var sum float64
	for _, value := range x {
		sum += float64(value-mean) * float64(value-mean)
	}
	return float32(sum)
}

func normalizeGo(dst, x, weight, bias []float32, mean, scale float32) {
	for i := range dst {
		dst[i] = (x[i] - mean) * scale * weight[i]
		if bias != nil {
			dst[i] += bias[i]
		}
	}
}

func affineGo(dst, x []float32, shift, scale float32) {
	for i := range dst {
		dst[i] = (x[i] - shift) * scale
	}
}

func addScaledGo(dst, x []float32, scale float32) {
	for i := range dst {
		dst[i] += scale * x[i]
	}
}

func rotateGo(a, b, cos, sin []float32) {
	for i := range a {
		a[i], b[i] = a[i]*cos[i]-b[i]*sin[i], b[i]*cos[i]+a[i]*sin[i]
	}
}

// maximumGo passes over NaN, which expSum then brings to light.
func maximumGo(x []float32) float32 {
	top := float32(math.Inf(-1))
	for _, value := range x {
		if value > top {
			top = value
		}
	}
	return top
}

func ExpSumGo(dst, x []float32, shift, scale float32) float32 {
	for i := range dst {
		dst[i] = float32(math.Exp(float64((x[i] - shift) * scale)))
	}
	return SumGo(dst)
}

// firstAboveGo returns len(x) if no element is above the threshold.
func firstAboveGo(x []float32, threshold float32) int {
	for i, value := range x {
		if value > threshold {
			return i
		}
	}
	return len(x)
}

func spinGo(rounds int) {
	var sums [goWidth]float32
	var w goBlock
	var x [len(w)]float32
	for range rounds * SpinChains * goLanes / (len(w) * goWidth) {
		multiplyAdd(&sums, x[:], w[:])
	}
}

func touchGo(x []float32) {
	var sum float32
	for i := 0; i < len(x); i += CacheLine / 4 {
		sum += x[i]
	}
	x[0] = sum
}

// A panel in MXFP4 or I4 is a run of blocks. Each has a byte of scale for each output, and then a row of codes for each
// of its inputs, in which outputs j and j + width/2 share a byte.
func codeBlockBytes(width int) int { return width + kernels.BlockSize*width/2 }

func productMXFP4Go(t *Tile) { productGo(t, kernels.MXFP4) }

func productI4Go(t *Tile) { productGo(t, kernels.I4) }

func widenMXFP4Go(dst []float32, src []byte) { widenCodes(kernels.MXFP4, dst, src) }

// widenCodes reads whole blocks of a panel.
func widenCodes(format kernels.DType, dst []float32, src []byte) {
	values, scale := &kernels.MXFP4Values, kernels.MXFP4Scale
	if format == kernels.I4 {
		values, scale = &kernels.I4Values, kernels.BlockScale
	}
	for ; len(dst) > 0; src = src[codeBlockBytes(goWidth):] {
		for k := range kernels.BlockSize {
			for j, pair := range src[goWidth+k*goLanes:][:goLanes] {
				dst[j], dst[goLanes+j] = values[pair&15]*scale(src[j]), values[pair>>4]*scale(src[goLanes+j])
			}
			dst = dst[goWidth:]
		}
	}
}
