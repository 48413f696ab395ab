package scheduler

import (
	"context"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/reasoning"
	"lmx/runtime/internal/sampler"
	"lmx/runtime/internal/tokenizer"
)

// A Request asks for samples that continue one prompt.
type Request struct {
	Source     []int32 // for the encoder of an encoder-decoder
	Prompt     []int32 // for the decoder; not empty
	MaxTokens  int     // at least 1
	Sampling   sampler.Settings
	Shortlist  int // if not 0, so many likeliest tokens are rescored before one is chosen
	Entropies  bool
	Seeds      []uint64 // one for each sample
	EndTokens  []int32
	Tokenizer  *tokenizer.Tokenizer // nil gives no text
	Stops      []string
	Edits      []hooks.Edit
	Captures   []hooks.Capture
	Companions []Companion       // the same runners and names in all requests of a call
	Reasoning  *reasoning.Reader // if set, it places the Parts, and stops are sought only in the answer
	Parts      reasoning.Hooks
	Watch      func(text string) // if set, it is given the text that is sure to stay, after each token

	script [][]int32
}

// endOfScript is no token of any vocabulary.
const endOfScript = -1

// Follow makes the samples give these answers in turn, whatever the model chooses.
func (r *Request) Follow(answers [][]int32) { r.script, r.EndTokens = answers, []int32{endOfScript} }

// Why a sample ended.
const (
	finishStop   = "stop"
	finishEOS    = "eos"
	finishLength = "length"
)

// A Sample is one answer. Its tokens are those that give any of its text: not an end token, nor those of a stop.
type Sample struct {
	Text                       string
	IDs                        []int32
	LogProbs, SamplingLogProbs []float32
	Entropies                  []float32
	Finish                     string
	Captures                   []hooks.Result
	Reasoning                  *reasoning.Reader // at the end of the text
}

// Generate batches continuously: each step takes a token of every running branch, and fills what
// room is left with new prompts. It calls done as each request completes.
func (r *Runner) Generate(ctx context.Context, requests []Request, rescore Rescore, done func(index int, samples []Sample) error) error {
	return withCompanions(requests, nil, func(followers []*follower) error {
		return serve(r, requests, r.requestDemand, done, func(pending []Request, indices []int32, done func(int, []Sample) error) error {
			return r.generate(ctx, pending, followers, func(lists []Shortlist) error {
				for i := range lists {
					lists[i].Request = int(indices[lists[i].Request])
				}
				return rescore(lists)
			}, done)
		})
	})
}

// CheckRequest reports whether at least one of a request's samples fits in memory.
func (r *Runner) CheckRequest(request *Request) error { return r.check(r.requestDemand(request)) }

func (r *Runner) requestDemand(request *Request) demand {
	d := r.demandOf(request.Edits, request.Captures, len(request.Source), len(request.Prompt)+request.MaxTokens)
	shared, each := r.pagesNeeded(request)
	d.pages, d.totalPages = shared+each, min(shared+len(request.Seeds)*each, mostPages)
	// An answer may end at once.
	d.hostBytes = int64(len(request.Seeds)+1) * resultBytes(request.Captures, len(request.Source), len(request.Prompt))
	return d
}

// mostCaptured is the host memory that so many of a request's samples capture if they run to their longest.
func (r *Request) mostCaptured(samples int) int64 {
	return int64(samples) * resultBytes(r.Captures, len(r.Source), len(r.Prompt)+r.MaxTokens)
}

// pagesNeeded is the most pages that a request's samples hold together, and that each adds.
// Reserving them before it starts means that no sequence is ever put aside for lack of memory.
func (r *Runner) pagesNeeded(request *Request) (shared, each int) {
	longest := len(request.Prompt) + request.MaxTokens
	shared = len(request.Prompt) / kernels.PageSize
	if decoder := r.model.Decoder; decoder.IsLong(longest) != decoder.IsLong(len(request.Prompt)) {
		shared = 0 // each sample starts again when it becomes long
	}
	// A page being copied is held twice until the step has run.
	each = kvcache.PagesFor(longest) - shared + 1
	return shared + kvcache.PagesFor(len(request.Source)), each
}
