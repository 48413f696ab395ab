package passes

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

// variablesAt returns what a set has at a place.
func (v *Intervention) variablesAt(row int, at runtime.Capture) map[string]cty.Value {
	own := map[string]cty.Value{ownVariable: v.activations(row, runtime.InputOwn, at, false), layerVariable: passInput(runtime.InputLayer, nil, lang.Origin{})}
	if at.Site == "" {
		own[ownVariable] = lang.UnknownTensor
	}
	return own
}

// checkSet checks a set for any row. e is the edit, as far as that is known.
func (v *Intervention) checkSet(e *edit) {
	at := v.choices(step.AnyRow)
	at.Position, at.Encoder, at.Attended = runtime.All, e.Encoder, e.Attended
	if v.Has("site") || v.where.Known(step.AnyRow) {
		at.Site = e.Site
	}
	lowest := at
	if !v.layers.Known(step.AnyRow) || v.Has("where") {
		lowest.Site = "" // the run compares the layers
	}
	v.set.CheckReads(&v.place, lowest, true)
	if companions := v.set.References(companionVariable); companions != nil && at.Site != runtime.Logits {
		v.Report(lang.Errorf(companions[0].SourceRange(), "Invalid read", "Only an intervention with site = %q can read a companion.", runtime.Logits))
	}
	own := v.variablesAt(step.AnyRow, at)
	v.checkResult(step.AnyRow, v.set.Check(own), own)
}

// checkResult refuses a result that cannot be the new x in each of its layers.
func (v *Intervention) checkResult(row int, result *lang.Tensor, own map[string]cty.Value) {
	x := lang.AsTensor(own[ownVariable])
	if result == nil || x.Err() != nil {
		return
	}
	t, beside := result.Tensor, []string{tensor.Token}
	if x.Site.Layered() {
		beside = append(beside, tensor.Layer)
	}
	err := tensor.Conform(t, x.Shape(), beside...).Err()
	if axis, axisErr := t.Shape().Axis(tensor.Layer); axisErr == nil && axis.Size > 1 {
		for i := 0; i < len(x.Layers) && err == nil; i++ {
			_, err = axis.Place(x.Layers[i])
		}
	}
	if err != nil {
		v.Report(v.set.Errorf(row, "%v", err))
	}
}

// setsOf evaluates the set for each part of a row's edit. Parts that differ only in their layer share one result.
func (v *Intervention) setsOf(row int, e *edit) []*RowFormula {
	sets := make([]*RowFormula, len(e.parts))
	for i, part := range e.parts {
		isAlike := func(other editPart) bool {
			return slices.Equal(part.heads, other.heads) && slices.Equal(part.experts, other.experts) && slices.Equal(part.neurons, other.neurons)
		}
		if first := slices.IndexFunc(e.parts, isAlike); first < i {
			sets[i] = sets[first]
			continue
		}
		var own map[string]cty.Value
		sets[i] = v.set.ForRow(row, &e.parts[i], func() map[string]cty.Value {
			at := runtime.Capture{Site: e.Site, Heads: part.heads, Experts: part.experts, Neurons: part.neurons, Position: runtime.All, Attended: e.Attended, Encoder: e.Encoder}
			for _, other := range e.parts {
				if isAlike(other) {
					at.Layers = append(at.Layers, other.layers...)
				}
			}
			own = v.variablesAt(row, at)
			return own
		})
		if sets[i] != nil && own != nil {
			v.checkResult(row, sets[i].Tensor, own)
		}
	}
	return sets
}
