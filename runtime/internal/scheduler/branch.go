package scheduler

import (
	"slices"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/sampler"
)

// A branch is the samples of one request that have chosen the same tokens so far.
type branch struct {
	*job
	samples []int // indices into the request's seeds
	// These stand for the request's. Where a hook's tokens depend on the answer, each branch has its own.
	Edits    []hooks.Edit
	Captures []hooks.Capture

	tokens   []int32 // the prompt, then the answer
	computed int     // how many have their keys and values in pages
	captured int     // how many the captures have been offered
	pages    []int32
	long     bool // the pages were turned at LongRoPE's long frequencies

	companions []*branch     // the same answer after each companion's prompt
	pool       *kvcache.Pool // of a companion's pages

	choices []sampler.Choice
	answer  answer
	seen    [][]hooks.Token
	finish  string // once set, the branch lives only to capture its last token
}

func (b *branch) uniforms(p *nn.Pass) []float32 {
	uniforms := nn.HostSlice[float32](p, len(b.samples))
	for i, sample := range b.samples {
		uniforms[i] = sampler.Uniform(b.Seeds[sample], len(b.choices))
	}
	return uniforms
}

// split appends a branch for each token that the samples chose, with that token taken.
func (b *branch) split(to []*branch, pool *kvcache.Pool, choices []sampler.Choice) []*branch {
	for i := 0; b.script != nil && i < len(choices); i++ {
		choices[i].Token = endOfScript
		if answer := b.script[b.samples[i]%len(b.script)]; len(b.choices) < len(answer) {
			choices[i].Token = answer[len(b.choices)]
		}
	}
	if !slices.ContainsFunc(choices, func(c sampler.Choice) bool { return c.Token != choices[0].Token }) {
		b.take(choices[0])
		return append(to, b)
	}
	var distinct []sampler.Choice
	choosers := map[int32][]int{}
	for i, choice := range choices {
		if choosers[choice.Token] == nil {
			distinct = append(distinct, choice)
		}
		choosers[choice.Token] = append(choosers[choice.Token], b.samples[i])
	}
	branches := []*branch{b}
	for range distinct[1:] {
		branches = append(branches, b.fork(pool))
	}
	for i, choice := range distinct {
		branches[i].samples = choosers[choice.Token]
		branches[i].take(choice)
	}
	return append(to, branches...)
}

func (b *branch) fork(pool *kvcache.Pool) *branch {
	twin := *b
	twin.tokens, twin.pages, twin.choices = slices.Clone(b.tokens), slices.Clone(b.pages), slices.Clone(b.choices)
	twin.answer = b.answer.clone()
	twin.copyHooks()
	twin.seen = make([][]hooks.Token, len(b.seen))
	for i := range b.seen {
		twin.seen[i] = slices.Clone(b.seen[i])
	}
	twin.companions = nil
	for _, c := range b.companions {
		twin.companions = append(twin.companions, c.fork(c.pool))
	}
	pool.Hold(b.pages...)
	return &twin
}

// startReasoning gives the branch its own reader and hooks, if the request has a reader.
func (b *branch) startReasoning() {
	if b.Reasoning != nil {
		b.answer.reasoning = new(*b.Reasoning)
		b.copyHooks()
		b.placeHooks()
	}
}

func (b *branch) copyHooks() {
	if b.Reasoning != nil {
		b.Edits, b.Captures = slices.Clone(b.Edits), slices.Clone(b.Captures)
	}
}

func (b *branch) placeHooks() {
	if b.Reasoning != nil {
		b.answer.reasoning.Place(b.Parts, b.Edits, b.Captures)
	}
}

// reserveCapacity lets the branch's lists take its longest answer, so that later steps allocate nothing.
// They are small beside the pages that it has reserved.
func (b *branch) reserveCapacity() {
	left := b.MaxTokens - len(b.choices)
	b.tokens, b.choices, b.answer.starts = slices.Grow(b.tokens, left), slices.Grow(b.choices, left), slices.Grow(b.answer.starts, left)
	b.pages = slices.Grow(b.pages, kvcache.PagesFor(len(b.tokens)+left)-len(b.pages))
}

func (b *branch) take(choice sampler.Choice) {
	b.reserveCapacity()
	if slices.Contains(b.EndTokens, choice.Token) {
		b.finish = finishEOS
	} else {
		b.tokens, b.choices = append(b.tokens, choice.Token), append(b.choices, choice)
		if b.answer.push(choice.Token, b.Stops) {
			b.finish = finishStop
		} else if len(b.choices) == b.MaxTokens {
			b.finish = finishLength
		}
	}
	if b.finish != "" && b.finish != finishStop && b.answer.flush(b.Stops) {
		b.finish = finishStop
	}

	if b.Watch != nil {
		b.Watch(b.answer.settledText(b.Stops, b.finish != ""))
	}
	b.placeHooks()
	kept := len(b.answer.starts)
	b.tokens, b.choices = b.tokens[:len(b.Prompt)+kept], b.choices[:kept]
	for i := range b.Captures {
		b.seen[i] = b.Captures[i].Trim(b.seen[i], len(b.Prompt)+b.answer.safeTokens(b.Stops))
	}
}

// done reports whether the branch has ended and no capture waits for its last token to be computed.
func (b *branch) done() bool {
	length := len(b.tokens)
	return b.finish != "" && (b.captured >= length || !slices.ContainsFunc(b.Captures, func(c hooks.Capture) bool {
		return !c.Encoder && c.Keeps(length-1, length)
	}))
}

// reusable is how many tokens may come from the cache. Those captured, and the last, must be computed.
func (b *branch) reusable() int {
	count := len(b.tokens) - 1
	for _, c := range b.Captures {
		if first := max(c.First, b.captured); !c.Encoder && first < c.End {
			count = min(count, first)
		}
	}
	return count
}

func (b *branch) sample() Sample {
	sample := Sample{
		Text: string(b.answer.text), IDs: slices.Clone(b.tokens[len(b.Prompt):]), Finish: b.finish, Reasoning: b.answer.reasoning,
		Captures: finishCaptures(b.Captures, b.seen, len(b.Source), len(b.tokens)),
	}
	sample.LogProbs = b.perToken(func(c sampler.Choice) float32 { return c.LogProb })
	sample.SamplingLogProbs = b.perToken(func(c sampler.Choice) float32 { return c.SamplingLogProb })
	if b.Entropies {
		sample.Entropies = b.perToken(func(c sampler.Choice) float32 { return c.Entropy })
	}
	return sample
}

func (b *branch) perToken(value func(sampler.Choice) float32) []float32 {
	values := slices.Grow([]float32(nil), len(b.choices))
	for _, choice := range b.choices {
		values = append(values, value(choice))
	}
	return values
}
