package nn

import (
	"math/bits"

	"lmx/kernels"
)

// KV is one layer's pages of keys and of values.
type KV struct{ Keys, Values kernels.Tensor }

// paging says where a batch's keys and values are cached.
type paging struct {
	cache       []KV
	slots       kernels.Tensor
	self, cross kernels.Attention // with only the fields that describe sequences set
}

func (r *Inference) page(cache []KV) {
	r.cache = cache
	r.slots = r.pass.Ints(r.batch.perToken(func(s *Segment, i int) int32 {
		position := s.Start + i
		return s.Pages[position/kernels.PageSize]*kernels.PageSize + int32(position%kernels.PageSize)
	}), 1)
	r.self = r.sequences(func(s *Segment) ([]int32, int) { return s.Pages, s.Start + len(s.IDs) })
	if r.batch.Segments[0].SourceLength > 0 {
		r.cross = r.sequences(func(s *Segment) ([]int32, int) { return s.SourcePages, s.SourceLength })
	}
}

func (r *Inference) sequences(keysOf func(*Segment) (pages []int32, keys int)) kernels.Attention {
	var op kernels.Attention
	segments, row, pageCount := r.batch.Segments, 0, 0
	for s := range segments {
		pages, _ := keysOf(&segments[s])
		pageCount += len(pages)
	}
	// Room to grow keeps later inputs at their addresses from step to step, so that a GPU's graph needs no update.
	pageCount = 1 << bits.Len(uint(pageCount))
	table, allPages := HostSlice[int32](r.pass, len(segments)*kernels.SequenceColumns)[:0], HostSlice[int32](r.pass, pageCount)[:0]
	for s := range segments {
		queries := len(segments[s].IDs)
		pages, keys := keysOf(&segments[s])
		table = append(table, int32(row), int32(queries), int32(keys), int32(len(allPages)))
		allPages = append(allPages, pages...)
		op.MaxQueries, op.MaxKeys = max(op.MaxQueries, queries), max(op.MaxKeys, keys)
		row += queries
	}
	op.Sequences, op.Pages = r.pass.Ints(table, kernels.SequenceColumns), r.pass.Ints(allPages[:pageCount], 1)
	if op.MaxQueries == 1 && op.MaxKeys > kernels.SegmentKeys {
		op.Prefixes = r.batch.prefixes(table, allPages)
	}
	return op
}

// Rotate implements Recorder.
func (r *Inference) Rotate(l Layer, rope *Rope, x Value) {
	Record(r.pass, kernels.Rope{X: x.Tensor, Angles: r.batch.Angles(rope, false), HeadDim: l.Heads.Dim})
}

// Attend caches the keys and values, and attends over all that the sequences have cached.
func (r *Inference) Attend(l Layer, a *Attention, qkv Value) Value {
	cache, queries, keys := r.cache[l.Index%len(r.cache)], l.Heads.QueryWidth(), l.Heads.KVWidth()
	if rotation, ok := r.pass.last().(*kernels.Rope); ok {
		r.pass.dropLast()
		fused := Record(r.pass, kernels.RopeAndStore{
			QKV: qkv.Tensor, Angles: rotation.Angles, Keys: cache.Keys, Values: cache.Values, Slots: r.slots, HeadDim: l.Heads.Dim,
		})
		if qkv.DType != r.pass.compute {
			qkv = r.newValue(Operand, qkv.Rows, qkv.Cols)
		}
		fused.Out = qkv.Tensor
	} else {
		qkv = r.operand(qkv)
		r.store(cache, l.Heads, qkv.SliceCols(queries, 2*keys))
	}
	op := r.attend(r.self, l.Heads, cache, qkv.SliceCols(0, queries), a.Scale)
	op.Causal, op.Window, op.SoftCap, op.Sinks, op.Relative = l.Causal, a.Window, a.SoftCap, a.Sinks, a.Relative
	r.hookAttention(l.HookedQueries(a, 0, len(r.batch.Segments), op.MaxKeys), op)
	return Value{Tensor: op.Out}
}

// AttendSource reads what Remember cached.
func (r *Inference) AttendSource(l Layer, a *CrossAttention, queries Value) Value {
	return Value{Tensor: r.attend(r.cross, l.Heads, r.cache[l.Index], queries.Tensor, a.Scale).Out}
}

// Remember records, in the encoder's pass, what a decoder's cross-attention will read of its states.
// Each of the decoder's layers keeps that in pages of its own.
func (r *Inference) Remember(decoder *Stack, cache []KV, states kernels.Tensor) {
	source := r.operand(Value{Tensor: states})
	mark := r.Mark()
	for layer := range decoder.Blocks {
		r.store(cache[layer], decoder.Heads, r.Linear(&decoder.Blocks[layer].Cross.KV, source, Operand).Tensor)
		r.pass.Release(mark)
	}
}

// store caches keys and values that lie side by side.
func (r *Inference) store(cache KV, heads Heads, kv kernels.Tensor) {
	width := heads.KVWidth()
	Record(r.pass, kernels.StoreKV{
		Keys: cache.Keys, Values: cache.Values, K: kv.SliceCols(0, width), V: kv.SliceCols(width, width), Slots: r.slots, HeadDim: heads.Dim,
	})
}

// attend records attention over the sequences that op describes.
func (r *Inference) attend(op kernels.Attention, heads Heads, cache KV, q kernels.Tensor, scale float32) *kernels.Attention {
	op.Out, op.Q, op.Keys, op.Values = r.newValue(Operand, q.Rows, q.Cols).Tensor, q, cache.Keys, cache.Values
	op.Heads, op.KVHeads, op.HeadDim, op.Scale = heads.Queries, heads.KVs, heads.Dim, scale
	return Record(r.pass, op)
}

// hookAttention works out the hooked queries' scores and weights, and mixes the values again for those that are edited.
func (r *Inference) hookAttention(h HookedQueries, attention *kernels.Attention) {
	if len(h.Queries) == 0 {
		return
	}
	chosen := HostSlice[int32](r.pass, 2*len(h.Queries))[:0]
	for _, q := range h.Queries {
		chosen = append(chosen, int32(q.Segment), int32(q.Token))
	}
	queries, x := r.pass.Ints(chosen, 2), r.newValue(Exact, len(h.Queries), attention.Heads*attention.MaxKeys)
	Record(r.pass, kernels.AttentionScores{Attention: *attention, Chosen: queries, Scores: x.Tensor})
	r.Hook(h.Scores, x)
	Record(r.pass, h.Softmax(r.pass, x.Tensor, attention.Sinks, attention.Heads))
	r.Hook(h.Weights, x)
	if h.Edited > 0 {
		Record(r.pass, kernels.AttentionMix{Attention: *attention, Chosen: queries.SliceRows(0, h.Edited), Weights: x.SliceRows(0, h.Edited)})
	}
}
