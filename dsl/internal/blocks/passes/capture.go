package passes

import (
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

var CaptureBlock = &step.Schema{
	Type:  "capture",
	Named: true,
	Doc: "Keeps activations, as a tensor in a field with the block's name. Its axes are `token`, unless there is just one, and then those of its [site](#sites). " +
		"Give `token` or `span`. Without them nothing is kept, and the capture is there for later hooks of the pass to read as `capture.NAME`.",
	Attributes: []step.Attribute{
		{Name: "site", Type: lang.String, Default: string(runtime.Residual), OneOf: SiteNames(), Doc: "Where in the model."},
		{Name: "layers", Type: lang.ListOf(lang.Whole), PerRow: true, Doc: "From 0, or from the end if negative. By default, all."},
		layerAttribute,
		{Name: "heads", Type: lang.ListOf(lang.Whole), PerRow: true, Doc: "Likewise, for the sites that have heads."},
		expertsAttribute, neuronsAttribute,
		{Name: "token", Type: lang.Either(lang.Whole, lang.String), PerRow: true, Doc: "Which tokens are the model's input. " + tokenDoc + " For an empty answer, `last_generated` is `last_prompt`."},
		spanAttribute, attendedAttribute, attendedSpanAttribute, offsetAttribute, encoderAttribute,
		{Name: "gradient", Type: lang.Bool, Default: false, Doc: "Only in `score`: keeps the gradient of `log_prob` with respect to the activations, in their place."},
		{Name: "value", Type: lang.AnyTensor, PerRow: true, Provides: hookVariables, Doc: "What to keep in their place. It is [computed in the pass](../guides/tensors.md#in-the-pass) for each token, from its activations `x`."},
		LetAttribute,
		{Name: "save", Type: lang.Bool, Default: true, Doc: "If false, the tensors stay in the cache, and are not written to the results as well."},
	},
	Blocks: []*step.Schema{labelBlock},
}

// Capture is a capture block that has been checked.
type Capture struct {
	place
	Rows   []*rowCapture
	Labels labels
	isRead bool // by a formula

	Value  *formula
	result *lang.Tensor // of the value for any row, if its shape is known
	values []*RowFormula
}

// rowCapture is shared by the rows that capture alike.
type rowCapture struct {
	runtime.Capture
	key store.Key
}

// readCapture checks a capture block, whose name joins the given fields.
func (s *HookScope) readCapture(b *step.Args, fields []table.Field) *Capture {
	b.CheckName()
	if _, taken := table.RecordOf(fields...).Field(b.Name); taken {
		b.Errorf("", "Name collides with a field", "The result already has a field named %q.", b.Name)
	}
	c := &Capture{place: readPlace(b, s.Model, s.Over), Labels: readLabels(b, s.Over)}
	known := map[placeIdentity]*rowCapture{}
	c.checkRows(func(row int) (m *AttributeError) {
		if row == step.AnyRow {
			_, m = c.resolve(row)
			return m
		}
		id := c.identity(row)
		if known[id] == nil {
			known[id], m = c.resolve(row)
		}
		c.Rows = append(c.Rows, known[id])
		return m
	})
	if c.Value = s.NewFormula(b, "value", ReadLets(b, s.Over)); c.Value != nil && !b.Failed() {
		c.readValue()
	} else if b.Expr("let") != nil {
		b.Errorf("let", "Missing required argument", `"let" needs a "value".`)
	}
	return c
}

func (c *Capture) resolve(row int) (*rowCapture, *AttributeError) {
	positions, m := []runtime.Position{runtime.All}, c.checkLayer(row)
	if m == nil && c.Tokens.isGiven() {
		positions, m = c.Tokens.positions(row)
	}
	if m != nil {
		return nil, m
	}
	r := c.choices(row)
	r.Site, r.Position, r.Offset, r.Encoder, r.Gradient = runtime.Site(c.String("site")), positions[0], c.Int("offset"), c.Bool("encoder"), c.Bool("gradient")
	r.Attended, m = c.attendedPositions(row)
	if m != nil {
		return nil, m
	}
	if name := emptyChoice(r); name != "" {
		return nil, AttributeErrorf(name, "%q must not be empty. Leave it out for all.", name)
	}
	key := store.KeyOf(r, r.Position.String())
	if r.Position != r.Position.Last() || r.Site == runtime.AttentionWeights {
		key = store.KeyOf(key, lineUpVersion)
	}
	if r.Attended != nil {
		key = store.KeyOf(key, table.Map(r.Attended, runtime.Position.String))
	}
	return &rowCapture{r, key}, c.check(r)
}

func (c *Capture) request(row int, in runtime.Input) (_ runtime.Capture, err error) {
	request := c.Rows[row].Capture
	if request.Position, err = c.Tokens.locate(request.Position, row, in); err != nil {
		return request, err
	}
	if request.Attended, err = c.locateAttended(request.Attended, row, in); err == nil {
		request.Labels, err = c.Labels.locate(row, in)
	}
	if err == nil && c.Value != nil {
		request.Value, err = c.values[row].Request(row, in)
	}
	return request, err
}
