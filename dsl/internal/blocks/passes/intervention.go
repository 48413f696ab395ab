package passes

import (
	"maps"
	"math"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
)

var (
	editVectorType      = lang.Either(lang.Activations, lang.ListOf(lang.Number))
	OtherModelAttribute = step.Attribute{Name: "other_model", Type: lang.Bool, Default: false, Doc: "Allows a vector that came from another checkpoint of the same width."}
)

var InterventionBlock = &step.Schema{
	Type:     "intervention",
	Repeated: true,
	Doc: "Edits activations x as the model runs. Give one of `add`, `replace`, `project_out`, `multiply`, `zero`, `cut` and `set`; a row for which it is null is not edited. " +
		"Edits of one place apply in the order written, and captures see their result.",
	Attributes: []step.Attribute{
		{Name: "use", Type: lang.Type{Name: "edit"}, Literal: true, Doc: "An [edit](#edit), as `edit.NAME`, whose attributes this block takes unless it has its own."},
		{Name: "add", Type: editVectorType, PerRow: true, Doc: "A vector v: x becomes x + scale·v."},
		{Name: "replace", Type: editVectorType, PerRow: true, Doc: "x becomes scale·v. With a capture from another run this is patching, and with a mean, mean ablation."},
		{Name: "project_out", Type: editVectorType, PerRow: true, Doc: "x loses scale times its component along v."},
		{Name: "multiply", Type: lang.Number, PerRow: true, Doc: "x is multiplied by this."},
		{Name: "zero", Type: lang.Bool, PerRow: true, Doc: "If true, x becomes 0."},
		{Name: "cut", Type: lang.Bool, PerRow: true, Doc: "If true, x becomes −∞ after all other edits, so that the softmax shares the weight among the rest. It needs attended tokens at `attention_scores`, or experts at `router_logits`."},
		{Name: "set", Type: lang.AnyTensor, PerRow: true, Provides: hookVariables, Doc: "x becomes this. It is [computed in the pass](../guides/tensors.md#in-the-pass) for each token and layer, from `x`, the row and earlier captures."},
		LetAttribute,
		{Name: "scale", Type: lang.Number, PerRow: true, Default: 1, Doc: "Goes with a vector."},
		{Name: "site", Type: lang.String, OneOf: SiteNames(), Doc: "Where in the model. By default the vector's own site. Failing that it follows from what is named: `attention_weights` for attended tokens, `mlp_hidden` for neurons, `expert_weights` for experts, `head` for heads, and otherwise `residual`. A cut is before the softmax."},
		{Name: "layers", Type: lang.ListOf(lang.Whole), PerRow: true, Doc: "From 0, or from the end if negative. By default the vector's own, or else all. Each takes its own part of the vector; a vector of one layer serves any. An empty list edits nothing."},
		layerAttribute,
		{Name: "heads", Type: lang.ListOf(lang.Whole), PerRow: true, Doc: "Likewise, for the sites that have heads."},
		expertsAttribute, neuronsAttribute,
		{Name: "where", Type: lang.ListOf(lang.MapOf(lang.Any)), PerRow: true, Doc: "In place of those four, a list of `{layer, head}`, such as `top` gives. An item may have an `expert` or a `neuron` instead, or both."},
		{Name: "token", Type: lang.Either(lang.Whole, lang.Either(lang.String, lang.ListOf(lang.String))), PerRow: true, Doc: tokenDoc + " Or a list of those names. With no `span`, the default is `all`."},
		spanAttribute, attendedAttribute, attendedSpanAttribute, offsetAttribute, encoderAttribute,
		OtherModelAttribute,
	},
}

// operations are the attributes that say what an intervention does.
var operations = map[string]runtime.Action{
	"add": runtime.Add, "replace": runtime.Replace, "project_out": runtime.ProjectOut, "multiply": runtime.Multiply, "zero": runtime.Multiply, "cut": runtime.Cut, "set": runtime.Set,
}

// Intervention is an intervention block that has been checked.
type Intervention struct {
	place
	Operation             string
	Operand, scale, where step.Setting
	Rows                  []rowEdit
	set                   *formula
}

// rowEdit has no edit if the row is left as it is.
type rowEdit struct {
	*edit
	scale float64
	sets  []*RowFormula // for each part
}

func (s *HookScope) readIntervention(b *step.Args) *Intervention {
	model, over := s.Model, s.Over
	v := &Intervention{place: readPlace(b, model, over), scale: b.Setting("scale", over), where: b.Setting("where", over)}
	given := 0
	for _, name := range slices.Sorted(maps.Keys(operations)) {
		if b.IsSet(name) {
			v.Operation, given = name, given+1
		} else if b.Expr(name) != nil && v.Operation == "" {
			v.Operation = name // if all are null, nothing is edited
		}
	}
	switch {
	case given > 1 || v.Operation == "":
		b.Errorf("", "Invalid intervention", `Give exactly one of "add", "replace", "project_out", "multiply", "zero", "cut" and "set".`)
		return v
	case !v.takesVector() && b.Has("scale"):
		b.Errorf("scale", "Invalid intervention", "%q takes no scale.", v.Operation)
	case b.Has("where") && (b.Has("layers") || b.Has("layer") || b.Has("heads")):
		b.Errorf("where", "Invalid intervention", `Give "where", or "layers" and "heads", but not both.`)
	case b.Has("where") && (b.Has("experts") || b.Has("neurons")):
		b.Errorf("where", "Invalid intervention", `With "where", name the expert or neuron in each of its items.`)
	}
	if v.Operation == "set" {
		v.Operand, v.set = step.Constant(true), s.NewFormula(b, "set", ReadLets(b, over))
	} else if v.Operand = b.Setting(v.Operation, over); b.Expr("let") != nil {
		b.Errorf("let", "Missing required argument", `"let" needs a "set".`)
	}

	// A sweep has many rows, and few edits that differ in more than their scale.
	type identity struct {
		place         placeIdentity
		where, vector any
	}
	known := map[identity]*edit{}
	v.checkRows(func(row int) (m *AttributeError) {
		if row == step.AnyRow {
			e, m := v.resolve(row)
			if m == nil && v.set != nil {
				v.checkSet(e)
			}
			return m
		}
		var r rowEdit
		if operand := v.Operand.At(row); operand != nil && operand != false || !v.Operand.Known(row) {
			id := identity{place: v.identity(row), where: v.where.Identity(row)}
			if v.takesVector() {
				id.vector = v.Operand.Identity(row)
			}
			if known[id] == nil {
				if known[id], m = v.resolve(row); m != nil {
					return m
				}
			}
			if r, m = v.scaled(known[id], row); r.edit != nil && v.set != nil && v.Ready() {
				if r.sets = v.setsOf(row, r.edit); slices.Contains(r.sets, nil) {
					r = rowEdit{}
				}
			}
		}
		v.Rows = append(v.Rows, r)
		return m
	})
	return v
}

func (v *Intervention) takesVector() bool { return operations[v.Operation].TakesVector() }

func (v *Intervention) scaled(e *edit, row int) (rowEdit, *AttributeError) {
	scale, attribute := 1.0, "scale"
	switch {
	case !v.Operand.Known(row) || !v.scale.Known(row):
	case v.Operation == "zero":
		scale = 0
	case v.Operation == "multiply":
		scale, attribute = table.AsFloat(v.Operand.At(row)), "multiply"
	case v.scale.At(row) != nil || v.scale.Varies():
		scale = table.AsFloat(v.scale.At(row))
	}
	if !(math.Abs(scale) <= math.MaxFloat32) {
		return rowEdit{}, AttributeErrorf(attribute, "%q is null, or too large.", attribute)
	}
	action := operations[v.Operation]
	if len(e.parts) == 0 || action == runtime.Multiply && scale == 1 || scale == 0 && slices.Contains([]runtime.Action{runtime.Add, runtime.ProjectOut}, action) {
		e = nil
	}
	return rowEdit{edit: e, scale: scale}, nil
}

func (v *Intervention) appendEdits(edits []runtime.Edit, row int, in runtime.Input, shared *Window) ([]runtime.Edit, error) {
	r := v.Rows[row]
	if r.edit == nil {
		return edits, nil
	}
	attended, err := v.locateAttended(r.Attended, row, in)
	if err != nil {
		return nil, err
	}
	edits = slices.Grow(edits, len(r.positions)*len(r.parts))
	for _, position := range r.positions {
		position, err := v.Tokens.locate(position, row, in)
		if err != nil {
			return nil, err
		}
		for i, part := range r.parts {
			e := r.Edit
			e.Position, e.Attended, e.Scale = position, attended, r.scale
			e.Layers, e.Heads, e.Experts, e.Neurons = part.layers, part.heads, part.experts, part.neurons
			if part.source.tensor != nil {
				e.From = part.source.activations(shared)
			} else if r.sets != nil {
				if e.Formula, err = r.sets[i].Request(row, in); err != nil {
					return nil, err
				}
			}
			edits = append(edits, e)
		}
	}
	return edits, nil
}

// EditsFirstRow reports whether that is known to be edited.
func (v *Intervention) EditsFirstRow() bool {
	return len(v.Rows) > 0 && v.Rows[0].edit != nil && v.Operand.Known(0)
}
