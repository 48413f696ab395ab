package table

import (
	"cmp"
	"slices"
)

// An Axis is one dimension of a Tensor. It converts to the runtime's.
type Axis struct {
	Name string `json:"name"`
	// Size is −1 in a Type whose rows may differ in it.
	Size int `json:"size"`
	// Coordinates is nil for 0, 1, 2…
	Coordinates  []int `json:"coordinates,omitempty"`
	PromptTokens int   `json:"prompt_tokens,omitempty"`
}

// The axes that captures have.
const (
	TokenAxis  = "token"
	LayerAxis  = "layer"
	HeadAxis   = "head"
	ExpertAxis = "expert"
	NeuronAxis = "neuron"
	KeyAxis    = "key"
	WidthAxis  = "width"
)

// isLike disregards which tokens an axis has.
func (a Axis) isLike(b Axis) bool {
	return a.Name == b.Name && a.Size == b.Size && (a.Name == TokenAxis || slices.Equal(a.Coordinates, b.Coordinates))
}

// AllAxes has an axis for each number in the tensor's Shape.
func (t *Tensor) AllAxes() []Axis {
	if t.Axes != nil {
		return t.Axes
	}
	last := len(t.Shape) - 1
	columns := Axis{Name: cmp.Or(t.ColumnAxis, WidthAxis), Size: t.Shape[last], Coordinates: t.Columns()}
	if t.Attended != nil && !slices.Contains(t.Attended, -1) {
		columns.Coordinates = t.Attended
	}
	if last == 0 {
		return []Axis{columns}
	}
	axes := []Axis{{TokenAxis, t.Shape[0], t.Tokens, t.PromptTokens}, {Name: LayerAxis, Size: t.Shape[1], Coordinates: t.Layers}}
	if parts := t.Parts(); t.Heads != nil {
		axes = append(axes, Axis{Name: HeadAxis, Size: len(parts), Coordinates: parts})
	} else if parts != nil {
		axes = append(axes, Axis{Name: ExpertAxis, Size: len(parts), Coordinates: parts})
	}
	return append(axes, columns)
}

// VisibleAxes are those that expressions see.
func (t *Tensor) VisibleAxes() []Axis {
	return slices.DeleteFunc(slices.Clone(t.AllAxes()), func(a Axis) bool { return slices.Contains(t.Omitted, a.Name) })
}

// AsCapture returns a computed tensor in the layout of a capture: tokens, layers, any heads or experts, and columns. It must have
// its axes in that order, and no others. Any other tensor is returned as it is.
func (t *Tensor) AsCapture() *Tensor {
	if t.Axes == nil {
		return t
	}
	c, last := *t, t.Axes[len(t.Axes)-1]
	c.Axes, c.Shape, c.ColumnAxis, c.Omitted = nil, []int{1, 1}, last.Name, []string{TokenAxis, LayerAxis}
	numbers := func(a Axis) []int {
		for place := len(a.Coordinates); place < a.Size; place++ {
			a.Coordinates = append(a.Coordinates, place)
		}
		return a.Coordinates
	}
	for _, a := range t.Axes[:len(t.Axes)-1] {
		switch a.Name {
		case TokenAxis:
			c.Shape[0], c.Tokens, c.PromptTokens = a.Size, numbers(a), a.PromptTokens
		case LayerAxis:
			c.Shape[1], c.Layers = a.Size, numbers(a)
		case HeadAxis:
			c.Shape, c.Heads = append(c.Shape, a.Size), numbers(a)
		default:
			c.Shape, c.Experts = append(c.Shape, a.Size), numbers(a)
		}
		c.Omitted = slices.DeleteFunc(c.Omitted, func(name string) bool { return name == a.Name })
	}
	switch c.Shape = append(c.Shape, last.Size); last.Name {
	case ExpertAxis:
		c.Experts = numbers(last)
	case NeuronAxis:
		c.Neurons = last.Coordinates
	case KeyAxis:
		c.Attended = last.Coordinates
	}
	return &c
}

// WithLayers returns the tensor as one of layer 0 if it is of no layer, for those who report by layer.
func (t *Tensor) WithLayers() *Tensor {
	if t.Layers != nil || len(t.Shape) < 3 {
		return t
	}
	layered := *t
	layered.Layers = []int{0}
	return &layered
}
