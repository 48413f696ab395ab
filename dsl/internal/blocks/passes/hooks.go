package passes

import (
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

// Hooks are a step's captures and interventions. The zero value has none.
type Hooks struct {
	Captures      []*Capture
	Interventions []*Intervention
	Label         table.Model
}

// ReadHooks checks a step's nested blocks. The captures' names join the given
// Fields, and spans are sought in the attribute text, if the step has one.
func ReadHooks(a *step.Args, model *step.Model, over *table.Table, fields []table.Field, text string, companions ...*Companion) (Hooks, error) {
	s := &HookScope{Model: model, Over: over, companions: companions}
	h, err := s.ReadHooks(a, fields, text)
	s.CheckAllRead()
	return h, err
}

func (s *HookScope) ReadHooks(a *step.Args, fields []table.Field, text string) (h Hooks, err error) {
	if a.Ready() {
		if h.Label, err = s.Model.Label(a.Context); err != nil {
			return h, err
		}
	}
	var texts step.Setting
	if text != "" && slices.ContainsFunc(a.Blocks, HasSpan) {
		texts = a.Setting(text, s.Over)
	}
	for _, b := range a.Nested("capture") {
		checkGradient(a, b)
		c := s.readCapture(b, fields)
		c.checkSpans(texts, func(int) bool { return true })
		c.Labels.checkSpans(texts)
		if s.captures = append(s.captures, c); c.Tokens.isGiven() {
			h.Captures = append(h.Captures, c)
		}
	}
	for _, b := range a.Nested("intervention") {
		v := s.readIntervention(b)
		v.checkSpans(texts, func(row int) bool { return v.Operand.At(row) != nil })
		h.Interventions = append(h.Interventions, v)
	}
	return h, nil
}

// CheckAllRead refuses a capture that is neither kept nor read.
func (s *HookScope) CheckAllRead() {
	for _, c := range s.captures {
		if !c.Tokens.isGiven() && !c.isRead && !c.Failed() {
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

func HasSpan(b *step.Args) bool {
	return (b.Type() == "capture" || b.Type() == "intervention") && (b.Has("span") || b.Has("attended_span") || len(b.Nested("label")) > 0)
}

func (h *Hooks) Fields() (fields []table.Field) {
	for _, c := range h.Captures {
		fields = append(fields, table.Field{Name: c.Name, Type: c.fieldType()})
	}
	return fields
}

// Settings is the hooks' share of a bucket's key. It keeps rows with bulky
// Captures apart from those without.
func (h *Hooks) Settings() []any {
	return table.Map(h.Captures, func(c *Capture) string { return c.String("site") })
}

// RowSettings is their share of a row's key. An edit that changes nothing has none.
func (h *Hooks) RowSettings(row int) (settings []any) {
	for _, c := range h.Captures {
		settings = c.appendSpans(append(settings, c.Rows[row].key), row)
		for _, l := range c.Labels {
			settings = append(settings, []any{l.spans.At(row), l.within.At(row)})
		}
		if c.Value != nil {
			settings = c.values[row].AppendSettings(settings, row)
		}
	}
	for _, v := range h.Interventions {
		if r := v.Rows[row]; r.edit != nil {
			settings = v.appendSpans(append(settings, r.key, r.scale), row)
			for _, set := range r.sets {
				settings = set.AppendSettings(settings, row)
			}
		}
	}
	return settings
}

func (h *Hooks) Requests(row int, in runtime.Input, shared *Window) (edits []runtime.Edit, captures []runtime.Capture, err error) {
	captures = make([]runtime.Capture, len(h.Captures))
	for i, c := range h.Captures {
		if captures[i], err = c.request(row, in); err != nil {
			return nil, nil, err
		}
	}
	for _, v := range h.Interventions {
		if edits, err = v.appendEdits(edits, row, in, shared); err != nil {
			return nil, nil, err
		}
	}
	return edits, captures, nil
}

// CapturedTensors converts what was captured for the result that identity names.
func CapturedTensors(captured []runtime.Activations, identity ...any) (tensors []*table.Tensor) {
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

// LabelsOf returns a tensor's labels, and a copy of its shape, as activations with no values.
func LabelsOf(t *table.Tensor) runtime.Activations {
	return runtime.Activations{Layers: t.Layers, Heads: t.Heads, Experts: t.Experts, Neurons: t.Neurons, Attended: t.Attended, Shape: slices.Clone(t.Shape)}
}

// HasChoices reports whether a tensor has labels that the keys of the first release did not cover.
func HasChoices(t *table.Tensor) bool {
	return t.Experts != nil || t.Neurons != nil || t.Attended != nil
}

// AddTo puts a row's captures in a record.
func (h *Hooks) AddTo(record map[string]any, row int, tensors []*table.Tensor) {
	for i, c := range h.Captures {
		record[c.Name] = c.labelled(row, tensors[i], h.Label)
	}
}
