package passes

import (
	"cmp"
	"math"
	"slices"

	"lmx/internal/table"
	"lmx/runtime"
)

// layerOf is the layer of a tensor at index slot, put to use at a layer of the model.
type layerOf struct {
	tensor      *table.Tensor
	slot, layer int
	isVector    bool // the tensor is one vector, which serves every layer and part
}

// activations copies only this layer, once for all the requests that use it.
func (l layerOf) activations(shared *Window) *runtime.Activations {
	if known := shared.vectors[l]; known != nil {
		return known
	}
	t, a := l.tensor, LabelsOf(l.tensor)
	if shared.vectors[l] = &a; t.Tokens != nil {
		a.PromptTokens = t.PromptTokens
	}
	if l.isVector {
		a.Shape, a.Values = a.Shape[len(a.Shape)-1:], t.Vector(0)
		return &a
	}
	a.Tokens, a.Layers, a.Shape[1] = tokensOf(t), []int{l.layer}, 1
	parts := max(len(t.Parts()), 1)
	for token := range t.Shape[0] {
		for part := range parts {
			a.Values = append(a.Values, t.Vector((token*t.Shape[1]+l.slot)*parts+part)...)
		}
	}
	return &a
}

// tokensOf numbers the tokens of a tensor that has no positions of its own, such as a direction.
func tokensOf(t *table.Tensor) []int {
	tokens := t.Tokens
	for i := len(tokens); i < t.Shape[0]; i++ {
		tokens = append(slices.Clip(tokens), i)
	}
	return tokens
}

// addVectors gives the edit one vector for all its parts, or each part a layer of a tensor.
func (v *Intervention) addVectors(e *edit, operand any) *AttributeError {
	t, isTensor := operand.(*table.Tensor)
	list, isList := operand.([]any)
	for _, x := range list {
		if !(math.Abs(table.AsFloat(x)) <= math.MaxFloat32) {
			return AttributeErrorf(v.Operation, "The vector holds a number that is too large.")
		}
		e.Vector = append(e.Vector, float32(table.AsFloat(x)))
	}
	if siteIsKnown := v.Known("site", "encoder") && (v.Has("site") || !v.Has("where") || len(e.parts) > 0); !siteIsKnown || !isTensor && !isList {
		return nil
	}
	if isList {
		return v.checkColumns(e, &table.Tensor{Shape: []int{len(list)}}, true)
	}
	if m := v.checkColumns(e, t, false); m != nil {
		return m
	}
	if len(t.Data) != 4*t.Shape[len(t.Shape)-1] || e.Site.OverKeys() && t.Tokens != nil && !HasChoices(t) { // attention needs its prompt's length
		return v.addLayers(e, t)
	}
	if HasChoices(t) || e.Attended != nil || slices.ContainsFunc(e.parts, func(p editPart) bool { return p.columns(e.Site) != nil }) {
		for i := range e.parts {
			e.parts[i].source = layerOf{tensor: t, isVector: true}
		}
		return nil
	}
	if e.Vector = t.Vector(0); slices.ContainsFunc(e.Vector, func(x float32) bool { return table.Number(float64(x)) == nil }) {
		return AttributeErrorf(v.Operation, "The vector is not finite.")
	}
	return nil
}

// columns are the neurons or experts that the part chooses along the last axis.
func (p *editPart) columns(site runtime.Site) []int {
	if _, axis := site.Axes(); axis == runtime.ExpertAxis {
		return p.experts
	}
	return p.neurons
}

// checkColumns checks that a vector has the columns that are edited. A list of numbers may have just those, or one for them all.
func (v *Intervention) checkColumns(e *edit, t *table.Tensor, isList bool) *AttributeError {
	_, axis := e.Site.Axes()
	switch {
	case t.Attended != nil && axis != runtime.KeyAxis, t.Neurons != nil && axis != runtime.NeuronAxis, t.Neurons == nil && t.Columns() != nil && axis != runtime.ExpertAxis:
		return AttributeErrorf(v.Operation, "The vector has chosen columns of the site %q, which do not fit the site %q.", t.Site, e.Site)
	case t.Attended != nil && e.Attended == nil:
		return AttributeErrorf(v.Operation, `The vector has only some attended tokens, so say with "attended" or "attended_span" which it is for.`)
	case axis == runtime.KeyAxis:
		return nil // the prompt decides
	}
	parts := e.parts
	if len(parts) == 0 && (t.Columns() != nil || v.Has("neurons") || axis == runtime.ExpertAxis) {
		return nil
	} else if len(parts) == 0 {
		parts = []editPart{{}}
	}
	width, own := t.Shape[len(t.Shape)-1], map[int]bool{}
	for _, column := range t.Columns() {
		own[column] = true
	}
	for _, part := range parts {
		chosen := part.columns(e.Site)
		if missing := slices.IndexFunc(chosen, func(column int) bool { return !own[column] }); len(own) > 0 && missing >= 0 {
			return AttributeErrorf(v.Operation, "The %s %d is edited, but the vector has only the %ss %v.", axis, chosen[missing], axis, t.Columns())
		}
		shape, err := v.model.CaptureShape(runtime.Capture{Site: e.Site, Layers: part.layers, Encoder: e.Encoder})
		switch {
		case err != nil && len(e.parts) > 0:
			return &AttributeError{"site", err.Error()}
		case err != nil, len(own) > 0, width == shape[len(shape)-1], isList && chosen != nil && (width == 1 || width == len(chosen)):
		case isList && chosen != nil:
			return AttributeErrorf(v.Operation, "The vector has %d elements, but %d %ss are edited. Give one for each, or one for them all.", width, len(chosen), axis)
		default:
			return AttributeErrorf(v.Operation, "The vector has %d elements, but the site %q of %s has %d. Was it made for another site or model?",
				width, e.Site, v.model.Source, shape[len(shape)-1])
		}
	}
	return nil
}

func (v *Intervention) addLayers(e *edit, t *table.Tensor) *AttributeError {
	partAxis, columnAxis := e.Site.Axes()
	misshapen := AttributeErrorf(v.Operation, "Activations of shape %v do not fit the site %q.", t.Shape, e.Site)
	if len(t.Shape) != 3+min(len(t.Parts()), 1) || (partAxis == runtime.HeadAxis) != (t.Heads != nil) {
		return misshapen
	}
	for i, part := range e.parts {
		source := layerOf{tensor: t}
		if part.layers != nil {
			source.layer = part.layers[0]
		}
		if t.Shape[1] > 1 {
			source.slot = slices.Index(t.Layers, source.layer)
			if part.layers == nil {
				return AttributeErrorf(v.Operation, "The site %q occurs once, but the vector has the layers %v.", e.Site, t.Layers)
			} else if source.slot < 0 {
				return AttributeErrorf(v.Operation, "Layer %d is edited, but the vector has only the layers %v.", source.layer, t.Layers)
			}
		}
		edited, noun := part.heads, "Head"
		if columnAxis == runtime.NeuronAxis {
			edited, noun = part.experts, "Expert"
		}
		if (edited == nil) != (t.Parts() == nil) {
			return misshapen
		}
		for _, index := range edited {
			if !slices.Contains(t.Parts(), index) {
				return AttributeErrorf(v.Operation, "%s %d is edited, but the vector has only the %ss %v.", noun, index, cmp.Or(partAxis, runtime.ExpertAxis), t.Parts())
			}
		}
		e.parts[i].source = source
	}
	return nil
}
