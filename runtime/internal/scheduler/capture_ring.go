package scheduler

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// A capture counted from an answer's end must see every token, and keeps one. So the last few steps' captures
// stay on the device, each in a slot of a ring, and a token is read only when it is kept or its slot is needed again.
const (
	ringSize  = 3
	ringBytes = 256 << 20
)

func (d delivery) canWait() bool { return d.capture.FromEnd && d.capture.Labels == nil }

// claimSlot clears the oldest slot for the decoder's step, and gives it to the step if that has a use for it.
func (g *generation) claimSlot() error {
	s := &g.decode
	for _, b := range g.branches {
		g.fetchBuffered(b, func(_ *hooks.Capture, token *hooks.Token) bool { return token.Pass <= s.number-ringSize })
	}
	length, slot := s.table.Captured(), &g.ring[s.number%ringSize]
	if err := g.pass.Wait(); err != nil || 4*int64(length) > g.limits.ringBytes || !slices.ContainsFunc(s.deliveries, delivery.canWait) {
		return err
	}
	if slot.Cols < length {
		g.release(slot)
		*slot, _ = g.device.Alloc(kernels.F32, 1, min(2*length, int(g.limits.ringBytes/4))) // without one, tokens are read at once
	}
	s.buffered = slot.Present()
	return nil
}

// fillSlot copies the step's captures to its slot, once the step is under way. If the hooks wrote there
// themselves, a GPU's graph would need other addresses at every step.
func (g *generation) fillSlot() {
	s := &g.decode
	if !s.buffered {
		return
	}
	// One row cannot be as long as the largest captures, so they go as whole rows and a remainder.
	const width = 1 << 16
	slot, whole := g.ring[s.number%ringSize], s.captured.Cols/width
	block := func(first, rows, cols int) {
		dst, src := slot.SliceCols(first, rows*cols), s.captured.SliceCols(first, rows*cols)
		dst.Rows, dst.Cols, dst.Stride = rows, cols, cols
		src.Rows, src.Cols, src.Stride = rows, cols, cols
		if rows*cols > 0 {
			nn.Record(g.pass, kernels.Copy{Dst: dst, Src: src})
		}
	}
	block(0, whole, width)
	block(whole*width, 1, s.captured.Cols%width)
}

// fetchBuffered starts to read those of a branch's tokens that are still on the device, and wanted.
func (g *generation) fetchBuffered(b *branch, wanted func(*hooks.Capture, *hooks.Token) bool) {
	for i, tokens := range b.seen {
		for j := range tokens {
			if token := &tokens[j]; token.Values == nil && wanted(&b.Captures[i], token) {
				fetch(g.pass, token, g.ring[token.Pass%ringSize])
			}
		}
	}
}
