package cpu

import (
	"bytes"
	"math"
	"os"
	"regexp"
	"slices"
	"testing"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// exactly stores whole numbers without loss. For int8 it first gives each row a scale of 1 or 2.
func exactly(w []float32, depth int, dtype kernels.DType) kernels.Matrix {
	var m kernels.Matrix
	if dtype == kernels.I8 {
		m.Quantized, dtype = dtype, kernels.F32
		for i := range w {
			if i%depth == 0 {
				w[i] = 127
			}
			w[i] *= float32(1 + i/depth%2)
		}
	}
	part := kernels.Part{Data: make([]byte, len(w)*dtype.Size()), DType: dtype, Rows: len(w) / depth, Cols: depth, RowStride: depth, ColStride: 1}
	for i, value := range w {
		dtype.Put(part.Data, i, value)
	}
	m.Parts = []kernels.Part{part}
	return m
}

// Every height of tile is its own code. Small integers make each sum exact.
func TestProductsOfEveryHeight(t *testing.T) {
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		r := newRig(t, l, Options{Threads: 1})
		fill := func(values []float32) {
			for i := range values {
				values[i] = float32(r.random.IntN(17) - 8)
			}
		}
		for _, dtype := range []kernels.DType{kernels.F32, kernels.BF16, kernels.F16, kernels.I8} {
			for rows := 1; rows <= l.TileRows; rows++ {
				for depth := 1; depth <= 9; depth++ {
					w := make([]float32, l.Width()*depth)
					fill(w)
					m := exactly(w, depth, dtype)
					op := &kernels.MatMul{X: r.tensor(rows, depth), Out: r.tensor(rows, l.Width()), Bias: r.tensor(1, l.Width()), W: r.load(m), Accumulate: true}
					x, out, bias := elements[float32](&op.X, 0), elements[float32](&op.Out, 0), elements[float32](&op.Bias, 0)
					fill(x)
					fill(out)
					fill(bias)
					want := slices.Clone(out)
					for i := range rows * l.Width() {
						row, col := i/l.Width(), i%l.Width()
						want[i] += bias[col]
						for k := range depth {
							want[i] += x[row*depth+k] * w[col*depth+k]
						}
					}
					if r.must(r.Run([]kernels.Op{op})); !slices.Equal(out, want) {
						t.Fatalf("%v, %d rows, depth %d: got %v, want %v", dtype, rows, depth, out, want)
					}
				}
			}
		}
	})
}

// The Go twins round the standard library's float64 functions, so they serve as the truth.
func TestApproximationsAreAccurate(t *testing.T) {
	const count = 100001
	x, got, want := make([]float32, count), make([]float32, count), make([]float32, count)
	for i := range x {
		x[i] = float32(80 * math.Pow(2*float64(i)/(count-1)-1, 3))
	}
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		compare := func(name string, floor float64) {
			for i := range x {
				if !(math.Abs(float64(got[i]-want[i])) <= 4e-7*(floor+math.Abs(float64(want[i])))) {
					t.Errorf("%s(%v) = %v, want %v", name, x[i], got[i], want[i])
					return
				}
			}
		}
		l.ExpSum(got, x, 0, 1)
		simd.ExpSumGo(want, x, 0, 1)
		compare("exp", 0)
		for f, c := range map[kernels.Function]struct {
			name  string
			floor float64
		}{kernels.SiLU: {"silu", 0}, kernels.Tanh: {"tanh", 0}, kernels.GELU: {"gelu", 1}, kernels.GELUTanh: {"geluTanh", 1}} {
			l.Activate[f](got, x, nil, 2)
			simd.GoLevel.Activate[f](want, x, nil, 2)
			compare(c.name, c.floor)
		}
	})
}

func TestRowRoutinesAtEveryLength(t *testing.T) {
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		for n := range 50 {
			for peak := range n {
				// Whatever is read outside the row would be the largest, and whatever is written there shows.
				guarded := slices.Repeat([]float32{1000}, 1+n+simd.MaxWidth)
				x := guarded[1:][:n]
				for i := range x {
					x[i] = -3
				}
				x[peak] = -2
				got := []float32{l.Sum(x), l.SumSquares(x, -5), l.Maximum(x), float32(l.FirstAbove(x, -3)), float32(l.FirstAbove(x, -2))}
				l.Affine(x, x, -2, 200)
				got = append(got, l.ExpSum(x, x, 0, 1), x[peak], simd.SumGo(guarded))
				want := []float32{float32(1 - 3*n), float32(4*n + 5), -2, float32(peak), float32(n), 1, 1, 1000*(1+simd.MaxWidth) + 1}
				if !slices.Equal(got, want) {
					t.Fatalf("length %d, peak %d: got %v, want %v", n, peak, got, want)
				}
			}
		}
	})
}

// A processor with AVX-512 would run these without complaint, so no other test would notice.
func TestAVX2RoutinesUseNoAVX512Registers(t *testing.T) {
	source, err := os.ReadFile("internal/simd/routines_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	wide, found := regexp.MustCompile(`\b([ZK]\d+|[XY](1[6-9]|[23]\d))\b|Requires:.*AVX512`), 0
	for routine := range bytes.SplitSeq(source, []byte("// func ")) {
		if name, _, _ := bytes.Cut(routine, []byte("(")); bytes.HasSuffix(name, []byte("AVX2")) {
			found++
			if use := wide.Find(routine); use != nil {
				t.Errorf("%s has %s", name, use)
			}
		}
	}
	if found == 0 {
		t.Error("found no AVX2 routines")
	}
}

func TestMeasureLimits(t *testing.T) {
	if flops, bytes := MeasureLimits(1); !(flops > 1e7 && flops < 1e12 && bytes > 1e7 && bytes < 1e12) {
		t.Errorf("one thread does %g FLOP/s and reads %g B/s", flops, bytes)
	}
}
