package reasoning

import "lmx/runtime/internal/hooks"

// A Part is some of the tokens after a prompt.
type Part uint8

// The parts.
const (
	Thinking Part = iota
	LastThinking
	Answer
)

// A Hook says which part one of a request's edits or captures acts on.
type Hook struct {
	Index int
	Part  Part
	Back  int // moves LastThinking back
}

// Hooks are those of a request's edits and captures that act on a part.
type Hooks struct{ Edits, Captures []Hook }

// Place gives hooks the tokens of their parts, as far as a sequence that is still growing shows them.
func (r *Reader) Place(h Hooks, edits []hooks.Edit, captures []hooks.Capture) {
	for _, hook := range h.Edits {
		e := &edits[hook.Index]
		e.First, e.End, _ = r.Locate(hook.Part, hook.Back, hooks.Open)
	}
	for _, hook := range h.Captures {
		c := &captures[hook.Index]
		c.First, c.End, c.FromEnd = r.Locate(hook.Part, hook.Back, hooks.Open)
	}
}

// Tokens counts those of a part, in a sequence that has ended.
func (r *Reader) Tokens(part Part, length int) int {
	first, end, _ := r.Locate(part, 0, length)
	return end - first
}

// Locate returns a part's tokens in the form of a hooks.Capture's. The sequence's length may be hooks.Open.
func (r *Reader) Locate(part Part, back, length int) (first, end int, fromEnd bool) {
	first, end = r.thinking, min(r.answer, length)
	if part == Answer {
		first, end = r.answer, length
	}
	switch {
	case part != LastThinking && first >= end:
		return r.prompt, r.prompt, false
	case part != LastThinking:
		return first, end, false
	case first == hooks.Open:
		return r.prompt - 1, r.prompt, false
	case end == hooks.Open:
		return first - 1, end, true
	}
	last := max(first-1, end-1-back)
	return last, last + 1, false
}
