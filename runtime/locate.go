package runtime

import (
	"errors"
	"fmt"
	"slices"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/reasoning"
)

var errPromptInEncoder = errors.New("the prompt's tokens are in the encoder, so ask for the encoder")

// lengths are what is known of a sequence before it runs.
type lengths struct {
	source int // the encoder's tokens
	prompt int // the decoder's
	total  int // the decoder's with what follows the prompt, or hooks.Open while that is to be generated
	// reasoning reads a scored sequence. It is nil for any other, and without a tokenizer.
	reasoning func() *reasoning.Reader
	// companions has the length of each one's logits.
	companions map[string]int
}

// resolve places a capture in a sequence.
func (c Capture) resolve(model *nn.Model, l lengths) (hooks.Capture, error) {
	placed, err := c.place(model)
	if err != nil {
		return placed, err
	}
	if placed.Encoder {
		l.prompt, l.total = l.source, l.source
	}
	placed.Prompt = l.prompt
	if placed.Labels, err = labelTokens(c.Labels, l.prompt); err != nil {
		return placed, err
	}
	tokens, fromEnd, err := c.Position.locate(l, c.Offset)
	if err != nil {
		return placed, err
	}
	placed.First, placed.End, placed.FromEnd = tokens.First, tokens.End, fromEnd
	if fromEnd {
		placed.Back = -c.Offset
	}
	if c.Attended != nil {
		placed.Columns, err = locateAttended(c.Attended, l)
	}
	return placed, err
}

// locate returns a position's tokens. With fromEnd it is just one of them, which is known when the answer has ended.
func (p Position) locate(l lengths, offset int) (tokens hooks.Run, fromEnd bool, _ error) {
	first, end := p.first, p.end
	switch p {
	case Position{}:
		return tokens, false, errors.New("no position is given")
	case Prompt:
		end = l.prompt
	case LastPrompt:
		first, end = l.prompt-1+offset, l.prompt+offset
	case Generated, Continuation:
		first, end = l.prompt, l.total
	case LastGenerated, LastContinuation:
		if l.total == hooks.Open {
			first, end, fromEnd = l.prompt-1, hooks.Open, true
		} else {
			first = max(l.prompt-1, l.total-1+offset)
			end = first + 1
		}
	case All:
		end = l.total
	case Thinking, LastThinking, Answer:
		if l.reasoning == nil {
			return tokens, false, fmt.Errorf("the position %s is known only in a score of a prompt that came from the Tokenizer, "+
				"and for the edited or captured tokens of a generation that splits its thinking", p)
		}
		first, end, _ = l.reasoning().Locate(reasoningParts[p], -offset, l.total)
	default:
		if first < 0 {
			first, end = first+l.prompt, end+l.prompt
		}
		if first < 0 || end > l.prompt {
			return tokens, false, fmt.Errorf("%s is out of range: the prompt has %d tokens", p, l.prompt)
		}
		first, end = first+offset, end+offset
	}
	if first < 0 {
		return tokens, false, fmt.Errorf("the offset %d goes back past the start of a prompt of %d tokens", offset, l.prompt)
	}
	return hooks.Run{First: first, End: end}, fromEnd, nil
}

func locateAttended(positions []Position, l lengths) (hooks.Columns, error) {
	runs := make([]hooks.Run, len(positions))
	for i, position := range positions {
		run, fromEnd, err := position.locate(l, 0)
		if err != nil {
			return nil, fmt.Errorf("among the attended tokens, %w", err)
		}
		if runs[i] = run; fromEnd {
			return nil, fmt.Errorf("%s is not known until the answer has ended, so it cannot be an attended token; use %s", position, Generated)
		}
	}
	return hooks.Union(runs), nil
}

// labelTokens returns for each of a prompt's tokens the first list that holds it, or else the number of lists.
func labelTokens(lists [][]Position, prompt int) ([]int32, error) {
	if lists == nil {
		return nil, nil
	}
	labels := slices.Repeat([]int32{int32(len(lists))}, prompt)
	for label, spans := range slices.Backward(lists) {
		for _, span := range spans {
			// The token at the prompt's end may have gone to a continuation that it runs into.
			if span.name != "" || span.first < 0 || span.end > prompt+1 {
				return nil, fmt.Errorf("a label takes spans and tokens from 0 to %d, and not %s", prompt-1, span)
			}
			for token := span.first; token < min(span.end, prompt); token++ {
				labels[token] = int32(label)
			}
		}
	}
	return labels, nil
}
