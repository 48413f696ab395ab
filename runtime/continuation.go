package runtime

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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
	chat                 *chatSource
	start                startChoice
}

// layOut returns the tokens of a prompt and of its continuation, which is text or ids. Those that come from joined are shared.
func (m *Model) layOut(prompt Input, text string, ids []int32, joined joins) (r scheduler.ScoreRequest, err error) {
	if prompt.isGiven && text != "" && ids == nil && m.net.Encoder == nil {
		if text, ids = "", prompt.encodeAfter(text); len(ids) == 0 {
			return r, errors.New("the continuation has no tokens")
		}
	}
	switch {
	case text == "" && len(ids) > 0 && len(prompt.IDs) == 0 && m.net.Encoder == nil && prompt.start.isMade:
		return m.afterFirst(ids)
	case text == "" && len(ids) > 0 && len(prompt.IDs) == 0 && m.net.Encoder == nil:
		return m.begin(nil, ids)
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
	key := join{prompt.tokenizer, prompt.Text, text, prompt.chat, prompt.start}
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
	whole := m.encodeTogether(prompt, prompt.chat.asReply(continuation))
	boundary, end := utf8.RuneCountInString(prompt.Text), endOfText(whole.Offsets)
	first := slices.IndexFunc(whole.Offsets, func(offsets [2]int) bool { return offsets[1] > boundary })
	switch {
	case first < 0:
		return scheduler.ScoreRequest{}, fmt.Errorf("the continuation %q has no tokens", continuation)
	case prompt.Text == "" && prompt.start.isMade:
		return m.afterFirst(whole.IDs[:end])
	case prompt.Text == "":
		opening := prompt.tokenizer.Opening()
		if prompt.chat != nil {
			opening = nil
		}
		return m.begin(opening, whole.IDs[len(opening):end])
	case first == 0:
		return scheduler.ScoreRequest{}, fmt.Errorf("the prompt %q and its continuation begin as one token, so nothing comes before it to predict it; lengthen the prompt", prompt.Text)
	}
	return m.follow(whole.IDs[:first], whole.IDs[first:end]), nil
}

// encodeTogether takes what continues a chat as part of the assistant's message, so control tokens in it stay text.
// An end token at its very end is the model closing its own turn.
func (m *Model) encodeTogether(prompt Input, continuation string) tokenizer.Encoding {
	t, text := prompt.tokenizer, prompt.Text+continuation
	if prompt.chat == nil {
		return prompt.start.encode(t, text)
	}
	starts := t.Find(prompt.chat.controls, continuation)
	if last := len(starts) - 1; last >= 0 {
		tail := t.Encode(strings.TrimSpace(string([]rune(continuation)[starts[last]:])), false).IDs
		if len(tail) == 1 && slices.Contains(m.net.EndTokens, tail[0]) {
			starts = starts[:last]
		}
	}
	literals, boundary := slices.Clone(prompt.chat.literals), utf8.RuneCountInString(prompt.Text)
	for _, start := range starts {
		literals = append(literals, boundary+start)
	}
	return t.EncodeChat(text, literals)
}

// encodeAfter tokenizes text that follows tokens which must stay as they are. Alone, it might be given a space to start with.
func (in Input) encodeAfter(text string) []int32 {
	before, whole := in.tokenizer.Encode(in.Text, false).IDs, in.tokenizer.Encode(in.Text+text, false).IDs
	if len(before) < len(whole) && slices.Equal(before, whole[:len(before)]) {
		return whole[len(before):]
	}
	return in.tokenizer.Encode(text, false).IDs
}

// afterFirst lays out a text whose first token serves as its prompt.
func (m *Model) afterFirst(text []int32) (scheduler.ScoreRequest, error) {
	if len(text) < 2 {
		return scheduler.ScoreRequest{}, errors.New("the text is one token, and nothing comes before it to predict it; lengthen it, or allow a start token")
	}
	return m.follow(text[:1], text[1:]), nil
}

// begin lays out a text that has no prompt. Its first token needs another before it, or it would have no probability.
func (m *Model) begin(opening, text []int32) (scheduler.ScoreRequest, error) {
	if len(opening) > 0 {
		return m.follow(opening, text), nil
	}
	start, err := m.checkpoint.startToken(m.net)
	if err != nil {
		return scheduler.ScoreRequest{}, fmt.Errorf("the prompt is empty, so nothing predicts the first token: %w, or give a prompt", err)
	}
	if len(text) > 1 && text[0] == start { // the text spells it out
		text = text[1:]
	}
	return m.follow([]int32{start}, text), nil
}

// endOfText is how many tokens there are without the special ones that follow the text.
func endOfText(offsets [][2]int) int {
	for len(offsets) > 0 && offsets[len(offsets)-1][1] == 0 {
		offsets = offsets[:len(offsets)-1]
	}
	return len(offsets)
}
