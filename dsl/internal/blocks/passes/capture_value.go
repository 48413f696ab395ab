package passes

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// input stands for one token of the capture's activations, under a name.
func (c *Capture) input(row int, name string) cty.Value {
	r, m := c.resolve(step.AnyRow)
	if row != step.AnyRow {
		r, m = c.Rows[row], nil
	}
	if m != nil {
		return lang.UnknownTensor
	}
	return c.activations(row, name, r.Capture, !c.Has("layer"))
}

// isAtTokensOf reports whether another place has the capture's tokens, as far as is known.
func (c *Capture) isAtTokensOf(p *place) bool {
	same := func(a, b step.Setting, row int) bool {
		return !a.Known(row) || !b.Known(row) || table.JSON(a.At(row)) == table.JSON(b.At(row))
	}
	for row := step.AnyRow; row < c.over.Len(); row++ {
		if !same(c.Tokens.Token, p.Tokens.Token, row) || !same(c.Tokens.Span, p.Tokens.Span, row) {
			return false
		}
	}
	return c.Int("offset") == p.Int("offset")
}

// readValue checks the capture's value, and in the run evaluates it for each row.
func (c *Capture) readValue() {
	own := func(row int) map[string]cty.Value {
		return map[string]cty.Value{ownVariable: c.input(row, runtime.InputOwn)}
	}
	if r, m := c.resolve(step.AnyRow); m == nil {
		c.Value.CheckReads(&c.place, r.Capture, false)
	}
	if c.Labels != nil {
		c.Errorf("value", "Invalid capture", "A capture takes labels or a value, but not both.")
	}
	c.result = c.Value.Check(own(step.AnyRow))
	for row := 0; row < c.over.Len() && c.Ready() && c.Tokens.isGiven(); row++ {
		value := c.Value.ForRow(row, c.Rows[row], func() map[string]cty.Value { return own(row) })
		if c.values = append(c.values, value); value == nil && !c.Failed() {
			c.Report(c.Value.Errorf(row, "the result is null"))
		} else if value != nil && c.isNumber(row) != c.isNumber(0) {
			c.Report(c.Value.Errorf(row, "the result is a number for some rows and a tensor for others"))
		}
	}
}

func isOneToken(p runtime.Position) bool { return p == p.Last() }

func (c *Capture) isNumber(row int) bool {
	return isOneToken(c.Rows[row].Position) && len(c.values[row].Shape().Without(tensor.Token)) == 0
}

// fieldType has as much of the capture's axes as all rows share.
func (c *Capture) fieldType() table.Type {
	if c.Labels != nil {
		return c.Labels.fieldType()
	} else if len(c.values) > 0 && !c.Failed() && c.isNumber(0) {
		return table.Float.Type()
	}
	each := c.result
	if c.Value == nil {
		each = lang.AsTensor(c.input(step.AnyRow, ""))
	}
	positions, m := c.Tokens.positions(step.AnyRow)
	tokensAreKnown := c.Tokens.Token.Known(step.AnyRow) || c.Row("token", c.over).Type.Kind == table.Float || c.Row("token", c.over).Type.Kind == table.Int
	if each == nil || each.Err() != nil || m != nil || !tokensAreKnown {
		return table.Activations.Type()
	}
	shape := slices.Clone(each.Shape().Without(tensor.Token))
	if !isOneToken(positions[0]) {
		shape = slices.Insert(shape, 0, tensor.Axis{Name: tensor.Token, Size: tensor.Unknown})
	}
	return lang.ColumnOf(shape)
}

// labelled says what a stored tensor is. That is done only now, since a model's folder may have moved.
func (c *Capture) labelled(row int, t *table.Tensor, model table.Model) any {
	at := c.Rows[row]
	hasOneToken := isOneToken(at.Position) && t.Shape[0] == 1
	if t.Model, t.Unsaved = model, !c.Bool("save"); c.Value != nil {
		return c.labelledValue(row, t, hasOneToken)
	}
	if LabelAs(t, at.Site); hasOneToken {
		t.Omitted = append(t.Omitted, table.TokenAxis)
	}
	if c.Has("layer") {
		t.Omitted = append(t.Omitted, table.LayerAxis)
	}
	return c.Labels.value(t)
}

func (c *Capture) labelledValue(row int, t *table.Tensor, hasOneToken bool) any {
	t.Site, t.Layers = string(c.values[row].Site), c.values[row].Layers
	switch {
	case !isOneToken(c.Rows[row].Position):
	case !hasOneToken:
		return nil // a model that does not think has no last token of its thinking
	case c.isNumber(row):
		return table.Number(float64(t.Values()[0]))
	default:
		t.Axes, t.Shape = t.Axes[1:], t.Shape[1:]
	}
	return t
}

// LabelAs names the site of a tensor in the layout of a capture, and with that its axes.
func LabelAs(t *table.Tensor, site runtime.Site) {
	_, columns := site.Axes()
	t.Site, t.ColumnAxis, t.Omitted = string(site), string(columns), nil
	if !site.Layered() {
		t.Omitted = []string{table.LayerAxis}
	}
}
