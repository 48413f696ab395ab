package models

import (
	"cmp"
	"fmt"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/config"
	"lmx/runtime/internal/nn"
)

// llamaLike is the decoder of Llama and of the families that keep its weights' names. Each family
// starts from its own defaults, reads the config over them, and says where its blocks differ.
type llamaLike struct {
	vocabulary, width, mlpWidth, layers, context int
	heads                                        nn.Heads // a zero KVs or Dim follows from the rest
	epsilon                                      float64
	theta                                        float64 // the default base of rotary positions; 0 is 10,000
	tied                                         bool
	endTokens                                    []int32
	padding                                      *int // the padding token, if the family has one by default

	activation                kernels.Function
	qkvBias, outBias, mlpBias bool
	partialRotary             bool
	fused                     bool       // stores qkv_proj and gate_up_proj
	prefixes                  []string   // of the base model's tensors
	ropes                     []*nn.Rope // by layer, if they have different settings
	norm                      func(name string) *nn.Norm
	attentionNorms, mlpNorms  normNames
	adjust                    func(block *nn.Block, layer int, prefix string) // optional
	feedForward               func(layer int, prefix string) nn.FeedForward   // optional, in place of the MLP
}

// normNames are the stored names of the norms on a sublayer's input and output; "" means none.
type normNames struct{ input, output string }

var llamaDefaults = llamaLike{
	vocabulary: 32000, width: 4096, mlpWidth: 11008, layers: 32, context: 2048,
	heads: nn.Heads{Queries: 32}, epsilon: 1e-6, endTokens: []int32{2},
}

func llama(b *builder) *nn.Model {
	d := llamaDefaults.read(b)
	d.readAttentionBias(b)
	d.mlpBias = b.Bool("mlp_bias", false)
	return d.build(b)
}

func (d llamaLike) read(b *builder) *llamaLike {
	d.vocabulary = b.size("vocab_size", d.vocabulary)
	d.width = b.size("hidden_size", d.width)
	d.mlpWidth = b.size("intermediate_size", d.mlpWidth)
	d.layers = b.layers("num_hidden_layers", d.layers)
	d.context = b.size("max_position_embeddings", d.context)
	d.epsilon = b.Positive("rms_norm_eps", d.epsilon)
	d.tied = b.Bool("tie_word_embeddings", d.tied)
	if d.activation == 0 {
		d.activation = b.activation("hidden_act", "silu")
	}

	queries := b.Count("num_attention_heads", d.heads.Queries, maxHeads)
	if d.heads.KVs == 0 || b.IsNull("num_key_value_heads") {
		d.heads.KVs = queries
	}
	d.heads = b.checkHeads("num_attention_heads", nn.Heads{
		Queries: queries,
		KVs:     b.Count("num_key_value_heads", d.heads.KVs, maxHeads),
		Dim:     b.Int("head_dim", cmp.Or(d.heads.Dim, d.width/queries)),
	})
	d.prefixes = []string{"model."}
	d.norm = func(name string) *nn.Norm { return b.rmsNorm(name, d.width, d.epsilon) }
	d.attentionNorms.input, d.mlpNorms.input = "input_layernorm", "post_attention_layernorm"
	return &d
}

func (d *llamaLike) readAttentionBias(b *builder) {
	d.qkvBias = b.Bool("attention_bias", false)
	d.outBias = d.qkvBias
}

func (d *llamaLike) build(b *builder) *nn.Model {
	b.weights.AllowPrefix(d.prefixes...)
	b.recipe = d.recipe
	stack := &nn.Stack{Heads: d.heads, Causal: true, FinalNorm: d.norm("norm")}
	model := &nn.Model{Decoder: stack, EndTokens: d.endTokens}
	if d.ropes == nil {
		d.readRope(b)
	}
	model.Context, stack.Embedding.Scale = d.context, 1
	b.addLanguageHead(model, "embed_tokens", "lm_head", d.vocabulary, d.width, d.tied)

	for layer := range b.placeLayers(stack, d.layers) {
		prefix := fmt.Sprintf("layers.%d.", layer)
		block := nn.Block{Mixer: d.attention(b, prefix+"self_attn.", d.ropes[layer])}
		if d.feedForward != nil {
			block.FeedForward = d.feedForward(layer, prefix)
		} else {
			block.FeedForward = d.mlp(b, prefix+"mlp.")
		}
		block.MixerNorms, block.FeedForwardNorms = d.norms(prefix, d.attentionNorms), d.norms(prefix, d.mlpNorms)
		if d.adjust != nil {
			d.adjust(&block, layer, prefix)
		}
		stack.Blocks = append(stack.Blocks, block)
	}
	return model
}

func (d *llamaLike) readRope(b *builder) {
	rope, context := b.rope(d.heads.Dim, d.context, cmp.Or(d.theta, 10000), 1)
	if 2*len(rope.Frequencies) != d.heads.Dim && !d.partialRotary {
		b.Fail("partial_rotary_factor", "is not 1, which this family does not support")
	}
	d.ropes, d.context = slices.Repeat([]*nn.Rope{rope}, d.layers), context
}

// alternate reads a family in which all but the last layer of each period have a window, and rotary positions
// of their own that rope_scaling leaves alone. It returns each layer's window.
func (d *llamaLike) alternate(b *builder, period int, fullTheta, slidingTheta float64) []int {
	windows := b.slidingWindows(d.layers, b.size("sliding_window", 4096), func(layer int) bool { return (layer+1)%period != 0 })
	if b.IsNull("sliding_window") && slices.Max(windows) > 0 {
		b.Fail("sliding_window", `is null, but some layers have a window; give its size, or list only full_attention in "layer_types"`)
	}
	full, _ := b.ropeOfLayers("full_attention", b.Object("rope_scaling"), d.heads.Dim, d.context, fullTheta)
	sliding, _ := b.ropeOfLayers("sliding_attention", new(config.Config), d.heads.Dim, d.context, slidingTheta)
	d.ropes = slices.Repeat([]*nn.Rope{full}, d.layers)
	for layer, window := range windows {
		if window > 0 {
			d.ropes[layer] = sliding
		}
	}
	return windows
}

func (d *llamaLike) recipe(r *recipeReader) {
	r.readPadding(*cmp.Or(d.padding, new(-1)))
	r.Dropout.Attention = r.rate("attention_dropout", 0)
}

func (d *llamaLike) norms(prefix string, names normNames) (norms nn.Norms) {
	if names.input != "" {
		norms.Input = d.norm(prefix + names.input)
	}
	if names.output != "" {
		norms.Output = d.norm(prefix + names.output)
	}
	return norms
}

func (d *llamaLike) attention(b *builder, prefix string, rope *nn.Rope) *nn.Attention {
	a := &nn.Attention{Rope: rope, Scale: inverseRoot(float64(d.heads.Dim))}
	if d.fused {
		a.QKV = b.linear(prefix+"qkv_proj", d.heads.QueryWidth()+2*d.heads.KVWidth(), d.width, d.qkvBias)
	} else {
		a.QKV = b.qkv(prefix, [3]string{"q_proj", "k_proj", "v_proj"}, d.heads, d.width, d.qkvBias)
	}
	a.Out = b.linear(prefix+"o_proj", d.width, d.heads.QueryWidth(), d.outBias)
	return a
}

func (d *llamaLike) mlp(b *builder, prefix string) *nn.MLP {
	m := &nn.MLP{Activation: d.activation, Gated: true}
	if d.fused {
		m.Up = b.linear(prefix+"gate_up_proj", 2*d.mlpWidth, d.width, d.mlpBias)
	} else {
		m.Up = b.join(
			b.projection(prefix+"gate_proj", d.mlpWidth, d.width, d.mlpBias),
			b.projection(prefix+"up_proj", d.mlpWidth, d.width, d.mlpBias))
	}
	m.Down = b.sensitive(prefix+"down_proj", d.width, d.mlpWidth, d.mlpBias)
	return m
}

// slidingWindows gives each layer's window, or 0. The config's layer_types overrides the family's rule.
func (b *builder) slidingWindows(layers, window int, slides func(layer int) bool) []int {
	types := b.Strings("layer_types")
	if types != nil && len(types) != layers {
		b.Fail("layer_types", "lists %d layers, but there are %d", len(types), layers)
		types = nil
	}
	windows := make([]int, layers)
	for layer := range windows {
		switch {
		case types == nil && slides(layer), types != nil && types[layer] == "sliding_attention":
			windows[layer] = window
		case types != nil && types[layer] != "full_attention":
			b.Fail("layer_types", "includes %q, which lmx does not support", types[layer])
		}
	}
	return windows
}

// uniformWindow returns the window of a family in which either every layer slides or none.
func (d *llamaLike) uniformWindow(b *builder, window int) int {
	if slices.Min(b.slidingWindows(d.layers, window, func(int) bool { return true })) != window {
		b.Fail("layer_types", "has layers with and without a window, but in this family all have the same")
	}
	return window
}

// window reads sliding_window, or 0 for none.
func (b *builder) window(fallback int) int {
	return int(min(b.optional("sliding_window", float64(fallback)), maxSize))
}
