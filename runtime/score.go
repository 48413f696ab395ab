package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
)

// A ScoreRequest asks how likely a continuation of a prompt is.
type ScoreRequest struct {
	Prompt Input
	// Continuation is tokenized together with the prompt, as the model would meet it, and a token
	// that spans the join is the continuation's. After an empty prompt with no start token, its
	// first token is only context. It may be empty, to capture the prompt and no more.
	Continuation string
	// ContinuationIDs, in place of Continuation, follow the prompt's tokens as they are.
	ContinuationIDs []int32
	// MaxTokens, if not 0, scores only so many of the continuation's tokens.
	MaxTokens int

	Edits    []Edit
	Captures []Capture
	// Top asks for this many of the likeliest tokens, up to 256, in the place of each scored one.
	Top int
	// Divergence also runs the model without the edits, and compares the two.
	Divergence bool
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
	joined := map[join]scheduler.ScoreRequest{} // a sweep asks for one text many times
	prepared, err := prepareAll(requests, func(r *ScoreRequest) (scheduler.ScoreRequest, error) { return m.prepareScore(r, joined) })
	if err != nil {
		return err
	}
	gradients, err := m.newAttributor(requests, prepared, done)
	if err != nil {
		return err
	}
	defer gradients.tape.Close()
	defer m.countTokens()
	err = m.runner.Score(ctx, prepared, func(index int, s scheduler.Score) error {
		score := Score{
			IDs: slices.Clone(prepared[index].Tokens[prepared[index].Prompt:]), LogProbs: s.LogProbs,
			UneditedLogProbs: s.UneditedLogProbs, KL: s.KL, Captures: activations(s.Captures),
		}
		for _, top := range s.Top {
			score.Top = append(score.Top, candidates(top))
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

// A join is all that decides how a prompt and a continuation are tokenized.
type join struct {
	prompt, continuation string
	templated            bool
}

func (m *Model) prepareScore(r *ScoreRequest, joined map[join]scheduler.ScoreRequest) (prepared scheduler.ScoreRequest, err error) {
	switch key := (join{r.Prompt.Text, r.Continuation, r.Prompt.templated}); {
	case r.MaxTokens < 0:
		return prepared, fmt.Errorf("the most tokens to score is %d; use 1 or more, or 0 for all", r.MaxTokens)
	case r.Continuation == "":
		prepared = m.follow(r.Prompt.IDs, r.ContinuationIDs)
	case r.ContinuationIDs != nil:
		return prepared, errors.New("a continuation is text or ids, not both")
	case r.Prompt.tokenizer == nil:
		return prepared, errors.New("a continuation as text needs a prompt that came from the Tokenizer")
	case joined[key].Tokens != nil:
		prepared = joined[key]
	default:
		if prepared, err = m.join(r.Prompt, r.Continuation); err != nil {
			return prepared, err
		}
		joined[key] = prepared
	}
	if r.MaxTokens > 0 && r.MaxTokens < len(prepared.Tokens)-prepared.Prompt {
		prepared.Tokens = prepared.Tokens[:prepared.Prompt+r.MaxTokens]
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
	l := lengths{len(prepared.Source), prepared.Prompt, len(prepared.Tokens)}
	if prepared.Edits, prepared.Captures, err = resolveHooks(m.net, l, l.total, r.Edits, slices.DeleteFunc(slices.Clone(r.Captures), isGradient)); err != nil {
		return prepared, err
	}
	return prepared, m.runner.CheckScore(&prepared)
}

// follow puts a continuation after a prompt, or in an encoder-decoder after the start token.
func (m *Model) follow(prompt, continuation []int32) scheduler.ScoreRequest {
	if m.net.Encoder != nil {
		return scheduler.ScoreRequest{Source: prompt, Tokens: append([]int32{m.net.DecoderStart}, continuation...), Prompt: 1}
	}
	return scheduler.ScoreRequest{Tokens: slices.Concat(prompt, continuation), Prompt: len(prompt)}
}

func (m *Model) join(prompt Input, continuation string) (scheduler.ScoreRequest, error) {
	if m.net.Encoder != nil {
		// The decoder was trained to write the special tokens that open a text, but not asked to end it here.
		whole := prompt.tokenizer.Encode(continuation, true)
		return m.follow(prompt.IDs, whole.IDs[:endOfText(whole.Offsets)]), nil
	}
	whole := prompt.tokenizer.Encode(prompt.Text+continuation, !prompt.templated)
	boundary, end := utf8.RuneCountInString(prompt.Text), endOfText(whole.Offsets)
	first := slices.IndexFunc(whole.Offsets, func(offsets [2]int) bool { return offsets[1] > boundary })
	switch {
	case first < 0:
		return scheduler.ScoreRequest{}, fmt.Errorf("the continuation %q has no tokens", continuation)
	case first == 0 && prompt.Text != "":
		return scheduler.ScoreRequest{}, fmt.Errorf("the prompt %q and its continuation begin as one token, so nothing comes before it to predict it; lengthen the prompt", prompt.Text)
	}
	first = max(first, 1)
	return m.follow(whole.IDs[:first], whole.IDs[first:end]), nil
}

// endOfText is how many tokens there are without the special ones that follow the text.
func endOfText(offsets [][2]int) int {
	for len(offsets) > 0 && offsets[len(offsets)-1][1] == 0 {
		offsets = offsets[:len(offsets)-1]
	}
	return len(offsets)
}
