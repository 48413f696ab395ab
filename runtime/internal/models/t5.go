package models

import (
	"fmt"
	"math"
	"strings"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

// t5Context is a limit of lmx's: T5 has no table of positions to run out of.
const t5Context = 8192

// t5, which is also Flan-T5, biases attention by distance and does not scale it.
func t5(b *builder) *nn.Model {
	b.Refuse("is_decoder")
	width, vocabulary := b.size("d_model", 512), b.size("vocab_size", 32128)
	count := b.Count("num_heads", 8, maxHeads)
	heads := b.checkHeads("d_kv", nn.Heads{Queries: count, KVs: count, Dim: b.Int("d_kv", 64)})
	layers := b.layers("num_layers", 6)
	model := &nn.Model{Encoder: t5Stack(b, "encoder", layers, width, heads), Task: nn.Features, Context: t5Context, EndTokens: []int32{1}}
	embedding := b.sharedEmbedding()
	if b.isClass("EncoderModel") {
		b.weights.IgnoreUnused("decoder")
		b.shareTokens(model, b.tokens(embedding, vocabulary, width), embedding)
		return model
	}
	// The first release saved a bias that cross-attention does not use.
	b.weights.Ignore(`decoder\.block\.0\.layer\.1\.EncDecAttention\.relative_attention_bias\.weight`)
	model.Decoder = t5Stack(b, "decoder", b.layers("num_decoder_layers", layers), width, heads)
	model.DecoderStart = b.tokenID("decoder_start_token_id", 0, vocabulary)
	// In transformers 4 this setting both ties the head and scales its input. Transformers 5 always
	// writes it as true, and keeps the scaling apart.
	scaled := b.Bool("scale_decoder_outputs", b.Bool("tie_word_embeddings", true))
	if scaled {
		model.Head.Scale = inverseRoot(float64(width))
	}
	tied := scaled || !b.isBaseClass() && !b.weights.Has("lm_head.weight", true)
	b.addLanguageHead(model, embedding, "lm_head", vocabulary, width, tied)
	b.shareTokens(model, model.Decoder.Embedding.Tokens, embedding)
	return model
}

func t5Stack(b *builder, side string, layers, width int, heads nn.Heads) *nn.Stack {
	inner := heads.QueryWidth()
	norm := func(name string) *nn.Norm { return b.rmsNorm(name, width, b.Positive("layer_norm_epsilon", 1e-6)) }
	stack := &nn.Stack{Heads: heads, Causal: side == "decoder", Embedding: nn.Embedding{Scale: 1}, FinalNorm: norm(side + ".final_layer_norm")}
	bias := t5Bias(b, side, heads.Queries, stack.Causal)

	for layer := range layers {
		sublayer := func(i int) string { return fmt.Sprintf("%s.block.%d.layer.%d.", side, layer, i) }
		block := nn.Block{
			MixerNorms: nn.Norms{Input: norm(sublayer(0) + "layer_norm")},
			Mixer: &nn.Attention{
				QKV:      b.qkv(sublayer(0)+"SelfAttention.", [3]string{"q", "k", "v"}, heads, width, false),
				Out:      b.linear(sublayer(0)+"SelfAttention.o", width, inner, false),
				Scale:    1,
				Relative: kernels.Relative{Bias: bias},
			},
		}
		mlp := sublayer(1)
		if stack.Causal {
			cross := sublayer(1) + "EncDecAttention."
			block.CrossNorms.Input = norm(sublayer(1) + "layer_norm")
			block.Cross = &nn.CrossAttention{
				Query: b.linear(cross+"q", inner, width, false),
				KV:    b.join(b.projection(cross+"k", inner, width, false), b.projection(cross+"v", inner, width, false)),
				Out:   b.linear(cross+"o", width, inner, false),
				Scale: 1,
			}
			mlp = sublayer(2)
		}
		block.FeedForwardNorms.Input, block.FeedForward = norm(mlp+"layer_norm"), t5MLP(b, mlp+"DenseReluDense.", width)
		stack.Blocks = append(stack.Blocks, block)
	}
	return stack
}

func t5MLP(b *builder, prefix string, width int) *nn.MLP {
	hidden := b.size("d_ff", 2048)
	name, gated := strings.CutPrefix(b.String("feed_forward_proj", "relu"), "gated-")
	if gated && name == "gelu" {
		name = "gelu_new"
	}
	if activations[name] == 0 {
		b.Fail("feed_forward_proj", "names the activation %q, which lmx does not support", name)
	}
	activation := b.activation("dense_act_fn", name)
	if !b.Bool("is_gated_act", gated) {
		return b.mlp(prefix+"wi", prefix+"wo", width, hidden, activation, false)
	}
	return &nn.MLP{
		Up:         b.join(b.projection(prefix+"wi_0", hidden, width, false), b.projection(prefix+"wi_1", hidden, width, false)),
		Down:       b.sensitive(prefix+"wo", width, hidden, false),
		Activation: activation,
		Gated:      true,
	}
}

// t5Bias lays the first layer's learned biases out by distance. Every layer uses them.
func t5Bias(b *builder, side string, heads int, causal bool) kernels.Tensor {
	buckets := b.Count("relative_attention_num_buckets", 32, maxDistance)
	farthest := b.size("relative_attention_max_distance", 128)
	if buckets < 4 || farthest <= buckets/2 {
		b.Fail("relative_attention_num_buckets", "must be at least 4, and under twice relative_attention_max_distance")
	}
	learned := b.weights.Floats(side+".block.0.layer.0.SelfAttention.relative_attention_bias.weight", buckets, heads)
	const columns = 2*t5Context - 1
	return b.weights.Upload(heads, columns, func(table []float32) {
		for column := range columns {
			var bucket int
			switch distance := column - (t5Context - 1); {
			case causal:
				bucket = t5Bucket(max(-distance, 0), buckets, farthest)
			case distance > 0:
				bucket = buckets/2 + t5Bucket(distance, buckets/2, farthest)
			default:
				bucket = t5Bucket(-distance, buckets/2, farthest)
			}
			for head := range heads {
				table[head*columns+column] = learned[bucket*heads+head]
			}
		}
	})
}

// t5Bucket gives half the buckets to near distances and spaces the rest logarithmically, in f32 as transformers does.
func t5Bucket(distance, buckets, farthest int) int {
	near := buckets / 2
	if distance < near {
		return distance
	}
	share := log32(float32(distance)/float32(near)) / float32(math.Log(float64(farthest)/float64(near)))
	return min(near+int(float32(share*float32(buckets-near))), buckets-1)
}
