package verify_test

import (
	"testing"

	"lmx/runtime"
	"lmx/verify"
)

func openWith(t testing.TB, options runtime.DeviceOptions) *runtime.Device {
	device := must(runtime.OpenDevice(options))(t)
	t.Cleanup(func() { device.Close() })
	return device
}

// The references are from make_reference.py --int8. Full weights must miss them, or they would prove nothing.
func TestInt8WeightsMatchPyTorch(t *testing.T) {
	for _, c := range []struct {
		options   runtime.DeviceOptions
		precision verify.Precision
	}{
		{runtime.DeviceOptions{Name: "cpu", Weights: "int8"}, verify.Full},
		{runtime.DeviceOptions{Name: "sim", Weights: "int8", DType: "f32"}, verify.Full},
		{runtime.DeviceOptions{Name: "sim", Weights: "int8"}, verify.Half},
		{runtime.DeviceOptions{Name: "cpu"}, verify.Full},
	} {
		device := openWith(t, c.options)
		for _, name := range []string{"llama", "gpt2", "olmoe"} {
			reference := must(verify.ReadReference("testdata/int8/" + name + ".safetensors"))(t)
			for _, check := range must(verify.Compare(t.Context(), load(t, device, "testdata/models/"+name), reference, c.precision))(t) {
				if check.Passed != (c.options.Weights != "") {
					t.Errorf("%s on %s, %s: %s", name, device.Name(), check.Name, check.Detail)
				}
			}
		}
	}
}
