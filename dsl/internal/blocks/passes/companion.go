package passes

import (
	"cmp"
	"fmt"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const companionVersion = "companion 1"

var CompanionBlock = &step.Schema{
	Type:  "companion",
	Named: true,
	Doc: "Runs another prompt or model beside this one, and gives it the same answer, token by token. A `set` at `logits` reads its logits as `companion.NAME`, " +
		"and then acts from the prompt's last token on. Give `prompt` or `messages`.",
	Attributes: []step.Attribute{
		{Name: "model", Type: ModelType, Doc: "A decoder with the same tokenizer. By default, the one that generates."},
		PromptAttribute, StartAttribute, ChatAttribute, MessagesAttribute, ToolsAttribute, VariablesAttribute, ContinueAttribute, ControlAttribute,
	},
}

// Companion is a companion block that has been checked.
type Companion struct {
	*step.Args
	model   *step.Model
	prompts *Prompts
}

func ReadCompanions(a *step.Args, leader *step.Model, over *table.Table) (companions []*Companion) {
	for _, b := range a.Nested("companion") {
		c, ok := &Companion{b, leader, ReadPrompts(b, over)}, true
		if b.CheckName(); b.Has("model") {
			c.model, ok = GenerativeModel(b, "be a companion")
		}
		if ok && c.model.Info().EncoderLayers > 0 {
			b.Errorf("model", "Wrong kind of model", "%s has an encoder, and a companion must be a decoder alone.", c.model.Source)
		} else if ok {
			companions = append(companions, c)
		}
	}
	return companions
}

// Join evaluates the companion's prompts, and makes them part of a job's keys and requests.
func (c *Companion) Join(j *Job[runtime.GenerateRequest, []runtime.Generation]) error {
	identity, err := c.model.Identity(c.Context)
	if err := cmp.Or(err, c.prompts.Evaluate(), c.checkTokens(j.Model)); err != nil {
		return err
	}
	j.Bucket = store.KeyOf(j.Bucket, companionVersion, c.Name, identity)
	for row := range j.Keys {
		j.Keys[row] = store.KeyOf(j.Keys[row], c.prompts.Keys[row])
	}
	alone := j.Request
	j.Request = func(row int, shared *Window) (r runtime.GenerateRequest, err error) {
		if r, err = alone(row, shared); err != nil {
			return r, err
		}
		// The generator is claimed first, or making room for the companion would unload it.
		_, err = j.Model.Weights(c.Context)
		tokenizer, tokenizerErr := c.model.Tokenizer(c.Context)
		own := runtime.Companion{Name: c.Name}
		if err = cmp.Or(err, tokenizerErr); err == nil {
			own.Prompt, err = c.prompts.Encode(row, NewWindow(tokenizer))
		}
		if err == nil {
			own.Model, err = c.model.Weights(c.Context)
		}
		r.Companions = append(slices.Clip(r.Companions), own)
		return r, err
	}
	return nil
}

// checkTokens refuses a model that would read the answer's ids as other text.
func (c *Companion) checkTokens(leader *step.Model) error {
	if c.model == leader {
		return nil
	}
	own, size, err := c.model.Vocabulary()
	theirs, theirSize, theirErr := leader.Vocabulary()
	for id := int32(0); err == nil && theirErr == nil && id < int32(min(size, theirSize)); id++ {
		if a, b := own.TokenText(id), theirs.TokenText(id); a != b && a != "" && b != "" {
			return lang.Errorf(c.Range("model"), "Invalid companion", "The token %d is %q for %s and %q for %s. A companion needs the same tokenizer; a guide does not.", id, a, c.model.Source, b, leader.Source)
		}
	}
	if err = cmp.Or(err, theirErr); err != nil {
		return fmt.Errorf("reading a tokenizer: %w", err)
	}
	return nil
}
