package blocks

import (
	"fmt"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

var captureBlock = &step.Schema{
	Type:  "capture",
	Named: true,
	Doc: "Keeps activations, as a field with the block's name. Their shape is [tokens, layers, width], " +
		"or [tokens, layers, heads, width] at `head` and `attention_weights`. Give `token` or `span`.",
	Attributes: []step.Attribute{
		{Name: "site", Type: lang.String, Default: string(runtime.Residual), OneOf: siteNames(), Doc: "Where in the model."},
		{Name: "layers", Type: lang.ListOf(lang.Whole), Doc: "From 0, or from the end if negative. By default, all."},
		{Name: "heads", Type: lang.ListOf(lang.Whole), Doc: "Likewise, for the sites that have heads."},
		{Name: "token", Type: lang.String, OneOf: runtime.PositionNames(), Doc: "Which tokens are the model's input. For an empty answer, `last_generated` is `last_prompt`."},
		{Name: "span", Type: lang.String, PerRow: true, Doc: "The tokens of the last occurrence of this text in the prompt."},
		{Name: "offset", Type: lang.Whole, Default: 0, Doc: "0 or less: moves `last_prompt` or `last_generated` back."},
		{Name: "encoder", Type: lang.Bool, Default: false, Doc: "Reads the encoder of an encoder-decoder."},
	},
}

func siteNames() (names []string) {
	for _, site := range runtime.Sites() {
		names = append(names, string(site))
	}
	return names
}

type capture struct {
	name string
	runtime.Capture
	span  *lang.RowExpr
	spans []any
	model *step.Model
	label table.Model
}

type captures []*capture

// readCaptures checks a step's capture blocks, whose names join the given fields.
func readCaptures(a *step.Args, model *step.Model, over *table.Table, fields []table.Field) (all captures) {
	for _, b := range a.Nested("capture") {
		b.CheckName()
		if _, taken := table.RecordOf(fields...).Field(b.Name); taken {
			b.Errorf("", "Name collides with a field", "The result already has a field named %q.", b.Name)
		}
		c := &capture{name: b.Name, span: b.Row("span", over), model: model}
		all = append(all, c)
		if a.Ready() {
			c.label, _ = model.Label(a.Context) // Identity reports a failure
		}
		if b.Has("token") == b.Has("span") {
			b.Errorf("", "Invalid capture", "Give exactly one of \"token\" and \"span\".")
			continue
		}
		c.Position = runtime.LastPrompt
		// Settings are added one at a time, so that an error points at its cause.
		for _, setting := range []struct {
			name  string
			apply func()
		}{
			{"site", func() { c.Site = runtime.Site(b.String("site")) }},
			{"encoder", func() { c.Encoder = b.Bool("encoder") }},
			{"layers", func() { c.Layers = b.Ints("layers") }},
			{"heads", func() { c.Heads = b.Ints("heads") }},
			{"token", func() { c.Position, _ = runtime.ParsePosition(b.String("token")) }},
			{"offset", func() { c.Offset = b.Int("offset") }},
		} {
			if !b.Known(setting.name) {
				break
			}
			if !b.Has(setting.name) {
				continue
			}
			if v := b.Value(setting.name); v.CanIterateElements() && v.LengthInt() == 0 {
				b.Errorf(setting.name, "Invalid capture", "%q must not be empty. Leave it out for all.", setting.name)
				break
			}
			setting.apply()
			if err := model.CheckCapture(c.Capture); err != nil {
				b.Errorf(setting.name, "Invalid capture", "%v", err)
				break
			}
		}
	}
	return all
}

func (all captures) fields() (fields []table.Field) {
	for _, c := range all {
		fields = append(fields, field(c.name, table.Activations, ""))
	}
	return fields
}

func (all captures) evaluate() (err error) {
	for _, c := range all {
		if c.span != nil && err == nil {
			c.spans, err = c.span.Present()
		}
	}
	return err
}

// settings and rowSettings are the captures' share of the store's keys.
func (all captures) settings() []any {
	return table.Map(all, func(c *capture) []any {
		return []any{c.Site, c.Layers, c.Heads, c.Position.String(), c.Offset, c.Encoder, c.span != nil}
	})
}

func (all captures) rowSettings(row int) []any {
	return table.Map(all, func(c *capture) any {
		if c.span == nil {
			return nil
		}
		return c.spans[row]
	})
}

func (all captures) requests(row int, in runtime.Input) (requests []runtime.Capture, err error) {
	for _, c := range all {
		request := c.Capture
		if c.span != nil {
			if request.Position, err = in.Span(c.spans[row].(string)); err != nil {
				return nil, fmt.Errorf("capture %q: %w", c.name, err)
			}
		}
		requests = append(requests, request)
	}
	return requests, nil
}

// tensors converts what was captured for the result that identity names.
func (all captures) tensors(captured []runtime.Activations, identity ...any) (tensors []*table.Tensor) {
	for i, seen := range captured {
		t := &table.Tensor{
			Key: store.KeyOf(identity, i).String(), Shape: seen.Shape, Tokens: seen.Tokens, Layers: seen.Layers,
			Heads: seen.Heads, Data: table.Float32Bytes(seen.Values),
		}
		tensors = append(tensors, t)
	}
	return tensors
}

func (all captures) addTo(record map[string]any, tensors []*table.Tensor) {
	for i, c := range all {
		tensors[i].Site, tensors[i].Model = string(c.Site), c.label
		record[c.name] = tensors[i]
	}
}
