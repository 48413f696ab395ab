package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
)

// A Companion is another prompt, perhaps for another model, that is given the same answer token by token.
// An edit of Logits reads its logits as InputCompanion + Name, from the prompt's last token on.
// All requests of a call must have companions of the same names and models.
type Companion struct {
	Name   string
	Model  *Model // nil for the one that generates; it must have the same tokenizer and device
	Prompt Input
}

// prepareCompanions adds a request's companions, and returns the length of each one's logits by its input's name.
func (m *Model) prepareCompanions(r *GenerateRequest, prepared *scheduler.Request) (outputs map[string]int, _ error) {
	outputs = map[string]int{}
	for i, c := range r.Companions {
		model, name := cmp.Or(c.Model, m), InputCompanion+c.Name
		err := errors.Join(model.needs(nn.Generation, "be a companion"), model.checkIDs(c.Prompt.IDs, "prompt"))
		switch room := model.net.Context - len(c.Prompt.IDs); {
		case err != nil:
		case outputs[name] != 0:
			err = errors.New("there are two of that name")
		case model.net.Encoder != nil || model.device != m.device:
			err = errors.New("it must be a decoder alone, on the same device")
		case model.net.Top().Embedding.Tokens.Rows < m.net.Outputs():
			err = fmt.Errorf("its vocabulary has %d tokens, and the answer may have any of %d", model.net.Top().Embedding.Tokens.Rows, m.net.Outputs())
		case r.MaxTokens > room:
			err = fmt.Errorf("its prompt of %d tokens leaves room for %d more, but up to %d are to be generated", len(c.Prompt.IDs), room, r.MaxTokens)
		default:
			prepared.Companions = append(prepared.Companions, scheduler.Companion{Name: name, Runner: model.follower(i), Prompt: c.Prompt.IDs})
			outputs[name], err = model.net.Outputs(), prepared.CheckCompanion(i)
		}
		if err != nil {
			return nil, fmt.Errorf("the companion %q: %w", c.Name, err)
		}
	}
	return outputs, nil
}

// follower returns the runner of the model as a call's ith companion. It has a cache of its own, since the model may be the one that generates.
func (m *Model) follower(i int) *scheduler.Runner {
	for len(m.followers) <= i {
		m.followers = append(m.followers, m.newRunner())
	}
	return m.followers[i]
}

func checkSameCompanions(prepared []scheduler.Request) error {
	for i := range prepared {
		if !slices.EqualFunc(prepared[i].Companions, prepared[0].Companions, func(a, b scheduler.Companion) bool { return a.Name == b.Name && a.Runner == b.Runner }) {
			return &RequestError{i, errors.New("its companions' names or models differ from the first request's")}
		}
	}
	return nil
}
