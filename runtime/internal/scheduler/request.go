package scheduler

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/sampler"
	"lmx/runtime/internal/tokenizer"
)

// A Request asks for samples that continue one prompt.
type Request struct {
	Source    []int32 // for the encoder of an encoder-decoder
	Prompt    []int32 // for the decoder; not empty
	MaxTokens int     // at least 1
	Sampling  sampler.Settings
	Shortlist int // if not 0, so many likeliest tokens are rescored before one is chosen
	Entropies bool
	Seeds     []uint64 // one for each sample
	EndTokens []int32
	Tokenizer *tokenizer.Tokenizer // nil gives no text
	Stops     []string
	Edits     []hooks.Edit
	Captures  []hooks.Capture
}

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
}

// CheckRequest reports whether at least one of a request's samples fits in memory.
func (r *Runner) CheckRequest(request *Request) error {
	shared, each := r.pagesNeeded(request)
	return r.fits(shared + each)
}

// pagesNeeded is the most pages that a request's samples hold together, and that each adds.
// Reserving them before it starts means that no sequence is ever put aside for lack of memory.
func (r *Runner) pagesNeeded(request *Request) (shared, each int) {
	longest := len(request.Prompt) + request.MaxTokens
	shared = len(request.Prompt) / kernels.PageSize
	if rope := r.model.Decoder.Rope; rope.IsLong(longest) != rope.IsLong(len(request.Prompt)) {
		shared = 0 // each sample starts again when it becomes long
	}
	// A page being copied is held twice until the step has run.
	each = kvcache.PagesFor(longest) - shared + 1
	return shared + kvcache.PagesFor(len(request.Source)), each
}
