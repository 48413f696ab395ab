package passes

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/hosted"
	"lmx/internal/table"
)

// HostedPrompts are a step's prompt or messages, for a model whose server sets them out.
type HostedPrompts struct {
	Attribute string
	chat      bool
	expr      *lang.RowExpr
	over      *table.Table
}

// ReadHostedPrompts checks an attribute, and its values too if they are known. Text goes as a chat unless the step says otherwise,
// since most hosted models take nothing else.
func ReadHostedPrompts(a *step.Args, attribute string, over *table.Table) *HostedPrompts {
	p := &HostedPrompts{Attribute: attribute, chat: a.Bool("chat") || !a.IsSet("chat"), over: over}
	if !a.Ready() {
		known := a.Setting(attribute, over)
		for row := step.AnyRow; row < over.Len() && !a.Failed(); row++ {
			if _, err := p.read(known.At(row)); known.At(row) != nil && err != nil {
				a.Errorf(attribute, "Invalid value", "In %q, %v.", attribute, err)
			}
		}
	}
	switch {
	case a.Failed():
	case attribute == PromptAttribute.Name:
		p.expr = a.Bind(lang.Part{Name: attribute, Expr: a.Expr(attribute)}, over, lang.String)
	default:
		p.expr = a.Row(attribute, over)
	}
	return p
}

// Requests returns a request for each row, with only its prompt set.
func (p *HostedPrompts) Requests() ([]hosted.Request, error) {
	values, err := p.expr.Present()
	requests := make([]hosted.Request, len(values))
	for row := 0; row < len(values) && err == nil; row++ {
		if requests[row], err = p.read(values[row]); err != nil {
			err = RowError(p.expr, p.over, row, err)
		}
	}
	return requests, err
}

func (p *HostedPrompts) read(value any) (r hosted.Request, err error) {
	switch text, isText := value.(string); {
	case p.Attribute == MessagesAttribute.Name:
		r.Messages, err = hostedMessages(step.Items[map[string]any](value))
	case !isText:
		err = errors.New("a hosted model takes text, and no token ids")
	case p.chat:
		r.Messages = []hosted.Message{{Role: "user", Content: text}}
	default:
		r.Prompt = text
	}
	return r, err
}

func hostedMessages(list []map[string]any) (messages []hosted.Message, _ error) {
	for _, item := range list {
		for _, name := range slices.Sorted(maps.Keys(withoutNulls(item))) {
			if name != "role" && name != "content" {
				return nil, fmt.Errorf(`a hosted model's messages have only "role" and "content", and no %q`, name)
			}
		}
		role, _ := item["role"].(string)
		content, _ := item["content"].(string)
		messages = append(messages, hosted.Message{Role: role, Content: content})
	}
	switch {
	case len(messages) == 0:
		return nil, errors.New("there is no message")
	case messages[len(messages)-1].Role == "assistant":
		return nil, errors.New("a hosted model's chat cannot end with the assistant's message, since some servers go on from it and others open a new turn")
	}
	return messages, nil
}
