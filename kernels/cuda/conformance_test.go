package cuda

import (
	"slices"
	"strings"
	"testing"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/ptx"
)

var computeTypes = []kernels.DType{kernels.BF16, kernels.F16, kernels.F32}

// simulated returns a device that has had no self-test, which would hide a broken kernel.
func simulated(t *testing.T, compute kernels.DType) *device {
	return untested(t, driver.Simulated(), compute)
}

func untested(t *testing.T, gpu driver.Driver, compute kernels.DType) *device {
	d := newDevice(gpu, compute)
	t.Cleanup(func() { d.Close() })
	return d
}

func conform(t *testing.T, d *device, op string, classes ...conformance.Class) {
	t.Helper()
	for _, c := range conformance.Cases(d.compute, classes...) {
		if !strings.HasSuffix(c.Op, op) {
			continue
		}
		if err := c.Check(d); err != nil {
			t.Error(err)
		}
	}
}

func TestConformance(t *testing.T) {
	devices := map[string]*device{"hopper": untested(t, driver.SimulatedHopper(), kernels.BF16)}
	for _, compute := range computeTypes {
		devices[compute.String()] = simulated(t, compute)
	}
	for name, d := range devices {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conform(t, d, "", conformance.Tiny, conformance.Normal, conformance.SameBits)
			assembled := ptx.Variants(d.compute, d.target)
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
		all := *choices(untested(t, driver.SimulatedHopper(), compute))
		for _, k := range all {
			t.Run(k.Name(), func(t *testing.T) {
				t.Parallel()
				d := untested(t, driver.SimulatedHopper(), compute)
				*choices(d) = []K{k, all[len(all)-1]}
				conform(t, d, op, conformance.Normal)
				if d.functions[k].handle == nil {
					t.Error("no case launched the kernel")
				}
			})
		}
	}
}

func TestEachMatMul(t *testing.T) {
	forceEach(t, "MatMul", func(d *device) *[]ptx.MatMul { return &d.matMuls })
}

func TestEachInt8MatMul(t *testing.T) {
	forceEach(t, "MatMulInt8", func(d *device) *[]ptx.MatMul { return &d.int8MatMuls })
}

func (b *bench) int8Weight(rows, cols int) kernels.Weight {
	return b.loadExperts(0, rows, cols, kernels.I8)
}

// Each kernel is forced in turn, and then all are left to the device's choice.
func TestEachInt4MatMul(t *testing.T) {
	for _, compute := range computeTypes {
		all := ptx.Int4MatMuls(compute)
		for i, k := range all {
			if compute == kernels.F16 && i < 2 { // they share their widening with the others
				continue
			}
			t.Run(k.Name(), func(t *testing.T) {
				t.Parallel()
				d := untested(t, driver.SimulatedHopper(), compute)
				check := func(classes ...conformance.Class) {
					for _, c := range conformance.FormatCases(compute, kernels.Format{Quantized: kernels.I4}, classes...) {
						if err := c.Check(d); err != nil {
							t.Error(err)
						}
					}
				}
				d.int4MatMuls = []ptx.MatMul{k, all[len(all)-1]}
				if check(conformance.Normal); d.functions[k].handle == nil || d.functions[k.(ptx.Groupable).Grouped()].handle == nil {
					t.Error("no case launched the kernel, or its grouped variant")
				}
				if d.int4MatMuls = all; i == 0 {
					check(conformance.Tiny, conformance.SameBits)
				}
			})
		}
	}
}

func TestEachAttention(t *testing.T) {
	forceEach(t, "Attention", func(d *device) *[]ptx.Attention { return &d.attentions })
}

func TestRealWidths(t *testing.T) {
	if testing.Short() {
		t.Skip("real models' widths are slow on the simulator")
	}
	conform(t, simulated(t, kernels.BF16), "", conformance.Wide)
	conform(t, untested(t, driver.SimulatedHopper(), kernels.BF16), "MatMul", conformance.Wide)
}
