package scheduler

import (
	"context"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/sampler"
)

// An order is a request whose samples are being collected.
type order struct {
	*Request
	index             int
	digests           []hooks.Digest // of the edits
	results           []Sample
	started, finished int
}

// A job is as many of an order's samples as run together: all of them, unless they are very many.
type job struct {
	*order
	open        int
	reserved    int
	sourcePages []int32
}

// A generation is one call of Generate.
type generation struct {
	*Runner
	requests  []Request
	rescore   Rescore
	followers []*follower
	done      func(int, []Sample) error

	next     int    // the first request not yet begun
	waiting  *order // begun, with samples left to start
	branches []*branch
	open     int // samples in those branches
	reserved int // pages

	captureBytes int64 // the most that the open samples will capture

	decode, encode step

	// What one step works with, kept for its memory.
	choosing, running, ended, followed []*branch
	rows                               []int32
	pending                            []sampler.Pending
	choices                            [][]sampler.Choice
}

func (r *Runner) generate(ctx context.Context, requests []Request, followers []*follower, rescore Rescore, done func(index int, samples []Sample) error) error {
	r.begin()
	g := &generation{Runner: r, requests: requests, followers: followers, rescore: rescore, done: done, decode: r.newStep(r.model.Decoder), encode: r.newStep(r.model.Encoder)}
	g.decode.companions, g.decode.companionRows = map[string]kernels.Tensor{}, map[int]int32{}
	for _, f := range followers {
		f.start()
	}
	for len(g.branches) > 0 || g.waiting != nil || g.next < len(requests) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := g.step(); err != nil {
			return err
		}
	}
	return nil
}

func (g *generation) step() error {
	g.decode.reset()
	g.encode.reset()
	clear(g.decode.companionRows)
	g.followed = g.followed[:0]
	g.choosing, g.rows, g.pending, g.choices = g.choosing[:0], g.rows[:0], g.pending[:0], g.choices[:0]
	for i := 0; !g.decode.full() && (i < len(g.branches) || g.admit()); i++ {
		b := g.branches[i]
		if g.schedule(b); b.computed == len(b.tokens) && b.finish == "" {
			g.choosing, g.rows = append(g.choosing, b), append(g.rows, int32(g.decode.rows-1))
		}
		if b.computed == len(b.tokens) && len(g.followers) > 0 {
			g.decode.companionRows[g.decode.rows-1], g.followed = int32(len(g.followed)), append(g.followed, b)
		}
	}
	for i, f := range g.followers {
		if err := f.follow(g.followed, i); err != nil {
			return err
		}
		g.decode.companions[f.name] = f.logits
	}

	if g.encode.rows > 0 {
		if _, err := g.run(&g.encode); err != nil {
			return err
		}
	}
	if err := g.claimSlot(); err != nil {
		return err
	}
	g.decode.readOnly(g.rows)
	states, err := g.record(&g.decode)
	if err != nil {
		return err
	}

	if err := g.eachLogits(states, g.rows, g.startChoosing); err != nil {
		return err
	}
	g.fillSlot()
	// The step's one wait, which brings back its tokens and its captures.
	if err := g.complete(&g.decode); err != nil {
		return err
	}
	for _, pending := range g.pending {
		if g.choices, err = pending.Finish(g.pass, g.choices); err != nil {
			return err
		}
	}
	if err := g.guide(g.choosing, g.choices); err != nil {
		return err
	}
	return g.advance(g.choosing, g.choices)
}

// startChoosing has the device choose the next tokens of the branches from choosing[first] on, one for each row of logits.
func (g *generation) startChoosing(first int, logits kernels.Tensor) error {
	asked := nn.HostSlice[sampler.Row](g.pass, logits.Rows)
	for i, b := range g.choosing[first:][:logits.Rows] {
		asked[i] = sampler.Row{Settings: b.Sampling, Uniforms: b.uniforms(g.pass), Entropy: b.Entropies, Shortlist: b.Shortlist}
	}
	g.pending = append(g.pending, sampler.Start(g.pass, logits, asked))
	return g.pass.Run()
}

// admit starts a branch for the next samples, if there is room for all that they may grow into.
func (g *generation) admit() bool {
	if g.waiting == nil && g.next < len(g.requests) {
		request := &g.requests[g.next]
		g.waiting = &order{Request: request, index: g.next, digests: digests(request.Edits), results: make([]Sample, len(request.Seeds))}
		g.next++
	}
	o := g.waiting
	if o == nil {
		return false
	}
	// Samples share branches, so it takes more samples than rows to fill a batch.
	mostOpen := 2 * g.batchTokens
	shared, each := g.pagesNeeded(o.Request)
	count := min(len(o.Seeds)-o.started, mostOpen, (g.pool.Limit()-shared)/each)
	for i, f := range g.followers {
		mostOpen, count = min(mostOpen, f.logits.Rows), min(count, f.mostSamples(o.companion(i)))
	}
	j := &job{order: o, open: count, reserved: shared + count*each}
	encoderFull := g.encode.full() || g.encode.rows > 0 && g.encode.rows+len(o.Source) > g.batchTokens
	hostFull := g.open > 0 && g.captureBytes+o.mostCaptured(count) > g.limits.hostBytes
	if g.open+count > mostOpen || g.reserved+j.reserved > g.pool.Limit() || encoderFull || hostFull {
		return false
	}
	for i, f := range g.followers {
		if f.reserved+f.pagesOf(o.companion(i), count) > f.pool.Limit() {
			return false
		}
	}
	g.open, g.reserved, g.captureBytes = g.open+count, g.reserved+j.reserved, g.captureBytes+o.mostCaptured(count)
	g.pool.KeepAtLeast(2 * kvcache.PagesFor(len(o.Prompt)))

	b := &branch{job: j, Edits: o.Edits, Captures: o.Captures, tokens: slices.Clone(o.Prompt), seen: make([][]hooks.Token, len(o.Captures))}
	b.startReasoning()
	for i, f := range g.followers {
		b.companions = append(b.companions, f.admit(o.companion(i), count))
	}
	for range count {
		b.samples = append(b.samples, o.started)
		o.started++
	}
	if o.started == len(o.Seeds) {
		g.waiting = nil
	}
	if o.Tokenizer != nil {
		b.answer.stream = o.Tokenizer.NewStream(o.Prompt)
	}
	if len(o.Source) > 0 {
		j.sourcePages = g.pool.Extend(nil, len(o.Source))
		g.encode.add(nn.Segment{IDs: o.Source, Pages: j.sourcePages}, o.Edits)
		g.encode.watch(o.Captures, b.seen, 0)
	}
	g.branches = append(g.branches, b)
	return true
}

// schedule puts as many of a branch's uncomputed tokens in the step as fit.
func (g *generation) schedule(b *branch) {
	if long := g.model.Decoder.IsLong(len(b.tokens)); long != b.long {
		g.pool.Release(b.pages...)
		b.pages, b.computed, b.long = nil, 0, long
	}
	// An encoder-decoder's pages depend on its source too, so they are not shared between requests.
	shares := len(b.Source) == 0
	if b.computed == 0 && shares {
		match := g.pool.Match(g.identifyFirst(b, b.reusable()))
		b.pages, b.computed = match.Pages, len(match.Pages)*kernels.PageSize+match.PartialTokens
		if match.PartialTokens > 0 {
			b.pages = append(b.pages, g.decode.copyPage(g.pool, match.Partial))
		}
	} else if last := len(b.pages) - 1; b.computed%kernels.PageSize != 0 && g.pool.Shared(b.pages[last]) {
		b.pages[last] = g.decode.copyPage(g.pool, b.pages[last])
	}

	start := b.computed
	end := g.decode.fit(start, len(b.tokens), b.Edits, func(end int) int64 { return g.decode.ofCaptures(b.Captures, max(start, b.captured), end) })
	b.pages = g.pool.Extend(b.pages, end)
	g.decode.add(nn.Segment{
		IDs: b.tokens[start:end], Before: b.tokens[:start], Start: start, Pages: b.pages, Long: b.long,
		SourcePages: b.sourcePages, SourceLength: len(b.Source),
	}, b.Edits)
	g.decode.watch(b.Captures, b.seen, b.captured)
	b.computed, b.captured = end, max(b.captured, end)

	if shares && start < len(b.Prompt) {
		published := len(b.Prompt)
		if end < published {
			published = end - end%kernels.PageSize
		}
		g.pool.Publish(g.identifyFirst(b, published), b.pages)
	}
}

func (g *generation) identifyFirst(b *branch, count int) []kvcache.Token {
	return g.identify(b.tokens[:count], b.Edits, b.digests, false, b.long)
}

// advance replaces each branch that chose by its successors, and retires those that are done.
func (g *generation) advance(choosing []*branch, choices [][]sampler.Choice) error {
	g.running, g.ended = g.running[:0], g.ended[:0]
	for _, b := range g.branches {
		if len(choosing) > 0 && choosing[0] == b {
			g.running, choosing, choices = b.split(g.running, g.pool, choices[0]), choosing[1:], choices[1:]
		} else {
			g.running = append(g.running, b)
		}
	}
	g.branches = g.branches[:0]
	for _, b := range g.running {
		if !b.done() {
			g.branches = append(g.branches, b)
			continue
		}
		g.ended = append(g.ended, b)
		g.fetchBuffered(b, func(c *hooks.Capture, token *hooks.Token) bool { return c.Keeps(token.Position, len(b.tokens)) })
	}
	if err := g.pass.Wait(); err != nil {
		return err
	}
	for _, b := range g.ended {
		if err := g.retire(b); err != nil {
			return err
		}
	}
	return nil
}

func (g *generation) retire(b *branch) error {
	g.pool.Release(b.pages...)
	for _, sample := range b.samples {
		b.results[sample] = b.sample()
	}
	g.open -= len(b.samples)
	g.captureBytes -= b.mostCaptured(len(b.samples))
	b.finished += len(b.samples)
	if b.open -= len(b.samples); b.open == 0 {
		g.pool.Release(b.sourcePages...)
		g.reserved -= b.reserved
	}
	for i, f := range g.followers {
		f.retire(b.companions[i], b.open == 0)
	}
	if b.finished == len(b.Seeds) {
		return g.done(b.index, b.results)
	}
	return nil
}
