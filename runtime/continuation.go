package runtime

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"lmx/runtime/internal/scheduler"
	"lmx/runtime/internal/tokenizer"
)

// joins remembers how prompts and continuations were tokenized together.
type joins map[join]scheduler.ScoreRequest

// A join is all that decides that.
type join struct {
	tokenizer            *tokenizer.Tokenizer
	prompt, continuation string
	templated            bool
}

// layOut returns the tokens of a prompt and of its continuation, which is text or ids. Those that come from joined are shared.
func (m *Model) layOut(prompt Input, text string, ids []int32, joined joins) (r scheduler.ScoreRequest, err error) {
	switch {
	case text == "":
		return m.follow(prompt.IDs, ids), nil
	case ids != nil:
		return r, errors.New("a continuation is text or ids, not both")
	case prompt.tokenizer == nil:
		return r, errors.New("a continuation as text needs a prompt that came from the Tokenizer")
	case m.net.Encoder != nil:
		// The decoder was trained to write the special tokens that open a text, but not asked to end it here.
		whole := prompt.tokenizer.Encode(text, true)
		return m.follow(prompt.IDs, whole.IDs[:endOfText(whole.Offsets)]), nil
	case prompt.Text == "" && endOfText(prompt.Offsets) > 0:
		return r, errors.New("a pair has no one text to continue; give the continuation as ids")
	}
	key := join{prompt.tokenizer, prompt.Text, text, prompt.templated}
	if r, ok := joined[key]; ok {
		return r, nil
	}
	if r, err = m.join(prompt, text); err == nil && joined != nil {
		joined[key] = r
	}
	return r, err
}

// follow puts a continuation after a prompt, or in an encoder-decoder after the start token.
func (m *Model) follow(prompt, continuation []int32) scheduler.ScoreRequest {
	if m.net.Encoder != nil {
		return scheduler.ScoreRequest{Source: prompt, Tokens: append([]int32{m.net.DecoderStart}, continuation...), Prompt: 1}
	}
	return scheduler.ScoreRequest{Tokens: slices.Concat(prompt, continuation), Prompt: len(prompt)}
}

// join tokenizes a decoder's prompt and its continuation as one text.
func (m *Model) join(prompt Input, continuation string) (scheduler.ScoreRequest, error) {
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
