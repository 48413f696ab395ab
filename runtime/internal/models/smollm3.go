package models

import "lmx/runtime/internal/nn"

// smolLM3 is Llama with no rotary positions in every fourth layer. Those layers may have a window.
func smolLM3(b *builder) *nn.Model {
	d := llamaLike{
		vocabulary: 128256, width: 2048, mlpWidth: 11008, layers: 36, context: 32768, theta: 2e6,
		heads: nn.Heads{Queries: 16, KVs: 4}, epsilon: 1e-6, tied: true, endTokens: []int32{128001}, padding: new(128004),
	}.read(b)
	d.readAttentionBias(b)
	d.mlpBias = b.Bool("mlp_bias", false)
	rotates := func(layer int) bool { return (layer+1)%b.layers("no_rope_layer_interval", 4) != 0 }
	if listed := b.Ints("no_rope_layers"); len(listed) >= d.layers {
		rotates = func(layer int) bool { return listed[layer] != 0 } // despite its name, a 1 means that the layer has them
	} else if b.Has("no_rope_layers") {
		b.Fail("no_rope_layers", "lists %d layers, but there are %d", len(listed), d.layers)
	}
	windows := b.slidingWindows(d.layers, b.window(0), func(layer int) bool { return b.Bool("use_sliding_window", false) && !rotates(layer) })
	d.adjust = func(block *nn.Block, layer int, _ string) {
		block.Attention().Window = windows[layer]
		if !rotates(layer) {
			block.Attention().Rope = nil
		}
	}
	return d.build(b)
}
