package nn

import "lmx/runtime/internal/hooks"

// A Stack is an encoder or a decoder: from token ids to final states.
type Stack struct {
	Embedding   Embedding
	Blocks      []Block
	Convolution *Convolution
	FinalNorm   *Norm
	Heads       Heads
	Causal      bool
	Averaged    bool // every token's final state is the mean of its sequence's, for a classifier to read
	Cards       int  // how many share the layers; 0 is as 1
	Logits      int  // how many a head makes of each final state, or 0
}

// Width is the width of the residual stream.
func (s *Stack) Width() int { return s.Embedding.Tokens.Cols }

// CacheLayers is how many layers of KV pages the stack needs. An encoder never comes back to
// a layer, so its layers share one.
func (s *Stack) CacheLayers() int {
	if s.Causal {
		return len(s.Blocks)
	}
	return 1
}

// Forward records the stack and returns its final states, F32 [rows, Width].
func (s *Stack) Forward(r Recorder) Value {
	return s.from(r, 0, s.Embedding.forward(Layer{r, s, 0}))
}

// from records the layers from first on, given that one's input.
func (s *Stack) from(r Recorder, first int, x Value) Value {
	x = s.layers(r, first, len(s.Blocks), x)
	l := Layer{r, s, 0} // a site that occurs once is in layer 0
	x = l.Site(hooks.FinalNorm, l.normalize(s.FinalNorm, x, hooks.FinalNormalized))
	if s.Averaged {
		r.Average(x)
	}
	return x
}

func (s *Stack) layers(r Recorder, first, end int, x Value) Value {
	mark := r.Mark()
	for index := first; index < end; index++ {
		l, block := Layer{r, s, index}, &s.Blocks[index]
		r.Enter(l, x)
		x = l.Site(hooks.BlockInput, x)
		if index == 0 && s.Convolution != nil {
			x = s.Convolution.around(l, block, x)
		} else {
			x = block.forward(l, x)
		}
		x = l.Site(hooks.Residual, x)
		r.Release(mark, x)
	}
	r.Enter(Layer{r, s, len(s.Blocks)}, x)
	return x
}
