package scheduler

import (
	"bytes"
	"slices"
	"strings"

	"lmx/runtime/internal/reasoning"
	"lmx/runtime/internal/tokenizer"
)

// An answer is the text that a branch has generated. Stops are matched on text, because a stop
// may lie inside a token or across several.
type answer struct {
	stream *tokenizer.Stream // nil if there is no tokenizer
	text   []byte
	starts []int  // where each token begins in text
	sought []byte // a stop, as bytes

	reasoning *reasoning.Reader // nil unless thinking is told from the answer
}

func (a answer) clone() answer {
	if a.stream != nil {
		a.stream = a.stream.Clone()
	}
	if a.reasoning != nil {
		a.reasoning = new(*a.reasoning)
	}
	return answer{stream: a.stream, reasoning: a.reasoning, text: slices.Clone(a.text), starts: slices.Clone(a.starts)}
}

// push adds a token. If that completes a stop, it cuts the text there and reports true.
func (a *answer) push(token int32, stops []string) bool {
	a.starts = append(a.starts, len(a.text))
	if a.stream == nil {
		return false
	}
	longer := a.stream.Push(a.text, token)
	if a.reasoning != nil {
		a.reasoning.Push(token, longer)
	}
	return a.become(longer, stops)
}

// flush is push for what the tokenizer still holds back at the end.
func (a *answer) flush(stops []string) bool {
	return a.stream != nil && a.become(a.stream.Flush(a.text), stops)
}

func (a *answer) become(longer []byte, stops []string) bool {
	from, cut := a.safeLength(stops), len(longer)
	if a.text = longer; a.reasoning != nil {
		from = max(from, a.reasoning.AnswerOffset(longer))
	}
	for _, stop := range stops {
		a.sought = append(a.sought[:0], stop...)
		if i := bytes.Index(longer[from:], a.sought); i >= 0 {
			cut = min(cut, from+i)
		}
	}
	if cut == len(a.text) {
		return false
	}
	a.text, a.starts = a.text[:cut], a.starts[:a.tokensBefore(cut)]
	return true
}

// safeLength is how much of the text no later stop can cut.
func (a *answer) safeLength(stops []string) int {
	safe := len(a.text)
	for _, stop := range stops {
		safe = min(safe, max(0, len(a.text)-len(stop)+1))
	}
	return safe
}

// settledText is the whole characters that no later stop can cut.
func (a *answer) settledText(stops []string, ended bool) string {
	if ended {
		return string(a.text)
	}
	return strings.ToValidUTF8(string(a.text[:a.safeLength(stops)]), "")
}

// safeTokens is how many tokens are sure to stay in the answer.
func (a *answer) safeTokens(stops []string) int {
	if len(stops) == 0 {
		return len(a.starts)
	}
	return a.tokensBefore(a.safeLength(stops))
}

func (a *answer) tokensBefore(offset int) int {
	count, _ := slices.BinarySearch(a.starts, offset)
	return count
}
