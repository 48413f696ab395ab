package running

import (
	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
)

const tokenizeVersion = "tokenize 1"

var tokenizeFields = []table.Field{
	tabular.Field("prompt", table.String, "The prompt, after any chat template."),
	tabular.ListField("tokens", table.RecordOf(
		tabular.Field("index", table.Int, ""), tabular.Field("text", table.String, ""), tabular.Field("id", table.Int, ""),
		tabular.Field("start", table.Int, ""), tabular.Field("end", table.Int, ""),
	), "Each is `{index, text, id, start, end}`. `index` is what `token` takes; `start` and `end` count the prompt's code points."),
}

var TokenizeBlock = &step.Schema{
	Type:  "tokenize",
	Named: true,
	Doc:   "Lists the tokens of each row's prompt, for a sweep to range over or a plot to show. Give `prompt` or `messages`.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "The model whose tokenizer is used."},
		passes.PromptAttribute, passes.StartAttribute, passes.ChatAttribute, passes.MessagesAttribute, passes.ToolsAttribute, passes.VariablesAttribute, passes.ContinueAttribute, passes.ControlAttribute,
	},
	Yields:  []step.Yield{{Doc: "Adds a column with:", Fields: tokenizeFields}},
	Costly:  true,
	Streams: func(*step.Args) bool { return true },
	Build:   buildTokenize,
}

// tokenized is a prompt as it is stored.
type tokenized struct {
	storedPrompt
	Texts   []string `json:"texts"`
	Offsets [][2]int `json:"offsets"`
}

func (t *tokenized) value() map[string]any {
	tokens := make([]any, len(t.IDs))
	for i, id := range t.IDs {
		tokens[i] = map[string]any{
			"index": int64(i), "text": t.Texts[i], "id": int64(id), "start": int64(t.Offsets[i][0]), "end": int64(t.Offsets[i][1]),
		}
	}
	return map[string]any{"prompt": t.Text, "tokens": tokens}
}

func buildTokenize(a *step.Args) (step.Result, error) {
	model, ok := step.Handle[*step.Model](a, "model")
	if !ok {
		return step.Result{}, nil
	}
	over, columnType := tabular.Input(a), table.RecordOf(tokenizeFields...)
	p := passes.ReadPrompts(a, over)
	if !a.Ready() {
		return tabular.Extended(a, over, columnType, nil), nil
	}
	if err := p.Evaluate(); err != nil {
		return step.Result{}, err
	}
	stored, err := passes.DescribePrompts(a, p, model, over, tokenizeVersion, func(in runtime.Input, tokenizer *runtime.Tokenizer) tokenized {
		t := tokenized{storedPrompt: storedPrompt{in.Text, in.IDs}, Offsets: in.Offsets}
		for _, id := range in.IDs {
			t.Texts = append(t.Texts, tokenizer.TokenText(id))
		}
		return t
	})
	return tabular.Extended(a, over, columnType, table.Map(stored, (*tokenized).value)), err
}
