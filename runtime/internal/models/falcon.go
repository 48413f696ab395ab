package models

import (
	"fmt"

	"lmx/runtime/internal/nn"
)

// falcon has two layouts. The 7B's has one key-value head, and one norm for attention and the MLP.
// The 40B's, its "new decoder architecture", has groups of heads and a norm for each.
func falcon(b *builder) *nn.Model {
	b.weights.AllowPrefix("transformer.")
	b.Refuse("alibi")
	b.recipe = func(r *recipeReader) {
		r.Dropout = nn.Dropout{Attention: r.rate("attention_dropout", 0), Residual: r.rate("hidden_dropout", 0)}
	}
	width := b.size("n_embed", b.size("hidden_size", 4544))
	grouped, parallel := b.Bool("new_decoder_architecture", false), b.Bool("parallel_attn", true)
	if grouped && !parallel {
		b.Fail("parallel_attn", "is false, which the new decoder architecture does not support")
	}
	heads := b.evenHeads("num_attention_heads", 71, width)
	if grouped {
		heads.KVs = b.Count("num_kv_heads", heads.Queries, maxHeads)
		heads = b.checkHeads("num_kv_heads", heads)
	} else if b.Bool("multi_query", true) {
		heads.KVs = 1
	}
	biased := b.Bool("bias", false)
	norm := func(name string) *nn.Norm { return b.layerNorm(name, width, b.Positive("layer_norm_epsilon", 1e-5)) }

	stack := &nn.Stack{Heads: heads, Causal: true, FinalNorm: norm("ln_f")}
	model := &nn.Model{Decoder: stack, EndTokens: []int32{11}}
	rope, context := b.rope(heads.Dim, b.size("max_position_embeddings", 2048), 10000, 1)
	model.Context, stack.Embedding.Scale = context, 1
	b.addLanguageHead(model, "word_embeddings", "lm_head", b.size("vocab_size", 65024), width, b.Bool("tie_word_embeddings", true))

	for layer := range b.placeLayers(stack, b.layers("num_hidden_layers", 32)) {
		prefix := fmt.Sprintf("h.%d.", layer)
		block := nn.Block{
			Parallel: parallel,
			Mixer:    b.groupedAttention(prefix+"self_attention.", heads, rope, biased),
			FeedForward: b.mlp(prefix+"mlp.dense_h_to_4h", prefix+"mlp.dense_4h_to_h",
				width, b.size("ffn_hidden_size", 4*width), b.activation("activation", "gelu"), biased),
		}
		switch {
		case !parallel:
			block.MixerNorms.Input, block.FeedForwardNorms.Input = norm(prefix+"input_layernorm"), norm(prefix+"post_attention_layernorm")
		case grouped && b.Count("num_ln_in_parallel_attn", 2, 2) == 2:
			block.MixerNorms.Input, block.FeedForwardNorms.Input = norm(prefix+"ln_attn"), norm(prefix+"ln_mlp")
		default:
			block.MixerNorms.Input = norm(prefix + "input_layernorm")
			block.FeedForwardNorms = block.MixerNorms
		}
		stack.Blocks = append(stack.Blocks, block)
	}
	return model
}
