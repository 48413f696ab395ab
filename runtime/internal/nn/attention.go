package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// Heads is the shape of a stack's attention.
type Heads struct {
	Queries, KVs int // KVs divides Queries
	Dim          int
}

// QueryWidth is the width of all query heads together.
func (h Heads) QueryWidth() int { return h.Queries * h.Dim }

// KVWidth is the width of all keys, or of all values.
func (h Heads) KVWidth() int { return h.KVs * h.Dim }

// KV is one layer's pages of keys and of values.
type KV struct{ Keys, Values kernels.Tensor }

// Attention is self-attention.
type Attention struct {
	QKV, Out           Linear // QKV holds the queries' rows, then the keys', then the values'
	QueryNorm, KeyNorm *Norm
	Clip               float32 // if not 0, a bound on queries, keys and values
	Scale, SoftCap     float32
	Window             int
	Relative           kernels.Relative
}

// mix returns every head's output, which Out reads.
func (a *Attention) mix(b *Batch, s *Stack, layer int, cache KV, x kernels.Tensor) kernels.Tensor {
	queryWidth, kvWidth := s.Heads.QueryWidth(), s.Heads.KVWidth()
	// Scores magnify errors in queries and keys, so those stay in f32 until their last change.
	dtype := b.compute
	if s.Rope != nil {
		dtype = kernels.F32
	}
	qkv := a.QKV.Apply(b.Pass, x, dtype)
	a.QueryNorm.inPlace(b.Pass, qkv.SliceCols(0, queryWidth))
	a.KeyNorm.inPlace(b.Pass, qkv.SliceCols(queryWidth, kvWidth))
	if a.Clip != 0 {
		activate(b.Pass, qkv, kernels.Clamp, a.Clip)
	}
	if s.Rope != nil {
		fused := Record(b.Pass, kernels.RopeAndStore{
			Out: qkv, QKV: qkv, Angles: b.angles, Keys: cache.Keys, Values: cache.Values, Slots: b.slots, HeadDim: s.Heads.Dim,
		})
		if qkv.DType != b.compute {
			fused.Out = b.Temp(b.compute, qkv.Rows, qkv.Cols)
		}
		qkv = fused.Out
	} else {
		k, v := qkv.SliceCols(queryWidth, kvWidth), qkv.SliceCols(queryWidth+kvWidth, kvWidth)
		Record(b.Pass, kernels.StoreKV{Keys: cache.Keys, Values: cache.Values, K: k, V: v, Slots: b.slots, HeadDim: s.Heads.Dim})
	}

	op := attend(b, b.self, s.Heads, cache, qkv.SliceCols(0, queryWidth), a.Scale)
	op.Causal, op.Window, op.SoftCap, op.Relative = s.Causal, a.Window, a.SoftCap, a.Relative
	b.hookWeights(layer, op)
	b.hook(hooks.Head, layer, op.Out)
	return op.Out
}

// CrossAttention lets a decoder read the encoder's tokens, whose keys and values it keeps in
// pages of its own layer.
type CrossAttention struct {
	Query, KV, Out Linear
	Scale          float32
}

// remember caches the encoder's final states, in the encoder's own batch.
func (a *CrossAttention) remember(b *Batch, heads Heads, cache KV, states kernels.Tensor) {
	defer b.Release(b.Mark())
	kv, width := a.KV.Apply(b.Pass, states, b.compute), heads.KVWidth()
	Record(b.Pass, kernels.StoreKV{
		Keys: cache.Keys, Values: cache.Values, K: kv.SliceCols(0, width), V: kv.SliceCols(width, width),
		Slots: b.slots, HeadDim: heads.Dim,
	})
}

func (a *CrossAttention) mix(b *Batch, heads Heads, cache KV, x kernels.Tensor) kernels.Tensor {
	return attend(b, b.cross, heads, cache, a.Query.Apply(b.Pass, x, b.compute), a.Scale).Out
}

// attend records attention over the sequences that op describes.
func attend(b *Batch, op kernels.Attention, heads Heads, cache KV, q kernels.Tensor, scale float32) *kernels.Attention {
	op.Out, op.Q, op.Keys, op.Values = b.Temp(b.compute, q.Rows, q.Cols), q, cache.Keys, cache.Values
	op.Heads, op.KVHeads, op.HeadDim, op.Scale = heads.Queries, heads.KVs, heads.Dim, scale
	return Record(b.Pass, op)
}
