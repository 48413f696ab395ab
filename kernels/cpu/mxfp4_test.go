package cpu

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// mxfp4 makes experts' weights from a short random pattern.
func (r rig) mxfp4(experts, rows, cols int) kernels.Matrix {
	elements := experts * rows * cols
	exponents := make([]byte, elements/kernels.BlockSize)
	for i := range exponents {
		exponents[i] = byte(115 + r.random.IntN(12))
	}
	codes := make([]byte, 10007)
	for i := range codes {
		codes[i] = byte(r.random.Uint32())
	}
	return kernels.Matrix{Experts: experts, Parts: []kernels.Part{{
		Data: slices.Repeat(codes, 1+elements/2/len(codes))[:elements/2], Exponents: exponents,
		DType: kernels.MXFP4, Rows: experts * rows, Cols: cols, RowStride: cols, ColStride: 1,
	}}}
}

func dequantized(m kernels.Matrix) kernels.Matrix {
	part := m.Parts[0]
	part.DType, part.Data, part.Exponents = kernels.BF16, make([]byte, 2*part.Rows*part.Cols), nil
	for i := range part.Rows * part.Cols {
		kernels.BF16.Put(part.Data, i, m.Parts[0].At(i/part.Cols, i%part.Cols))
	}
	return kernels.Matrix{Experts: m.Experts, Parts: []kernels.Part{part}}
}

// everyExpert sends every token to every expert.
func (r rig) everyExpert(tokens, experts int) kernels.Routing {
	routing := kernels.Routing{
		Places: r.ints(experts, counting(tokens*experts)...), Tokens: r.ints(1, counting(tokens*experts)...), Starts: r.ints(1, counting(experts+1)...),
	}
	weights := r.tensor(tokens, experts)
	r.must(r.Upload(weights, kernels.Bytes(slices.Repeat([]float32{1}, tokens*experts))))
	r.must(r.Run([]kernels.Op{&kernels.Dispatch{Routing: routing, Weights: weights}}))
	return routing
}

func TestMXFP4GivesTheBitsOfItsValuesAtEveryHeight(t *testing.T) {
	const experts, outputs, inputs = 2, 37, 416
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		r := newRig(t, l, Options{Threads: 3})
		m := r.mxfp4(experts, outputs, inputs)
		weights := []kernels.Weight{r.load(m), r.load(dequantized(m))}
		if got, want := len(weights[0].Buffer.(*weight).panels.data), experts*roundUp(outputs, l.Width())*inputs*17/32; got != want {
			t.Errorf("the weights take %d bytes, want %d", got, want)
		}
		for tokens := 1; tokens <= 2*l.TileRows+1; tokens++ {
			routing, x, bias := r.everyExpert(tokens, experts), r.tensor(tokens, inputs), r.tensor(experts, outputs)
			var results [2][]float32
			for i, w := range weights {
				out, back := r.tensor(tokens*experts, outputs), r.tensor(tokens*experts, inputs)
				r.must(r.Run([]kernels.Op{
					&kernels.ExpertMatMul{Out: out, X: x, W: w, Bias: bias, Routing: routing, ByToken: true},
					&kernels.ExpertProduct{Product: kernels.Product{Out: back, A: out, W: w}, Routing: routing},
				}))
				results[i] = slices.Concat(elements[float32](&out, 0), elements[float32](&back, 0))
			}
			if !slices.Equal(results[0], results[1]) {
				t.Errorf("%d tokens: MXFP4 and bf16 differ", tokens)
			}
		}
	})
}

func TestMalformedMXFP4IsRefused(t *testing.T) {
	r := newRig(t, &simd.GoLevel, Options{Threads: 1})
	for _, c := range []struct {
		want  string
		spoil func(*kernels.Matrix)
	}{
		{"only experts", func(m *kernels.Matrix) { m.Experts = 0 }},
		{"no other format", func(m *kernels.Matrix) { m.Quantized = kernels.I8 }},
		{"wholly", func(m *kernels.Matrix) { m.Parts = append(m.Parts, dequantized(*m).Parts...) }},
		{"whole blocks", func(m *kernels.Matrix) { m.Parts[0].Cols = 48 }},
		{"reaches beyond", func(m *kernels.Matrix) { m.Parts[0].Data = m.Parts[0].Data[1:] }},
		{"reaches beyond", func(m *kernels.Matrix) { m.Parts[0].Exponents = m.Parts[0].Exponents[1:] }},
	} {
		m := r.mxfp4(2, 4, 64)
		c.spoil(&m)
		if _, err := r.Load(m); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// BenchmarkMXFP4 runs experts of gpt-oss's size, with enough of them that no cache holds the weights.
func BenchmarkMXFP4(b *testing.B) {
	const experts, layers, outputs, inputs = 4, 4, 5760, 2880
	for _, dtype := range []kernels.DType{kernels.BF16, kernels.MXFP4} {
		r := benchRig(b)
		m := r.mxfp4(experts, outputs, inputs)
		if dtype == kernels.BF16 {
			m.Parts = r.matrix(dtype, experts*outputs, inputs).Parts
		}
		var weights [layers]kernels.Weight
		for i := range weights {
			weights[i] = r.load(m)
		}
		b.Run(dtype.String()+"/load", func(b *testing.B) {
			for b.Loop() {
				r.Free(r.load(m).Buffer)
			}
		})
		for _, tokens := range []int{1, 4, 64} {
			b.Run(fmt.Sprintf("%v/tokens=%d", dtype, tokens), func(b *testing.B) {
				var ops []kernels.Op
				for _, w := range weights {
					ops = append(ops, &kernels.ExpertMatMul{
						Out: r.tensor(tokens*experts, outputs), X: r.tensor(tokens, inputs), W: w, Routing: r.everyExpert(tokens, experts), ByToken: true,
					})
				}
				b.ReportMetric(layers*experts*outputs*inputs/r.time(b, ops...)/1e9, "Gweights/s")
			})
		}
	}
}
