package autograd

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lmx/kernels"
	"lmx/kernels/plain"
	"lmx/runtime/internal/config"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/models"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
)

func TestTheHeapNeverOverlapsAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &heap{device: plain.Open(kernels.F32)}
		var live []kernels.Tensor
		for _, size := range rapid.SliceOf(rapid.IntRange(-40000, 80000)).Draw(t, "sizes") {
			if size < 0 && len(live) > 0 {
				h.free(live[-size%len(live)])
				live = slices.Delete(live, -size%len(live), -size%len(live)+1)
				continue
			}
			taken := h.take(kernels.F32, 1, max(size, 0))
			for _, other := range live {
				if other.Buffer == taken.Buffer && other.Offset < taken.Offset+4*taken.Cols && taken.Offset < other.Offset+4*other.Cols {
					t.Fatalf("%d at %d overlaps %d at %d", taken.Cols, taken.Offset, other.Cols, other.Offset)
				}
			}
			live = append(live, taken)
		}
		for _, tensor := range live {
			h.free(tensor)
		}
		for _, s := range h.slabs {
			if !slices.Equal(s.gaps, []gap{{0, s.memory.Cols}}) {
				t.Fatalf("a slab of %d has the gaps %v", s.memory.Cols, s.gaps)
			}
		}
	})
}

// A fullDevice refuses activations, which are the only floats that a tape allocates.
type fullDevice struct{ kernels.Device }

func (d fullDevice) Alloc(dtype kernels.DType, rows, cols int) (kernels.Tensor, error) {
	if dtype == kernels.F32 {
		return kernels.Tensor{}, errors.New("out of memory")
	}
	return d.Device.Alloc(dtype, rows, cols)
}

func TestPasses(t *testing.T) {
	const folder = "../../../verify/testdata/models/gemma2/"
	device := plain.Open(kernels.F32)
	settings, configErr := config.Read(folder + "config.json")
	source, err := weights.Open([]string{folder + "model.safetensors"})
	if err := errors.Join(configErr, err); err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	model, err := models.Build(settings, weights.NewLoader(source, device))
	if err != nil {
		t.Fatal(err)
	}
	ids := []int32{5, 9, 3, 30, 7, 11, 4, 8}
	run := func(tape *Tape) (Result, error) {
		table := &hooks.Table{}
		table.Capture(&hooks.Capture{Site: hooks.Embedding, Layers: []int{0}, Width: model.Decoder.Width()}, 0, 0, 1)
		return tape.Run([]Sequence{{Decoder: nn.Segment{IDs: ids}, Targets: ids[1:]}}, Options{Scale: 1, Predict: true, Hooks: [2]*hooks.Table{1: table}})
	}

	t.Run("with the logits in parts", func(t *testing.T) {
		tape := NewTape(device, model)
		whole, err := run(tape)
		tape.mostLogits = 3 * model.Outputs()
		parts, partsErr := run(tape)
		if err := errors.Join(err, partsErr); err != nil || whole.Captured[1][0] == 0 || !reflect.DeepEqual(parts, whole) {
			t.Errorf("%v: got %v, want %v", err, parts, whole)
		}
	})
	t.Run("with sinks", func(t *testing.T) {
		attention, tape := model.Decoder.Blocks[0].Attention(), NewTape(device, model)
		sinks, sinksErr := device.Alloc(kernels.F32, 1, 2)
		gradient, err := device.Alloc(kernels.F32, 1, 2)
		if err := errors.Join(sinksErr, err); err != nil {
			t.Fatal(err)
		}
		defer func() { attention.Sinks = kernels.Tensor{} }()
		attention.Sinks, tape.Vectors = sinks, map[kernels.Buffer]*Parameter{sinks.Buffer: {Value: sinks, Gradient: gradient}}
		lossAt := func(second, scale float32) (sum float64) {
			uploadErr := device.Upload(sinks, kernels.Bytes([]float32{0.5, second}))
			result, err := tape.Run([]Sequence{{Decoder: nn.Segment{IDs: ids}, Targets: ids[1:]}}, Options{Scale: scale})
			if err := errors.Join(uploadErr, err); err != nil {
				t.Fatal(err)
			}
			for _, loss := range result.Losses {
				sum += float64(loss)
			}
			return sum
		}
		want, got := (lossAt(1.01, 0)-lossAt(0.99, 0))/0.02, make([]float32, 2)
		lossAt(1, 1)
		if err := device.Download(kernels.Bytes(got), gradient); err != nil || want == 0 || math.Abs(float64(got[1])/want-1) > 0.01 {
			t.Errorf("%v: the gradient is %v, and the loss's slope is %v", err, got[1], want)
		}
	})
	t.Run("out of memory", func(t *testing.T) {
		if _, err := run(NewTape(fullDevice{device}, model)); err == nil || !strings.Contains(err.Error(), "smaller batches") {
			t.Errorf("got %v", err)
		}
	})
}
