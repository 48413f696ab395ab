package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
)

// A ScoreRequest asks how likely a continuation of a prompt is.
type ScoreRequest struct {
	Prompt Input
	// Continuation is tokenized together with the prompt's Text, as the model would meet it, and a
	// token that spans the join is the continuation's. A prompt of no tokens stands for the model's
	// start token. After a chat, it is part of the assistant's message, but may close that with an end token.
	// It may be empty, to capture the prompt and no more.
	Continuation string
	// ContinuationIDs, in place of Continuation, follow the prompt's tokens as they are.
	ContinuationIDs []int32
	// MaxTokens, if not 0, scores only so many of the continuation's tokens.
	MaxTokens int
	// Window, if not 0, scores a long text in pieces of so many tokens, which start every Stride tokens: by default, half a window.
	// Each scores the tokens past the end of the one before, but never its own first. Windows take no captures, and only edits at All.
	Window, Stride int

	Edits    []Edit
	Captures []Capture
	// Top asks for this many of the likeliest tokens, up to 256, in the place of each scored one.
	// With no continuation, it asks for those that could follow the prompt.
	Top int
	// Divergence also runs the model without the edits, and compares the two.
	Divergence bool
	// Greedy asks for the Score's IsGreedy.
	Greedy bool
}

// A Candidate is a token and its log-probability.
type Candidate struct {
	ID      int32
	LogProb float32
}

// A Score has an element for each token of the continuation.
type Score struct {
	IDs      []int32
	LogProbs []float32
	Top      [][]Candidate
	IsGreedy bool // with Greedy: each token is the likeliest in its place

	// With Divergence. KL is KL(unedited ‖ edited) over the whole vocabulary, in nats.
	UneditedLogProbs, KL []float32

	Captures []Activations
}

// Score runs all the requests, and calls done as each completes, in any order. An error from done
// ends the call.
//
// What requests have in common is computed once: a prompt for all its continuations, the tokens
// before an edit, and for requests that differ only in their edits, the layers below them.
func (m *Model) Score(ctx context.Context, requests []ScoreRequest, done func(index int, score Score) error) error {
	if err := m.needs(nn.Generation, "score continuations"); err != nil {
		return err
	}
	if slices.ContainsFunc(requests, func(r ScoreRequest) bool { return r.Window != 0 || r.Stride != 0 }) {
		return m.scoreWindows(ctx, requests, done)
	}
	joined := joins{} // a sweep asks for one text many times
	prepared, err := prepareAll(requests, func(r *ScoreRequest) (scheduler.ScoreRequest, error) { return m.prepareScore(r, joined) })
	if err != nil {
		return err
	}
	gradients, err := m.newAttributor(requests, prepared, done)
	if err != nil {
		return err
	}
	defer gradients.close()
	defer m.countTokens()
	err = m.runner.Score(ctx, prepared, func(index int, s scheduler.Score) error {
		score := Score{
			IDs: slices.Clone(prepared[index].Tokens[prepared[index].Prompt:]), LogProbs: s.LogProbs,
			UneditedLogProbs: s.UneditedLogProbs, KL: s.KL, Captures: activations(s.Captures),
		}
		score.IsGreedy = requests[index].Greedy && slices.EqualFunc(s.Top, score.IDs, func(top []scheduler.Candidate, id int32) bool { return top[0].ID == id })
		for i := 0; i < len(s.Top) && requests[index].Top > 0; i++ {
			score.Top = append(score.Top, candidates(s.Top[i]))
		}
		return gradients.add(index, score)
	})
	if err != nil {
		return err
	}
	return gradients.flush()
}

func candidates(list []scheduler.Candidate) []Candidate {
	converted := make([]Candidate, len(list))
	for i, candidate := range list {
		converted[i] = Candidate(candidate)
	}
	return converted
}

func (m *Model) checkTop(top int) error {
	if most := min(kernels.MaxTopK, m.net.Outputs()); top < 0 || top > most {
		return fmt.Errorf("%d likeliest tokens were asked for; ask for 0 to %d", top, most)
	}
	return nil
}

// scoredTokens lays out a request's prompt, and as much of its continuation as is scored.
func (m *Model) scoredTokens(r *ScoreRequest, joined joins) (prepared scheduler.ScoreRequest, err error) {
	if r.MaxTokens < 0 {
		return prepared, fmt.Errorf("the most tokens to score is %d; use 1 or more, or 0 for all", r.MaxTokens)
	}
	if prepared, err = m.layOut(r.Prompt, r.Continuation, r.ContinuationIDs, joined); err != nil {
		return prepared, err
	}
	if r.MaxTokens > 0 && r.MaxTokens < len(prepared.Tokens)-prepared.Prompt {
		prepared.Tokens = prepared.Tokens[:prepared.Prompt+r.MaxTokens]
	}
	return prepared, nil
}

func (m *Model) prepareScore(r *ScoreRequest, joined joins) (prepared scheduler.ScoreRequest, err error) {
	if prepared, err = m.scoredTokens(r, joined); err != nil {
		return prepared, err
	}
	prompt := prepared.Tokens[:prepared.Prompt]
	if m.net.Encoder != nil {
		prompt = prepared.Source
	}
	if err := m.checkIDs(prompt, "prompt"); err != nil {
		return prepared, err
	}
	if err := errors.Join(m.checkIDs(prepared.Tokens, "prompt with its continuation"), m.checkTop(r.Top)); err != nil {
		return prepared, err
	}
	prepared.Top, prepared.Divergence = r.Top, r.Divergence
	if r.Greedy && prepared.Prompt < len(prepared.Tokens) {
		prepared.Top = max(r.Top, 1)
	}
	l := scoredLengths(r.Prompt, &prepared)
	if prepared.Edits, prepared.Captures, err = resolveHooks(m.net, l, l.total, r.Edits, slices.DeleteFunc(slices.Clone(r.Captures), isGradient)); err != nil {
		return prepared, err
	}
	return prepared, cmp.Or(m.device.checkFormulas(prepared.Edits, prepared.Captures), m.runner.CheckScore(&prepared))
}
