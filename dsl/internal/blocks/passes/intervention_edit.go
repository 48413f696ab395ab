package passes

import (
	"cmp"
	"slices"

	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

// lineUpVersion is in the keys of the captures and edits whose tokens must be lined up with another prompt's.
const lineUpVersion = "line up 1"

// An edit is what an intervention does to some rows, all but its scale and the text of its span.
type edit struct {
	runtime.Edit // what its parts share
	positions    []runtime.Position
	parts        []editPart
	key          store.Key
}

// resolve checks as much of a row's edit as is known.
func (v *Intervention) resolve(row int) (e *edit, m *AttributeError) {
	e = &edit{Edit: runtime.Edit{Action: operations[v.Operation], Offset: v.Int("offset"), Encoder: v.Bool("encoder")}}
	e.positions = []runtime.Position{runtime.All}
	if v.Tokens.isGiven() {
		e.positions, m = v.Tokens.positions(row)
		if m != nil {
			return nil, m
		}
	}
	e.Attended, m = v.attendedPositions(row)
	if m != nil {
		return nil, m
	}
	tensor, _ := v.Operand.At(row).(*table.Tensor)
	if tensor == nil {
		tensor = &table.Tensor{}
	}
	if m := cmp.Or(checkApart(e.positions), v.checkModel(tensor)); m != nil {
		return nil, m
	}
	targets, m := v.targets(row, e.Attended)
	if m != nil {
		return nil, m
	}

	e.Site = runtime.Site(cmp.Or(v.String("site"), tensor.Site, string(v.impliedSite(targets, tensor))))
	// Until the vector or the items of where are known, they may yet name another site.
	siteIsKnown := v.Known("site", "encoder") && (v.Has("site") || (!v.takesVector() || v.Operand.Known(row)) && v.where.Known(row))
	targetsAreKnown := v.layers.Known(row) && v.heads.Known(row) && v.experts.Known(row) && v.neurons.Known(row) && v.where.Known(row)
	for _, target := range targets {
		if m := v.addParts(e, target, tensor, siteIsKnown && targetsAreKnown); m != nil {
			if v.Has("where") && slices.Contains([]string{"layers", "heads", "experts", "neurons"}, m.Attribute) {
				m.Attribute = "where"
			}
			return nil, m
		}
	}
	if !targetsAreKnown {
		e.parts = nil // they are stand-ins
	}
	if m := v.addVectors(e, v.Operand.At(row)); m != nil {
		return nil, m
	}
	e.key = e.keyWith(tensor)
	return e, nil
}

func (e *edit) keyWith(tensor *table.Tensor) store.Key {
	var parts, choices []any
	for _, p := range e.parts {
		parts = append(parts, []any{p.layers, p.heads, p.source.slot})
		if p.experts != nil || p.neurons != nil || e.Attended != nil {
			choices = append(choices, []any{p.experts, p.neurons})
		}
	}
	names := table.Map(e.positions, runtime.Position.String)
	key := store.KeyOf(e.Action, e.Site, e.Offset, e.Encoder, table.Float32Bytes(e.Vector), names, parts, tensor.Key, tensor.Shape, tensor.Tokens, tensor.Heads)
	if len(tensor.Tokens) > 1 || e.Site == runtime.AttentionWeights {
		key = store.KeyOf(key, lineUpVersion)
	}
	if choices != nil {
		key = store.KeyOf(key, choices, table.Map(e.Attended, runtime.Position.String), tensor.Experts, tensor.Neurons, tensor.Attended)
	}
	return key
}

// impliedSite is the site of an edit that names none, and whose vector has none.
func (v *Intervention) impliedSite(targets []runtime.Capture, tensor *table.Tensor) runtime.Site {
	names := func(attribute string, list func(runtime.Capture) []int) bool {
		return v.Has(attribute) || slices.ContainsFunc(targets, func(t runtime.Capture) bool { return list(t) != nil })
	}
	cuts := operations[v.Operation] == runtime.Cut
	switch experts := names("experts", func(t runtime.Capture) []int { return t.Experts }); {
	case cuts && !v.attended.isGiven() && (experts || v.Has("where")):
		return runtime.RouterLogits
	case cuts:
		return runtime.AttentionScores
	case v.attended.isGiven():
		return runtime.AttentionWeights
	case names("neurons", func(t runtime.Capture) []int { return t.Neurons }):
		return runtime.MLPHidden
	case experts:
		return runtime.ExpertWeights
	case len(tensor.Heads) > 0 || names("heads", func(t runtime.Capture) []int { return t.Heads }):
		return runtime.Head
	}
	return runtime.Residual
}

// checkModel leaves a model that may yet have to be downloaded until the run.
func (v *Intervention) checkModel(t *table.Tensor) *AttributeError {
	if v.Pending && (v.model.Revision() != "" || !v.Known("other_model")) {
		return nil
	}
	return CheckOrigin(v.Args, v.Operation, v.model, t)
}

func CheckOrigin(a *step.Args, attribute string, model *step.Model, t *table.Tensor) *AttributeError {
	if t.Model.ID == "" || model.Awaited || a.Bool("other_model") {
		return nil
	}
	label, err := model.Label(a.Context)
	if err != nil {
		return &AttributeError{attribute, err.Error()}
	}
	if t.Model.ID != label.ID {
		return AttributeErrorf(attribute, "This vector came from another model: %s, whose files are not those of %s. If that is meant, set other_model = true.",
			t.Model.Source, model.Source)
	}
	return nil
}
