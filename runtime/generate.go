package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/sampler"
	"lmx/runtime/internal/scheduler"
)

// A GenerateRequest asks for one or more continuations of a prompt.
type GenerateRequest struct {
	Prompt    Input
	MaxTokens int
	// Stop ends an answer where any of these first appears in its text, even inside a token.
	Stop []string
	// SplitThinking tells a reasoning model's thinking from its answer. Stop is then sought only in the answer.
	SplitThinking bool

	// Sampling applies Temperature, then TopK, then TopP. A Temperature of 0 is greedy, and a
	// TopK or TopP of 0 keeps every token. The checkpoint's own sampling settings are never used.
	Temperature float64
	TopK        int
	TopP        float64
	// Seeds has one seed for each sample. With none, there is one sample, with seed 0.
	Seeds []uint64
	// Guide, if set, rescores the likeliest tokens before sampling.
	Guide      *Guide
	Companions []Companion

	IgnoreEOS bool // treat end tokens as any others
	Entropies bool // fill in each Generation's Entropies
	Edits     []Edit
	Captures  []Capture

	// Watch, if set, is given the answer's text so far after each token, less what a stop may yet cut. It needs a single sample.
	Watch func(text string)
}

// A Generation is one answer.
type Generation struct {
	Text string // up to the stop, and not trimmed
	// IDs are the tokens that begin before the stop or end token. There may be none.
	IDs              []int32
	LogProbs         []float32 // of each token under the model itself
	SamplingLogProbs []float32 // after any guide, temperature and truncation
	Entropies        []float32 // in nats, of the model's own distribution in each token's place
	Finish           string    // "stop", "eos" or "length"
	Captures         []Activations
	Reasoning        *Reasoning // with SplitThinking
}

// Generate answers all the requests, and calls done with each one's samples as it completes, in
// any order. An error from done ends the call.
func (m *Model) Generate(ctx context.Context, requests []GenerateRequest, done func(index int, samples []Generation) error) error {
	if err := m.needs(nn.Generation, "generate"); err != nil {
		return err
	}
	prepared, err := prepareAll(requests, m.prepareGeneration)
	if err != nil {
		return err
	}
	if err := checkSameCompanions(prepared); err != nil {
		return err
	}
	if m.device.dry != nil {
		m.script(ctx, requests, prepared)
	}
	defer m.countTokens()
	for i := 0; len(requests) > 0 && i < len(requests[0].Companions); i++ {
		defer cmp.Or(requests[0].Companions[i].Model, m).countTokens()
	}
	guide := func(lists []scheduler.Shortlist) error { return rescore(ctx, requests, lists) }
	return m.runner.Generate(ctx, prepared, guide, func(index int, samples []scheduler.Sample) error {
		generations := make([]Generation, len(samples))
		for i, s := range samples {
			generations[i] = Generation{
				s.Text, s.IDs, s.LogProbs, s.SamplingLogProbs, s.Entropies, s.Finish, activations(s.Captures),
				splitReasoning(s.Reasoning, s.Text, len(prepared[index].Prompt)+len(s.IDs)),
			}
		}
		return done(index, generations)
	})
}

func (r *GenerateRequest) check() error {
	switch {
	case r.MaxTokens < 1:
		return fmt.Errorf("the most tokens to generate is %d; it must be at least 1", r.MaxTokens)
	case !(r.Temperature >= 0) || math.IsInf(r.Temperature, 0):
		return fmt.Errorf("the temperature is %g; use 0 for greedy, or a number above it", r.Temperature)
	case r.TopK < 0:
		return fmt.Errorf("top-k is %d; use 1 or more, or 0 to keep every token", r.TopK)
	case !(r.TopP >= 0 && r.TopP <= 1):
		return fmt.Errorf("top-p is %g; it must be from 0 to 1", r.TopP)
	case r.Watch != nil && len(r.Seeds) > 1:
		return fmt.Errorf("one answer can be watched, not %d", len(r.Seeds))
	case slices.Contains(r.Stop, ""):
		return errors.New("a stop string is empty, which would end every answer at once")
	case len(r.Stop) > 0 && r.Prompt.tokenizer == nil:
		return errors.New("stop strings need a prompt that came from the Tokenizer")
	case r.SplitThinking && r.Prompt.tokenizer == nil:
		return errors.New("splitting the thinking needs a prompt that came from the Tokenizer")
	}
	return nil
}

func (m *Model) prepareGeneration(r *GenerateRequest) (prepared scheduler.Request, err error) {
	if err := errors.Join(r.check(), m.checkIDs(r.Prompt.IDs, "prompt")); err != nil {
		return prepared, err
	}
	prepared = scheduler.Request{
		Prompt: r.Prompt.IDs, MaxTokens: r.MaxTokens, Seeds: r.Seeds, Tokenizer: r.Prompt.tokenizer, Stops: r.Stop, Entropies: r.Entropies,
		Sampling: sampler.Settings{Temperature: r.Temperature, TopK: r.TopK, TopP: r.TopP}, Watch: r.Watch,
	}
	if prepared.Shortlist, err = m.shortlist(r); err != nil {
		return prepared, err
	}
	if m.net.Encoder != nil {
		prepared.Source, prepared.Prompt = r.Prompt.IDs, []int32{m.net.DecoderStart}
	}
	if room := m.net.Context - len(prepared.Prompt); r.MaxTokens > room {
		return prepared, fmt.Errorf("a prompt of %d tokens leaves room for %d more in the context of %s, which is %d, but up to %d are to be generated; shorten the prompt or generate fewer",
			len(prepared.Prompt), room, m.checkpoint.source, m.net.Context, r.MaxTokens)
	}
	if len(r.Seeds) == 0 {
		prepared.Seeds = []uint64{0}
	}
	if !r.IgnoreEOS {
		prepared.EndTokens = m.net.EndTokens
	}
	l := lengths{source: len(prepared.Source), prompt: len(prepared.Prompt), total: hooks.Open}
	if l.companions, err = m.prepareCompanions(r, &prepared); err != nil {
		return prepared, err
	}
	if r.SplitThinking {
		err = m.resolveWhileThinking(r, l, &prepared)
	} else {
		prepared.Edits, prepared.Captures, err = resolveHooks(m.net, l, l.prompt+r.MaxTokens, r.Edits, r.Captures)
	}
	if err != nil {
		return prepared, err
	}
	return prepared, cmp.Or(m.device.checkFormulas(prepared.Edits, prepared.Captures), m.runner.CheckRequest(&prepared))
}
