package models

import "lmx/runtime/internal/nn"

var olmoDefaults = llamaLike{
	vocabulary: 50304, width: 4096, mlpWidth: 11008, layers: 32, context: 2048,
	heads: nn.Heads{Queries: 32}, epsilon: 1e-5, endTokens: []int32{50279}, padding: new(1),
}

// olmo has LayerNorms with no parameters, and may clip queries, keys and values.
func olmo(b *builder) *nn.Model {
	d := olmoDefaults.read(b)
	d.readAttentionBias(b)
	ones := b.weights.Upload(1, d.width, func(values []float32) {
		for i := range values {
			values[i] = 1
		}
	})
	d.norm = func(string) *nn.Norm { return &nn.Norm{Weight: ones, Epsilon: 1e-5, Center: true} }
	d.adjust = func(block *nn.Block, _ int, _ string) { block.Attention().Clip = float32(b.optional("clip_qkv", 0)) }
	return d.build(b)
}

// olmo2 normalises each sublayer's output, not its input, and the queries and keys of all heads together.
func olmo2(b *builder) *nn.Model { return readOLMo2(b).build(b) }

func readOLMo2(b *builder) *llamaLike {
	d := olmoDefaults.read(b)
	d.readAttentionBias(b)
	d.attentionNorms = normNames{output: "post_attention_layernorm"}
	d.mlpNorms = normNames{output: "post_feedforward_layernorm"}
	d.adjust = func(block *nn.Block, _ int, prefix string) {
		block.Attention().QueryNorm = b.rmsNorm(prefix+"self_attn.q_norm", d.heads.QueryWidth(), d.epsilon)
		block.Attention().KeyNorm = b.rmsNorm(prefix+"self_attn.k_norm", d.heads.KVWidth(), d.epsilon)
	}
	return d
}

// olmo3 is OLMo 2 with a window in three layers of four. Only the others have their rotary positions scaled.
func olmo3(b *builder) *nn.Model {
	const theta = 500000
	if b.Positive("rope_theta", theta) != theta {
		b.Fail("rope_theta", `is not %d, and transformers 4 and 5 then differ in the layers with a window; give it in "rope_parameters" for each type of layer`, theta)
	}
	d := readOLMo2(b)
	windows, addNorms := d.alternate(b, 4, theta, theta), d.adjust
	d.adjust = func(block *nn.Block, layer int, prefix string) {
		addNorms(block, layer, prefix)
		block.Attention().Window = windows[layer]
	}
	return d.build(b)
}

// olmoe has a mixture of experts in each layer, OLMo 2's norms on queries and keys, and OLMo's clipping.
func olmoe(b *builder) *nn.Model {
	defaults := olmoDefaults
	defaults.width, defaults.mlpWidth, defaults.layers, defaults.context, defaults.heads.Queries = 2048, 2048, 16, 4096, 16
	d := defaults.read(b)
	d.readAttentionBias(b)
	if b.window(0) != 0 {
		b.Fail("sliding_window", "is set, but this family has no window")
	}
	d.adjust = func(block *nn.Block, _ int, prefix string) {
		a := block.Attention()
		a.QueryNorm = b.rmsNorm(prefix+"self_attn.q_norm", d.heads.QueryWidth(), d.epsilon)
		a.KeyNorm = b.rmsNorm(prefix+"self_attn.k_norm", d.heads.KVWidth(), d.epsilon)
		a.Clip = float32(b.optional("clip_qkv", 0))
	}
	return mixture{
		experts: 64, chosen: 8, width: d.mlpWidth, normalize: b.Bool("norm_topk_prob", false), layouts: []mixtureLayout{separateExperts, stackedExperts},
	}.read(b).build(b, d, nil)
}
