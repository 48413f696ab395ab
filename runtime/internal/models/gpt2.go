package models

import (
	"fmt"
	"strings"

	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
)

func gpt2(b *builder) *nn.Model {
	b.weights.AllowPrefix("transformer.")
	b.weights.Ignore(`h\.\d+\.attn\.(masked_)?bias`) // the causal mask
	b.recipe = func(r *recipeReader) {
		r.Dropout = nn.Dropout{Embedding: r.rate("embd_pdrop", 0.1), Attention: r.rate("attn_pdrop", 0.1), Residual: r.rate("resid_pdrop", 0.1)}
	}
	width := b.size("n_embd", 768)
	mlpWidth := b.size("n_inner", 4*width)
	heads := b.evenHeads("n_head", 12, width)
	norm := func(name string) *nn.Norm { return b.layerNorm(name, width, b.Positive("layer_norm_epsilon", 1e-5)) }
	// GPT-2 stores a linear layer as inputs by outputs.
	linear := func(name string, out, in int) nn.Linear {
		m := weights.Transpose(b.weights.Matrix(name+".weight", in, out))
		p := projection{Part: m, biased: true, bias: b.weights.Floats(name+".bias", out), name: name, transposed: true}
		if strings.HasSuffix(name, "mlp.c_proj") {
			p.care = weights.Sensitive
		}
		return b.join(p)
	}

	stack := &nn.Stack{Heads: heads, Causal: true, FinalNorm: norm("ln_f")}
	model := &nn.Model{Decoder: stack, Context: b.size("n_positions", 1024), EndTokens: []int32{50256}}
	stack.Embedding = nn.Embedding{Scale: 1, Positions: b.table("wpe", model.Context, width)}
	b.addLanguageHead(model, "wte", "lm_head", b.size("vocab_size", 50257), width, b.Bool("tie_word_embeddings", true))

	for layer := range b.placeLayers(stack, b.layers("n_layer", 12)) {
		prefix := fmt.Sprintf("h.%d.", layer)
		scale := float32(1)
		if b.Bool("scale_attn_weights", true) {
			scale = inverseRoot(float64(heads.Dim))
		}
		if b.Bool("scale_attn_by_inverse_layer_idx", false) {
			scale /= float32(layer + 1)
		}
		stack.Blocks = append(stack.Blocks, nn.Block{
			MixerNorms: nn.Norms{Input: norm(prefix + "ln_1")},
			Mixer: &nn.Attention{
				QKV:   linear(prefix+"attn.c_attn", 3*width, width),
				Out:   linear(prefix+"attn.c_proj", width, width),
				Scale: scale,
			},
			FeedForwardNorms: nn.Norms{Input: norm(prefix + "ln_2")},
			FeedForward: &nn.MLP{
				Up:         linear(prefix+"mlp.c_fc", mlpWidth, width),
				Down:       linear(prefix+"mlp.c_proj", width, mlpWidth),
				Activation: b.activation("activation_function", "gelu_new"),
			},
		})
	}
	return model
}
