package autograd

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// hookedAttention is attention in plain products, for one sequence's queries whose scores or weights are hooked.
// The edited ones take their outputs and gradients from here, and the others only show theirs. Like fused
// attention, it keeps nothing for the way back.
type hookedAttention struct {
	*Tape
	*nn.HookedQueries
	op             *kernels.DenseAttention
	stack          *stack
	firstKey, keys int
	rows           kernels.Tensor // each query's, in the batch
}

func (t *Tape) hookedAttention(l nn.Layer, a *nn.Attention, op *kernels.DenseAttention) (hooked []hookedAttention) {
	firstKey := 0
	for i, segment := range t.Batch().Segments {
		keys := len(segment.IDs)
		if queries := l.HookedQueries(a, i, i+1, keys); len(queries.Queries) > 0 {
			var rows []int32
			for _, q := range queries.Queries {
				rows = append(rows, int32(q.Row))
			}
			hooked = append(hooked, hookedAttention{t, &queries, op, t.stack, firstKey, keys, t.pass.Ints(rows, 1)})
		}
		firstKey += keys
	}
	return hooked
}

func (h hookedAttention) captures() bool { return len(h.Scores.Captures)+len(h.Weights.Captures) > 0 }

func (h hookedAttention) passesOn() bool {
	return h.stack.passesOn(h.Scores.Edits) || h.stack.passesOn(h.Weights.Edits)
}

// edited changes x in place, and returns what takes a gradient back through that.
func (h hookedAttention) edited(entries hooks.Entries, x kernels.Tensor) func(d kernels.Tensor) {
	back, _ := h.edit(h.stack, entries.Edits, nn.Value{Tensor: x})
	return func(d kernels.Tensor) { back(nn.Value{Tensor: d}) }
}

// forward replaces the edited queries' outputs.
func (h hookedAttention) forward() {
	if h.Edited == 0 {
		return
	}
	defer h.unwind(h.Mark())
	weights, _ := h.scores(h.gather(h.op.Q, h.Edited))
	h.softmax(weights)
	h.edited(h.Weights, weights)
	h.mixInto(h.op.Out, weights, h.op.V)
}

// backward captures gradients, and adds the edited queries' to those of fused attention, if that has any.
func (h hookedAttention) backward(d kernels.Tensor, fused *kernels.DenseAttentionGradient) {
	defer h.unwind(h.Mark())
	dOut := h.gather(d, len(h.Queries))
	dPairs := h.pairs(dOut, h.op.V)
	h.pass.Hook(h.Weights.Captures, dPairs, h.stack.captured)
	if h.Edited == 0 && len(h.Scores.Captures) == 0 {
		return
	}

	q := h.gather(h.op.Q, len(h.Queries))
	weights, scoresBack := h.scores(q)
	h.softmax(weights)
	edited := h.keep(weights.SliceRows(0, h.Edited))
	h.edited(h.Weights, edited)(dPairs)
	h.pass.Add(&kernels.AttentionSoftmaxGradient{D: dPairs, Weights: weights, Heads: h.op.Heads})
	h.pass.Hook(h.Scores.Captures, dPairs, h.stack.captured)
	if h.Edited == 0 || fused == nil {
		return
	}

	for _, x := range []*kernels.Tensor{&q, &dOut, &dPairs} {
		*x = x.SliceRows(0, h.Edited)
	}
	h.addToKeys(fused.DV, edited, dOut)
	scoresBack(dPairs)
	if h.op.SoftCap != 0 {
		h.pass.Add(&kernels.ActivateGradient{DX: dPairs, DOut: dPairs, X: h.uncapped(q), Function: kernels.Tanh, Limit: h.op.SoftCap})
	}
	h.pass.Add(&kernels.Dropout{Out: dPairs, X: dPairs, Scale: h.op.Scale})
	h.addToKeys(fused.DK, dPairs, q)
	h.mixInto(fused.DQ, dPairs, h.op.K)
}

// withoutEdited returns the gradient that is left for fused attention, whose output for an edited query was replaced.
func (t *Tape) withoutEdited(d kernels.Tensor, hooked []hookedAttention) kernels.Tensor {
	if !slices.ContainsFunc(hooked, func(h hookedAttention) bool { return h.Edited > 0 }) {
		return d
	}
	rows := count(d.Rows)
	for _, h := range hooked {
		for _, q := range h.Queries[:h.Edited] {
			rows[q.Row] = -1
		}
	}
	rest := t.temporary(d.Rows, d.Cols)
	t.pass.Add(&kernels.Copy{Dst: rest, Src: d, SrcRows: t.pass.Ints(rows, 1)})
	return rest
}

// gather copies the first queries' rows of a tensor shaped like Q.
func (h hookedAttention) gather(x kernels.Tensor, queries int) kernels.Tensor {
	chosen := h.temporary(queries, x.Cols)
	h.pass.Add(&kernels.Copy{Dst: chosen, Src: x, SrcRows: h.rows.SliceRows(0, queries)})
	return chosen
}

func (h hookedAttention) uncapped(q kernels.Tensor) kernels.Tensor {
	scores := h.pairs(q, h.op.K)
	h.pass.Add(&kernels.Dropout{Out: scores, X: scores, Scale: h.op.Scale})
	return scores
}

// scores returns the queries' scores as edited. Those of keys out of sight are left to the softmax to mask.
func (h hookedAttention) scores(q kernels.Tensor) (scores kernels.Tensor, back func(d kernels.Tensor)) {
	scores = h.uncapped(q)
	if h.op.SoftCap != 0 {
		h.pass.Add(&kernels.Activate{Out: scores, X: scores, Function: kernels.Tanh, Limit: h.op.SoftCap})
	}
	return scores, h.edited(h.Scores, scores)
}

func (h hookedAttention) softmax(scores kernels.Tensor) {
	h.pass.Add(new(h.Softmax(h.pass, scores, h.op.Sinks, h.op.Heads)))
}

// byHead records a product for each head, of its parts of tensors shaped like the scores, like Q and like K.
func (h hookedAttention) byHead(pairs, likeQ, likeK kernels.Tensor, product func(pairs, q, k kernels.Tensor) kernels.Product) {
	dim, group := h.op.HeadDim, h.op.Heads/h.op.KVHeads
	for head := range h.op.Heads {
		k := likeK.SliceRows(h.firstKey, h.keys).SliceCols(head/group*dim, dim)
		h.pass.Add(new(product(pairs.SliceCols(head*h.keys, h.keys), likeQ.SliceCols(head*dim, dim), k)))
	}
}

// pairs multiplies each query by each key.
func (h hookedAttention) pairs(likeQ, likeK kernels.Tensor) kernels.Tensor {
	pairs := h.temporary(likeQ.Rows, h.op.Heads*h.keys)
	h.byHead(pairs, likeQ, likeK, func(pairs, q, k kernels.Tensor) kernels.Product {
		return kernels.Product{Out: pairs, A: q, B: k, TransposeB: true}
	})
	return pairs
}

// mixInto sets each query's row of dst to its weighted sum over the keys.
func (h hookedAttention) mixInto(dst, pairs, likeK kernels.Tensor) {
	sums := h.temporary(pairs.Rows, dst.Cols)
	h.byHead(pairs, sums, likeK, func(pairs, q, k kernels.Tensor) kernels.Product { return kernels.Product{Out: q, A: pairs, B: k} })
	h.pass.Add(&kernels.Copy{Dst: dst, Src: sums, DstRows: h.rows.SliceRows(0, sums.Rows)})
}

// addToKeys adds to each key's row of dst its weighted sum over the queries.
func (h hookedAttention) addToKeys(dst, pairs, likeQ kernels.Tensor) {
	h.byHead(pairs, likeQ, dst, func(pairs, q, k kernels.Tensor) kernels.Product {
		return kernels.Product{Out: k, A: pairs, B: q, TransposeA: true, Accumulate: true}
	})
}
