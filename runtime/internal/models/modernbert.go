package models

import (
	"fmt"
	"math"

	"lmx/runtime/internal/nn"
)

// modernBERT is an encoder built like today's decoders. Most of its layers see only a window of tokens on each side.
func modernBERT(b *builder) *nn.Model {
	b.weights.AllowPrefix("model.")
	vocabulary, width, mlpWidth := b.size("vocab_size", 50368), b.size("hidden_size", 768), b.size("intermediate_size", 1152)
	layers, context := b.layers("num_hidden_layers", 22), b.size("max_position_embeddings", 8192)
	attentionBias, mlpBias, normBias := b.Bool("attention_bias", false), b.Bool("mlp_bias", false), b.Bool("norm_bias", false)
	activation, epsilon := b.activation("hidden_activation", "gelu"), b.Positive("norm_eps", 1e-5)
	norm := func(name string) *nn.Norm {
		if normBias {
			return b.layerNorm(name, width, epsilon)
		}
		n := b.rmsNorm(name, width, epsilon)
		n.Center = true
		return n
	}

	b.recipe = func(r *recipeReader) {
		attention := r.rate("attention_dropout", 0)
		r.Dropout = nn.Dropout{
			Embedding: r.rate("embedding_dropout", 0), Attention: attention, Mixed: attention, Hidden: r.rate("mlp_dropout", 0),
			BeforeOut: r.rate("classifier_dropout", 0),
		}
		r.Classifier, r.Dense, r.Norm, r.Out = b.class+"ForSequenceClassification", "head.dense", "head.norm", "classifier"
		r.Deviation = 1 / math.Sqrt(float64(width))
		r.readPadding(50283)
	}

	stack := &nn.Stack{Heads: b.evenHeads("num_attention_heads", 12, width), FinalNorm: norm("final_norm")}
	stack.Embedding = nn.Embedding{Scale: 1, Norm: norm("embeddings.norm")}
	globalTheta, localTheta := b.Positive("global_rope_theta", 160000), b.Positive("local_rope_theta", 10000)
	if b.IsNull("local_rope_theta") {
		localTheta = globalTheta
	}
	scaling := b.Object("rope_scaling")
	global, stretched := b.ropeOfLayers("full_attention", scaling, stack.Heads.Dim, context, globalTheta)
	local, _ := b.ropeOfLayers("sliding_attention", scaling, stack.Heads.Dim, context, localTheta)
	period, reach := b.layers("global_attn_every_n_layers", 3), b.size("local_attention", 128)/2
	windows := b.slidingWindows(layers, reach+1, func(layer int) bool { return layer%period != 0 })
	for layer := range layers {
		prefix := fmt.Sprintf("layers.%d.", layer)
		attention := &nn.Attention{
			QKV: b.linear(prefix+"attn.Wqkv", 3*width, width, attentionBias), Out: b.linear(prefix+"attn.Wo", width, width, attentionBias),
			Scale: inverseRoot(float64(stack.Heads.Dim)), Rope: global, Window: windows[layer],
		}
		if attention.Window > 0 {
			attention.Rope = local
		}
		block := nn.Block{Mixer: attention, FeedForwardNorms: nn.Norms{Input: norm(prefix + "mlp_norm")}}
		block.FeedForward = &nn.MLP{
			Up: b.linear(prefix+"mlp.Wi", 2*mlpWidth, width, mlpBias), Down: b.sensitive(prefix+"mlp.Wo", width, mlpWidth, mlpBias),
			Activation: activation, Gated: true,
		}
		if layer > 0 { // the embedding has just been normalised
			block.MixerNorms.Input = norm(prefix + "attn_norm")
		}
		stack.Blocks = append(stack.Blocks, block)
	}

	model := &nn.Model{Encoder: stack, Context: stretched}
	model.Task = b.task(nn.Features, nn.Classification, nn.TokenClassification, nn.MaskedTokens)
	if model.Task != nn.Features {
		dense := b.linear("head.dense", width, width, b.Bool("classifier_bias", false))
		model.Head = nn.Head{Dense: &dense, Activation: b.activation("classifier_activation", "gelu"), Norm: norm("head.norm")}
	}
	switch model.Task {
	case nn.MaskedTokens:
		stack.Embedding.Tokens, model.Head.Out = b.vocabulary("embeddings.tok_embeddings", "decoder", vocabulary, width, b.Bool("tie_word_embeddings", true))
		if b.Bool("decoder_bias", true) {
			model.Head.Out.Bias = b.vector("decoder.bias", vocabulary, 0)
		}
		return model
	case nn.Classification, nn.TokenClassification:
		model.Labels = b.labels(2)
		model.Head.Out = b.linear("classifier", len(model.Labels), width, true)
		stack.Averaged = model.Task == nn.Classification && b.OneOf("classifier_pooling", "cls", "cls", "mean") == "mean"
	}
	stack.Embedding.Tokens = b.tokens("embeddings.tok_embeddings", vocabulary, width)
	b.weights.IgnoreUnused("head", "decoder")
	return model
}
