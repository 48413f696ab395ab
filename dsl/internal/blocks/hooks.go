package blocks

import (
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

// hooks are a step's captures and interventions. The zero value has none.
type hooks struct {
	captures      []*capture
	interventions []*intervention
	label         table.Model
}

// readHooks checks a step's nested blocks. The captures' names join the given
// fields, and spans are sought in the attribute text, if the step has one.
func readHooks(a *step.Args, model *step.Model, over *table.Table, fields []table.Field, text string, companions ...*companion) (hooks, error) {
	s := &hookScope{model: model, over: over, companions: companions}
	h, err := s.readHooks(a, fields, text)
	s.checkAllRead()
	return h, err
}

func (s *hookScope) readHooks(a *step.Args, fields []table.Field, text string) (h hooks, err error) {
	if a.Ready() {
		if h.label, err = s.model.Label(a.Context); err != nil {
			return h, err
		}
	}
	var texts step.Setting
	if text != "" && slices.ContainsFunc(a.Blocks, hasSpan) {
		texts = a.Setting(text, s.over)
	}
	for _, b := range a.Nested("capture") {
		checkGradient(a, b)
		c := s.readCapture(b, fields)
		c.checkSpans(texts, func(int) bool { return true })
		c.labels.checkSpans(texts)
		if s.captures = append(s.captures, c); c.tokens.isGiven() {
			h.captures = append(h.captures, c)
		}
	}
	for _, b := range a.Nested("intervention") {
		v := s.readIntervention(b)
		v.checkSpans(texts, func(row int) bool { return v.operand.At(row) != nil })
		h.interventions = append(h.interventions, v)
	}
	return h, nil
}

// checkAllRead refuses a capture that is neither kept nor read.
func (s *hookScope) checkAllRead() {
	for _, c := range s.captures {
		if !c.tokens.isGiven() && !c.isRead && !c.Failed() {
			c.Errorf("", "Invalid capture", `Give "token" or "span", and not null.`)
		}
	}
}

func checkGradient(a, capture *step.Args) {
	switch {
	case !capture.Bool("gradient"):
	case a.Type() != "score" || !a.Has("continuation") && !a.Has("choices"):
		capture.Errorf("gradient", "Invalid capture", `A gradient is that of a log-probability, so it needs a score block with "continuation" or "choices".`)
	case len(capture.Nested("label")) > 0:
		capture.Errorf("gradient", "Invalid capture", "A gradient cannot be summed over labels.")
	}
}

func hasSpan(b *step.Args) bool {
	return (b.Type() == "capture" || b.Type() == "intervention") && (b.Has("span") || b.Has("attended_span") || len(b.Nested("label")) > 0)
}

func (h *hooks) fields() (fields []table.Field) {
	for _, c := range h.captures {
		fields = append(fields, table.Field{Name: c.Name, Type: c.fieldType()})
	}
	return fields
}

// settings is the hooks' share of a bucket's key. It keeps rows with bulky
// captures apart from those without.
func (h *hooks) settings() []any {
	return table.Map(h.captures, func(c *capture) string { return c.String("site") })
}

// rowSettings is their share of a row's key. An edit that changes nothing has none.
func (h *hooks) rowSettings(row int) (settings []any) {
	for _, c := range h.captures {
		settings = c.appendSpans(append(settings, c.rows[row].key), row)
		for _, l := range c.labels {
			settings = append(settings, []any{l.spans.At(row), l.within.At(row)})
		}
		if c.value != nil {
			settings = c.values[row].appendSettings(settings, row)
		}
	}
	for _, v := range h.interventions {
		if r := v.rows[row]; r.edit != nil {
			settings = v.appendSpans(append(settings, r.key, r.scale), row)
			for _, set := range r.sets {
				settings = set.appendSettings(settings, row)
			}
		}
	}
	return settings
}

func (h *hooks) requests(row int, in runtime.Input, shared *window) (edits []runtime.Edit, captures []runtime.Capture, err error) {
	captures = make([]runtime.Capture, len(h.captures))
	for i, c := range h.captures {
		if captures[i], err = c.request(row, in); err != nil {
			return nil, nil, err
		}
	}
	for _, v := range h.interventions {
		if edits, err = v.appendEdits(edits, row, in, shared); err != nil {
			return nil, nil, err
		}
	}
	return edits, captures, nil
}

// capturedTensors converts what was captured for the result that identity names.
func capturedTensors(captured []runtime.Activations, identity ...any) (tensors []*table.Tensor) {
	for i, seen := range captured {
		t := &table.Tensor{
			Key: store.KeyOf(identity, i).String(), Shape: seen.Shape, Tokens: seen.Tokens, Layers: seen.Layers,
			Heads: seen.Heads, Experts: seen.Experts, Neurons: seen.Neurons, Attended: seen.Attended,
			PromptTokens: seen.PromptTokens, Data: table.Float32Bytes(seen.Values),
		}
		if tensors = append(tensors, t); seen.Layers == nil { // it has a value
			tokens := table.Axis{Name: table.TokenAxis, Size: len(seen.Tokens), Coordinates: seen.Tokens, PromptTokens: seen.PromptTokens}
			t.Axes, t.Tokens, t.PromptTokens = append([]table.Axis{tokens}, lang.AxesOf(seen.Axes)...), nil, 0
		}
	}
	return tensors
}

// labelsOf returns a tensor's labels, and a copy of its shape, as activations with no values.
func labelsOf(t *table.Tensor) runtime.Activations {
	return runtime.Activations{Layers: t.Layers, Heads: t.Heads, Experts: t.Experts, Neurons: t.Neurons, Attended: t.Attended, Shape: slices.Clone(t.Shape)}
}

// hasChoices reports whether a tensor has labels that the keys of the first release did not cover.
func hasChoices(t *table.Tensor) bool {
	return t.Experts != nil || t.Neurons != nil || t.Attended != nil
}

// addTo puts a row's captures in a record.
func (h *hooks) addTo(record map[string]any, row int, tensors []*table.Tensor) {
	for i, c := range h.captures {
		record[c.Name] = c.labelled(row, tensors[i], h.label)
	}
}
