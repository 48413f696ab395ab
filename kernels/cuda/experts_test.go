package cuda

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/cuda/driver"
	"lmx/kernels/plain"
	"lmx/kernels/ptx"
)

func conformExperts(t *testing.T, d *device, op string, classes ...conformance.Class) {
	t.Helper()
	for _, c := range append(conformance.ExpertCases(d.compute, classes...), conformance.MXFP4Cases(d.compute, classes...)...) {
		if strings.HasSuffix(c.Op, op) {
			if err := c.Check(d); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestExpertConformance(t *testing.T) {
	for name, d := range map[string]*device{
		"hopper": untested(t, driver.SimulatedHopper(), kernels.BF16), "f16": simulated(t, kernels.F16), "f32": simulated(t, kernels.F32),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conformExperts(t, d, "", conformance.Tiny, conformance.Normal, conformance.SameBits)
		})
	}
}

func TestExpertsAtRealWidths(t *testing.T) {
	if testing.Short() {
		t.Skip("real models' widths are slow on the simulator")
	}
	d := simulated(t, kernels.BF16)
	for _, op := range []string{"Route", "Dispatch", "GatedExpertMatMul", "Combine", "Gradient"} {
		conformExperts(t, d, op, conformance.Wide)
	}
}

func TestEachGroupedMatMul(t *testing.T) {
	force := func(all []ptx.MatMul, choices func(*device) *[]ptx.MatMul, op string) {
		for _, k := range all {
			grouped := k.(ptx.Groupable).Grouped()
			t.Run(grouped.Name(), func(t *testing.T) {
				t.Parallel()
				d := untested(t, driver.SimulatedHopper(), kernels.BF16)
				*choices(d) = []ptx.MatMul{k, all[len(all)-1]}
				conformExperts(t, d, op, conformance.Normal)
				conformExperts(t, d, "ExpertProduct", conformance.Tiny)
				if d.functions[grouped].handle == nil {
					t.Error("no case launched the kernel")
				}
			})
		}
	}
	force(ptx.MatMuls(kernels.BF16, ptx.SM80), func(d *device) *[]ptx.MatMul { return &d.matMuls }, "ExpertMatMul")
	force(ptx.Int8MatMuls(kernels.BF16), func(d *device) *[]ptx.MatMul { return &d.int8MatMuls }, "ExpertMatMulInt8")
	force(ptx.MXFP4MatMuls(kernels.BF16), func(d *device) *[]ptx.MatMul { return &d.mxfp4MatMuls }, "ExpertMatMulMXFP4")
}

func TestFailingExpertKernelRefusesOnlyMixtures(t *testing.T) {
	for want, gpu := range map[string]*faultyDriver{
		"":                      {},
		"grouped_fma_f32_64x64": {entry: "grouped_fma_f32_64x64", instruction: "%xStride, %source1,", mistake: "%xStride, %source0,"},
		"Combine/tiny":          {entry: "combine_x4", instruction: "%sum1, %weight1,", mistake: "%sum1, %weight0,"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			gpu.Driver = driver.Simulated()
			d := open(t, gpu, kernels.F32)
			for range 2 {
				err := d.Run([]kernels.Op{&kernels.Dispatch{}})
				if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) || d.Launches() != 0 {
					t.Errorf("got %v after %d launches", err, d.Launches())
				}
			}
			if err := graphTrial.check(d); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestFailingQuantizedKernelRefusesOnlyItsFormat(t *testing.T) {
	t.Parallel()
	gpu := &faultyDriver{Driver: driver.SimulatedHopper(), entry: "grouped_mma_mxfp4_bf16_64x32", instruction: "%tmp2, 6.0;", mistake: "%tmp2, 5.0;"}
	d := open(t, gpu, kernels.BF16)
	for _, format := range []kernels.DType{kernels.MXFP4, kernels.I8, 0} {
		err := groupedTrial(ptx.MatMuls(kernels.F32, ptx.SM80)[1], format, 0).check(d)
		if (err != nil) != (format == kernels.MXFP4) || err != nil && !strings.Contains(err.Error(), gpu.entry) {
			t.Errorf("%v: got %v", format, err)
		}
	}
}

// Each code meets exponents that are 0, too small and too large for f16, and the one that stands for NaN.
func TestEveryMXFP4CodeWidensExactly(t *testing.T) {
	exponents := []byte{0, 2, 103, 110, 127, 141, 143, 252, 255}
	part := kernels.Part{DType: kernels.MXFP4, Rows: 16 * len(exponents), Cols: kernels.BlockSize, RowStride: kernels.BlockSize, ColStride: 1}
	part.Data = make([]byte, part.Rows*part.Cols/2)
	for row := range part.Rows {
		at := row*part.Cols + row*7%part.Cols
		part.Data[at/2], part.Exponents = byte(row%16)<<(at%2*4), append(part.Exponents, exponents[row/16])
	}
	for _, compute := range computeTypes {
		sums := trial{build: func(b *bench) kernels.Tensor {
			w, err := b.device.Load(kernels.Matrix{Parts: []kernels.Part{part}, Experts: 1})
			b.keep(w.Buffer, err)
			out, ones := b.blank(kernels.F32, 1, part.Rows), b.blank(compute, 1, part.Cols)
			b.run(&kernels.Copy{Dst: ones, Src: b.tensor(kernels.F32, part.Cols, kernels.Bytes(slices.Repeat([]float32{1}, part.Cols)))})
			b.run(&kernels.ExpertMatMul{Out: out, X: ones, W: w, Routing: b.dispatch(1, 1, []float32{1})})
			return out
		}}
		got, err := sums.play(simulated(t, compute))
		want, plainErr := sums.play(plain.Open(compute))
		if err != nil || plainErr != nil || !slices.EqualFunc(got, want, func(a, b float64) bool { return cmp.Compare(a, b) == 0 }) {
			t.Errorf("%v: got %v, %v; want %v, %v", compute, got, err, want, plainErr)
		}
	}
}
