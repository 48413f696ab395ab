package runtime_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"lmx/runtime"
	"lmx/safetensors"
)

func TestTransformersAndPEFTLoadTrainedModels(t *testing.T) {
	python := os.Getenv("LMX_TEST_PYTHON")
	if python == "" {
		t.Skip("LMX_TEST_PYTHON is not set")
	}
	cases := map[string]trainingCase{}
	for _, name := range trainingCaseNames(t) {
		c := readTrainingCase(t, name)
		c.Model, c.Training.Steps = fixtures+c.Model, 6
		if cases[name] = c; c.Training.LoRA == nil && !c.Training.HeadOnly {
			c.Training.LoRA = &runtime.LoRA{}
			cases[name+" with adapters"] = c
		}
	}
	if os.Getenv("LMX_TEST_MODELS") == "1" {
		for source, like := range map[string]string{"distilbert/distilgpt2": "gpt2", "sentence-transformers/all-MiniLM-L6-v2": "bert-new-head"} {
			for _, name := range []string{like, like + " with adapters"} {
				c := cases[name]
				c.Model, c.Training.Steps = source, 2
				cases["real "+name] = c
			}
		}
	}

	type run struct {
		Name, Trained, Base string
		Inputs              map[string][]int32
	}
	var runs []run
	device, want := openDevice(t, runtime.DeviceOptions{Name: "cpu"}), map[string][]float32{}
	for name, c := range cases {
		trained := must(openCheckpoint(t, c.Model).Train(t.Context(), device, t.TempDir(), c.Examples, c.Training))(t)
		model := must(openCheckpoint(t, trained.Dir).Load(t.Context(), device))(t)
		request := runtime.ForwardRequest{Input: runtime.Input{IDs: append(counting(7), 2)}}
		inputs := map[string][]int32{"input_ids": request.Input.IDs}
		if info := model.Info(); info.Generates && info.EncoderLayers > 0 {
			request.DecoderIDs, inputs["decoder_input_ids"] = counting(4), counting(4)
		}
		if want[name] = must(model.Forward(t.Context(), request))(t).Logits; c.Training.LoRA != nil {
			want[name+" in PEFT"] = want[name]
		}
		check(t, model.Close())
		runs = append(runs, run{name, trained.Dir, c.Model, inputs})
	}
	command := exec.CommandContext(t.Context(), python, "../verify/python/run_trained.py")
	command.Stdin, command.Stderr = bytes.NewReader(must(json.Marshal(runs))(t)), t.Output()
	output := must(safetensors.Parse(must(command.Output())(t)))(t)
	for name := range want {
		logits, _ := output.Tensor(name)
		wantLogits(t, name, must(logits.Float32s())(t), want[name])
	}
}
