package presenting

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/report"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// A section's texts take about so many bytes of the page at most. A token takes tokenBytes, and a weight of attention one.
const (
	maxReadingBytes = 6 << 20
	tokenBytes      = 100
)

var tokensBlock = &step.Schema{
	Type: "tokens",
	Doc: "Shows the rows of `over` as texts whose tokens are coloured, in place of a table. Give `prompt`, `continuation` or both. " +
		"A capture's values go to the tokens that it captured. Any other list has an item for each token of the continuation, or of the whole text.",
	Attributes: []step.Attribute{
		{Name: "model", Type: lang.Handle[*step.Model]("model"), Required: true, Doc: "The model whose tokens they are."},
		{Name: "prompt", Type: lang.Either(lang.String, lang.TokenIDs), PerRow: true, Doc: "Plain text, or token ids such as an answer's `prompt_ids`."},
		{Name: "continuation", Type: lang.TokenIDs, PerRow: true, Doc: "Token ids, such as the `ids` of an answer or a score."},
		{Name: "color", Type: lang.Any, PerRow: true, Doc: "A number for each token, as a list or as a tensor with only the axis `token`. Or several by name, for the reader to choose from. White is 0."},
		{Name: "notes", Type: lang.ListOf(lang.String), PerRow: true, Doc: "A text for each token, shown when the reader points at it."},
		{Name: "attention", Type: lang.AnyTensor, PerRow: true, Doc: "A capture of `attention_weights`, or weights made from one, with the axes `token` and `key`. The reader chooses the token, and any `layer` and `head`. It needs `prompt`."},
	},
}

// A tokenReader lays out the rows of a tokens block.
type tokenReader struct {
	*step.Args
	tokenizer  *runtime.Tokenizer
	vocabulary int
	text       report.TokenText
	promptEnd  int
}

func readTokens(b *step.Args, over *table.Table) (_ *report.Reading, err error) {
	exprs := []*lang.RowExpr{b.Row("prompt", over), b.Row("continuation", over), b.Row("notes", over), b.Row("attention", over)}
	reading := &report.Reading{Texts: []report.TokenText{}, Colors: []string{}}
	if b.Has("color") {
		colors, named := b.RowValues("color", over, lang.Any)
		for _, e := range colors {
			if reading.Colors = append(reading.Colors, heading(e.Name)); !named {
				reading.Colors[0] = cmp.Or(columnHeading(b.Expr("color")), "Value")
			}
		}
		exprs = append(exprs, colors...)
	}
	if !b.Has("prompt") && (!b.Has("continuation") || b.Has("attention")) {
		b.Errorf("", "Missing required argument", `A tokens block needs "prompt", "continuation" or both. With "attention" it needs "prompt", since those tokens are attended to.`)
	}
	model, _ := step.Handle[*step.Model](b, "model")
	if !b.Ready() {
		return nil, nil
	}
	r := &tokenReader{Args: b}
	if r.tokenizer, r.vocabulary, err = model.Vocabulary(); err != nil {
		return nil, err
	}
	columns := make([][]any, len(exprs))
	for i, e := range exprs {
		if columns[i] = make([]any, over.Len()); e == nil {
			continue
		}
		if columns[i], err = e.Values(); err != nil {
			return nil, err
		}
	}
	for row, room := 0, maxReadingBytes; row < over.Len(); row++ {
		if at, err := r.read(table.Map(columns, func(c []any) any { return c[row] })); err != nil {
			return nil, lang.Errorf(exprs[at].Range(), "Cannot show the tokens", "In %q, %v.\n\nThis is %s.", exprs[at].Name, err, lang.DescribeRow(over, row))
		}
		if room -= r.size(); room < 0 {
			reading.LeftOut = over.Len() - row
			break
		}
		reading.Texts = append(reading.Texts, r.text)
	}
	return reading, nil
}

func (r *tokenReader) size() int {
	if r.text.Attention == nil {
		return tokenBytes * len(r.text.Tokens)
	}
	return tokenBytes*len(r.text.Tokens) + len(r.text.Attention.Weights)
}

// read takes a row's prompt, continuation, notes, attention and colours. With an error, it says which is at fault.
func (r *tokenReader) read(values []any) (at int, _ error) {
	prompt, err := r.promptIDs(values[0])
	if err != nil {
		return 0, err
	}
	continuation, err := r.ids(values[1])
	if err != nil {
		return 1, err
	}
	r.promptEnd, r.text = len(prompt), report.TokenText{Values: [][]any{}}
	spelt := r.tokenizer.FromIDs(slices.Concat(prompt, continuation))
	if hidden := r.Session.Secrets.Hide(spelt.Text); hidden != spelt.Text { // its tokens would give it away
		r.text.Tokens, r.text.Values = []report.Token{{Text: hidden}}, slices.Repeat([][]any{{nil}}, len(values[4:]))
		return 0, nil
	}
	chars := []rune(spelt.Text)
	for i, offsets := range spelt.Offsets {
		end := len(chars)
		if i+1 < len(spelt.Offsets) {
			end = spelt.Offsets[i+1][0]
		}
		r.text.Tokens = append(r.text.Tokens, report.Token{Text: string(chars[offsets[0]:end]), InPrompt: i < len(prompt) && len(continuation) > 0})
	}
	notes, err := r.perToken(values[2])
	if err != nil {
		return 2, err
	}
	for i, note := range notes {
		r.text.Tokens[i].Note, _ = note.(string)
	}
	if weights, isTensor := values[3].(*table.Tensor); isTensor {
		if r.text.Attention, err = r.attention(lang.Stored(weights).Tensor); err != nil {
			return 3, err
		}
	}
	for i, color := range values[4:] {
		numbers, err := r.perToken(color)
		for token, v := range numbers {
			if x := table.AsFloat(v); !math.IsNaN(x) {
				numbers[token] = float32(min(max(x, -math.MaxFloat32), math.MaxFloat32)) // which has fewer digits to write
			} else if v != nil {
				err = errors.New("a token's value must be a number")
			}
		}
		if err != nil {
			return 4 + i, err
		}
		r.text.Values = append(r.text.Values, numbers)
	}
	return 0, nil
}

func (r *tokenReader) promptIDs(v any) ([]int32, error) {
	text, isText := v.(string)
	if !isText {
		return r.ids(v)
	} else if text != "" {
		return r.tokenizer.Encode(text).IDs, nil
	}
	start, err := r.tokenizer.EncodeWithStart("", true)
	return start.IDs, err
}

func (r *tokenReader) ids(v any) ([]int32, error) {
	ids, _ := v.([]int32)
	list, _ := v.([]any)
	fit := true
	for _, item := range list {
		ids = append(ids, int32(table.AsFloat(item)))
		fit = fit && float64(ids[len(ids)-1]) == table.AsFloat(item)
	}
	if !fit || slices.ContainsFunc(ids, func(id int32) bool { return id < 0 || int(id) >= r.vocabulary }) {
		return nil, errors.New("there must be token ids of this model, such as the ids of an answer or a score")
	}
	return ids, nil
}

// perToken gives each token its item of a list or a tensor, or nil.
func (r *tokenReader) perToken(v any) ([]any, error) {
	items, isList := v.([]any)
	numbers, areNumbers := v.([]float32)
	var axis tensor.Axis
	if t, isTensor := v.(*table.Tensor); isTensor {
		shape := lang.Stored(t).Shape()
		if len(shape) != 1 || shape[0].Name != tensor.Token {
			return nil, fmt.Errorf("the tensor has the shape %v; leave only the axis token, with at, mean or norm", shape)
		}
		numbers, axis = t.Values(), shape[0]
	} else if v != nil && !isList && !areNumbers {
		return nil, errors.New("there must be a list or a tensor, with an item for each token")
	}
	for _, x := range numbers {
		items = append(items, table.Number(float64(x)))
	}
	placed := make([]any, len(r.text.Tokens))
	switch {
	case axis.PromptTokens > 0 || axis.Coordinates != nil:
		places, err := r.places(axis)
		for i, place := range places {
			if place >= 0 {
				placed[place] = items[i]
			}
		}
		return placed, err
	case v != nil && len(items) != len(placed) && len(items) != len(placed)-r.promptEnd:
		return nil, fmt.Errorf("there are %d items for a prompt of %d tokens and a continuation of %d", len(items), r.promptEnd, len(placed)-r.promptEnd)
	}
	copy(placed[len(placed)-len(items):], items)
	return placed, nil
}

// places finds a captured axis's tokens in the text. Those of a prompt that is not shown are below 0.
func (r *tokenReader) places(axis tensor.Axis) ([]int, error) {
	if r.promptEnd > 0 && axis.PromptTokens > 0 && r.promptEnd != axis.PromptTokens {
		return nil, fmt.Errorf("the capture had a prompt of %d tokens, and this one has %d; give the same prompt, or its token ids", axis.PromptTokens, r.promptEnd)
	}
	places := coordinates(axis)
	for i := range places {
		if r.promptEnd == 0 {
			places[i] -= axis.PromptTokens
		}
		if places[i] >= len(r.text.Tokens) {
			return nil, fmt.Errorf("the capture has more tokens than the %d that are shown; give the continuation too", len(r.text.Tokens))
		}
	}
	return places, nil
}

func coordinates(axis tensor.Axis) (all []int) {
	for i := range axis.Size {
		all = append(all, axis.Coordinate(i))
	}
	return all
}

func (r *tokenReader) attention(t *tensor.Tensor) (_ *report.Attention, err error) {
	shape := t.Shape()
	order := slices.DeleteFunc([]string{table.TokenAxis, table.LayerAxis, table.HeadAxis, table.KeyAxis}, func(name string) bool { return !shape.Has(name) })
	if len(order) != len(shape) || !shape.Has(table.TokenAxis) || !shape.Has(table.KeyAxis) {
		return nil, fmt.Errorf("the tensor has the shape %v, and not the axes token and key with at most layer and head", shape)
	}
	a := &report.Attention{}
	for _, axis := range shape {
		switch axis.Name {
		case table.TokenAxis:
			a.Queries, err = r.places(axis)
		case table.LayerAxis:
			a.Layers = coordinates(axis)
		case table.HeadAxis:
			a.Heads = coordinates(axis)
		case table.KeyAxis:
			a.Keys, err = r.places(axis)
		}
		if err != nil {
			return nil, err
		}
	}
	if shape.Elements() == 0 {
		return nil, nil
	}
	weights, err := tensor.Arrange(t, order...).Values()
	for _, weight := range weights {
		if !(weight >= 0 && weight <= 1.001) {
			return nil, fmt.Errorf("a weight is %v, and must be from 0 to 1", weight)
		}
		a.Weights = append(a.Weights, report.PackWeight(min(weight, 1)))
	}
	return a, err
}
