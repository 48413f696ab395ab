package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// A rig builds ops on a device. Benchmarks take their threads from -cpu and their level from LMX_CPU.
type rig struct {
	testing.TB
	*device
	random *rand.Rand
}

func newRig(t testing.TB, l *simd.Level, options Options) rig {
	return rig{t, openLevel(t, l, options), rand.New(rand.NewPCG(1, 2))}
}

func benchRig(b *testing.B) rig {
	levels, err := chosenLevels()
	if err != nil {
		b.Fatal(err)
	}
	return newRig(b, levels[0], Options{})
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// noise repeats a short random pattern, which is quick to make at any size.
func (r rig) noise(dtype kernels.DType, count int) []byte {
	data := make([]byte, count*dtype.Size())
	pattern := min(count, 10007)
	for i := range pattern {
		dtype.Put(data, i, r.random.Float32()-0.5)
	}
	for filled := pattern * dtype.Size(); filled < len(data); filled *= 2 {
		copy(data[filled:], data[:filled])
	}
	return data
}

func (r rig) tensor(rows, cols int) kernels.Tensor {
	t, err := r.Alloc(kernels.F32, rows, cols)
	r.must(err)
	r.must(r.Upload(t, r.noise(kernels.F32, rows*cols)))
	return t
}

func (r rig) ints(cols int, values ...int32) kernels.Tensor {
	t, err := r.Alloc(kernels.I32, len(values)/cols, cols)
	r.must(err)
	r.must(r.Upload(t, kernels.Bytes(values)))
	return t
}

func counting(n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i)
	}
	return values
}

func (r rig) matrix(dtype kernels.DType, rows, cols int) kernels.Matrix {
	return kernels.Matrix{Parts: []kernels.Part{{Data: r.noise(dtype, rows*cols), DType: dtype, Rows: rows, Cols: cols, RowStride: cols, ColStride: 1}}}
}

func (r rig) load(m kernels.Matrix) kernels.Weight {
	w, err := r.Load(m)
	r.must(err)
	return w
}

// attentionOp has sequences of one size, over a cache of noise.
func (r rig) attentionOp(sequences, queries, keys, heads, kvHeads int) *kernels.Attention {
	const headDim = 64
	pages := ceilDiv(keys, pageSize)
	var table []int32
	for i := range sequences {
		table = append(table, int32(i*queries), int32(queries), int32(keys), int32(i*pages))
	}
	return &kernels.Attention{
		Out: r.tensor(sequences*queries, heads*headDim), Q: r.tensor(sequences*queries, heads*headDim),
		Keys: r.tensor(sequences*pages, pageSize*kvHeads*headDim), Values: r.tensor(sequences*pages, pageSize*kvHeads*headDim),
		Sequences: r.ints(kernels.SequenceColumns, table...), Pages: r.ints(1, counting(sequences*pages)...),
		MaxQueries: queries, MaxKeys: keys, Heads: heads, KVHeads: kvHeads, HeadDim: headDim, Scale: 0.125, Causal: true,
	}
}

// BenchmarkMatMul runs a model's linear layers, with enough of them that no cache holds the weights.
func BenchmarkMatMul(b *testing.B) {
	for _, model := range []struct {
		name   string
		dtype  kernels.DType
		layers int
		shapes [][2]int // outputs, inputs
		rows   []int
	}{
		{"135M", kernels.BF16, 30, [][2]int{{960, 576}, {576, 576}, {3072, 576}, {576, 1536}}, []int{1, 8, 32, 100, 512}},
		{"135M-f32", kernels.F32, 15, [][2]int{{960, 576}, {576, 576}, {3072, 576}, {576, 1536}}, []int{1, 32, 512}},
		{"vocabulary", kernels.BF16, 4, [][2]int{{49152, 576}}, []int{1, 32}},
		{"deberta", kernels.F16, 6, [][2]int{{2304, 768}, {768, 768}, {3072, 768}, {768, 3072}}, []int{35, 512}},
		{"1B", kernels.BF16, 2, [][2]int{{3072, 2048}, {2048, 2048}, {16384, 2048}, {2048, 8192}}, []int{1, 32, 512}},
	} {
		for _, rows := range model.rows {
			b.Run(fmt.Sprintf("%s/rows=%d", model.name, rows), func(b *testing.B) {
				r, weights := benchRig(b), 0
				ops := make([]kernels.Op, model.layers*len(model.shapes))
				for i, shape := range model.shapes {
					m, x, out := r.matrix(model.dtype, shape[0], shape[1]), r.tensor(rows, shape[1]), r.tensor(rows, shape[0])
					for layer := range model.layers {
						ops[layer*len(model.shapes)+i] = &kernels.MatMul{Out: out, X: x, W: r.load(m)}
						weights += shape[0] * shape[1]
					}
				}
				seconds := r.time(b, ops...)
				b.ReportMetric(float64(2*rows*weights)/seconds/1e9, "GFLOP/s")
				b.ReportMetric(float64(weights*model.dtype.Size())/seconds/1e9, "GB/s")
			})
		}
	}
}

// BenchmarkOneStream reads a 1B model's wide layers in each format.
func BenchmarkOneStream(b *testing.B) {
	for _, format := range append([]kernels.Format{{}, {Quantized: kernels.I8}}, narrowFormats[:3]...) {
		b.Run(fmt.Sprint(format), func(b *testing.B) {
			r := benchRig(b)
			m, x, out := r.matrix(kernels.BF16, 16384, 2048), r.tensor(1, 2048), r.tensor(1, 16384)
			m.Format = format
			var converted []byte
			m.Cache = func(_ string, size int, fill func([]byte)) []byte {
				own, err := r.allocate(1, size, true)
				if r.must(err); converted == nil {
					converted = own.data
					fill(converted)
				}
				copy(own.data, converted)
				return own.data
			}
			var ops []kernels.Op
			for range 16 {
				ops = append(ops, &kernels.MatMul{Out: out, X: x, W: r.load(m)})
			}
			bytes := len(ops) * len(ops[0].(*kernels.MatMul).W.Buffer.(*weight).panels.data)
			b.ReportMetric(float64(bytes)/r.time(b, ops...)/1e9, "GB/s")
		})
	}
}

// time runs the benchmark, and returns the sum of each op's best time, which other programs disturb least.
func (r rig) time(b *testing.B, ops ...kernels.Op) (seconds float64) {
	best := make([]float64, len(ops))
	for b.Loop() {
		for i := range ops {
			began := b.Elapsed()
			if err := r.Run(ops[i : i+1]); err != nil {
				b.Fatal(err)
			}
			if took := (b.Elapsed() - began).Seconds(); best[i] == 0 || took < best[i] {
				best[i] = took
			}
		}
	}
	for _, took := range best {
		seconds += took
	}
	b.ReportMetric(seconds*1e6, "best-µs")
	return seconds
}

func BenchmarkAttention(b *testing.B) {
	for _, c := range []struct {
		name                             string
		layers, sequences, queries, keys int
	}{{"prefill", 1, 1, 512, 512}, {"long", 4, 1, 256, 5400}, {"decode", 30, 1, 1, 512}, {"batch-decode", 30, 32, 1, 160}} {
		b.Run(c.name, func(b *testing.B) {
			r := benchRig(b)
			var ops []kernels.Op
			for range c.layers {
				ops = append(ops, r.attentionOp(c.sequences, c.queries, c.keys, 9, 3))
			}
			r.time(b, ops...)
		})
	}
	b.Run("deberta", func(b *testing.B) {
		r := benchRig(b)
		op := r.attentionOp(15, 35, 35, 12, 12)
		op.Causal, op.Relative = false, kernels.Relative{Keys: r.tensor(768, 1023), Queries: r.tensor(768, 1023)}
		r.time(b, op)
	})
}

// rowOps has one of each op that works row by row, at real widths.
func (r rig) rowOps(rows int) []kernels.Op {
	x, wide, logits := r.tensor(rows, 768), r.tensor(rows, 3072), r.tensor(ceilDiv(rows, 16), 49152)
	cache, k := r.tensor(ceilDiv(rows, pageSize), pageSize*768), logits.Rows
	angles := r.tensor(rows, 64)
	r.must(r.Upload(angles, kernels.Bytes(slices.Repeat([]float32{math.Sqrt2 / 2}, rows*64))))
	var draws []int32
	for row := range int32(k) {
		draws = append(draws, row, 0x3f800000, 0x3f000000) // β = 1, u = ½
	}
	return []kernels.Op{
		&kernels.Embed{Out: x, Table: r.load(r.matrix(kernels.BF16, 4096, 768)), IDs: r.ints(1, counting(rows)...), Scale: 1},
		&kernels.Norm{Out: r.tensor(rows, 768), X: x, Weight: r.tensor(1, 768), Bias: r.tensor(1, 768), Center: true, Epsilon: 1e-5},
		&kernels.Activate{Out: r.tensor(rows, 3072), X: wide, Function: kernels.GELU},
		&kernels.Activate{Out: r.tensor(rows, 1536), X: wide.SliceCols(0, 1536), Up: wide.SliceCols(1536, 1536), Function: kernels.SiLU},
		&kernels.Rope{X: r.tensor(rows, 768), Angles: angles, HeadDim: 64},
		&kernels.StoreKV{Keys: cache, Values: r.tensor(cache.Rows, cache.Cols), K: x, V: x, Slots: r.ints(1, counting(rows)...), HeadDim: 64},
		&kernels.Copy{Dst: r.tensor(rows, 768), Src: x},
		&kernels.Add{Dst: r.tensor(rows, 768), Src: x},
		&kernels.LogSoftmax{X: logits},
		&kernels.TopK{X: logits, Values: r.tensor(k, 50), Indices: r.ints(50, make([]int32, k*50)...)},
		&kernels.Draw{X: logits, Table: r.ints(kernels.DrawColumns, draws...), Tokens: r.ints(1, counting(k)...), LogProbs: r.tensor(k, 2)},
	}
}

func BenchmarkRows(b *testing.B) {
	r := benchRig(b)
	for _, op := range r.rowOps(512) {
		b.Run(fmt.Sprintf("%T", op)[len("*kernels."):], func(b *testing.B) { r.time(b, op) })
	}
}

func BenchmarkLoad(b *testing.B) {
	r := benchRig(b)
	m := r.matrix(kernels.BF16, 3072, 576)
	weights := make([]kernels.Weight, 76) // 269 MB
	b.SetBytes(int64(len(weights) * len(m.Parts[0].Data)))
	for b.Loop() {
		for i := range weights {
			weights[i] = r.load(m)
		}
		for _, w := range weights {
			r.Free(w.Buffer)
		}
	}
}

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		passedLevels.Clear()
		d, err := Open(Options{})
		if err != nil {
			b.Fatal(err)
		}
		d.Close()
	}
}

func BenchmarkLimits(b *testing.B) {
	var flops, bytes float64
	for b.Loop() {
		flops, bytes = MeasureLimits(0)
	}
	b.ReportMetric(flops/1e9, "GFLOP/s")
	b.ReportMetric(bytes/1e9, "GB/s")
}
