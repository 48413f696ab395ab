package runtime_test

import (
	"reflect"
	"testing"

	"lmx/runtime"
	"lmx/runtime/tensor"
)

// mixing is a formula in every layer, with weights of its own and a read from the bottom of the model.
func mixing(width int) runtime.Edit {
	stream := tensor.Shape{{Name: "width", Size: width}}
	values := make([]float32, 600*width)
	for i := range values {
		values[i] = float32(i%7-3) / 256
	}
	matrix := tensor.Weights(append(tensor.Shape{{Name: "latent", Size: 600}}, stream...), tensor.Floats(values))
	mixed := tensor.Dot(tensor.Tanh(tensor.Dot(tensor.Input("bottom", stream), matrix, "width")), matrix, "latent")
	return runtime.Edit{Site: runtime.Residual, Position: runtime.All, Action: runtime.Set, Formula: &runtime.Formula{
		Tensor: tensor.Add(tensor.Input(runtime.InputOwn, stream), mixed), Reads: map[string]runtime.Capture{"bottom": {Site: runtime.Embedding}},
	}}
}

func TestSplitAcrossCardsGivesTheSameBits(t *testing.T) {
	for _, c := range []struct{ fixture, cards, weights string }{
		{"llama-deep", "sim:0,1", ""}, {"gpt2", "sim:0,1,2", ""}, {"falcon-40b", "sim:0,1", "int8"}, {"gpt-neox", "sim:0,1", ""},
	} {
		t.Run(c.fixture, func(t *testing.T) {
			t.Parallel()
			results := func(device string) (all []any, launches int64) {
				r := open(t, fixtures+c.fixture, runtime.DeviceOptions{Name: device, Weights: c.weights})
				heads := runtime.Capture{Site: runtime.Head, Position: runtime.LastPrompt}
				out := r.forward(counting(5), runtime.Capture{Site: runtime.Residual, Position: runtime.All}, runtime.Capture{Site: runtime.MLPHidden, Position: runtime.All})
				// The samples copy a shared page on every card, and the longer prompt grows the cache.
				samples := r.generate(runtime.GenerateRequest{
					Prompt: runtime.Input{IDs: counting(35)}, MaxTokens: 3, Temperature: 5, Seeds: seeds(2), IgnoreEOS: true,
					Captures: []runtime.Capture{heads, {Site: runtime.Residual, Position: runtime.LastGenerated}},
				})
				launches = r.device.Stats().KernelLaunches // each card zeroes its own copy of what formulas allocate
				mixed := r.generate(runtime.GenerateRequest{Prompt: runtime.Input{IDs: counting(2)}, MaxTokens: 2, Edits: []runtime.Edit{mixing(r.Info().Width)}})
				readings := must(r.Lens(runtime.MLPHidden, out.Captures[1], []int32{3}, 2))(t)
				return []any{out, samples, mixed, readings}, launches
			}
			want, alone := results("sim")
			if got, split := results(c.cards); !reflect.DeepEqual(got, want) || split != alone {
				t.Errorf("%d launches on one card and %d on several; got %v\nwant %v", alone, split, got, want)
			}
		})
	}
}

func TestCardLists(t *testing.T) {
	for name, valid := range map[string]bool{
		"cuda:0,1": true, "cuda:3, 1": true, "sim:0,1": true, "cuda:0,0": false, "cuda:0,": false, "cuda:": false, "cpu:0,1": false,
	} {
		if err := (runtime.DeviceOptions{Name: name}).Validate(); (err == nil) != valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}
