package hooks

import (
	"math"
	"slices"

	"lmx/runtime/tensor"
)

// A Capture says what to keep of which tokens of one sequence.
type Capture struct {
	Site     Site
	Layers   []int
	PartAxis Axis
	Parts    []int // the heads or experts, at a site that has parts
	Width    int   // of the site, or of one part; over keys, the number of labels or else 0
	Columns  Columns
	Encoder  bool    // in the encoder, not the decoder
	Unseen   float32 // the value for a key that comes after a token
	// Labels, at AttentionWeights, has a label for each of the first keys. Later keys have the last label.
	Labels []int32

	// The tokens are those at positions from First up to End, which may be Open. With FromEnd,
	// only one of them is kept: the one Back places before the last, or else the one at First.
	First, End int
	FromEnd    bool
	Back       int

	Prompt int // how many tokens the sequence's prompt has

	// Value, if set, is what is kept of each token in place of its activations.
	Value *Formula
}

// Lowest is the lowest layer that the capture needs, as Point.Depth counts.
func (c *Capture) Lowest(layers int) int { return Point{c.Site, slices.Min(c.Layers)}.Depth(layers) }

// Axes is the shape of one token's activations, if it sees so many keys. That may be tensor.Unknown.
func (c *Capture) Axes(keys int) (axes tensor.Shape) {
	if c.Site.Layered() {
		axes = append(axes, tensor.Numbered(tensor.Layer, c.Layers))
	}
	if c.PartAxis != NoAxis {
		axes = append(axes, tensor.Numbered(string(c.PartAxis), c.Parts))
	}
	columns := tensor.Axis{Name: string(c.Site.ColumnAxis()), Size: tensor.Unknown}
	if c.Width > 0 || keys != tensor.Unknown {
		columns.Size, columns.Coordinates = c.KeptWidth(keys), c.Columns.List(keys)
	}
	return append(axes, columns)
}

// Kept is how many values are kept for a token that sees so many keys.
func (c *Capture) Kept(keys int) int {
	if c.Value != nil {
		return c.Value.Shape.Elements()
	}
	return len(c.Layers) * len(c.EachPart()) * c.KeptWidth(keys)
}

// Open is the End of a capture that goes on for as long as the sequence does.
const Open = math.MaxInt

var wholeSite = []int{0}

// EachPart is Parts, or at a site without any the one part 0.
func (c *Capture) EachPart() []int {
	if c.PartAxis == NoAxis {
		return wholeSite
	}
	return c.Parts
}

// KeptWidth is how many values of one part are kept for a token that sees so many keys.
func (c *Capture) KeptWidth(keys int) int {
	if c.Width > 0 {
		return c.Columns.Count(c.Width)
	}
	for _, run := range c.Columns {
		if run.End != Open {
			keys = max(keys, run.End) // a key that is named has a column, even if it is not seen
		}
	}
	return c.Columns.Count(keys)
}

// SumByLabel reduces one token's attention weights, which have a run of keys for each layer and head.
func (c *Capture) SumByLabel(weights []float32) []float32 {
	parts := len(c.Layers) * len(c.Parts)
	shares, sums := make([]float32, 0, parts*c.Width), make([]float64, c.Width)
	for keys := range slices.Chunk(weights, len(weights)/parts) {
		clear(sums)
		for key, weight := range keys {
			label := c.Width - 1
			if key < len(c.Labels) {
				label = int(c.Labels[key])
			}
			sums[label] += float64(weight)
		}
		for _, sum := range sums {
			shares = append(shares, float32(sum))
		}
	}
	return shares
}

// A Token is what a capture saw at one position.
type Token struct {
	Position int
	Values   []float32
	// Until Values is set, they lie on the device among those of the pass numbered Pass.
	Pass int
	Span
}

// Keeps reports whether a position is kept if the sequence ends up length tokens long.
func (c *Capture) Keeps(position, length int) bool {
	if c.FromEnd {
		return position == c.last(length)
	}
	return c.First <= position && position < min(c.End, length)
}

func (c *Capture) last(length int) int { return max(c.First, length-1-c.Back) }

// Trim drops the tokens that are of no use once the sequence is known to reach length.
func (c *Capture) Trim(tokens []Token, length int) []Token {
	if !c.FromEnd {
		return tokens
	}
	return slices.DeleteFunc(tokens, func(token Token) bool { return token.Position < c.last(length) })
}

// A Result is a finished capture.
type Result struct {
	Tokens, Layers                    []int
	Heads, Experts, Neurons, Attended []int
	Shape                             []int
	Values                            []float32
	PromptTokens                      int
	Axes                              tensor.Shape
}

// Finish joins the tokens that are kept from a sequence of the given length.
func (c *Capture) Finish(seen []Token, length int) Result {
	result := Result{Layers: c.Layers, PromptTokens: c.Prompt}
	var kept []Token
	keys := 0
	for _, token := range seen {
		if c.Keeps(token.Position, length) {
			kept, result.Tokens = append(kept, token), append(result.Tokens, token.Position)
			if keys = max(keys, token.Position+1); c.Encoder {
				keys = length
			}
		}
	}
	if c.Value != nil {
		result.Layers, result.Axes, result.Shape = nil, c.Value.Shape, append([]int{len(kept)}, c.Value.Shape.Sizes()...)
		for _, token := range kept {
			result.Values = append(result.Values, token.Values...)
		}
		return result
	}
	*result.Labels(c.PartAxis) = c.Parts
	*result.Labels(c.Site.ColumnAxis()) = c.Columns.List(keys)
	parts, width := len(c.Layers)*len(c.EachPart()), c.KeptWidth(keys)
	result.Shape = []int{len(kept), len(c.Layers), width}
	if c.PartAxis != NoAxis {
		result.Shape = []int{len(kept), len(c.Layers), len(c.Parts), width}
	}
	if len(kept) == 1 && len(kept[0].Values) == parts*width {
		result.Values = kept[0].Values
		return result
	}
	result.Values = slices.Repeat([]float32{c.Unseen}, len(kept)*parts*width)
	for i, token := range kept {
		have := len(token.Values) / parts
		for part := range parts {
			copy(result.Values[(i*parts+part)*width:], token.Values[part*have:][:have])
		}
	}
	return result
}

// Labels points to the numbers along an axis. An axis that cannot be chosen from has none.
func (r *Result) Labels(axis Axis) *[]int {
	switch axis {
	case HeadAxis:
		return &r.Heads
	case ExpertAxis:
		return &r.Experts
	case NeuronAxis:
		return &r.Neurons
	case KeyAxis:
		return &r.Attended
	}
	return new([]int)
}
