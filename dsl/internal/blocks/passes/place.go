package passes

import (
	"fmt"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
)

var (
	layerAttribute   = step.Attribute{Name: "layer", Type: lang.Whole, PerRow: true, Doc: "In place of `layers`, one layer. A capture then has no axis for it."}
	offsetAttribute  = step.Attribute{Name: "offset", Type: lang.Whole, Default: 0, Doc: "0 or less: moves a position of one token back."}
	encoderAttribute = step.Attribute{Name: "encoder", Type: lang.Bool, Default: false, Doc: "Picks the encoder of an encoder-decoder."}
	expertsAttribute = step.Attribute{Name: "experts", Type: lang.ListOf(lang.Whole), PerRow: true, Doc: "Likewise, for a mixture's router and its MLP."}
	neuronsAttribute = step.Attribute{Name: "neurons", Type: lang.ListOf(lang.Whole), PerRow: true, Doc: "Likewise, for the sites inside the MLP."}
)

func SiteNames() []string { return SiteStrings(runtime.Sites()) }

func SiteStrings(sites []runtime.Site) (names []string) {
	for _, site := range sites {
		names = append(names, string(site))
	}
	return names
}

// A place is the attributes by which a capture or an intervention says where it acts.
type place struct {
	*step.Args
	model                           *step.Model
	over                            *table.Table
	layers, heads, experts, neurons step.Setting
	Tokens, attended                tokenChoice
}

func readPlace(b *step.Args, model *step.Model, over *table.Table) place {
	layers := b.Setting("layers", over)
	if b.Has("layer") && b.Has("layers") {
		b.Errorf("layer", "Invalid "+b.Type(), `Give "layer" or "layers", but not both.`)
	} else if b.Has("layer") {
		layers = b.Setting("layer", over)
	}
	return place{
		Args: b, model: model, over: over,
		layers: layers, heads: b.Setting("heads", over), experts: b.Setting("experts", over), neurons: b.Setting("neurons", over),
		Tokens: readTokenChoice(b, over, "token", "span"), attended: readTokenChoice(b, over, "attended", "attended_span"),
	}
}

// An AttributeError is a mistake in one attribute.
type AttributeError struct{ Attribute, Text string }

func AttributeErrorf(attribute, format string, args ...any) *AttributeError {
	return &AttributeError{attribute, fmt.Sprintf(format, args...)}
}

// checkRows reports the first mistake in what is known so far: in the constants, and then row by row.
func (p *place) checkRows(check func(row int) *AttributeError) {
	for row := step.AnyRow; row < p.over.Len() && !p.Failed(); row++ {
		m := check(row)
		if m != nil && m.Attribute == "layers" && p.Has("layer") {
			m.Attribute = "layer"
		}
		if m != nil && row == step.AnyRow {
			p.Errorf(m.Attribute, "Invalid "+p.Type(), "%s", m.Text)
		} else if m != nil {
			p.Errorf(m.Attribute, "Invalid "+p.Type(), "%s\n\nThis is %s.", m.Text, lang.DescribeRow(p.over, row))
		}
	}
}

// A placeIdentity is equal for rows that act at the same place, but for the text of their spans.
type placeIdentity [8]any

func (p *place) identity(row int) placeIdentity {
	return placeIdentity{
		p.layers.Identity(row), p.heads.Identity(row), p.experts.Identity(row), p.neurons.Identity(row),
		p.Tokens.Token.Identity(row), p.Tokens.Span.At(row) != nil, p.attended.Token.Identity(row), p.attended.Span.At(row) != nil,
	}
}

// appendSpans appends the texts that a row's identity leaves out.
func (p *place) appendSpans(settings []any, row int) []any {
	if attended := p.attended.Span.At(row); attended != nil {
		return append(settings, []any{p.Tokens.Span.At(row), attended})
	}
	return append(settings, p.Tokens.Span.At(row))
}

// choices returns a row's layers, heads, experts and neurons.
func (p *place) choices(row int) runtime.Capture {
	return runtime.Capture{
		Layers: indices(p.layers.At(row)), Heads: indices(p.heads.At(row)), Experts: indices(p.experts.At(row)), Neurons: indices(p.neurons.At(row)),
	}
}

// emptyChoice names the first of a capture's lists that is given but empty.
func emptyChoice(c runtime.Capture) string {
	for i, list := range [][]int{c.Layers, c.Heads, c.Experts, c.Neurons} {
		if list != nil && len(list) == 0 {
			return [...]string{"layers", "heads", "experts", "neurons"}[i]
		}
	}
	if c.Attended != nil && len(c.Attended) == 0 {
		return "attended"
	}
	return ""
}

// indices reads a list of whole numbers, or one. It is nil only for null.
func indices(v any) []int {
	items, isList := v.([]any)
	if v == nil {
		return nil
	} else if !isList {
		items = []any{v}
	}
	list := make([]int, len(items))
	for i, item := range items {
		list[i] = int(table.AsFloat(item))
	}
	return list
}

// checkLayer refuses a row whose one layer is null, which would otherwise mean all.
func (p *place) checkLayer(row int) *AttributeError {
	if p.Has("layer") && p.layers.Known(row) && p.layers.At(row) == nil {
		return AttributeErrorf("layer", `"layer" is null.`)
	}
	return nil
}

// attendedPositions is nil if a row attends to all tokens.
func (p *place) attendedPositions(row int) ([]runtime.Position, *AttributeError) {
	if a := p.attended; a.Token.Known(row) && a.Span.Known(row) && a.Token.At(row) == nil && a.Span.At(row) == nil {
		return nil, nil
	}
	return p.attended.positions(row)
}

func (p *place) locateAttended(positions []runtime.Position, row int, in runtime.Input) ([]runtime.Position, error) {
	if p.attended.Span.At(row) == nil {
		return positions, nil
	}
	span, err := p.attended.locate(positions[0], row, in)
	return []runtime.Position{span}, err
}

// check asks the model about a place. The settings are added one at a time, so that an error points at its cause.
func (p *place) check(whole runtime.Capture) *AttributeError {
	if p.model.CheckCapture(whole) == nil || !p.Known("site", "encoder", "offset") {
		return nil
	}
	part := runtime.Capture{Position: runtime.LastPrompt}
	// In a mixture that has some dense layers, a site may be right only together with its layers.
	part.Site, part.Encoder, part.Layers = whole.Site, whole.Encoder, whole.Layers
	if p.model.CheckCapture(part) != nil {
		part.Encoder, part.Layers = false, nil
	}
	for _, setting := range []struct {
		name string
		add  func()
	}{
		{"site", func() { part.Site = whole.Site }},
		{"encoder", func() { part.Encoder = whole.Encoder }},
		{"layers", func() { part.Layers = whole.Layers }},
		{"heads", func() { part.Heads = whole.Heads }},
		{"experts", func() { part.Experts = whole.Experts }},
		{"neurons", func() { part.Neurons = whole.Neurons }},
		{p.Tokens.WrittenName(), func() { part.Position = whole.Position }},
		{p.attended.WrittenName(), func() { part.Attended = whole.Attended }},
		{"offset", func() { part.Offset = whole.Offset }},
		{"gradient", func() { part.Gradient = whole.Gradient }},
	} {
		setting.add()
		if err := p.model.CheckCapture(part); err != nil {
			return &AttributeError{setting.name, err.Error()}
		}
	}
	return nil
}

// checkSpans looks for each row's span in its text, which needs no tokenizer.
func (p *place) checkSpans(texts step.Setting, acts func(row int) bool) {
	p.checkRows(func(row int) *AttributeError {
		text, hasText := texts.At(row).(string)
		for _, choice := range []*tokenChoice{&p.Tokens, &p.attended} {
			if span, hasSpan := choice.Span.At(row).(string); hasSpan && hasText && acts(row) && (span == "" || !strings.Contains(text, span)) {
				return AttributeErrorf(choice.spanName, "The span %q is not in the prompt.", span)
			}
		}
		return nil
	})
}
