package nn

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

func (b *Batch) entries(site hooks.Site, layer int) hooks.Entries {
	return b.hooks.At(hooks.Point{Site: site, Layer: layer})
}

// hook offers x to the hooks at a site.
func (b *Batch) hook(site hooks.Site, layer int, x kernels.Tensor) {
	b.apply(b.entries(site, layer), x)
}

func (b *Batch) apply(entries hooks.Entries, x kernels.Tensor) {
	b.Hook(entries.Edits, x, b.vectors)
	b.Hook(entries.Captures, x, b.Captured)
}

// Hook records a table of hooks on x.
func (p *Pass) Hook(entries []hooks.Entry, x, vectors kernels.Tensor) {
	if len(entries) == 0 {
		return
	}
	table, staged := p.input(kernels.I32, len(entries), kernels.HookColumns)
	for i, e := range entries {
		copy(staged[i*kernels.HookColumns:], []int32{e.Action, int32(e.Row), int32(e.Column), int32(e.Width), int32(e.Vector), Bits(e.Scale)})
	}
	Record(p, kernels.Hook{X: x, Table: table, Vectors: vectors})
}

// hookWeights works out attention weights for just the rows that are hooked, since fused
// attention never holds them, and mixes the values again for the rows that are edited.
func (b *Batch) hookWeights(layer int, attention *kernels.Attention) {
	entries := b.entries(hooks.AttentionWeights, layer)
	if entries.Empty() {
		return
	}
	var chosen []int32
	places := map[int]int{}
	relocate := func(entries []hooks.Entry) []hooks.Entry {
		moved := slices.Clone(entries)
		segment, firstRow := 0, 0
		for i, e := range entries {
			for ; e.Row >= firstRow+len(b.Segments[segment].IDs); segment++ {
				firstRow += len(b.Segments[segment].IDs)
			}
			if _, ok := places[e.Row]; !ok {
				places[e.Row], chosen = len(chosen)/2, append(chosen, int32(segment), int32(e.Row-firstRow))
			}
			moved[i].Row, moved[i].Column = places[e.Row], e.Column*attention.MaxKeys
		}
		return moved
	}
	entries.Edits = relocate(entries.Edits)
	edited := len(places)
	entries.Captures = relocate(entries.Captures)

	queries, weights := b.Ints(chosen, 2), b.Temp(kernels.F32, len(places), attention.Heads*attention.MaxKeys)
	Record(b.Pass, kernels.AttentionWeights{Attention: *attention, Chosen: queries, Weights: weights})
	b.apply(entries, weights)
	if edited > 0 {
		Record(b.Pass, kernels.AttentionMix{Attention: *attention, Chosen: queries.SliceRows(0, edited), Weights: weights.SliceRows(0, edited)})
	}
}
