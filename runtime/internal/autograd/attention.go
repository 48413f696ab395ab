package autograd

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

// Rotate's gradient is the opposite rotation.
func (t *Tape) Rotate(l nn.Layer, rope *nn.Rope, x nn.Value) {
	batch, columns := t.Batch(), columnsOf(x)
	rotate := func(x kernels.Tensor, reverse bool) {
		t.pass.Add(&kernels.Rope{X: x, Angles: batch.Angles(rope, reverse), HeadDim: l.Heads.Dim})
	}
	rotate(x.Tensor, false)
	t.onReturn(nodeOf(x), func(d kernels.Tensor) { rotate(columns(d), true) })
}

// Attend implements nn.Recorder.
func (t *Tape) Attend(l nn.Layer, a *nn.Attention, qkv nn.Value) nn.Value {
	op := t.spans(l.Heads, t.stack)
	op.Scale, op.SoftCap, op.Causal, op.Window, op.Sinks = a.Scale, a.SoftCap, l.Causal, a.Window, a.Sinks
	return t.attend(&op, nodeOf(qkv), nodeOf(qkv), t.hookedAttention(l, a, &op)).value()
}

// AttendSource projects the encoder's states for this layer.
func (t *Tape) AttendSource(l nn.Layer, a *nn.CrossAttention, queries nn.Value) nn.Value {
	op := t.spans(l.Heads, t.stack.source)
	op.Scale = a.Scale
	return t.attend(&op, nodeOf(queries), t.linear(&a.KV, nodeOf(t.stack.source.states)), nil).value()
}

// spans pairs each of the batch's sequences with the one that holds its keys.
func (t *Tape) spans(heads nn.Heads, source *stack) (op kernels.DenseAttention) {
	var table []int32
	firstQuery, firstKey := 0, 0
	for i, segment := range t.Batch().Segments {
		queries, keys := len(segment.IDs), len(source.batch.Segments[i].IDs)
		table = append(table, int32(firstQuery), int32(queries), int32(firstKey), int32(keys))
		firstQuery, firstKey = firstQuery+queries, firstKey+keys
		op.MaxQueries, op.MaxKeys = max(op.MaxQueries, queries), max(op.MaxKeys, keys)
	}
	op.Spans, op.Heads, op.KVHeads, op.HeadDim = t.pass.Ints(table, kernels.SpanColumns), heads.Queries, heads.KVs, heads.Dim
	return op
}

// attend reads queries in q's first columns, and keys and values in kv's last. Nothing else may read either.
func (t *Tape) attend(op *kernels.DenseAttention, q, kv *node, hooked []hookedAttention) *node {
	queryWidth, kvWidth := op.Heads*op.HeadDim, op.KVHeads*op.HeadDim
	split := func(q, kv kernels.Tensor) (_, k, v kernels.Tensor) {
		return q.SliceCols(0, queryWidth), kv.SliceCols(kv.Cols-2*kvWidth, kvWidth), kv.SliceCols(kv.Cols-kvWidth, kvWidth)
	}
	op.LogSums = t.newNode(q.Rows, op.Heads, false).Tensor
	sinks := t.Vectors[op.Sinks.Buffer]
	flows := q.tracked || kv.tracked || sinks != nil || slices.ContainsFunc(hooked, hookedAttention.passesOn)
	out := t.newNode(q.Rows, queryWidth, flows || slices.ContainsFunc(hooked, hookedAttention.captures))
	op.Out, op.Mask = out.Tensor, t.mask(t.Batch().Dropout.Attention)
	op.Q, op.K, op.V = split(q.Tensor, kv.Tensor)
	t.pass.Add(op)
	for _, h := range hooked {
		h.forward()
	}
	t.onReturn(out, func(d kernels.Tensor) {
		defer t.unwind(t.Mark())
		var gradient *kernels.DenseAttentionGradient
		if flows {
			t.sum(q)
			t.sum(kv)
			gradient = &kernels.DenseAttentionGradient{Attention: *op, DOut: t.withoutEdited(d, hooked)}
			gradient.DQ, gradient.DK, gradient.DV = split(q.gradient, kv.gradient)
			t.pass.Add(gradient)
		}
		if sinks != nil {
			gradient.SinkTerms = t.temporary(d.Rows, op.Heads)
			t.sumRows(sinks, gradient.SinkTerms)
		}
		for _, h := range hooked {
			h.backward(d, gradient)
		}
	})
	return out
}
