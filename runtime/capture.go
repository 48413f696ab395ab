package runtime

import (
	"errors"
	"fmt"
	"slices"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// A Site is a place in a model. Sites have the same names in every family.
type Site string

// The sites. transformers' hidden_states are Embedding, the Residual of every layer but the last, and FinalNorm.
const (
	Embedding        = Site(hooks.Embedding)        // the first block's input
	AttentionWeights = Site(hooks.AttentionWeights) // each head's weights over the keys
	Head             = Site(hooks.Head)             // each head's output, before the output projection
	AttentionOut     = Site(hooks.AttentionOut)     // what self-attention adds to the residual stream
	ResidualMid      = Site(hooks.ResidualMid)      // the stream after attention
	MLPHidden        = Site(hooks.MLPHidden)        // the MLP's activations
	MLPOut           = Site(hooks.MLPOut)           // what the MLP adds to the stream
	Residual         = Site(hooks.Residual)         // a block's output
	FinalNorm        = Site(hooks.FinalNorm)        // what the head reads
)

// Sites lists the sites in the order that a token meets them.
func Sites() []Site {
	sites := make([]Site, len(hooks.Sites))
	for i, site := range hooks.Sites {
		sites[i] = Site(site)
	}
	return sites
}

// A Capture asks for activations.
type Capture struct {
	Site Site
	// Layers and Heads count from 0, or from the end if negative; nil means all. Embedding and
	// FinalNorm occur once and take no Layers. Only Head and AttentionWeights take Heads.
	Layers, Heads []int
	Position      Position
	// Offset, 0 or less, moves LastPrompt or LastGenerated back; the latter no further than LastPrompt.
	Offset int
	// Encoder picks the encoder of an encoder-decoder, whose tokens are the prompt's.
	Encoder bool
}

// Activations are what a Capture saw.
type Activations struct {
	Tokens []int // positions in the sequence
	Layers []int // counted from 0; just 0 for a site that occurs once
	// Shape is [tokens, layers, width], or [tokens, layers, heads, width] at Head and
	// AttentionWeights. The width of attention weights is the most keys that any of the tokens sees.
	Shape  []int
	Values []float32
}

// CheckCapture reports what can be known to be wrong with a capture before there is a prompt.
func (c *Checkpoint) CheckCapture(capture Capture) error {
	_, err := capture.place(c.outline)
	return err
}

// CaptureShape is the Shape of a capture's Activations without the count of tokens. The width of
// attention weights depends on the sequence, and is given as 0.
func (c *Checkpoint) CaptureShape(capture Capture) ([]int, error) {
	placed, err := capture.place(c.outline)
	if err != nil {
		return nil, err
	}
	return placed.Finish(nil, 0).Shape[1:], nil
}

// place resolves all but the tokens.
func (c Capture) place(model *nn.Model) (placed hooks.Capture, err error) {
	site, stack := hooks.Site(c.Site), model.Top()
	switch {
	case !slices.Contains(hooks.Sites, site):
		return placed, fmt.Errorf("unknown site %q; use one of %q", c.Site, hooks.Sites)
	case c.Encoder && model.Encoder == nil:
		return placed, errors.New("this model has no encoder")
	case c.Layers != nil && !site.Layered():
		return placed, fmt.Errorf("the site %q occurs once, so it takes no layers", c.Site)
	case c.Heads != nil && !site.Headed():
		return placed, fmt.Errorf("the site %q has no heads; %q and %q have", c.Site, Head, AttentionWeights)
	case c.Offset > 0:
		return placed, fmt.Errorf("the offset is %d, but it can only move back: use 0 or less", c.Offset)
	case c.Offset < 0 && c.Position != LastPrompt && c.Position != LastGenerated:
		return placed, fmt.Errorf("an offset applies only to %s and %s", LastPrompt, LastGenerated)
	case c.Encoder:
		stack = model.Encoder
	}

	placed = hooks.Capture{Site: site, Layers: []int{0}, Width: stack.SiteWidth(site), Encoder: !stack.Causal}
	if generated := c.Position == Generated || c.Position == LastGenerated; generated && placed.Encoder {
		return placed, fmt.Errorf("an encoder has no position %s", c.Position)
	}
	if site.Layered() {
		if placed.Layers, err = resolveIndices(c.Layers, len(stack.Blocks), "layer"); err != nil {
			return placed, err
		}
	}
	if site.Headed() {
		placed.Heads, err = resolveIndices(c.Heads, stack.Heads.Queries, "head")
	}
	return placed, err
}

func resolveIndices(indices []int, count int, what string) ([]int, error) {
	if indices == nil {
		all := make([]int, count)
		for i := range all {
			all[i] = i
		}
		return all, nil
	}
	if len(indices) == 0 {
		return nil, fmt.Errorf("the list of %ss is empty; leave it out for all", what)
	}
	resolved := make([]int, len(indices))
	for i, index := range indices {
		if index < -count || index >= count {
			return nil, fmt.Errorf("%s %d is out of range: the model has %d, so use 0 to %d, or -1 to -%d from the end", what, index, count, count-1, count)
		}
		resolved[i] = (index + count) % count
	}
	return resolved, nil
}

// resolve places a capture, given the length of each stack's prompt.
func (c Capture) resolve(model *nn.Model, encoderPrompt, decoderPrompt int) (hooks.Capture, error) {
	placed, err := c.place(model)
	if err != nil {
		return placed, err
	}
	prompt := decoderPrompt
	if placed.Encoder {
		prompt = encoderPrompt
	}
	switch c.Position {
	case Position{}:
		return placed, errors.New("the capture has no position")
	case LastPrompt:
		placed.First, placed.End = prompt-1+c.Offset, prompt+c.Offset
	case LastGenerated:
		placed.First, placed.End, placed.FromEnd, placed.Back = prompt-1, hooks.Open, true, -c.Offset
	case Generated:
		placed.First, placed.End = prompt, hooks.Open
	case All:
		placed.End = hooks.Open
	default:
		if isEncoderDecoder(model) && !placed.Encoder {
			return placed, errors.New("a span of the prompt is in the encoder; capture it there")
		}
		if placed.First, placed.End = c.Position.first, c.Position.end; placed.End > prompt {
			return placed, fmt.Errorf("the span, %s, is from another prompt", c.Position)
		}
	}
	if placed.First < 0 {
		return placed, fmt.Errorf("the offset %d goes back past the start of a prompt of %d tokens", c.Offset, prompt)
	}
	return placed, nil
}

func resolveCaptures(captures []Capture, model *nn.Model, encoderPrompt, decoderPrompt int) ([]hooks.Capture, error) {
	resolved := make([]hooks.Capture, len(captures))
	for i, capture := range captures {
		var err error
		if resolved[i], err = capture.resolve(model, encoderPrompt, decoderPrompt); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

func activations(results []hooks.Result) []Activations {
	converted := make([]Activations, len(results))
	for i, result := range results {
		converted[i] = Activations(result)
	}
	return converted
}
