package verify_test

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"lmx/runtime"
	"lmx/verify"
)

func openWith(t testing.TB, options runtime.DeviceOptions) *runtime.Device {
	device := must(runtime.OpenDevice(options))(t)
	t.Cleanup(func() { device.Close() })
	return device
}

// The references are from make_reference.py, with the flag that names their folder. The exact model must miss them, or they would prove nothing.
func TestNarrowPrecisionsMatchPyTorch(t *testing.T) {
	for _, c := range []struct {
		folder    string
		options   runtime.DeviceOptions
		precision verify.Precision
	}{
		{"int8", runtime.DeviceOptions{Name: "cpu", Weights: "int8"}, verify.Full},
		{"int8", runtime.DeviceOptions{Name: "sim", Weights: "int8", DType: "f32"}, verify.Full},
		{"int8", runtime.DeviceOptions{Name: "sim", Weights: "int8"}, verify.Half},
		{"int8", runtime.DeviceOptions{Name: "cpu"}, verify.Full},
		{"int4", runtime.DeviceOptions{Name: "cpu", Weights: "int4"}, verify.Full},
		{"int4", runtime.DeviceOptions{Name: "sim", Weights: "int4", DType: "f32"}, verify.Full},
		{"int4", runtime.DeviceOptions{Name: "sim", Weights: "int4"}, verify.Half},
		{"int4", runtime.DeviceOptions{Name: "cpu"}, verify.Full},
		{"int8-activations", runtime.DeviceOptions{Name: "cpu", Activations: "int8"}, verify.Full},
		{"int8-activations", runtime.DeviceOptions{Name: "cpu"}, verify.Full},
	} {
		device, paths := openWith(t, c.options), must(filepath.Glob("testdata/"+c.folder+"/*.safetensors"))(t)
		if len(paths) == 0 {
			t.Errorf("%s has no references", c.folder)
		}
		for _, path := range paths {
			model := load(t, device, "testdata/models/"+strings.TrimSuffix(filepath.Base(path), ".safetensors"))
			for _, check := range must(verify.Compare(t.Context(), model, must(verify.ReadReference(path))(t), c.precision))(t) {
				if check.Passed == c.options.Precision().IsExact() {
					t.Errorf("%s on %s, %s: %s", path, device.Name(), check.Name, check.Detail)
				}
			}
		}
	}
}

// The expected figures come from PyTorch's logits for the exact model and for its int4 weights.
func TestDivergenceMatchesPyTorch(t *testing.T) {
	const source = "testdata/models/llama"
	exact, narrow := load(t, openWith(t, runtime.DeviceOptions{Name: "cpu"}), source), load(t, openWith(t, runtime.DeviceOptions{Name: "cpu", Weights: "int4"}), source)
	got := must(verify.Diverge(t.Context(), exact, narrow, []runtime.Input{{IDs: []int32{5, 17, 300, 42, 99, 7, 256, 11}}}))(t)
	want := verify.Divergence{Predictions: 8, MeanKL: 0.034473, LargestKL: 0.073959, SameLikeliest: 0.875}
	if got.Predictions != want.Predictions || got.SameLikeliest != want.SameLikeliest ||
		math.Abs(got.MeanKL/want.MeanKL-1) > 1e-3 || math.Abs(got.LargestKL/want.LargestKL-1) > 1e-3 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
