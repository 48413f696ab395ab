package scheduler

import (
	"cmp"
	"context"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
)

// A wave is the requests that are planned together. These bound what one holds.
const (
	waveRequests = 1 << 13
	waveBytes    = 256 << 20 // of states on the host
)

// A ScoreRequest asks how likely the end of a sequence is, given its start.
type ScoreRequest struct {
	Source     []int32 // for the encoder of an encoder-decoder
	Tokens     []int32 // the prompt, then the continuation
	Prompt     int     // how many are the prompt's; at least 1
	Edits      []hooks.Edit
	Captures   []hooks.Capture
	Top        int  // with no continuation, of the token that would come next
	Divergence bool // compare with the model without the edits
}

// A Score has an element for each token of the continuation.
type Score struct {
	LogProbs         []float32
	Top              [][]Candidate
	UneditedLogProbs []float32
	KL               []float32
	Captures         []hooks.Result
}

// asked is how many next-token distributions the request reads, from the prompt's last token on.
func (r *ScoreRequest) asked() int { return max(len(r.Tokens)-r.Prompt, min(r.Top, 1)) }

// scorePages is the most pages that a request takes: for itself, for its unedited twin and for the
// base that it may enter from, each with a page being copied and one where it forks from others.
func scorePages(request *ScoreRequest) int {
	runs := 1
	if len(request.Edits) > 0 {
		runs = 3
	}
	return runs * (kvcache.PagesFor(len(request.Source)) + kvcache.PagesFor(len(request.Tokens)) + 2)
}

// sharedPages is how many of those a request finds in the tree, after the one that is sorted before it.
func (r *Runner) sharedPages(before, request *ScoreRequest) int {
	decoder := r.model.Decoder
	if before == nil || len(before.Edits)+len(request.Edits) > 0 || !slices.Equal(before.Source, request.Source) ||
		decoder.IsLong(len(before.Tokens)) != decoder.IsLong(len(request.Tokens)) {
		return 0
	}
	common := 0
	for common < min(len(before.Tokens), len(request.Tokens))-1 && before.Tokens[common] == request.Tokens[common] {
		common++
	}
	return common / kernels.PageSize
}

// CheckScore reports whether a request fits in memory.
func (r *Runner) CheckScore(request *ScoreRequest) error { return r.check(r.scoreDemand(request)) }

func (r *Runner) scoreDemand(request *ScoreRequest) demand {
	d := r.demandOf(request.Edits, request.Captures, len(request.Source), len(request.Tokens))
	d.pages, d.totalPages = scorePages(request), scorePages(request)
	if len(request.Edits) > 0 { // its base may save a state at every layer, and it is uploaded again
		d.stepBytes += int64((len(r.model.Decoder.Blocks) + inputWeight) * 4 * r.model.Decoder.Width())
	}
	return d
}

// hostBytes bounds the states that a request keeps until its wave ends.
func (r *Runner) hostBytes(request *ScoreRequest) int64 {
	first := len(request.Tokens)
	for i := range request.Edits {
		first = min(first, request.Edits[i].First, request.Prompt-1)
	}
	return 4*3*int64(len(request.Tokens)-first)*int64(r.model.Decoder.Width()) + resultBytes(request.Captures, len(request.Source), len(request.Tokens))
}

// Score computes every token that requests have in common once, and calls done as each completes.
func (r *Runner) Score(ctx context.Context, requests []ScoreRequest, done func(int, Score) error) error {
	return serve(r, requests, r.scoreDemand, done, func(pending []ScoreRequest, _ []int32, done func(int, Score) error) error {
		return r.score(ctx, pending, done)
	})
}

func (r *Runner) score(ctx context.Context, requests []ScoreRequest, done func(int, Score) error) error {
	order := upTo(len(requests))
	slices.SortStableFunc(order, func(a, b int32) int {
		return cmp.Or(slices.Compare(requests[a].Source, requests[b].Source), slices.Compare(requests[a].Tokens, requests[b].Tokens))
	})
	for len(order) > 0 {
		r.begin()
		var wave []*scoring
		size := r.waveSize(requests, order)
		for _, index := range order[:size] {
			wave = append(wave, r.scorings(&requests[index], func(score Score) error { return done(int(index), score) })...)
		}
		order = order[size:]
		if err := r.scoreWave(ctx, wave); err != nil {
			return err
		}
	}
	return nil
}

// waveSize is how many of the sorted requests run together. Waves share nothing, so one that is
// full ends where its later half has least in common with what follows.
func (r *Runner) waveSize(requests []ScoreRequest, order []int32) int {
	var shared []int // by each request with the one before it
	var before *ScoreRequest
	// Requests that share a token capture it in one step, so a wave's captures must fit in one.
	pages, bytes, mostBytes := 0, int64(0), min(waveBytes, r.limits.stepBytes)
	for count, index := range order {
		request := &requests[index]
		shared = append(shared, r.sharedPages(before, request))
		pages, bytes, before = pages+scorePages(request)-shared[count], bytes+r.hostBytes(request), request
		if count > 0 && (count == waveRequests || pages > r.pool.Limit() || bytes > mostBytes) {
			least := slices.Min(shared[(count+1)/2:])
			for shared[count] > least {
				count--
			}
			return count
		}
	}
	return len(order)
}

// A scoring is one sequence's way through the decoder.
type scoring struct {
	ScoreRequest
	digests      []hooks.Digest
	source, keys []kvcache.Token // keys are the tokens that go in: not the last, unless it is captured

	score  Score
	seen   [][]hooks.Token
	finish func() error

	// A scoring that enters above the first layer starts at position from, with its base's pages and states.
	base        *scoring
	layer, from int
	keep        bool    // others enter from this one
	pages       []int32 // held for them
}

func (r *Runner) newScoring(request ScoreRequest) *scoring {
	// Edits at different points commute, and in order of depth two lists show where they part.
	request.Edits = slices.Clone(request.Edits)
	layers := len(r.model.Decoder.Blocks)
	slices.SortStableFunc(request.Edits, func(a, b hooks.Edit) int { return a.Depth(layers) - b.Depth(layers) })

	length := len(request.Tokens)
	s := &scoring{ScoreRequest: request, digests: digests(request.Edits), seen: make([][]hooks.Token, len(request.Captures))}
	fed := s.Prompt - 1 + s.asked()
	if fed == 0 || slices.ContainsFunc(s.Captures, func(c hooks.Capture) bool { return !c.Encoder && c.Keeps(length-1, length) }) {
		fed = length
	}
	s.source = r.identify(s.Source, s.Edits, s.digests, true, false)
	s.keys = r.identify(s.Tokens[:fed], s.Edits, s.digests, false, r.model.Decoder.IsLong(length))
	s.score.LogProbs = make([]float32, length-s.Prompt)
	for i := 0; s.Top > 0 && i < s.asked(); i++ {
		s.score.Top = append(s.score.Top, make([]Candidate, 0, s.Top))
	}
	return s
}

// scorings returns a request's scoring, and its unedited twin's if it has one.
func (r *Runner) scorings(request *ScoreRequest, done func(Score) error) []*scoring {
	deliver := func(s *scoring) error {
		s.score.Captures = finishCaptures(request.Captures, s.seen, len(s.Source), len(s.Tokens))
		score := s.score
		s.score, s.seen = Score{}, nil
		return done(score)
	}
	if !request.Divergence || len(request.Edits) == 0 || request.Prompt == len(request.Tokens) {
		s := r.newScoring(*request)
		s.finish = func() error {
			if request.Divergence {
				s.score.UneditedLogProbs, s.score.KL = slices.Clone(s.score.LogProbs), make([]float32, len(s.score.LogProbs))
			}
			return deliver(s)
		}
		return []*scoring{s}
	}

	// Both keep their final states, which are small, and the two distributions are made side by side at the end.
	final := hooks.Capture{
		Site: hooks.FinalNorm, Layers: []int{0}, Width: r.model.Decoder.Width(), First: request.Prompt - 1, End: len(request.Tokens) - 1,
	}
	if slices.ContainsFunc(request.Edits, func(e hooks.Edit) bool { return e.Site == hooks.Logits && e.Formula != nil }) {
		final.Site, final.Width = hooks.Logits, r.model.Outputs() // a formula cannot be applied again without its pass
	}
	withStates := *request
	withStates.Captures = append(slices.Clip(request.Captures), final)
	edited := r.newScoring(withStates)
	plain := r.newScoring(ScoreRequest{Source: request.Source, Tokens: request.Tokens, Prompt: request.Prompt, Captures: []hooks.Capture{final}})
	running := 2
	edited.finish = func() error {
		if running--; running > 0 {
			return nil
		}
		edited.score.UneditedLogProbs = plain.score.LogProbs
		p, q := plain.seen[0], edited.seen[len(request.Captures)]
		most := int(max(1, r.limits.stepBytes/int64(2*inputWeight*4*final.Width)))
		for first := 0; first < len(p); first += most {
			end := min(first+most, len(p))
			divergences, err := r.divergences(final.Site, p[first:end], q[first:end], request.Edits)
			if err != nil {
				return err
			}
			edited.score.KL = append(edited.score.KL, divergences...)
		}
		return deliver(edited)
	}
	plain.finish = edited.finish
	return []*scoring{edited, plain}
}

// scoreWave runs the scorings that start from tokens, and then those that enter at each layer.
func (r *Runner) scoreWave(ctx context.Context, wave []*scoring) error {
	exit, bases := r.planExit(wave), r.planEntries(wave)
	byLayer := make([][]*scoring, len(r.model.Decoder.Blocks))
	for _, s := range append(wave, bases...) {
		byLayer[s.layer] = append(byLayer[s.layer], s)
	}
	for layer, scorings := range byLayer {
		if err := r.walk(ctx, scorings, layer, exit); err != nil {
			return err
		}
	}
	for _, base := range bases {
		r.pool.Release(base.pages...)
	}
	return nil
}
