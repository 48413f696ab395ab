package runtime

import (
	"fmt"
	"slices"

	"lmx/runtime/internal/hooks"
)

// width checks that the activations are laid out as a capture at the place is, or are one vector, and returns the width of one.
func (a *Activations) width(placed hooks.Capture) (int, error) {
	var want []int
	if len(a.Shape) != 1 {
		want = []int{len(a.Tokens), len(a.Layers)}
		if placed.PartAxis != hooks.NoAxis {
			want = append(want, len(a.labels(placed.PartAxis)))
		}
	}
	count := 1
	for _, size := range a.Shape {
		count *= size
	}
	axis := placed.Site.ColumnAxis()
	if columns := a.labels(axis); len(a.Shape) != len(want)+1 || !slices.Equal(a.Shape[:len(want)], want) || count != len(a.Values) ||
		a.Shape[len(want)] < 1 || columns != nil && len(columns) != a.Shape[len(want)] ||
		a.Neurons != nil && axis != hooks.NeuronAxis || a.Attended != nil && axis != hooks.KeyAxis {
		return 0, fmt.Errorf("activations of shape %v, with %d values, are not laid out as those of the site %q", a.Shape, len(a.Values), placed.Site)
	}
	return a.Shape[len(want)], nil
}

func (a *Activations) labels(axis hooks.Axis) []int { return *(*hooks.Result)(a).Labels(axis) }

// vectors returns one layer's and part's: one, or one for each edited token.
func (a *Activations) vectors(e *Edit, placed hooks.Capture, layer, part int) ([][]float32, error) {
	if len(a.Shape) == 1 {
		return [][]float32{a.Values}, nil
	}
	l, p, parts := slices.Index(a.Layers, layer), 0, 1
	if l < 0 {
		return nil, fmt.Errorf("layer %d is edited, but the activations have only the layers %v", layer, a.Layers)
	}
	if axis := placed.PartAxis; axis != hooks.NoAxis {
		own := a.labels(axis)
		p, parts = slices.Index(own, part), len(own)
		if p < 0 {
			return nil, fmt.Errorf("%s %d is edited, but the activations have only the %ss %v", axis, part, axis, own)
		}
	}
	first, count, err := a.lineUp(e.where(), placed)
	if err != nil {
		return nil, err
	}
	width, vectors := a.Shape[len(a.Shape)-1], make([][]float32, count)
	for i := range vectors {
		vectors[i] = a.Values[(((first+i)*len(a.Layers)+l)*parts+p)*width:][:width]
	}
	return vectors, nil
}

// elements returns where each chosen column lies in the activations' vectors, or nil if those serve as they are.
// The edited tokens see at most so many keys.
func (a *Activations) elements(placed hooks.Capture, chosen []int, keys int) ([]int, error) {
	width, err := a.width(placed)
	if err != nil {
		return nil, err
	}
	axis := placed.Site.ColumnAxis()
	own := a.labels(axis)
	switch {
	case own != nil && chosen == nil:
		return nil, fmt.Errorf("the activations have only the %ss %v, so the edit must choose its %ss too", axis, own, axis)
	case axis != hooks.KeyAxis:
	case own != nil && len(own) == len(chosen):
		return nil, nil
	case a.shift(placed) != 0:
		return nil, a.lengthsDiffer(placed, "the keys of their attention do not line up; use prompts of one length, or attend to as many tokens in both")
	case own == nil && chosen != nil:
		chosen = slices.DeleteFunc(slices.Clone(chosen), func(key int) bool { return key >= keys })
		if len(chosen) > 0 && slices.Max(chosen) >= width {
			return nil, fmt.Errorf("key %d is edited, but the activations have only %d keys", slices.Max(chosen), width)
		}
		return chosen, nil
	}
	if own == nil {
		return chosen, checkWidth(placed, width, keys)
	}
	places, elements := make(map[int]int, len(own)), make([]int, len(chosen))
	for i, column := range own {
		places[column] = i
	}
	for i, column := range chosen {
		place, ok := places[column]
		if elements[i] = place; !ok {
			return nil, fmt.Errorf("%s %d is edited, but the activations have only the %ss %v", axis, column, axis, own)
		}
	}
	return elements, nil
}

// lineUp returns the run of the activations' tokens that an edit takes: one, or one for each token that it edits.
func (a *Activations) lineUp(e Capture, placed hooks.Capture) (first, count int, err error) {
	shift := a.shift(placed)
	edited := placed.End - placed.First
	switch {
	case len(a.Tokens) == 1:
		return 0, 1, nil
	case edited == 0 || edited == len(a.Tokens) && a.dividesAlike(placed):
		return 0, edited, nil
	}

	start := placed.First
	switch position := e.Position; {
	case position != position.widened():
		return 0, 0, fmt.Errorf("the activations have %d tokens and %s has %d; capture one token, or as many", len(a.Tokens), position, edited)
	case position == LastGenerated || position == LastContinuation:
		// A capture that goes past the prompt goes to the end.
		if a.PromptTokens > 0 && (len(a.Tokens) == 0 || slices.Max(a.Tokens) < a.PromptTokens) {
			return 0, 0, fmt.Errorf("the activations have no token after their prompt, so none is %s; capture that position", position)
		} else if a.PromptTokens > 0 {
			start = max(a.PromptTokens-1, slices.Max(a.Tokens)+e.Offset)
		}
	case position == LastPrompt || position.isAfterPrompt() || position.first < 0:
		start += shift
	case shift != 0 && (position.name != "" || position.isSpan):
		return 0, 0, a.lengthsDiffer(placed, fmt.Sprintf("it is unclear which tokens stand for %s; "+
			"capture just the tokens to patch, or edit a position that both have, such as last_prompt", position))
	}
	first = slices.Index(a.Tokens, start)
	if first < 0 || edited > len(a.Tokens)-first || a.Tokens[first+edited-1] != start+edited-1 {
		return 0, 0, fmt.Errorf("the activations have the tokens %v: neither one, nor one for each that is edited, nor those of %s from token %d on", a.Tokens, e.Position, start)
	}
	return first, edited, nil
}

// shift is how much further on the prompt ends in the activations than in the edited sequence.
func (a *Activations) shift(placed hooks.Capture) int {
	if a.PromptTokens == 0 {
		return 0
	}
	return a.PromptTokens - placed.Prompt
}

// dividesAlike reports whether taking the tokens in order keeps the end of the prompt in its place, if it lies among them.
func (a *Activations) dividesAlike(placed hooks.Capture) bool {
	before := func(prompt, first int) int {
		if tokens := prompt - first; 0 < tokens && tokens < len(a.Tokens) {
			return tokens
		}
		return 0
	}
	return a.PromptTokens == 0 || before(a.PromptTokens, a.Tokens[0]) == before(placed.Prompt, placed.First)
}

func (a *Activations) lengthsDiffer(placed hooks.Capture, consequence string) error {
	return fmt.Errorf("the activations are from a prompt of %d tokens, and the edited prompt has %d tokens, so %s", a.PromptTokens, placed.Prompt, consequence)
}
