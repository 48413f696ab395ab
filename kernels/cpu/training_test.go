package cpu

import (
	"testing"

	"lmx/kernels"
	"lmx/kernels/conformance"

	"lmx/kernels/cpu/internal/simd"
)

func TestTrainingConformance(t *testing.T) {
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		d := openLevel(t, l, Options{Threads: 3})
		for _, c := range conformance.TrainingCases(kernels.F32) {
			if err := c.Check(d); err != nil {
				t.Error(err)
			}
		}
	})
}

// BenchmarkProduct runs the three products of one of GPT-2's MLP layers, for 512 tokens.
func BenchmarkProduct(b *testing.B) {
	const tokens, inputs, outputs = 512, 768, 3072
	r := newRig(b, simd.SupportedLevels()[0], Options{Threads: 1})
	x, w, y := r.tensor(tokens, inputs), r.tensor(outputs, inputs), r.tensor(tokens, outputs)
	for name, op := range map[string]kernels.Op{
		"forward": &kernels.Product{Out: r.tensor(tokens, outputs), A: x, B: w, TransposeB: true},
		"input":   &kernels.Product{Out: r.tensor(tokens, inputs), A: y, B: w},
		"frozen":  &kernels.Product{Out: r.tensor(tokens, inputs), A: y, W: r.load(r.matrix(kernels.BF16, outputs, inputs))},
		"weight":  &kernels.Product{Out: r.tensor(outputs, inputs), A: y, TransposeA: true, B: x},
		"packed":  &kernels.MatMul{Out: r.tensor(tokens, outputs), X: x, W: r.load(r.matrix(kernels.F32, outputs, inputs))},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.must(r.Run([]kernels.Op{op}))
			}
			b.ReportMetric(2*tokens*inputs*outputs*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
		})
	}
}
