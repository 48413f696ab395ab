package runtime_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lmx/runtime"
)

func seedRapid(t *testing.T, checks int) {
	check(t, flag.Set("rapid.seed", "1"))
	check(t, flag.Set("rapid.checks", fmt.Sprint(checks)))
	check(t, flag.Set("rapid.nofailfile", "true"))
}

// drawRequests makes prompts that share starts of every length, so that they meet in the KV cache.
func drawRequests(t *rapid.T) []runtime.GenerateRequest {
	captures := []runtime.Capture{
		{Site: runtime.Residual, Position: runtime.LastPrompt},
		{Site: runtime.MLPOut, Position: runtime.LastGenerated, Layers: []int{-1}},
		{Site: runtime.Head, Position: runtime.LastGenerated, Offset: -2, Heads: []int{1}},
		{Site: runtime.AttentionWeights, Position: runtime.Generated},
		{Site: runtime.AttentionScores, Position: runtime.LastGenerated, Attended: []runtime.Position{runtime.Generated}},
		{Site: runtime.HeadOut, Position: runtime.Generated, Layers: []int{0}},
		{Site: runtime.Logits, Position: runtime.LastGenerated},
		{Site: runtime.FinalNorm, Position: runtime.All},
	}
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) runtime.GenerateRequest {
		ids := slices.Concat(counting(rapid.IntRange(0, 40).Draw(t, "shared")), rapid.SliceOfN(rapid.Int32Range(3, 5), 1, 8).Draw(t, "own"))
		return runtime.GenerateRequest{
			Prompt:      runtime.Input{IDs: ids},
			MaxTokens:   rapid.IntRange(1, 12).Draw(t, "tokens"),
			Temperature: rapid.SampledFrom([]float64{0, 0.3, 1}).Draw(t, "temperature"),
			TopK:        rapid.SampledFrom([]int{0, 3}).Draw(t, "k"),
			TopP:        rapid.SampledFrom([]float64{0, 0.8}).Draw(t, "p"),
			Seeds:       rapid.SliceOfN(rapid.Uint64(), 1, 6).Draw(t, "seeds"),
			Captures:    rapid.SliceOfN(rapid.SampledFrom(captures), 0, 2).Draw(t, "captures"),
		}
	}), 1, 8).Draw(t, "requests")
}

func TestGenerationHasTheSameBitsInAnyBatch(t *testing.T) {
	seedRapid(t, 25)
	for _, title := range []string{
		"llama", "gpt2-pickle", "mistral", "phi3-longrope", "bart", "t5", "qwen3-moe", "llama,int4", "gpt2-pickle,int8,int8", "qwen3-moe,int4,int8",
	} {
		t.Run(title, func(t *testing.T) {
			name, precision, _ := strings.Cut(title, ",")
			var rigs []rig
			for _, options := range []runtime.DeviceOptions{{Threads: 1, BatchTokens: 1}, {Threads: 2, BatchTokens: 7}, {Threads: 2}} {
				options.Weights, options.Activations, _ = strings.Cut(precision, ",")
				rigs = append(rigs, open(t, fixtures+name, options))
			}
			rapid.Check(t, func(rt *rapid.T) {
				requests := drawRequests(rt)
				// Each sample alone, with nothing in the cache.
				want := make([][]runtime.Generation, len(requests))
				for i, request := range requests {
					for _, seed := range request.Seeds {
						fresh := rigs[2]
						fresh.Model = must(fresh.checkpoint.Load(t.Context(), fresh.device))(rt)
						request.Seeds = []uint64{seed}
						want[i] = append(want[i], fresh.generate(request)[0][0])
						check(rt, fresh.Close())
					}
				}
				for i, r := range rigs {
					if got := r.generate(requests...); !reflect.DeepEqual(got, want) {
						rt.Fatalf("device %d differs:\n%v\nwant\n%v", i, got, want)
					}
				}
			})
		})
	}
}

func TestClassificationHasTheSameBitsInAnyBatch(t *testing.T) {
	for _, name := range []string{"deberta-v2", "roberta-classifier", "modernbert-classifier", "bart-classifier"} {
		alone := openFixture(t, name)
		var requests []runtime.ClassifyRequest
		for _, length := range []int{3, 40, 17, 16, 1, 33, 3} {
			requests = append(requests, runtime.ClassifyRequest{Input: runtime.Input{IDs: append(counting(length), 2)}})
		}
		for _, batch := range []int{1, 50, 1000} {
			r, seen := open(t, fixtures+name, runtime.DeviceOptions{Threads: 1, BatchTokens: batch}), 0
			check(t, r.Classify(t.Context(), requests, func(i int, c runtime.Classification) error {
				if seen++; !slices.Equal(c.Logits, alone.forward(requests[i].Input.IDs).Logits) {
					t.Errorf("%s: request %d differs in batches of %d", name, i, batch)
				}
				return nil
			}))
			if seen != len(requests) {
				t.Errorf("%d requests done", seen)
			}
		}
	}
}

func TestNothingIsComputedTwice(t *testing.T) {
	r := openFixture(t, "llama")
	computed := func(requests ...runtime.GenerateRequest) int64 {
		before := r.device.Stats().TokensComputed
		r.generate(requests...)
		return r.device.Stats().TokensComputed - before
	}
	question := func(own ...int32) runtime.GenerateRequest {
		return runtime.GenerateRequest{Prompt: runtime.Input{IDs: append(counting(37), own...)}, MaxTokens: 4, IgnoreEOS: true, Seeds: seeds(10)}
	}
	for _, c := range []struct {
		name      string
		got, want int64
	}{
		// The second shares two whole pages of the first; each feeds back three tokens, once for its ten like samples.
		{"two prompts at once", computed(question(50, 51), question(60, 61)), 39 + (39 - 32) + 2*3},
		{"a later prompt", computed(question(70, 71)), 2 + 3},
		{"the same prompt", computed(question(70, 71)), 1 + 3},
	} {
		if c.got != c.want {
			t.Errorf("%s: computed %d tokens, want %d", c.name, c.got, c.want)
		}
	}
}

func TestAModelWorksAfterAnInterruption(t *testing.T) {
	r := open(t, fixtures+"llama", runtime.DeviceOptions{BatchTokens: 20})
	var requests []runtime.GenerateRequest
	for length := range 9 {
		requests = append(requests, runtime.GenerateRequest{Prompt: runtime.Input{IDs: counting(30 + length)}, MaxTokens: 1 + length})
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := r.Generate(ctx, requests, func(int, []runtime.Generation) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(r.generate(requests...), openFixture(t, "llama").generate(requests...)) {
		t.Error("the results differ from a fresh model's")
	}
}

func TestTheSimulatedGPUGeneratesAsTheCPUDoes(t *testing.T) {
	var requests []runtime.GenerateRequest
	for i, k := range []int{0, 5, 300} {
		requests = append(requests, runtime.GenerateRequest{
			Prompt: runtime.Input{IDs: counting(18 + i)}, MaxTokens: 5, Temperature: 0.9, TopK: k, Seeds: seeds(3),
		})
	}
	want := openFixture(t, "llama").generate(requests...)
	for i, samples := range open(t, fixtures+"llama", runtime.DeviceOptions{Name: "sim", DType: "f32", BatchTokens: 19}).generate(requests...) {
		for j, sample := range samples {
			if !slices.Equal(sample.IDs, want[i][j].IDs) {
				t.Errorf("request %d, sample %d: %v, want %v", i, j, sample.IDs, want[i][j].IDs)
			}
		}
	}
}
