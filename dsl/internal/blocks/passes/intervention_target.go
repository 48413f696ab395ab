package passes

import (
	"math"
	"slices"

	"lmx/dsl/internal/step"
	"lmx/internal/table"
	"lmx/runtime"
)

// An editPart is what an edit does in one layer, or to some experts there.
type editPart struct {
	layers                  []int // nil at a site that occurs once
	heads, experts, neurons []int
	source                  layerOf
}

// targets returns the layers, heads, experts and neurons that a row names. Nil stands for the default.
func (v *Intervention) targets(row int, attended []runtime.Position) (targets []runtime.Capture, _ *AttributeError) {
	named := v.choices(row)
	switch named.Attended = attended; {
	case v.checkLayer(row) != nil:
		return nil, v.checkLayer(row)
	case emptyChoice(named) != "":
		return nil, nil
	case v.where.At(row) == nil && v.where.Known(row) && v.where.Varies():
		return nil, AttributeErrorf("where", `"where" is null. To edit nothing, give an empty list.`)
	case v.where.At(row) == nil:
		return []runtime.Capture{named}, nil
	}
	whole := func(v any) bool { x := table.AsFloat(v); return x == math.Trunc(x) && math.Abs(x) < math.MaxInt32 }
	for _, item := range step.Items[map[string]any](v.where.At(row)) {
		target, valid, hasPart := named, whole(item["layer"]), false
		for name, list := range map[string]*[]int{"head": &target.Heads, "expert": &target.Experts, "neuron": &target.Neurons} {
			index, given := item[name]
			if hasPart = hasPart || given; index != nil {
				*list, valid = indices([]any{index}), valid && whole(index)
			}
		}
		if !valid || !hasPart && len(item) > 1 {
			return nil, AttributeErrorf("where", "Each item needs a whole number as its \"layer\", and as its \"head\", \"expert\" or \"neuron\" if it has more. One is %s.", table.JSON(item))
		}
		target.Layers = indices([]any{item["layer"]})
		targets = append(targets, target)
	}
	return targets, nil
}

// addParts adds a target's layers to the edit. What the target leaves out is the vector's own, or else all.
func (v *Intervention) addParts(e *edit, at runtime.Capture, own *table.Tensor, isKnown bool) *AttributeError {
	at.Site, at.Offset, at.Encoder = e.Site, e.Offset, e.Encoder
	parts, columns := e.Site.Axes()
	if columns == runtime.NeuronAxis && v.Has("where") && at.Experts == nil && own.Experts != nil {
		at.Heads, at.Experts = nil, at.Heads // top gives a probe's expert as its head
	}
	inherit := func(list *[]int, own []int, applies bool) {
		if *list == nil && applies {
			*list = own
		}
	}
	inherit(&at.Layers, own.Layers, e.Site.Layered() && (own.Site == "" || runtime.Site(own.Site).Layered()))
	inherit(&at.Heads, own.Heads, parts == runtime.HeadAxis)
	inherit(&at.Experts, own.Experts, columns == runtime.ExpertAxis || columns == runtime.NeuronAxis)
	inherit(&at.Neurons, own.Neurons, columns == runtime.NeuronAxis)
	for _, at.Position = range e.positions {
		if m := v.check(at); m != nil {
			return m
		}
	}
	layout, err := v.model.CaptureLayout(at)
	if !isKnown && err != nil {
		return nil
	} else if err != nil {
		return &AttributeError{"site", err.Error()}
	}
	action := runtime.Edit{Action: e.Action, Site: e.Site, Experts: at.Experts, Attended: at.Attended}
	if err := action.CheckAction(); isKnown && err != nil {
		return &AttributeError{v.Operation, err.Error()}
	}
	for _, layer := range layout.Layers {
		part := editPart{heads: layout.Heads, experts: layout.Experts, neurons: layout.Neurons}
		if e.Site.Layered() {
			part.layers = []int{layer}
		}
		if m := e.add(part); m != nil {
			return m
		}
	}
	return nil
}

// add joins a part to the one of its layer that differs only in its last list, if there is one.
func (e *edit) add(part editPart) *AttributeError {
	for i, head := range part.heads {
		if slices.Contains(part.heads[:i], head) {
			return AttributeErrorf("heads", "Head %d of layer %d is named twice.", head, part.layers[0])
		}
	}
	var joined *editPart
	for i := range e.parts {
		other := &e.parts[i]
		if !slices.Equal(other.layers, part.layers) {
			continue
		}
		if m := part.checkApart(other); m != nil {
			return m
		}
		if part.neurons == nil && other.neurons == nil || part.neurons != nil && other.neurons != nil && slices.Equal(part.experts, other.experts) {
			joined = other
		}
	}
	switch {
	case joined == nil:
		e.parts = append(e.parts, part)
	case part.neurons != nil:
		joined.neurons = slices.Concat(joined.neurons, part.neurons)
	default:
		joined.heads, joined.experts = slices.Concat(joined.heads, part.heads), slices.Concat(joined.experts, part.experts)
	}
	return nil
}

// checkApart refuses two parts of a layer that share a column.
func (p *editPart) checkApart(other *editPart) *AttributeError {
	layer := 0
	if p.layers != nil {
		layer = p.layers[0]
	}
	m := AttributeErrorf("layers", "Layer %d is named twice.", layer)
	for _, axis := range []struct {
		attribute, noun string
		own, others     []int
	}{{"heads", "Head", p.heads, other.heads}, {"experts", "Expert", p.experts, other.experts}, {"neurons", "Neuron", p.neurons, other.neurons}} {
		if axis.own == nil || axis.others == nil {
			continue
		}
		i := slices.IndexFunc(axis.own, func(index int) bool { return slices.Contains(axis.others, index) })
		if i < 0 {
			return nil
		}
		m = AttributeErrorf(axis.attribute, "%s %d of layer %d is named twice.", axis.noun, axis.own[i], layer)
	}
	return m
}
