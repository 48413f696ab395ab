package runtime

import (
	"errors"
	"slices"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/tensor"
)

// A Capture asks for activations.
type Capture struct {
	Site Site
	// Layers, Heads, Experts and Neurons count from 0, or from the end if negative; nil means all.
	// A site takes those that it has: see [Site.Layered] and [Site.Axes].
	Layers, Heads    []int
	Experts, Neurons []int `json:",omitempty"`
	Position         Position
	// Attended, at AttentionScores and AttentionWeights, keeps only the columns of these tokens,
	// each once and in the sequence's order; nil means all.
	Attended []Position `json:",omitempty"`
	// Offset, 0 or less, moves a position of one token back: one after the prompt, no further than LastPrompt.
	Offset int
	// Encoder picks the encoder of an encoder-decoder, whose tokens are the prompt's.
	Encoder bool
	// Labels, at AttentionWeights, sums the weights over each list of spans of the prompt. A token in
	// several lists counts in the first. The width is then one more than the lists: the last is all other tokens'.
	Labels [][]Position
	// Gradient, only in Score, keeps in place of the activations the gradient with respect to them of
	// the continuation's log-probability: the sum over its scored tokens, under the request's edits.
	Gradient bool `json:",omitempty"`

	// Value, if set, is computed on the device from each token's activations, and kept in their place.
	Value *Formula `json:"-"`
}

// Activations are what a Capture saw. The samples of a request may share their slices, so copy one before changing it.
type Activations struct {
	Tokens []int // positions in the sequence
	Layers []int // counted from 0; just 0 for a site that occurs once
	// Heads and Experts are set at the sites that have them, and Neurons and Attended if the Capture chose some.
	Heads, Experts, Neurons, Attended []int
	// Shape is [tokens, layers, width], or [tokens, layers, parts, width] at a site with a part for each head or expert.
	// With no Attended, the width of attention is the most keys that any of the tokens sees. A key that
	// a token cannot see has the weight 0 and the score −∞.
	Shape []int
	// Values are in row-major order.
	Values []float32
	// PromptTokens is the length of the sequence's prompt, by which an Edit lines up another with it. It is 0 if not known.
	PromptTokens int
	// Axes, for a capture with a Value, are those that follow the tokens in Shape. It then has no layers or other lists.
	Axes tensor.Shape
}

// CheckCapture reports what can be known to be wrong with a capture before there is a prompt.
func (c *Checkpoint) CheckCapture(capture Capture) error {
	_, err := capture.place(c.outline)
	if err == nil && capture.Gradient {
		return c.checkGradient(capture)
	}
	return err
}

// CaptureLayout is a capture's Activations with no tokens: its layers, heads, experts and neurons, counted
// from 0, and its Shape. The width of attention without labels depends on the sequence, and is given as 0.
func (c *Checkpoint) CaptureLayout(capture Capture) (Activations, error) {
	placed, err := capture.place(c.outline)
	if err != nil {
		return Activations{}, err
	}
	return Activations(placed.Finish(nil, 0)), nil
}

// CaptureShape is the Shape of CaptureLayout without the count of tokens.
func (c *Checkpoint) CaptureShape(capture Capture) ([]int, error) {
	layout, err := c.CaptureLayout(capture)
	if err != nil {
		return nil, err
	}
	return layout.Shape[1:], nil
}

// resolveHooks places a request's edits and captures. The sequence will have at most longest tokens.
func resolveHooks(model *nn.Model, l lengths, longest int, edits []Edit, captures []Capture) (placedEdits []hooks.Edit, placedCaptures []hooks.Capture, err error) {
	for i := range edits {
		if placedEdits, err = edits[i].resolve(placedEdits, model, l, longest); err != nil {
			return nil, nil, err
		}
	}
	// Cuts come last, since arithmetic on −∞ would give NaN.
	rank := map[int32]int{actions[Cut]: 1}
	slices.SortStableFunc(placedEdits, func(a, b hooks.Edit) int { return rank[a.Action] - rank[b.Action] })

	placedCaptures = make([]hooks.Capture, len(captures))
	for i, capture := range captures {
		if capture.Gradient {
			return nil, nil, errors.New("only scoring a continuation can capture a gradient")
		}
		if placedCaptures[i], err = capture.resolveValue(model, l, longest); err != nil {
			return nil, nil, err
		}
	}
	return placedEdits, placedCaptures, nil
}

func activations(results []hooks.Result) []Activations {
	converted := make([]Activations, len(results))
	for i, result := range results {
		converted[i] = Activations(result)
	}
	return converted
}
