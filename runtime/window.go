package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lmx/runtime/tensor"
)

// scoreWindows runs each window as a request of its own, and joins their scores.
func (m *Model) scoreWindows(ctx context.Context, requests []ScoreRequest, done func(int, Score) error) error {
	joined := joins{}
	windows, err := prepareAll(requests, func(r *ScoreRequest) ([]ScoreRequest, error) { return m.windows(r, joined) })
	if err != nil {
		return err
	}
	type place struct{ request, window int }
	var places []place
	scores, left := make([][]Score, len(requests)), make([]int, len(requests))
	for request, list := range windows {
		scores[request], left[request] = make([]Score, len(list)), len(list)
		for window := range list {
			places = append(places, place{request, window})
		}
	}
	var doneErr error
	err = m.Score(ctx, slices.Concat(windows...), func(index int, score Score) error {
		at := places[index]
		scores[at.request][at.window] = score
		if left[at.request]--; left[at.request] == 0 {
			doneErr, scores[at.request] = done(at.request, joinScores(scores[at.request])), nil
		}
		return doneErr
	})
	if refused, ok := errors.AsType[*RequestError](err); ok && doneErr == nil {
		return &RequestError{places[refused.Index].request, refused.Err}
	}
	return err
}

// windows cuts a request as transformers' guide to perplexity does.
func (m *Model) windows(r *ScoreRequest, joined joins) (windows []ScoreRequest, _ error) {
	if r.Window == 0 && r.Stride == 0 {
		return []ScoreRequest{*r}, nil
	}
	if err := m.checkWindow(r); err != nil {
		return nil, err
	}
	whole, err := m.scoredTokens(r, joined)
	if err != nil {
		return nil, err
	}
	tokens, scored := whole.Tokens, whole.Prompt
	for begin := 0; scored < len(tokens); begin += cmp.Or(r.Stride, r.Window/2) {
		first, end := max(scored, begin+1), min(begin+r.Window, len(tokens))
		if first < end {
			prompt := slices.Clone(tokens[begin:first])
			if r.Prompt.start.isWanted {
				prompt[0] = r.Prompt.start.token
			}
			windows = append(windows, ScoreRequest{
				Prompt: Input{IDs: prompt}, ContinuationIDs: tokens[first:end], Edits: r.Edits, Top: r.Top, Divergence: r.Divergence, Greedy: r.Greedy,
			})
		}
		scored = max(scored, end)
	}
	if windows == nil {
		return nil, errors.New("no window has a token to score; give a continuation, or a stride less than the window")
	}
	return windows, nil
}

func (m *Model) checkWindow(r *ScoreRequest) error {
	switch {
	case m.net.Encoder != nil:
		return errors.New("an encoder-decoder cannot score in windows")
	case r.Window < 2 || r.Window > m.net.Context:
		return fmt.Errorf("the window is %d tokens; use 2 to %d, the context of %s", r.Window, m.net.Context, m.checkpoint.source)
	case r.Stride < 0 || r.Stride > r.Window:
		return fmt.Errorf("the stride is %d tokens; use 1 to %d, the window", r.Stride, r.Window)
	case len(r.Captures) > 0:
		return errors.New("a token may lie in several windows, so they take no captures")
	case slices.ContainsFunc(r.Edits, func(e Edit) bool {
		return e.Position != All || e.From != nil && len(e.From.Tokens) != 1 || e.Formula != nil && e.Formula.Tensor != nil && e.Formula.Tensor.Shape().Has(tensor.Token)
	}):
		return fmt.Errorf("in windows, an edit must do the same to every token: use the position %s, and one token's vectors", All)
	}
	return nil
}

func joinScores(scores []Score) Score {
	whole := scores[0]
	for _, s := range scores[1:] {
		whole.IDs, whole.LogProbs, whole.Top = append(whole.IDs, s.IDs...), append(whole.LogProbs, s.LogProbs...), append(whole.Top, s.Top...)
		whole.UneditedLogProbs, whole.KL = append(whole.UneditedLogProbs, s.UneditedLogProbs...), append(whole.KL, s.KL...)
		whole.IsGreedy = whole.IsGreedy && s.IsGreedy
	}
	return whole
}
