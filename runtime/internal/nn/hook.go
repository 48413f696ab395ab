package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// Vectors returns the tensor that a table's edits read.
func (p *Pass) Vectors(table *hooks.Table) kernels.Tensor {
	// A hook that only scales reads no vector, but its op still takes a tensor.
	vectors := table.Vectors()
	if len(vectors) == 0 {
		vectors = HostSlice[float32](p, 1)
	}
	return p.Floats(vectors, len(vectors))
}

// Hook records a table of hooks on x.
func (p *Pass) Hook(entries []hooks.Entry, x, vectors kernels.Tensor) {
	p.HookRouted(entries, x, vectors, nil)
}

// HookRouted is Hook on a tensor that is by pair, if there is a routing.
func (p *Pass) HookRouted(entries []hooks.Entry, x, vectors kernels.Tensor, routing *kernels.Routing) {
	if len(entries) == 0 {
		return
	}
	table, staged := p.input(kernels.I32, len(entries), kernels.HookColumns)
	for i, e := range entries {
		copy(staged[i*kernels.HookColumns:], []int32{e.Action, int32(e.Row), int32(e.Column), int32(e.Width), int32(e.Vector), Bits(e.Scale)})
	}
	if op := Record(p, kernels.Hook{X: x, Table: table, Vectors: vectors}); routing != nil {
		op.Places = routing.Places
	}
}
