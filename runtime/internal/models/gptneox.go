package models

import (
	"fmt"

	"lmx/runtime/internal/nn"
)

// gptNeoX, which is also Pythia, rotates part of each head and runs attention beside the MLP.
func gptNeoX(b *builder) *nn.Model {
	b.weights.AllowPrefix("gpt_neox.")
	b.weights.Ignore(`layers\.\d+\.attention\.(masked_)?bias`) // the causal mask
	b.recipe = func(r *recipeReader) {
		hidden := r.rate("hidden_dropout", 0)
		r.Dropout = nn.Dropout{Embedding: hidden, Attention: r.rate("attention_dropout", 0), Residual: hidden}
	}
	width := b.size("hidden_size", 6144)
	heads := b.evenHeads("num_attention_heads", 64, width)
	biased := b.Bool("attention_bias", true)
	norm := func(name string) *nn.Norm { return b.layerNorm(name, width, b.Positive("layer_norm_eps", 1e-5)) }

	stack := &nn.Stack{Heads: heads, Causal: true, FinalNorm: norm("final_layer_norm")}
	model := &nn.Model{Decoder: stack, EndTokens: []int32{2}}
	rope, context := b.rope(heads.Dim, b.size("max_position_embeddings", 2048),
		b.Positive("rotary_emb_base", 10000), b.Positive("rotary_pct", 0.25))
	output := "embed_out"
	if b.weights.Has("lm_head.weight", false) {
		output = "lm_head"
	}
	model.Context, stack.Embedding.Scale = context, 1
	b.addLanguageHead(model, "embed_in", output, b.size("vocab_size", 50432), width, b.Bool("tie_word_embeddings", false))

	for layer := range b.placeLayers(stack, b.layers("num_hidden_layers", 44)) {
		prefix := fmt.Sprintf("layers.%d.", layer)
		stack.Blocks = append(stack.Blocks, nn.Block{
			Parallel:         b.Bool("use_parallel_residual", true),
			MixerNorms:       nn.Norms{Input: norm(prefix + "input_layernorm")},
			Mixer:            b.groupedAttention(prefix+"attention.", heads, rope, biased),
			FeedForwardNorms: nn.Norms{Input: norm(prefix + "post_attention_layernorm")},
			FeedForward: b.mlp(prefix+"mlp.dense_h_to_4h", prefix+"mlp.dense_4h_to_h",
				width, b.size("intermediate_size", 24576), b.activation("hidden_act", "gelu"), true),
		})
	}
	return model
}

// groupedAttention loads attention as GPT-NeoX and Falcon store it.
func (b *builder) groupedAttention(prefix string, heads nn.Heads, rope *nn.Rope, biased bool) *nn.Attention {
	width := heads.QueryWidth()
	return &nn.Attention{
		QKV:   b.join(b.projection(prefix+"query_key_value", width+2*heads.KVWidth(), width, biased).separate(heads)...),
		Out:   b.linear(prefix+"dense", width, width, biased),
		Rope:  rope,
		Scale: inverseRoot(float64(heads.Dim)),
	}
}
