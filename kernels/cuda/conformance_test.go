package cuda

import (
	"slices"
	"testing"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/ptx"
)

var computeTypes = []kernels.DType{kernels.BF16, kernels.F16, kernels.F32}

// simulated returns a device that has had no self-test, which would hide a broken kernel.
func simulated(t *testing.T, compute kernels.DType) *device {
	d := newDevice(driver.Simulated(), compute)
	t.Cleanup(func() { d.Close() })
	return d
}

func conform(t *testing.T, d *device, op string, classes ...conformance.Class) {
	t.Helper()
	for _, c := range conformance.Cases(d.compute, classes...) {
		if op != "" && c.Op != op {
			continue
		}
		if err := c.Check(d); err != nil {
			t.Error(err)
		}
	}
}

func TestConformance(t *testing.T) {
	for _, compute := range computeTypes {
		t.Run(compute.String(), func(t *testing.T) {
			t.Parallel()
			d := simulated(t, compute)
			conform(t, d, "", conformance.Tiny, conformance.Normal, conformance.SameBits)
			assembled := ptx.Variants(compute)
			for k := range d.functions {
				if !slices.Contains(assembled, k) {
					t.Errorf("%s was launched, but is not among the variants that ptxas checks", k.Name())
				}
			}
		})
	}
}

// forceEach runs an op's cases with each of its kernels in turn, and the last for what that one cannot take.
func forceEach[K ptx.Kernel](t *testing.T, op string, choices func(*device) *[]K) {
	for _, compute := range computeTypes {
		all := *choices(simulated(t, compute))
		for _, k := range all {
			t.Run(k.Name(), func(t *testing.T) {
				t.Parallel()
				d := simulated(t, compute)
				*choices(d) = []K{k, all[len(all)-1]}
				conform(t, d, op, conformance.Normal)
				if d.functions[k] == nil {
					t.Error("no case launched the kernel")
				}
			})
		}
	}
}

func TestEachMatMul(t *testing.T) {
	forceEach(t, "MatMul", func(d *device) *[]ptx.MatMul { return &d.matMuls })
}

func TestEachAttention(t *testing.T) {
	forceEach(t, "Attention", func(d *device) *[]ptx.Attention { return &d.attentions })
}

func TestRealWidths(t *testing.T) {
	if testing.Short() {
		t.Skip("real models' widths are slow on the simulator")
	}
	conform(t, simulated(t, kernels.BF16), "", conformance.Wide)
}
