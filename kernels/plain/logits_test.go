package plain

import (
	"math"
	"testing"

	"lmx/kernels"
)

// The other back ends are held to this one, and this one to a hand calculation.
func TestEntropyIsASumAndSkipsImpossibleTokens(t *testing.T) {
	never := float32(math.Inf(-1))
	for _, c := range []struct {
		logits []float32
		want   float64
	}{{[]float32{0, 0, never}, math.Ln2}, {make([]float32, 8), math.Log(8)}} {
		device := Open(kernels.F32)
		x, _ := device.Alloc(kernels.F32, 1, len(c.logits))
		out, _ := device.Alloc(kernels.F32, 1, 1)
		if err := device.Upload(x, kernels.Bytes(c.logits)); err != nil {
			t.Fatal(err)
		}
		if err := device.Run([]kernels.Op{&kernels.LogSoftmax{X: x}, &kernels.Entropy{Out: out, X: x}}); err != nil {
			t.Fatal(err)
		}
		if got := get(out, 0, 0); !(math.Abs(got-c.want) < 1e-6) {
			t.Errorf("%v has entropy %g, want %g", c.logits, got, c.want)
		}
	}
}
