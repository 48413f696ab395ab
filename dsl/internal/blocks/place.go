package blocks

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
)

// lastOfSpan is the one token that goes with a span.
const lastOfSpan = "last"

var (
	spanAttribute    = step.Attribute{Name: "span", Type: lang.String, PerRow: true, Doc: "The tokens of the last occurrence of this text in the prompt. With `token = \"last\"`, only the last of them."}
	offsetAttribute  = step.Attribute{Name: "offset", Type: lang.Whole, Default: 0, Doc: "0 or less: moves a position of one token back."}
	encoderAttribute = step.Attribute{Name: "encoder", Type: lang.Bool, Default: false, Doc: "Picks the encoder of an encoder-decoder."}

	tokenDoc = "A token of the prompt by number, from 0 or from the end if negative, or one of `" + strings.Join(runtime.PositionNames(), "`, `") + "`."
)

func siteNames() (names []string) {
	for _, site := range runtime.Sites() {
		names = append(names, string(site))
	}
	return names
}

// A place is the attributes by which a capture or an intervention says where it acts.
type place struct {
	*step.Args
	model                      *step.Model
	over                       *table.Table
	layers, heads, token, span step.Setting
}

func readPlace(b *step.Args, model *step.Model, over *table.Table) place {
	return place{b, model, over, b.Setting("layers", over), b.Setting("heads", over), b.Setting("token", over), b.Setting("span", over)}
}

// A misfit is a mistake in one attribute.
type misfit struct{ attribute, text string }

func misfitf(attribute, format string, args ...any) *misfit {
	return &misfit{attribute, fmt.Sprintf(format, args...)}
}

// checkRows reports the first mistake in what is known so far: in the constants, and then row by row.
func (p *place) checkRows(check func(row int) *misfit) {
	for row := step.AnyRow; row < p.over.Len() && !p.Failed(); row++ {
		if m := check(row); m != nil && row == step.AnyRow {
			p.Errorf(m.attribute, "Invalid "+p.Type(), "%s", m.text)
		} else if m != nil {
			p.Errorf(m.attribute, "Invalid "+p.Type(), "%s\n\nThis is %s.", m.text, lang.DescribeRow(p.over, row))
		}
	}
}

// identity is equal for rows that act at the same place, but for the text of their spans.
func (p *place) identity(row int) [4]any {
	return [4]any{p.layers.Identity(row), p.heads.Identity(row), p.token.Identity(row), p.span.At(row) != nil}
}

// indices reads a list of whole numbers. It is nil only for null.
func indices(v any) []int {
	items, isList := v.([]any)
	if !isList {
		return nil
	}
	list := make([]int, len(items))
	for i, item := range items {
		list[i] = int(table.AsFloat(item))
	}
	return list
}

// positions returns a row's tokens. Until there is a prompt to find it in, a span
// is Prompt, and its last token LastPrompt.
func (p *place) positions(row int) ([]runtime.Position, *misfit) {
	token, hasSpan := p.token.At(row), p.span.At(row) != nil
	switch {
	case !p.token.Known(row), token == lastOfSpan && (hasSpan || !p.span.Known(row)):
		return []runtime.Position{runtime.LastPrompt}, nil
	case token == lastOfSpan:
		return nil, misfitf("token", "The token %q needs a span. Without one, use \"last_prompt\".", lastOfSpan)
	case token != nil && hasSpan:
		return nil, misfitf("token", "With a span, the token can only be %q.", lastOfSpan)
	case token == nil && (hasSpan || !p.span.Known(row)):
		return []runtime.Position{runtime.Prompt}, nil
	case token == nil:
		return nil, misfitf("token", "Give \"token\" or \"span\", and not null.")
	}
	items, isList := token.([]any)
	if !isList {
		items = []any{token}
	}
	var positions []runtime.Position
	for _, item := range items {
		position, m := parseToken(item)
		if m != nil {
			return nil, m
		}
		for _, earlier := range positions {
			if reach(earlier)&reach(position) != 0 {
				return nil, misfitf("token", "%q and %q may overlap, and a token would then be edited twice.", earlier, position)
			}
		}
		positions = append(positions, position)
	}
	return positions, nil
}

func parseToken(v any) (runtime.Position, *misfit) {
	// A conditional that chooses between a name and a number makes a string of the number.
	name := table.Text(v)
	if index, err := strconv.ParseFloat(name, 64); err == nil && index == math.Trunc(index) && math.Abs(index) < math.MaxInt32 {
		return runtime.Token(int(index)), nil
	}
	position, err := runtime.ParsePosition(name)
	if err != nil {
		return position, misfitf("token", "\"token\" cannot be %q: it is a whole number or a name.%s", name, lang.Suggest(name, runtime.PositionNames()))
	}
	return position, nil
}

// reach has one bit for the prompt, and one for what follows it.
func reach(position runtime.Position) int {
	switch {
	case position == runtime.All:
		return 3
	case slices.Contains([]runtime.Position{runtime.LastGenerated, runtime.LastContinuation}, position.Last()):
		return 2
	}
	return 1
}

// check asks the model about a place. The settings are added one at a time, so that an error points at its cause.
func (p *place) check(whole runtime.Capture) *misfit {
	if p.model.CheckCapture(whole) == nil || !p.Known("site", "encoder", "offset") {
		return nil
	}
	part := runtime.Capture{Position: runtime.LastPrompt}
	for _, setting := range []struct {
		name string
		add  func()
	}{
		{"site", func() { part.Site = whole.Site }},
		{"encoder", func() { part.Encoder = whole.Encoder }},
		{"layers", func() { part.Layers = whole.Layers }},
		{"heads", func() { part.Heads = whole.Heads }},
		{"token", func() { part.Position = whole.Position }},
		{"offset", func() { part.Offset = whole.Offset }},
		{"gradient", func() { part.Gradient = whole.Gradient }},
	} {
		setting.add()
		if err := p.model.CheckCapture(part); err != nil {
			return &misfit{setting.name, err.Error()}
		}
	}
	return nil
}

// checkSpans looks for each row's span in its text, which needs no tokenizer.
func (p *place) checkSpans(texts step.Setting, acts func(row int) bool) {
	p.checkRows(func(row int) *misfit {
		span, hasSpan := p.span.At(row).(string)
		text, hasText := texts.At(row).(string)
		if hasSpan && hasText && acts(row) && (span == "" || !strings.Contains(text, span)) {
			return misfitf("span", "The span %q is not in the prompt.", span)
		}
		return nil
	})
}

// locate puts a row's span, if it has one, in place of its stand-in.
func (p *place) locate(position runtime.Position, row int, in runtime.Input) (runtime.Position, error) {
	text, hasSpan := p.span.At(row).(string)
	if !hasSpan {
		return position, nil
	}
	span, err := in.Span(text)
	if err != nil {
		return span, p.Fail("span", "", err)
	}
	if position == runtime.LastPrompt {
		return span.Last(), nil
	}
	return span, nil
}
