package autograd

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// selfAttention returns every head's output.
func (s *stack) selfAttention(a *nn.Attention, layer int, x *value) *value {
	queryWidth, kvWidth := s.Heads.QueryWidth(), s.Heads.KVWidth()
	qkv := s.linear(&a.QKV, x)
	s.normColumns(a.QueryNorm, qkv, 0, queryWidth)
	s.normColumns(a.KeyNorm, qkv, queryWidth, kvWidth)
	if a.Clip != 0 {
		qkv = s.activate(qkv, kernels.Clamp, a.Clip, false)
	}
	if s.Rope != nil {
		rotate := func(x, angles kernels.Tensor) {
			s.pass.Add(&kernels.Rope{X: x.SliceCols(0, queryWidth+kvWidth), Angles: angles, HeadDim: s.Heads.Dim})
		}
		rotate(qkv.Tensor, s.angles)
		s.onReturn(qkv, func(d kernels.Tensor) { rotate(d, s.anglesBack) })
	}
	op := s.spans(s.segments)
	op.Scale, op.SoftCap, op.Causal, op.Window = a.Scale, a.SoftCap, s.Causal, a.Window
	heads := s.attend(&op, qkv, qkv)
	s.weightsSite(layer, &op, heads)
	return s.site(hooks.Head, layer, heads)
}

func (s *stack) crossAttention(a *nn.CrossAttention, x *value) *value {
	op := s.spans(s.source.segments)
	op.Scale = a.Scale
	return s.attend(&op, s.linear(&a.Query, x), s.linear(&a.KV, s.source.states))
}

// spans pairs each of the stack's sequences with the one that holds its keys.
func (s *stack) spans(keys []nn.Segment) (op kernels.DenseAttention) {
	var table []int32
	firstQuery, firstKey := 0, 0
	for i, segment := range s.segments {
		queries, keys := len(segment.IDs), len(keys[i].IDs)
		table = append(table, int32(firstQuery), int32(queries), int32(firstKey), int32(keys))
		firstQuery, firstKey = firstQuery+queries, firstKey+keys
		op.MaxQueries, op.MaxKeys = max(op.MaxQueries, queries), max(op.MaxKeys, keys)
	}
	op.Spans, op.Heads, op.KVHeads, op.HeadDim = s.pass.Ints(table, kernels.SpanColumns), s.Heads.Queries, s.Heads.KVs, s.Heads.Dim
	return op
}

// attend reads queries in q's first columns, and keys and values in kv's last. Nothing else may read either.
func (s *stack) attend(op *kernels.DenseAttention, q, kv *value) *value {
	queryWidth, kvWidth := s.Heads.QueryWidth(), s.Heads.KVWidth()
	split := func(q, kv kernels.Tensor) (_, k, v kernels.Tensor) {
		return q.SliceCols(0, queryWidth), kv.SliceCols(kv.Cols-2*kvWidth, kvWidth), kv.SliceCols(kv.Cols-kvWidth, kvWidth)
	}
	op.LogSums = s.newValue(q.Rows, op.Heads, false).Tensor
	out := s.newValue(q.Rows, queryWidth, q.tracked || kv.tracked)
	op.Out, op.Mask = out.Tensor, s.mask(s.rates().Attention)
	op.Q, op.K, op.V = split(q.Tensor, kv.Tensor)
	s.pass.Add(op)
	s.onReturn(out, func(d kernels.Tensor) {
		s.sum(q)
		s.sum(kv)
		gradient := &kernels.DenseAttentionGradient{Attention: *op, DOut: d}
		gradient.DQ, gradient.DK, gradient.DV = split(q.gradient, kv.gradient)
		s.pass.Add(gradient)
	})
	return out
}
