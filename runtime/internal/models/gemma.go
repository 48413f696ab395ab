package models

import (
	"math"

	"lmx/runtime/internal/nn"
)

// gemma2 has norms on both sides of each sublayer, soft caps, and a window in every other layer.
func gemma2(b *builder) *nn.Model {
	d := readGemma(b, 256000, 8192)
	windows := b.slidingWindows(d.layers, b.window(4096), func(layer int) bool { return layer%2 == 0 })
	d.adjust = func(block *nn.Block, layer int, _ string) {
		block.Attention().Window = windows[layer]
		block.Attention().Scale = inverseRoot(b.Positive("query_pre_attn_scalar", 256))
		block.Attention().SoftCap = float32(b.optional("attn_logit_softcapping", 50))
	}
	return buildGemma(b, d, 30)
}

func readGemma(b *builder, vocabulary, context int) *llamaLike {
	d := llamaLike{
		vocabulary: vocabulary, width: 2304, mlpWidth: 9216, layers: 26, context: context,
		heads: nn.Heads{Queries: 8, KVs: 4, Dim: 256}, epsilon: 1e-6, tied: true, endTokens: []int32{1}, padding: new(0),
		activation: b.activation("hidden_activation", "gelu_pytorch_tanh"),
	}.read(b)
	d.readAttentionBias(b)
	d.norm = func(name string) *nn.Norm { return b.gemmaNorm(name, d.width, d.epsilon) }
	d.attentionNorms = normNames{"input_layernorm", "post_attention_layernorm"}
	d.mlpNorms = normNames{"pre_feedforward_layernorm", "post_feedforward_layernorm"}
	return d
}

// gemmaNorm loads an RMSNorm whose weight is stored less one.
func (b *builder) gemmaNorm(name string, width int, epsilon float64) *nn.Norm {
	return &nn.Norm{Weight: b.vector(name+".weight", width, 1), Epsilon: float32(epsilon)}
}

// buildGemma takes the family's default for the soft cap on logits.
func buildGemma(b *builder, d *llamaLike, softCap float64) *nn.Model {
	model := d.build(b)
	model.Decoder.Embedding.Scale = float32(math.Sqrt(float64(d.width)))
	model.Head.SoftCap = float32(b.optional("final_logit_softcapping", softCap))
	return model
}

// gemma3Text is Gemma 2 with norms on each head's queries and keys in place of the cap on their scores.
// Five layers in six have a window, and rotary positions of their own.
func gemma3Text(b *builder) *nn.Model { return buildGemma(b, readGemma3(b), 0) }

// gemma3 is the text model of a checkpoint that also reads images.
func gemma3(b *builder) *nn.Model {
	if !b.Has("text_config") {
		b.Fail("text_config", "is missing, so the config describes no text model")
	}
	b.weights.Carry("vision_tower", "multi_modal_projector")
	b.Config = b.Text()
	b.OneOf("model_type", "gemma3_text", "gemma3_text")
	b.refuseIfSet("final_logit_softcapping", "transformers ignores it in a multimodal model")
	d := readGemma3(b)
	d.tied = b.whole.Bool("tie_word_embeddings", true)
	// As transformers holds the weights, as they were published, and as the base class holds them.
	d.prefixes = []string{"model.language_model.", "language_model.model.", "language_model."}
	return buildGemma(b, d, 0)
}

func readGemma3(b *builder) *llamaLike {
	b.refuseIfSet("attn_logit_softcapping", "transformers ignores it in this family")
	d := readGemma(b, 262208, 131072)
	windows := d.alternate(b, b.layers("sliding_window_pattern", 6), b.Positive("rope_theta", 1e6), b.Positive("rope_local_base_freq", 1e4))
	d.adjust = func(block *nn.Block, layer int, prefix string) {
		a := block.Attention()
		a.Window, a.Scale = windows[layer], inverseRoot(b.Positive("query_pre_attn_scalar", 256))
		a.QueryNorm = b.gemmaNorm(prefix+"self_attn.q_norm", d.heads.Dim, d.epsilon)
		a.KeyNorm = b.gemmaNorm(prefix+"self_attn.k_norm", d.heads.Dim, d.epsilon)
	}
	return d
}
