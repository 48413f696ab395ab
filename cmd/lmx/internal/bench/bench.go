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
	PrefillTokens = 512
	DecodeTokens  = 64
	Streams       = 32
	StreamTokens  = 32

	// The sampling stage is semantic entropy's: each question is a few-shot prompt and its answers.
	Questions    = 32
	PromptTokens = 150
	SharedTokens = 130
	Answers      = 11
	AnswerTokens = 8
)

// Results are each workload's best time over the rounds, as rates.
type Results struct {
	PrefillTokensPerS     float64 `json:"prefill_tokens_per_s"`
	DecodeTokensPerS      float64 `json:"decode_tokens_per_s"`
	BatchDecodeTokensPerS float64 `json:"batch_decode_tokens_per_s"`
	Sampling
	// CaptureOverhead is the share that capturing every layer at two positions of every answer
	// adds to the sampling stage: the median over the rounds, each timed with and without.
	CaptureOverhead float64 `json:"capture_overhead"`
}

// Sampling is the sampling stage's best time, as it is and with a vector added to every layer's output at every token.
type Sampling struct {
	SamplingSPerQuestion        float64 `json:"sampling_s_per_question"`
	SteeredSamplingSPerQuestion float64 `json:"steered_sampling_s_per_question"`
	// SteeringOverhead is the share that steering adds, measured as CaptureOverhead is.
	SteeringOverhead float64 `json:"steering_overhead"`
}

func newSampling(plain, steered []float64) Sampling {
	return Sampling{slices.Min(plain) / Questions, slices.Min(steered) / Questions, overhead(plain, steered)}
}

// overhead is the median share by which a round's second time exceeds its first.
func overhead(without, with []float64) float64 {
	shares := make([]float64, len(with))
	for i := range shares {
		shares[i] = with[i]/without[i] - 1
	}
	slices.Sort(shares)
	return (shares[(len(shares)-1)/2] + shares[len(shares)/2]) / 2
}

// inTurns reverses its order in odd rounds, so that a drift in the machine's speed favours neither side.
func inTurns(round int, timings ...func()) {
	if round%2 == 1 {
		slices.Reverse(timings)
	}
	for _, timing := range timings {
		timing()
	}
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
	w.seconds(ctx, w.steered(w.streams(2, 2))) // compiles a GPU's kernels
	// Otherwise the first workload would pay for growing the KV cache, and look slow beside the next.
	w.seconds(ctx, w.questions(true))
	return w, w.failure
}

func (w *workloads) seconds(ctx context.Context, requests []runtime.GenerateRequest) float64 {
	start := time.Now()
	if w.failure == nil {
		w.failure = w.model.Generate(ctx, requests, func(int, []runtime.Generation) error { return nil })
	}
	return time.Since(start).Seconds()
}

// Run times every workload in each round. Tokens are new each time, so that no prompt is found in the KV cache.
func Run(ctx context.Context, model *runtime.Model, rounds int) (Results, error) {
	w, err := newWorkloads(ctx, model)
	if err != nil {
		return Results{}, err
	}
	seconds := func(requests []runtime.GenerateRequest) float64 { return w.seconds(ctx, requests) }
	var best Results
	var plain, captured, steered []float64
	for round := range rounds {
		prefill := w.request(nil, PrefillTokens, 1)
		best.PrefillTokensPerS = max(best.PrefillTokensPerS, float64(len(prefill.Prompt.IDs))/seconds([]runtime.GenerateRequest{prefill}))
		one, many := w.streams(1, DecodeTokens), w.streams(Streams, StreamTokens)
		best.DecodeTokensPerS = max(best.DecodeTokensPerS, float64(one[0].MaxTokens)/seconds(one))
		best.BatchDecodeTokensPerS = max(best.BatchDecodeTokensPerS, float64(Streams*many[0].MaxTokens)/seconds(many))

		inTurns(round,
			func() { captured = append(captured, seconds(w.questions(true))) },
			func() { plain = append(plain, seconds(w.questions(false))) },
			func() { steered = append(steered, seconds(w.steered(w.questions(false)))) })
	}
	best.Sampling, best.CaptureOverhead = newSampling(plain, steered), overhead(plain, captured)
	return best, w.failure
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

func (w *workloads) steered(requests []runtime.GenerateRequest) []runtime.GenerateRequest {
	edits := []runtime.Edit{{Site: runtime.Residual, Position: runtime.All, Action: runtime.Add, Scale: 1, From: w.directions()}}
	for i := range requests {
		requests[i].Edits = edits
	}
	return requests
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

func (w *workloads) questions(capture bool) []runtime.GenerateRequest {
	shared := w.tokens(SharedTokens)
	requests := make([]runtime.GenerateRequest, Questions)
	for i := range requests {
		r := w.request(shared, PromptTokens, AnswerTokens)
		// So hot that the answers part at once. Those that agree share their work, which would flatter lmx.
		r.Temperature = 100
		for range Answers {
			r.Seeds = append(r.Seeds, w.random.Uint64())
		}
		if capture {
			// An answer cut off at the limit never has its last token as input, so take the one before.
			r.Captures = []runtime.Capture{
				{Site: runtime.Residual, Position: runtime.LastPrompt},
				{Site: runtime.Residual, Position: runtime.LastGenerated, Offset: -1},
			}
		}
		requests[i] = r
	}
	return requests
}
