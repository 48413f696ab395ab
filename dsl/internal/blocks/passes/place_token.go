package passes

import (
	"math"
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
	spanAttribute     = step.Attribute{Name: "span", Type: lang.String, PerRow: true, Doc: "The tokens of the last occurrence of this text in the prompt. With `token = \"last\"`, only the last of them."}
	attendedAttribute = step.Attribute{Name: "attended", Type: lang.Either(lang.Whole, lang.Either(lang.String, lang.ListOf(lang.String))), PerRow: true,
		Doc: "At `attention_scores` and `attention_weights`, the tokens that are attended to: a number or a name as for `token`, or a list of them. By default, all."}
	attendedSpanAttribute = step.Attribute{Name: "attended_span", Type: lang.String, PerRow: true, Doc: "Is to `attended` what `span` is to `token`."}

	tokenDoc = "A token of the prompt by number, from 0 or from the end if negative, or one of `" + strings.Join(runtime.PositionNames(), "`, `") + "`."
)

// A tokenChoice is a pair of attributes that pick tokens: by number or name, or as a span.
type tokenChoice struct {
	args                *step.Args
	tokenName, spanName string
	Token, Span         step.Setting
}

func readTokenChoice(b *step.Args, over *table.Table, token, span string) tokenChoice {
	return tokenChoice{b, token, span, b.Setting(token, over), b.Setting(span, over)}
}

func (c *tokenChoice) isGiven() bool { return c.args.Has(c.tokenName) || c.args.Has(c.spanName) }

// WrittenName is the attribute that an error should point at.
func (c *tokenChoice) WrittenName() string {
	if !c.args.Has(c.tokenName) && c.args.Has(c.spanName) {
		return c.spanName
	}
	return c.tokenName
}

// positions returns a row's tokens. Until there is a prompt to find it in, a span
// is Prompt, and its last token LastPrompt.
func (c *tokenChoice) positions(row int) ([]runtime.Position, *AttributeError) {
	token, hasSpan := c.Token.At(row), c.Span.At(row) != nil
	switch {
	case !c.Token.Known(row), token == lastOfSpan && (hasSpan || !c.Span.Known(row)):
		return []runtime.Position{runtime.LastPrompt}, nil
	case token == lastOfSpan:
		return nil, AttributeErrorf(c.tokenName, "The token %q needs a span. Without one, use \"last_prompt\".", lastOfSpan)
	case token != nil && hasSpan:
		return nil, AttributeErrorf(c.tokenName, "With a span, the token can only be %q.", lastOfSpan)
	case token == nil && (hasSpan || !c.Span.Known(row)):
		return []runtime.Position{runtime.Prompt}, nil
	case token == nil:
		return nil, AttributeErrorf(c.tokenName, "Give %q or %q, and not null.", c.tokenName, c.spanName)
	}
	items, isList := token.([]any)
	if !isList {
		items = []any{token}
	}
	positions := make([]runtime.Position, len(items))
	for i, item := range items {
		var m *AttributeError
		if positions[i], m = c.parse(item); m != nil {
			return nil, m
		}
	}
	return positions, nil
}

func (c *tokenChoice) parse(v any) (runtime.Position, *AttributeError) {
	// A conditional that chooses between a name and a number makes a string of the number.
	name := table.Text(v)
	if index, err := strconv.ParseFloat(name, 64); err == nil && index == math.Trunc(index) && math.Abs(index) < math.MaxInt32 {
		return runtime.Token(int(index)), nil
	}
	position, err := runtime.ParsePosition(name)
	if err != nil {
		return position, AttributeErrorf(c.tokenName, "%q cannot be %q: it is a whole number or a name.%s", c.tokenName, name, lang.Suggest(name, runtime.PositionNames()))
	}
	return position, nil
}

// locate puts a row's span, if it has one, in place of its stand-in.
func (c *tokenChoice) locate(position runtime.Position, row int, in runtime.Input) (runtime.Position, error) {
	text, hasSpan := c.Span.At(row).(string)
	if !hasSpan {
		return position, nil
	}
	span, err := in.Span(text)
	if err != nil {
		return span, c.args.Fail(c.spanName, "", err)
	}
	if position == runtime.LastPrompt {
		return span.Last(), nil
	}
	return span, nil
}

// checkApart refuses positions that could share a token.
func checkApart(positions []runtime.Position) *AttributeError {
	for i, position := range positions {
		for _, earlier := range positions[:i] {
			if reach(earlier)&reach(position) != 0 {
				return AttributeErrorf("token", "%q and %q may overlap, and a token would then be edited twice.", earlier, position)
			}
		}
	}
	return nil
}

// reach has a bit for each stretch of a sequence that a position may touch.
func reach(position runtime.Position) int {
	const prompt, thinking, answer = 1, 2, 4
	switch position {
	case runtime.All:
		return prompt | thinking | answer
	case runtime.Generated, runtime.LastGenerated, runtime.Continuation, runtime.LastContinuation:
		return thinking | answer
	case runtime.Thinking, runtime.LastThinking:
		return thinking
	case runtime.Answer:
		return answer
	}
	return prompt
}
