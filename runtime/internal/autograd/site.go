package autograd

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// Hook edits x, and on the way back captures the gradient of what the edits made of it.
func (t *Tape) Hook(entries hooks.Entries, x nn.Value) nn.Value {
	if entries.Empty() {
		return x
	}
	if !isView(x) {
		x = t.clone(nodeOf(x)).value()
	}
	s, hooked, columns := t.stack, nodeOf(x), columnsOf(x)
	editsBack, flows := t.edit(s, entries.Edits, x)
	reads, gradients := partition(entries.Captures)
	t.pass.HookRouted(reads, x.Tensor, s.captured, x.Routing)
	hooked.tracked = hooked.tracked || flows || len(gradients) > 0
	if !hooked.tracked {
		return x
	}
	t.entries = append(t.entries, entry{node: hooked, adds: len(reads) > 0, back: func(d kernels.Tensor) {
		x.Tensor = columns(d)
		t.pass.HookRouted(nn.Acting(reads, kernels.HookAdd), x.Tensor, s.readGradients, x.Routing)
		t.pass.HookRouted(gradients, x.Tensor, s.captured, x.Routing)
		editsBack(x)
	}})
	return x
}

func partition(captures []hooks.Entry) (reads, gradients []hooks.Entry) {
	for _, e := range captures {
		if e.IsRead {
			reads = append(reads, e)
		} else {
			gradients = append(gradients, e)
		}
	}
	return reads, gradients
}

// edit changes x in place, and returns what takes a gradient back through that.
// It also reports whether something other than x may want the gradient.
func (t *Tape) edit(s *stack, edits []hooks.Entry, x nn.Value) (back func(d nn.Value), flows bool) {
	stages := s.batch.Stages(edits)
	before := make([]kernels.Tensor, len(stages))
	inputs := func(i int) map[string]kernels.Tensor {
		inputs := s.batch.Inputs(stages[i].Calls, s.captured)
		inputs[hooks.Own] = before[i]
		return inputs
	}
	for i, stage := range stages {
		if stage.Calls == nil {
			t.pass.HookRouted(stage.Entries, x.Tensor, s.vectors, x.Routing)
			continue
		}
		mark := t.pass.Mark()
		before[i] = stage.Gather(x, stage.Alloc(func(_ kernels.DType, rows, cols int) kernels.Tensor { return t.temporary(rows, cols) }), stage.Unseen())
		stage.Scatter(x, s.batch.Compute(stage.Calls, inputs(i)))
		t.pass.Release(mark)
	}
	return func(d nn.Value) {
		for i, stage := range slices.Backward(stages) {
			if stage.Calls == nil {
				t.pass.HookRouted(transposed(stage.Entries), d.Tensor, s.vectors, d.Routing)
				continue
			}
			mark := t.pass.Mark()
			_, gradients := s.batch.Differentiate(stage.Calls, inputs(i), stage.Gather(d, stage.Alloc(t.pass.Temp), 0), s.readGradients)
			if !gradients[hooks.Own].Present() {
				gradients[hooks.Own] = t.zeroed(stage.Alloc(t.pass.Temp), false)
			}
			stage.Scatter(d, gradients[hooks.Own])
			t.pass.Release(mark)
		}
	}, t.options.Scale != 0 && s.passesOn(edits)
}

// passesOn reports whether a formula among some edits reads a parameter or another site.
func (s *stack) passesOn(edits []hooks.Entry) bool {
	return slices.ContainsFunc(edits, func(e hooks.Entry) bool {
		return e.Call > 0 && (s.batch.Hooks.Set(e).Formula.Trains || len(s.batch.Hooks.Set(e).Reads) > 0)
	})
}

// transposed returns the edits that take a gradient back through some edits.
func transposed(edits []hooks.Entry) (back []hooks.Entry) {
	for _, e := range slices.Backward(edits) {
		if e.Action == kernels.HookReplace || e.Action == kernels.HookFill {
			e.Action, e.Scale = kernels.HookScale, 0
		}
		if e.Action != kernels.HookAdd {
			back = append(back, e)
		}
	}
	return back
}
