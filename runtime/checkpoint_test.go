package runtime_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lmx/runtime"
	"lmx/safetensors"
)

type settings = map[string]any

func TestAnUnsupportedSettingIsRefusedByName(t *testing.T) {
	for _, c := range []struct {
		fixture string
		change  settings
		want    string
	}{
		{"llama", settings{"model_type": "mamba"}, `"model_type" is "mamba", which lmx does not support; it supports bart, bert`},
		{"llama", settings{"model_type": nil}, `"model_type" is missing`},
		{"llama", settings{"architectures": []string{"LlamaForSequenceClassification"}}, `"LlamaForSequenceClassification"`},
		{"llama", settings{"rope_scaling": settings{"type": "dynamic", "factor": 2}}, `"rope_scaling.type" is "dynamic"`},
		{"llama", settings{"rope_parameters": settings{"rope_type": "ntk"}}, `"rope_parameters.rope_type" is "ntk"`},
		{"llama", settings{"rope_scaling": settings{"type": "linear"}}, `"rope_scaling.factor"`},
		{"llama", settings{"partial_rotary_factor": 0.5}, `"partial_rotary_factor"`},
		{"llama", settings{"quantization_config": settings{"bits": 4}}, `"quantization_config"`},
		{"llama", settings{"transformers_weights": "other.safetensors"}, `"transformers_weights"`},
		{"llama", settings{"hidden_act": "relu2"}, `"hidden_act" is "relu2"`},
		{"llama", settings{"num_key_value_heads": 3}, "cannot share 3 key-value heads"},
		{"llama", settings{"head_dim": 512}, "heads of size 512"},
		{"llama", settings{"num_hidden_layers": 1e9}, `"num_hidden_layers" is 1000000000`},
		{"llama", settings{"hidden_size": "32"}, `"hidden_size" must be a whole number`},
		{"qwen3", settings{"layer_types": []string{"full_attention", "linear_attention"}}, `"linear_attention"`},
		{"phi3", settings{"rope_scaling": settings{"type": "longrope", "short_factor": []int{1}}}, `"rope_scaling.short_factor" must list 4`},
		{"gemma3", settings{"attn_logit_softcapping": 50}, `"attn_logit_softcapping" is set`},
		{"gemma3", settings{"use_bidirectional_attention": true}, `"use_bidirectional_attention" is true`},
		{"gemma3-multimodal", settings{"text_config": nil}, `"text_config" is missing`},
		{"gemma3-multimodal", settings{"text_config": settings{"model_type": "llama"}}, `"text_config.model_type" is "llama"`},
		{"gemma3-multimodal", settings{"text_config": settings{"final_logit_softcapping": 30}}, `"text_config.final_logit_softcapping" is set`},
		{"gemma3-multimodal", settings{"text_config": settings{"is_causal": false}}, `"text_config.is_causal" is false`},
		{"gemma3-multimodal", settings{"architectures": []string{"Gemma3ForSequenceClassification"}}, `"architectures" is "Gemma3ForSeq`},
		{"olmo3", settings{"sliding_window": nil}, `"sliding_window" is null`},
		{"olmo3", settings{"rope_parameters": settings{"rope_type": "yarn"}}, `"rope_parameters.rope_type" is set`},
		{"olmo3-v4", settings{"rope_theta": 10000}, `"rope_theta" is not 500000`},
		{"smollm3", settings{"no_rope_layers": []int{1}}, `"no_rope_layers" lists 1 layers`},
		{"granite", settings{"logits_scaling": 0}, `"logits_scaling" must be a number above 0`},
		{"falcon-7b", settings{"alibi": true}, `"alibi" is true`},
		{"gpt2", settings{"add_cross_attention": true}, `"add_cross_attention"`},
		{"bert", settings{"position_embedding_type": "relative_key"}, `"relative_key"`},
		{"bert", settings{"architectures": []string{"BertForQuestionAnswering"}}, `"BertForQuestionAnswering"`},
		{"bert-classifier", settings{"id2label": settings{"0": "a", "2": "b"}}, "no label for 1"},
		{"modernbert-classifier", settings{"classifier_pooling": "max"}, `"max"`},
		{"modernbert-masked", settings{"rope_parameters": settings{"rope_theta": 5}}, "only for full_attention"},
		{"deberta-v3", settings{"pos_att_type": "c2p|p2p"}, `"p2p"`},
		{"t5", settings{"feed_forward_proj": "gated-mish"}, `"mish"`},
	} {
		_, err := runtime.OpenCheckpoint(t.Context(), variant(t, c.fixture, "config.json", c.change), runtime.CheckpointOptions{})
		wantError(t, err, "config.json", c.want)
	}
}

func loadError(t *testing.T, folder string) error {
	device := must(runtime.OpenDevice(runtime.DeviceOptions{Name: "cpu"}))(t)
	defer device.Close()
	model, err := must(runtime.OpenCheckpoint(t.Context(), folder, runtime.CheckpointOptions{}))(t).Load(t.Context(), device)
	if err == nil {
		check(t, model.Close())
	}
	return err
}

func TestDamagedWeightsAreNamed(t *testing.T) {
	for fixture, file := range map[string]string{
		"llama": "model.safetensors", "gpt2-pickle": "pytorch_model.bin", "llama-pickle": "pytorch_model-00002-of-00002.bin",
	} {
		folder := variant(t, fixture, "config.json", nil)
		check(t, os.Truncate(filepath.Join(folder, file), 9000))
		wantError(t, loadError(t, folder), file)
		check(t, os.Remove(filepath.Join(folder, file)))
		wantError(t, loadError(t, folder), folder)
	}
	wantError(t, loadError(t, variant(t, "llama", "config.json", settings{"num_hidden_layers": 3})), `lack "layers.2.`)
	wantError(t, loadError(t, variant(t, "deberta-v2", "config.json", settings{"intermediate_size": 48})), "has shape [40 32], but config.json calls for [48 32]")
}

func TestAModelThatCannotFitIsRefusedWithTheFigures(t *testing.T) {
	folder := variant(t, "llama", "config.json", settings{"hidden_size": 1 << 16, "intermediate_size": 1 << 20, "num_hidden_layers": 512})
	// Three matrices of 2³⁶ two-byte elements in each of 512 layers are 196,608 GiB.
	wantError(t, loadError(t, folder), "needs 1966", "GiB free")
}

func TestWeightsWithNaNGiveAnError(t *testing.T) {
	folder := variant(t, "llama", "config.json", nil)
	rewriteTensors(t, filepath.Join(folder, "model.safetensors"), func(tensors tensorSet) {
		tensors["model.norm.weight"] = safetensors.FromFloat32s([]int{32}, slices.Repeat([]float32{float32(math.NaN())}, 32))
	})

	r := open(t, folder, runtime.DeviceOptions{})
	for _, request := range []runtime.GenerateRequest{{}, {Temperature: 1}, {Temperature: 1, TopK: 3, TopP: 0.5}, {Temperature: 1, TopP: 0.5}} {
		request.Prompt, request.MaxTokens = runtime.Input{IDs: counting(3)}, 2
		wantError(t, r.Generate(t.Context(), []runtime.GenerateRequest{request}, nil), "not finite")
	}
}

func TestLabelsComeInTheConfigsOrder(t *testing.T) {
	for fixture, want := range map[string][]string{
		"deberta-v3": {"entailment", "neutral", "contradiction"}, "bart-classifier": {"CONTRADICTION", "NEUTRAL", "ENTAILMENT"},
	} {
		if got := openFixture(t, fixture).Info().Labels; !slices.Equal(got, want) {
			t.Errorf("%s: %q", fixture, got)
		}
	}
}

func TestAutoSaysWhyOnlyWhereThereIsACard(t *testing.T) {
	defer func(files []string) { *runtime.CardFiles = files }(*runtime.CardFiles)
	for file, hasCard := range map[string]bool{t.TempDir(): true, "no such file": false} {
		*runtime.CardFiles = []string{file}
		device := must(runtime.OpenDevice(runtime.DeviceOptions{}))(t)
		defer device.Close()
		if strings.HasPrefix(device.Name(), "cpu") && (device.Reason() != "") != hasCard {
			t.Errorf("with a card %v, the reason for the CPU is %q", hasCard, device.Reason())
		}
	}
	wantError(t, runtime.DeviceOptions{Name: "cuda:x"}.Validate(), `unknown device "cuda:x"`)
	wantError(t, runtime.DeviceOptions{DType: "fp16"}.Validate(), "use f32, bf16 or f16")
}

// FuzzConfig holds that no config panics or takes long to accept or refuse.
func FuzzConfig(f *testing.F) {
	for _, path := range must(filepath.Glob(fixtures + "*/config.json"))(f) {
		f.Add(must(os.ReadFile(path))(f))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		check(t, os.WriteFile(filepath.Join(folder, "config.json"), data, 0o644))
		if checkpoint, err := runtime.OpenCheckpoint(t.Context(), folder, runtime.CheckpointOptions{}); err == nil && checkpoint.Info().Layers < 1 {
			t.Error("a model with no layers was accepted")
		}
	})
}

func TestAnInterruptStopsALoad(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	checkpoint, device := openCheckpoint(t, fixtures+"bert"), openDevice(t, runtime.DeviceOptions{Name: "cpu"})
	interrupt()
	if _, err := checkpoint.Load(ctx, device); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
