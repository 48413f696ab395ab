package autograd

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

func (s *stack) prepareHooks() {
	if s.hooks == nil {
		s.hooks = &hooks.Table{}
		return
	}
	// A hook that only scales reads no vector, but its op still takes a tensor.
	s.vectors = s.pass.Floats(append(s.hooks.Vectors(), 0), len(s.hooks.Vectors())+1)
	s.captured = s.floats(1, s.hooks.Captured())
	s.pass.Add(&kernels.Clear{X: s.captured})
}

// site edits x, and on the way back captures the gradient of what the edits made of it.
func (s *stack) site(site hooks.Site, layer int, x *value) *value {
	entries := s.hooks.At(hooks.Point{Site: site, Layer: layer})
	if entries.Empty() {
		return x
	}
	x = s.clone(x)
	s.pass.Hook(entries.Edits, x.Tensor, s.vectors)
	x.tracked = x.tracked || len(entries.Captures) > 0
	s.onReturn(x, func(d kernels.Tensor) {
		s.pass.Hook(entries.Captures, d, s.captured)
		s.pass.Hook(transposed(entries.Edits), d, s.vectors)
	})
	return x
}

// transposed returns the edits that take a gradient back through some edits.
func transposed(edits []hooks.Entry) (back []hooks.Entry) {
	for _, e := range slices.Backward(edits) {
		if e.Action == kernels.HookReplace {
			e.Action, e.Scale = kernels.HookScale, 0
		}
		if e.Action != kernels.HookAdd {
			back = append(back, e)
		}
	}
	return back
}

// weightsSite captures the gradient of attention weights: that of a head's output, times each key's value.
func (s *stack) weightsSite(layer int, op *kernels.DenseAttention, heads *value) {
	captures := slices.Clone(s.hooks.At(hooks.Point{Site: hooks.AttentionWeights, Layer: layer}).Captures)
	if len(captures) == 0 {
		return
	}
	for i := range captures {
		captures[i].Column *= op.MaxKeys
	}
	heads.tracked = true
	s.onReturn(heads, func(d kernels.Tensor) {
		weights, first := s.floats(d.Rows, op.Heads*op.MaxKeys), 0
		for _, segment := range s.segments {
			rows := len(segment.IDs)
			part := func(t kernels.Tensor, head int) kernels.Tensor {
				return t.SliceRows(first, rows).SliceCols(head*op.HeadDim, op.HeadDim)
			}
			for head := range op.Heads {
				s.pass.Add(&kernels.Product{
					Out: weights.SliceRows(first, rows).SliceCols(head*op.MaxKeys, rows),
					A:   part(d, head), B: part(op.V, head/(op.Heads/op.KVHeads)), TransposeB: true,
				})
			}
			first += rows
		}
		s.pass.Hook(captures, weights, s.captured)
		s.heap.free(weights)
	})
}
