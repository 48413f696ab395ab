package fitting

import (
	"slices"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

// lessons are what a train block's rows teach.
type lessons struct {
	*step.Args
	over    *table.Table
	prompts *passes.Prompts // only with a continuation
	exprs   map[string]*lang.RowExpr
	values  map[string][]any
}

func readLessons(a *step.Args, model *step.Model) *lessons {
	l := &lessons{Args: a, over: a.Table("over"), exprs: map[string]*lang.RowExpr{}, values: map[string][]any{}}
	for _, name := range []string{"continuation", "text", "text_pair", "label", "validation", "group"} {
		l.exprs[name] = a.Row(name, l.over)
	}
	refuse := func(kind string, names ...string) {
		for _, name := range names {
			if a.Has(name) {
				a.Errorf(name, "Invalid training", "%q does not go with %s.", name, kind)
			}
		}
	}
	switch info := model.Info(); {
	case a.Has("label"):
		refuse(`"label", which trains a classifier`, "prompt", "messages", "continuation", "start_token", "tools", passes.VariablesAttribute.Name)
		if !a.Has("text") {
			a.Errorf("", "Missing required argument", `With "label", give the "text" to classify.`)
		} else if !a.Has("labels") && !info.Classifies {
			a.Errorf("", "Missing required argument", `%s is not a classifier, so list the "labels" of its new head.`, model.Source)
		}
	case a.Has("continuation") == a.Has("text"):
		a.Errorf("", "Invalid training", `Give a "continuation" of a prompt, a "text" to learn whole, or a "text" and its "label".`)
	case !info.Generates:
		passes.RefuseModel(a, "model", model, `learn to write. To train a classifier, give "text" and "label"`)
	case a.Has("continuation"):
		refuse(`"continuation"`, "text_pair", "labels")
		l.prompts = passes.ReadPrompts(a, l.over)
	case info.EncoderLayers > 0:
		a.Errorf("text", "Invalid training", `An encoder-decoder learns a "continuation" of a "prompt", which its encoder reads.`)
	default:
		refuse(`a "text" that has no "label"`, "prompt", "messages", "text_pair", "labels", "tools", passes.VariablesAttribute.Name)
	}
	return l
}

// examples evaluates and tokenizes the rows.
func (l *lessons) examples(model *step.Model, labels []string) (_ []runtime.Example, err error) {
	for _, name := range []string{"continuation", "text", "text_pair", "label", "validation"} {
		if l.values[name], err = tabular.PresentOrNil(l.exprs[name], l.over); err != nil {
			return nil, err
		}
	}
	var groups []int
	if group := l.exprs["group"]; group != nil {
		if l.values["group"], err = group.Present(); err != nil {
			return nil, err
		}
		groups, _ = tabular.Numbered(l.values["group"])
	}
	if l.prompts != nil {
		if err := l.prompts.Evaluate(); err != nil {
			return nil, err
		}
	}
	if err := l.holdOutCopies(); err != nil {
		return nil, err
	}
	tokenizer, err := model.Tokenizer(l.Context)
	if err != nil {
		return nil, l.Fail("model", "Cannot tokenize", err)
	}
	examples, shared := make([]runtime.Example, l.over.Len()), passes.NewWindow(tokenizer)
	for row := range examples {
		e := &examples[row]
		if groups != nil {
			e.Group = 1 + groups[row]
		}
		text := func(name string) string {
			value, _ := l.values[name][row].(string)
			return value
		}
		switch e.Validation = l.values["validation"][row] == true; {
		case l.prompts != nil:
			if e.Input, err = l.prompts.Encode(row, shared); err != nil {
				return nil, passes.FailRow(l.Args, l.prompts.Attribute, "Cannot tokenize", l.over, row, err)
			}
			if e.Continuation, e.ContinuationIDs, err = passes.TextOrTokens(l.values["continuation"][row]); err != nil {
				return nil, passes.RowError(l.exprs["continuation"], l.over, row, err)
			}
		case l.exprs["label"] == nil:
			if e.Input, err = passes.EncodeText(tokenizer, "", passes.ReadStart(l.Args)); err != nil {
				return nil, l.Fail("start_token", "Cannot tokenize", err)
			}
			e.Continuation = text("text")
		case l.exprs["text_pair"] == nil:
			e.Input = tokenizer.Encode(text("text"))
		default:
			e.Input = tokenizer.EncodePair(text("text"), text("text_pair"))
		}
		if l.exprs["label"] == nil {
			continue
		}
		if e.Label = slices.Index(labels, text("label")); e.Label < 0 {
			return nil, lang.Errorf(l.Range("label"), "Invalid value", "The label of %s is %q.%s", lang.DescribeRow(l.over, row), text("label"), lang.Suggest(text("label"), labels))
		}
	}
	return examples, l.Context.Err()
}

// holdOutCopies marks for validation every row that teaches just what a validation row does.
func (l *lessons) holdOutCopies() error {
	validation := l.values["validation"]
	if !slices.Contains(validation, true) {
		return nil
	}
	contents := make([]store.Key, len(validation))
	heldOut, families := map[store.Key]bool{}, map[string]bool{}
	for row := range contents {
		var prompt store.Key
		if l.prompts != nil {
			prompt = l.prompts.Keys[row]
		}
		contents[row] = store.KeyOf(prompt, l.values["continuation"][row], l.values["text"][row], l.values["text_pair"][row], l.values["label"][row])
		if validation[row] == true {
			heldOut[contents[row]], families[tabular.FamilyOf(l.over, row)] = true, true
		}
	}
	copies, relatives := 0, 0
	for row, content := range contents {
		switch {
		case validation[row] == true:
		case heldOut[content]:
			validation[row], copies = true, copies+1
		case families[tabular.FamilyOf(l.over, row)]:
			relatives++
		}
	}
	if copies > 0 && !slices.Contains(validation, false) {
		return lang.Errorf(l.Range("validation"), "Nothing to train on", "Every other row is a copy of a validation row, and so is held out with it.")
	}
	if copies > 0 {
		l.Session.Display.Printf("Warning: %s: %d rows are copies of validation rows, and are held out with them", l.Address, copies)
	}
	if relatives > 0 {
		l.Session.Display.Printf("Warning: %s: %d training rows were made from the same rows as validation rows; to keep such rows together, take \"validation\" from a split", l.Address, relatives)
	}
	return nil
}

// key covers the rows, once examples has evaluated them.
func (l *lessons) key() store.Key {
	if l.prompts != nil {
		keys := make([]store.Key, l.over.Len())
		for row := range keys {
			keys[row] = l.prompts.ContinuedKey(row)
		}
		return store.KeyOf(l.values, keys)
	} else if start := passes.ReadStart(l.Args); start != nil {
		return store.KeyOf(l.values, *start)
	}
	return store.KeyOf(l.values)
}
