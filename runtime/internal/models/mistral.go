package models

import "lmx/runtime/internal/nn"

// mistral is Llama with a sliding window.
func mistral(b *builder) *nn.Model {
	d := llamaLike{
		vocabulary: 32000, width: 4096, mlpWidth: 14336, layers: 32, context: 131072,
		heads: nn.Heads{Queries: 32, KVs: 8}, epsilon: 1e-6, endTokens: []int32{2},
	}.read(b)
	windows := b.slidingWindows(d.layers, b.window(4096), func(int) bool { return true })
	d.adjust = func(block *nn.Block, layer int, _ string) { block.Attention().Window = windows[layer] }
	return d.build(b)
}

// mixtral is Mistral with a mixture of experts in each layer.
func mixtral(b *builder) *nn.Model {
	d := llamaLike{
		vocabulary: 32000, width: 4096, mlpWidth: 14336, layers: 32, context: 131072, theta: 1e6,
		heads: nn.Heads{Queries: 32, KVs: 8}, epsilon: 1e-5, endTokens: []int32{2},
	}.read(b)
	window := d.uniformWindow(b, b.window(0))
	d.adjust = func(block *nn.Block, _ int, _ string) { block.Attention().Window = window }
	const experts = "block_sparse_moe.experts.%d."
	published := mixtureLayout{"block_sparse_moe.gate.weight", experts + "w1.weight", experts + "w3.weight", experts + "w2.weight"}
	return mixture{experts: 8, chosen: 2, width: d.mlpWidth, normalize: true, layouts: []mixtureLayout{published, stackedExperts}}.read(b).build(b, d, nil)
}
