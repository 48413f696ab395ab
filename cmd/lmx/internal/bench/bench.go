// Package bench times a model on fixed workloads of random tokens. verify/python/time_peers.py
// gives transformers the same ones.
package bench

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"lmx/runtime"
)

// The workloads' sizes.
const (
	prefillTokens     = 512
	LongPrefillTokens = 2048
	LongPromptTokens  = 8000
	decodeTokens      = 64
	Streams           = 32
	streamTokens      = 32

	// The sampling stage is semantic entropy's: each question is a few-shot prompt and its answers.
	stageQuestions    = 32
	stagePromptTokens = 150
	stageSharedTokens = 130
	stageAnswers      = 11
	stageAnswerTokens = 8
)

// Works name what Run can time. The last is slow, and so not among the UsualWorks.
var (
	Works      = []string{"prefill", "decode", "batch", "sampling", "hooks", "long"}
	UsualWorks = Works[:len(Works)-1]
)

// Results are each workload's best time over the rounds, as rates. Those not asked for are left out.
type Results struct {
	PrefillTokensPerS     float64 `json:"prefill_tokens_per_s,omitempty"`
	LongPrefillTokensPerS float64 `json:"long_prefill_tokens_per_s,omitempty"` // on a GPU only
	LongPromptTokensPerS  float64 `json:"long_prompt_tokens_per_s,omitempty"`
	DecodeTokensPerS      float64 `json:"decode_tokens_per_s,omitempty"`
	BatchDecodeTokensPerS float64 `json:"batch_decode_tokens_per_s,omitempty"`
	Sampling
	// CaptureOverhead is the share of time that capturing every layer at two positions of every answer adds to the sampling stage.
	CaptureOverhead float64 `json:"capture_overhead,omitempty"`
}

// Sampling is the sampling stage's best time, and the share that is added by steering every layer's output at every token.
type Sampling struct {
	SamplingSPerQuestion float64 `json:"sampling_s_per_question,omitempty"`
	SteeringOverhead     float64 `json:"steering_overhead,omitempty"`
}

type workloads struct {
	model   *runtime.Model
	info    runtime.Info
	random  *rand.Rand
	failure error
}

func newWorkloads(ctx context.Context, model *runtime.Model) (*workloads, error) {
	w := &workloads{model: model, info: model.Info(), random: rand.New(rand.NewPCG(1, 2))}
	if w.info.Context < 2 {
		return nil, errors.New("the model's context is too short to generate")
	}
	w.seconds(ctx, []runtime.GenerateRequest{w.request(nil, 2, 2)})
	return w, w.failure
}

func (w *workloads) seconds(ctx context.Context, requests []runtime.GenerateRequest) float64 {
	start := time.Now()
	if w.failure == nil {
		w.failure = w.model.Generate(ctx, requests, func(int, []runtime.Generation) error { return nil })
	}
	// A tiny model can finish within one tick of Windows' clock, and rates divide by this.
	return max(time.Since(start), time.Microsecond).Seconds()
}

// Run times the chosen works in each round. Tokens are new each time, so that no prompt is found in the KV cache.
// The first round also pays for growing that cache, and for compiling a GPU's kernels.
func Run(ctx context.Context, device *runtime.Device, model *runtime.Model, rounds int, works []string) (Results, error) {
	w, err := newWorkloads(ctx, model)
	if err != nil {
		return Results{}, err
	}
	prefill := func(tokens int) float64 {
		request := w.request(nil, tokens, 1)
		return float64(len(request.Prompt.IDs)) / w.seconds(ctx, []runtime.GenerateRequest{request})
	}
	decode := func(streams, tokens int) float64 {
		requests := w.streams(streams, tokens)
		return float64(streams*requests[0].MaxTokens) / w.seconds(ctx, requests)
	}
	var best Results
	for range rounds {
		if slices.Contains(works, "prefill") {
			best.PrefillTokensPerS = max(best.PrefillTokensPerS, prefill(prefillTokens))
			if device.Stats().KernelLaunches > 0 {
				best.LongPrefillTokensPerS = max(best.LongPrefillTokensPerS, prefill(LongPrefillTokens))
			}
		}
		if slices.Contains(works, "decode") {
			best.DecodeTokensPerS = max(best.DecodeTokensPerS, decode(1, decodeTokens))
		}
		if slices.Contains(works, "batch") {
			best.BatchDecodeTokensPerS = max(best.BatchDecodeTokensPerS, decode(Streams, streamTokens))
		}
	}
	if slices.Contains(works, "long") {
		best.LongPromptTokensPerS = prefill(LongPromptTokens)
	}
	if slices.Contains(works, "sampling") {
		best.SamplingSPerQuestion = w.sampling(ctx, rounds)
	}
	if slices.Contains(works, "hooks") {
		best.SteeringOverhead, best.CaptureOverhead = w.overhead(ctx, rounds, w.steering()), w.overhead(ctx, rounds, capturing)
	}
	return best, w.failure
}

// sampling is the best time for a question.
func (w *workloads) sampling(ctx context.Context, rounds int) float64 {
	best := math.Inf(1)
	for range rounds {
		best = min(best, w.seconds(ctx, w.questions(w.tokens(stageSharedTokens), stageQuestions, nil)))
	}
	return best / stageQuestions
}

// directions has a random vector of about unit length for each layer's output.
func (w *workloads) directions() *runtime.Activations {
	layers, width := w.info.Layers, w.info.Width
	a := &runtime.Activations{Tokens: []int{0}, Shape: []int{1, layers, width}}
	for layer := range layers {
		a.Layers = append(a.Layers, layer)
		for range width {
			a.Values = append(a.Values, float32(w.random.NormFloat64()/math.Sqrt(float64(width))))
		}
	}
	return a
}

func (w *workloads) tokens(count int) []int32 {
	ids := make([]int32, count)
	for i := range ids {
		ids[i] = w.random.Int32N(int32(w.info.Vocabulary))
	}
	return ids
}

// request shortens the work if a tiny model's context cannot hold it.
func (w *workloads) request(start []int32, promptTokens, newTokens int) runtime.GenerateRequest {
	newTokens = min(newTokens, w.info.Context/2)
	prompt := slices.Concat(start, w.tokens(promptTokens-len(start)))
	prompt = prompt[max(0, len(prompt)+newTokens-w.info.Context):]
	return runtime.GenerateRequest{Prompt: runtime.Input{IDs: prompt}, MaxTokens: newTokens, IgnoreEOS: true}
}

func (w *workloads) streams(count, newTokens int) []runtime.GenerateRequest {
	requests := make([]runtime.GenerateRequest, count)
	for i := range requests {
		requests[i] = w.request(nil, 1, newTokens)
	}
	return requests
}

func (w *workloads) questions(shared []int32, count int, add hook) []runtime.GenerateRequest {
	requests := make([]runtime.GenerateRequest, count)
	for i := range requests {
		r := w.request(shared, stagePromptTokens, stageAnswerTokens)
		// So hot that the answers part at once. Those that agree share their work, which would flatter lmx.
		r.Temperature = 100
		for range stageAnswers {
			r.Seeds = append(r.Seeds, w.random.Uint64())
		}
		if add != nil {
			add(&r)
		}
		requests[i] = r
	}
	return requests
}
