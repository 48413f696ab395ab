package runtime

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Position picks tokens of a sequence: by name, by number, or as a span of the prompt.
type Position struct {
	name       string
	first, end int // without a name: a run of the prompt's tokens, counted from its end if first is negative
}

// The named positions. "At" a token means with that token as the model's input. In an
// encoder-decoder's decoder, the prompt is the start token.
var (
	// Prompt is every token of the prompt.
	Prompt = Position{name: "prompt"}
	// LastPrompt is the prompt's last token.
	LastPrompt = Position{name: "last_prompt"}
	// Generated is every token of the answer.
	Generated = Position{name: "generated"}
	// LastGenerated is the answer's last token, before any stop or end token. For an empty answer it is LastPrompt.
	LastGenerated = Position{name: "last_generated"}
	// Continuation is every token of what is scored. It and Generated stand for each other, so that
	// one edit serves both scoring and generation.
	Continuation = Position{name: "continuation"}
	// LastContinuation is to Continuation what LastGenerated is to Generated.
	LastContinuation = Position{name: "last_continuation"}
	// All is every token of the prompt and of what follows it.
	All = Position{name: "all"}
)

var namedPositions = []Position{Prompt, LastPrompt, Generated, LastGenerated, Continuation, LastContinuation, All}

// Token is one token of the prompt, counted from 0, or from the end if negative.
func Token(index int) Position { return Position{first: index, end: index + 1} }

// Last is the last token of a position.
func (p Position) Last() Position {
	switch p {
	case Prompt:
		return LastPrompt
	case Generated:
		return LastGenerated
	case Continuation, All:
		return LastContinuation
	case Position{}:
		return p
	}
	if p.name == "" {
		return Token(p.end - 1)
	}
	return p
}

func (p Position) isAfterPrompt() bool {
	return p.Last() == LastGenerated || p.Last() == LastContinuation && p != All
}

// PositionNames lists the names that ParsePosition takes.
func PositionNames() []string {
	names := make([]string, len(namedPositions))
	for i, position := range namedPositions {
		names[i] = position.name
	}
	return names
}

// ParsePosition returns the position with a name such as "last_prompt".
func ParsePosition(name string) (Position, error) {
	if i := slices.Index(PositionNames(), name); i >= 0 {
		return namedPositions[i], nil
	}
	return Position{}, fmt.Errorf("unknown position %q; use %s", name, strings.Join(PositionNames(), ", "))
}

func (p Position) String() string {
	if p.name == "" && p.end == p.first+1 {
		return fmt.Sprintf("token %d", p.first)
	} else if p.name == "" {
		return fmt.Sprintf("tokens %d to %d", p.first, p.end-1)
	}
	return p.name
}

// Span returns the tokens that overlap the last occurrence of text in the input. It takes the
// last, since a few-shot prompt ends with the case in question.
func (in Input) Span(text string) (Position, error) {
	at := strings.LastIndex(in.Text, text)
	if at < 0 || text == "" {
		return Position{}, fmt.Errorf("the span %q is not in the prompt", text)
	}
	start := utf8.RuneCountInString(in.Text[:at])
	end := start + utf8.RuneCountInString(text)
	var span Position
	for i, offsets := range in.Offsets {
		if offsets[0] < end && offsets[1] > start {
			if span.end == 0 {
				span.first = i
			}
			span.end = i + 1
		}
	}
	if span.end == 0 {
		return Position{}, fmt.Errorf("the span %q is in the prompt, but no token covers it", text)
	}
	return span, nil
}
