package cuda

import (
	"slices"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

// graphTrial runs one list until it is replayed, and then one that updates its graph with other kernels and arguments.
// The sum depends on the order of their launches.
var graphTrial = trial{build: func(b *bench) kernels.Tensor {
	sum, x, y := b.random(kernels.F32, 1, 8), b.random(kernels.F32, 1, 8), b.random(kernels.F32, 1, 8)
	round := []kernels.Op{&kernels.Add{Dst: sum, Src: x}, &kernels.Add{Dst: x, Src: y}}
	for range 3 {
		b.run(slices.Repeat(round, shortestGraph/len(round))...)
	}
	round = []kernels.Op{&kernels.Copy{Dst: y, Src: x}, &kernels.Add{Dst: sum.SliceCols(1, 7), Src: y.SliceCols(0, 7)}}
	b.run(slices.Repeat(round, shortestGraph/len(round))...)
	return sum
}}

// roundingTrial has sums whose roundings depend on their order.
var roundingTrial = segmentsTrial(0)

// segmentsTrial has two of the shortest segments, in a product that is split and in one with too few tokens for that.
func segmentsTrial(format kernels.DType) trial {
	const split, whole, outputs, depth = fewTokens + 1, fewTokens, 16, shortestSegment + 8
	return trial{roundings: 1, build: func(b *bench) kernels.Tensor {
		b.fractions = true
		out, x, w := b.random(kernels.F32, split+whole, outputs), b.random(b.device.Info().Compute, split, depth), b.loadExperts(0, outputs, depth, format)
		b.run(&kernels.MatMul{Out: out.SliceRows(0, split), X: x, W: w}, &kernels.MatMul{Out: out.SliceRows(split, whole), X: x.SliceRows(0, whole), W: w})
		return out
	}}
}

// gatedTrial leaves the depth and most of the tokens to matMulTrial, since the variants differ only in where a sum ends up.
func gatedTrial(k ptx.MatMul, f kernels.Function) trial {
	const tokens, depth = 9, 8
	width := k.Outputs()/2 + 8
	return trial{roundings: 2, build: func(b *bench) kernels.Tensor {
		t := b.device.Info().Compute
		product := kernels.MatMul{Out: b.random(t, tokens, 2*width), X: b.random(t, tokens, depth), W: b.weight(2*width, depth)}
		result := b.random(t, tokens, width)
		b.run(&kernels.GatedMatMul{MatMul: product, Function: f}, &kernels.Copy{Dst: result, Src: product.Out.SliceCols(0, width)})
		return result
	}}
}

// matMulTrial spills over a tile's edge, and is deep enough for the ring of slabs to wrap. Its sums
// of small whole numbers are exact in any order, unless a format's scales enter them.
func matMulTrial(k ptx.MatMul, format kernels.DType) trial {
	tokens, outputs, depth := k.Tokens()-1, k.Outputs()+1, 40
	switch k := k.(type) {
	case ptx.MatMulMMA:
		depth = k.Stages*k.Depth + 8
	case ptx.MatMulWGMMA:
		tokens, outputs, depth = k.Tokens()*k.Cluster-1, k.Outputs()+8, k.Stages*64+8
	}
	var roundings float64
	if format != 0 {
		roundings = 1
	}
	return trial{roundings: roundings, build: func(b *bench) kernels.Tensor {
		t := b.device.Info().Compute
		op := &kernels.MatMul{
			Out: b.random(kernels.F32, tokens, outputs), X: b.random(t, tokens, depth), W: b.loadExperts(0, outputs, depth, format),
			Bias: b.random(kernels.F32, 1, outputs), Accumulate: true,
		}
		b.run(op)
		return op.Out
	}}
}

// attentionTrial gives rows to every warp of a block, and keys in two tiles, on pages out of order.
func attentionTrial(k ptx.Attention) trial {
	const keys = 67
	heads := 2
	mma, _ := k.(ptx.AttentionMMA)
	if mma.Disentangled {
		heads = 1
	}
	pages := []int32{3, 0, 4, 2, 1}
	queries, headDim := k.Rows()/heads-1, k.MaxHeadDim()
	slots := make([]int32, keys)
	for key := range int32(keys) {
		slots[key] = pages[key/kernels.PageSize]*kernels.PageSize + key%kernels.PageSize
	}
	return trial{roundings: 4, build: func(b *bench) kernels.Tensor {
		t := b.device.Info().Compute
		store := &kernels.StoreKV{
			Keys: b.pages(len(pages), headDim), Values: b.pages(len(pages), headDim),
			K: b.random(t, keys, headDim), V: b.random(t, keys, headDim), Slots: b.integers(1, slots...), HeadDim: headDim,
		}
		op := &kernels.Attention{
			Out: b.random(t, queries, heads*headDim), Q: b.random(t, queries, heads*headDim), Keys: store.Keys, Values: store.Values,
			Sequences: b.integers(kernels.SequenceColumns, 0, int32(queries), keys, 0), Pages: b.integers(1, pages...),
			MaxQueries: queries, MaxKeys: keys, Heads: heads, KVHeads: 1, HeadDim: headDim, Scale: 8 / float32(headDim), Causal: true,
		}
		if mma.Biased {
			op.Relative.Bias = b.random(kernels.F32, heads, 2*keys-1)
		}
		if mma.Disentangled {
			op.Relative.Keys, op.Relative.Queries = b.random(kernels.F32, headDim, 2*keys-1), b.random(kernels.F32, headDim, 2*keys-1)
		}
		b.run(store, op)
		return op.Out
	}}
}
