package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// Norm is RMSNorm, or LayerNorm with Center. A nil Norm does nothing.
type Norm struct {
	Weight, Bias kernels.Tensor
	Epsilon      float32
	Center       bool
	GainOnly     bool // only in the second half of a norm that is split
}

// Op returns the op that normalises x.
func (n *Norm) Op(out, x kernels.Tensor) kernels.Norm {
	return kernels.Norm{Out: out, X: x, Weight: n.Weight, Bias: n.Bias, Epsilon: n.Epsilon, Center: n.Center, GainOnly: n.GainOnly}
}

// split returns two norms that in turn give the bits of this one: what comes before the gain, and the gain.
func (n *Norm) split(p *Pass) (unit, gain *Norm) {
	ones, halves := HostSlice[float32](p, n.Weight.Cols), HostSlice[Norm](p, 2)
	for i := range ones {
		ones[i] = 1
	}
	halves[0] = Norm{Weight: p.Floats(ones, len(ones)), Epsilon: n.Epsilon, Center: n.Center}
	halves[1] = Norm{Weight: n.Weight, Bias: n.Bias, GainOnly: true}
	return &halves[0], &halves[1]
}

// normalize is Normalize with a site before the gain.
func (l Layer) normalize(n *Norm, x Value, site hooks.Site) Value {
	entries := l.Entries(site)
	if n == nil || entries.Empty() {
		return l.Normalize(n, x)
	}
	unit, gain := n.split(l.Batch().Pass)
	return l.Normalize(gain, l.Hook(entries, l.Normalize(unit, x)))
}

// norm returns an operand, with sites before and after the gain. Their edits do not reach x.
func (l Layer) norm(n *Norm, x Value, before, after hooks.Site) Value {
	switch entries := l.Entries(before); {
	case n != nil && !entries.Empty():
		unit, gain := n.split(l.Batch().Pass)
		x = l.Norm(gain, l.Hook(entries, l.Norm(unit, x, Exact)), Operand)
	case n != nil:
		x = l.Norm(n, x, Operand)
	case !l.Entries(after).Empty():
		x = l.Gather(x, l.Batch().Pass.count(x.Rows), Operand)
	}
	return l.Site(after, x)
}
