package autograd

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// A stack is an encoder's or a decoder's part in a pass.
type stack struct {
	*Tape
	*nn.Stack
	segments []nn.Segment
	source   *stack  // the encoder, which a decoder may read
	read     []int32 // if not nil, the only rows whose final states are wanted, and made
	states   *value

	angles, anglesBack kernels.Tensor
	hooks              *hooks.Table
	vectors, captured  kernels.Tensor
}

// forward mirrors nn.Stack.Forward.
func (s *stack) forward() {
	s.prepareHooks()
	if s.Rope != nil {
		s.angles = s.Rope.Angles(s.pass, s.segments)
		// A rotation's gradient is the opposite rotation.
		s.anglesBack = s.keep(s.angles)
		sines := s.anglesBack.SliceCols(s.angles.Cols/2, s.angles.Cols/2)
		s.pass.Add(&kernels.Dropout{Out: sines, X: sines, Scale: -1})
	}
	mark := len(s.entries)
	x := s.site(hooks.Embedding, 0, s.embedding(&s.Embedding, s.segments))
	for layer := range s.Blocks {
		s.forget(mark, x)
		x = s.site(hooks.Residual, layer, s.block(&s.Blocks[layer], layer, x))
	}
	s.states = s.site(hooks.FinalNorm, 0, s.norm(s.FinalNorm, x))
}

func (s *stack) block(b *nn.Block, layer int, input *value) *value {
	heads := s.selfAttention(&b.Attention, layer, s.norm(b.AttentionNorms.Input, input))
	// After the last attention, no row reads another.
	narrow := func(x *value) *value {
		if s.read == nil || layer < len(s.Blocks)-1 {
			return x
		}
		return s.gather(x, s.read)
	}
	if b.Cross == nil {
		input, heads = narrow(input), narrow(heads)
	}
	x := s.addBack(b.AttentionNorms, input, heads, &b.Attention.Out, hooks.AttentionOut, layer)
	if b.Cross != nil {
		heads = s.crossAttention(b.Cross, s.norm(b.CrossNorms.Input, x))
		x = s.addBack(b.CrossNorms, narrow(x), narrow(heads), &b.Cross.Out, "", layer)
	}
	if x = s.site(hooks.ResidualMid, layer, x); !b.Parallel {
		input = x
	}
	hidden := s.activate(s.linear(&b.MLP.Up, s.norm(b.MLPNorms.Input, input)), b.MLP.Activation, 1, b.MLP.Gated)
	s.dropout(hidden, s.rates().Hidden)
	return s.addBack(b.MLPNorms, x, s.site(hooks.MLPHidden, layer, hidden), &b.MLP.Down, hooks.MLPOut, layer)
}

func (s *stack) addBack(n nn.Norms, x, hidden *value, projection *nn.Linear, site hooks.Site, layer int) *value {
	out := s.site(site, layer, s.norm(n.Output, s.linear(projection, hidden)))
	s.dropout(out, s.rates().Residual)
	s.add(out, x)
	return s.norm(n.Sum, out)
}
