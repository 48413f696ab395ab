package lang

import (
	"errors"
	"math"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/runtime/tensor"
)

// projectOnto is the length of one token's activations along a direction.
func projectOnto(c *tensorCall) cty.Value {
	x, direction := c.vectorAt(0), c.vectorAt(1)
	if a, b := c.parts[0], c.parts[1]; a.Site != "" && b.Site != "" && a.Site != b.Site {
		c.failf("the activations are from the site %s, and the direction from %s", a.Site, b.Site)
	} else {
		c.fail(checkSameModel(a.Origin, b.Origin, "the activations are", "the direction"))
	}
	if c.err != nil || x.Varies() || direction.Varies() {
		return c.number(tensor.Input("", nil))
	}
	columns := x.Shape()[0].Name
	direction = tensor.Rename(direction, direction.Shape()[0].Name, columns)
	return c.number(tensor.Div(tensor.Dot(x, direction, columns), tensor.Norm(direction, columns)))
}

// number is the result of a function that gives one whatever the shapes of its arguments.
func (c *tensorCall) number(t *tensor.Tensor) cty.Value {
	switch {
	case errors.Is(c.err, ErrUnknownShape):
		c.err = nil
		return cty.UnknownVal(cty.Number)
	case errors.Is(c.err, ErrNull):
		c.err = nil
		return cty.NullVal(cty.Number)
	}
	return c.result(t)
}

// vectorAt returns the vector of a one-token tensor at the call's layer and head.
func (c *tensorCall) vectorAt(i int) *tensor.Tensor {
	whole := c.of(c.args[i])
	t, layer, hasHead := c.oneToken(whole.Tensor), c.whole(2, "the layer"), c.has(3) && !c.args[3].IsNull()
	if whole.Layers != nil && (whole.stored == nil || len(whole.stored.Shape) > 1) {
		t = tensor.Expand(t, tensor.Shape{tensor.Numbered(tensor.Layer, whole.Layers)})
	}
	if t.Shape().Has(tensor.Layer) {
		t = tensor.At(t, tensor.Layer, tensor.Scalar(float64(layer)))
	}
	switch axes := t.Shape(); {
	case c.err != nil || t.Err() != nil:
	case len(axes) == 2 && !hasHead:
		c.failf("a tensor of shape %v has heads or experts; name one as a fourth argument", whole.Shape())
	case len(axes) == 2:
		t = tensor.At(t, axes[0].Name, tensor.Scalar(float64(c.whole(3, "the head"))))
	case len(axes) != 1:
		c.failf("a tensor of shape %v is not one vector for each layer and head; use dot()", whole.Shape())
	case hasHead && len(whole.Shape()) > 1:
		c.failf("a tensor of shape %v has no heads; leave the fourth argument out", whole.Shape())
	}
	c.fail(t.Err())
	return t
}

func (c *tensorCall) oneToken(t *tensor.Tensor) *tensor.Tensor {
	tokens, err := t.Shape().Axis(tensor.Token)
	if err != nil {
		return t
	} else if tokens.Size != 1 && tokens.Size != tensor.Unknown {
		c.failf("a tensor has %d tokens, not one", tokens.Size)
	}
	return tensor.Sum(t, tensor.Token)
}

// eigenScore is the mean logarithm of the eigenvalues of ZZᵀ + 0.001·I, where Z has a centred row for each item (Chen et al., 2024).
// It takes Z's singular values, since squaring Z first would lose the small ones of repeated samples to rounding.
func eigenScore(c *tensorCall) cty.Value {
	const ridge, sample, feature = 1e-3, "#sample", "#feature"
	items, _ := c.items(0)
	var shape tensor.Shape
	for i, item := range items {
		if items[i] = c.oneToken(item); i > 0 && !slices.Equal(items[i].Shape().Sizes(), shape.Sizes()) {
			c.failf("the items differ in shape: %v and %v", shape, items[i].Shape())
		}
		shape = items[i].Shape()
	}
	if c.err != nil || slices.ContainsFunc(items, (*tensor.Tensor).Varies) {
		return c.number(tensor.Input("", nil))
	}
	samples, features := tensor.Axis{Name: sample, Size: len(items)}, tensor.Axis{Name: feature, Size: shape.Elements()}
	for i, item := range items {
		items[i] = tensor.Center(tensor.Reshape(item, tensor.Shape{features}), feature)
	}
	values := singular(tensor.Stack(sample, items...), samples, features)[1]
	logs := tensor.Sum(tensor.Log(tensor.Add(tensor.Power(values, 2), tensor.Scalar(ridge))), componentAxis)
	beyondRank := tensor.Scalar(float64(max(0, samples.Size-features.Size)) * math.Log(ridge))
	score := tensor.Keep(tensor.Div(tensor.Add(logs, beyondRank), tensor.Scalar(float64(samples.Size))))
	if _, err := score.Values(); errors.Is(err, errNotFinite) {
		c.fail(ErrNull)
	}
	return c.number(score)
}
