package cuda

import (
	"bytes"
	"slices"
	"testing"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/ptx"
)

func TestTrainingConformance(t *testing.T) {
	classes := []conformance.Class{conformance.Tiny, conformance.Normal}
	for name, d := range map[string]*device{"hopper": untested(t, driver.SimulatedHopper(), kernels.BF16), "bf16": simulated(t, kernels.BF16), "f32": simulated(t, kernels.F32)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, c := range conformance.TrainingCases(d.compute, classes...) {
				if name != "f32" && c.Op != "Product" { // the rest are the same on all
					continue
				}
				if err := c.Check(d); err != nil {
					t.Error(err)
				}
			}
			assembled := ptx.Variants(d.compute, d.target)
			for k := range d.functions {
				if !slices.Contains(assembled, k) {
					t.Errorf("%s was launched, but is not among the variants that ptxas checks", k.Name())
				}
			}
		})
	}
}

func TestAProductWaitsForItsPackedWeight(t *testing.T) {
	d := untested(t, driver.SimulatedHopper(), kernels.BF16)
	b := &bench{device: d}
	square := func() kernels.Tensor { return b.tensor(kernels.F32, 8, make([]byte, 4*8*8)) }
	b.run(&kernels.Product{Out: square(), A: square(), B: square()})
	if launches := d.queue.launches; b.err != nil || len(launches) != 3 || !launches[1].Overlaps || launches[2].Overlaps {
		t.Errorf("%v: %+v", b.err, launches)
	}
}

func TestClearTakesARowLongerThanAGrid(t *testing.T) {
	const cols = 1<<23 + 1 // more than 65,535 blocks of 128 threads
	b, data := newBench(t, driver.Simulated()), bytes.Repeat([]byte{7}, 4*(cols+1))
	x := b.tensor(kernels.F32, cols+1, data)
	b.run(&kernels.Clear{X: x.SliceCols(0, cols)})
	if err := b.device.Download(data, x); err != nil || !bytes.Equal(data, append(make([]byte, 4*cols), 7, 7, 7, 7)) {
		t.Errorf("%d bytes of %d are 0: %v", bytes.Count(data, []byte{0}), 4*cols, err)
	}
}
