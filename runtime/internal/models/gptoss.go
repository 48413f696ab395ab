package models

import (
	"lmx/kernels"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
)

// gptOSS has attention sinks, a window in every other layer, and experts with biases and a clamped gate.
func gptOSS(b *builder) *nn.Model {
	d := llamaLike{
		vocabulary: 201088, width: 2880, mlpWidth: 2880, layers: 36, context: 131072, theta: 150000,
		heads: nn.Heads{Queries: 64, KVs: 8, Dim: 64}, epsilon: 1e-5, activation: kernels.ClampedSwiGLU,
	}.read(b)
	b.defaultScaling = map[string]any{"rope_type": "yarn", "factor": 32, "truncate": false, "original_max_position_embeddings": 4096}
	d.qkvBias = b.Bool("attention_bias", true)
	d.outBias = d.qkvBias
	windows := b.slidingWindows(d.layers, b.window(128), func(layer int) bool { return layer%2 == 0 })
	d.adjust = func(block *nn.Block, layer int, prefix string) {
		block.Attention().Window = windows[layer]
		block.Attention().Sinks = b.vector(prefix+"self_attn.sinks", d.heads.Queries, 0)
	}

	if alpha := b.Float("swiglu_alpha", kernels.SwiGLUSlope); alpha != kernels.SwiGLUSlope {
		b.Fail("swiglu_alpha", "is %g, but lmx supports only %g", alpha, kernels.SwiGLUSlope)
	}
	if b.mxfp4 && (d.width%kernels.BlockSize != 0 || d.mlpWidth%kernels.BlockSize != 0) {
		b.Fail("quantization_config", "asks for MXFP4, which needs a hidden_size and an intermediate_size that are multiples of %d", kernels.BlockSize)
	}
	m := mixture{experts: 128, chosen: 4}.read(b)
	d.feedForward = func(_ int, prefix string) nn.FeedForward {
		var router joinedMatrix
		b.weights.NotePublished(prefix+"mlp.router.weight", prefix+"mlp.router.weight")
		router.add(prefix+"mlp.router.weight", b.weights.Matrix(prefix+"mlp.router.weight", m.experts, d.width))
		loaded := &nn.Mixture{Router: router.load(b, weights.Exact), Chosen: m.chosen, Normalize: true}
		loaded.Router.Bias = b.vector(prefix+"mlp.router.bias", m.experts, 0)
		loaded.Experts = nn.MLP{
			Up:         m.interleaved(b, weights.Ordinary, prefix+"mlp.experts.gate_up_proj", 2, d.mlpWidth, d.width),
			Down:       m.interleaved(b, weights.Sensitive, prefix+"mlp.experts.down_proj", 1, d.width, d.mlpWidth),
			Activation: d.activation, Gated: true, Limit: float32(b.Positive("swiglu_limit", 7)),
		}
		return loaded
	}
	return d.buildMixtures(b)
}

// interleaved loads a layer of all the experts, which is stored with the outputs of so many projections in turn.
// In MXFP4 each expert's matrix is outputs by inputs, and otherwise inputs by outputs.
func (m mixture) interleaved(b *builder, care weights.Care, name string, projections, out, in int) nn.Linear {
	var stored []kernels.Part
	biasName, outputs := name+"_bias", projections*out
	if b.mxfp4 {
		stored = b.weights.MXFP4Matrices(name+"_blocks", name+"_scales", m.experts, outputs, in)
		name += "_blocks"
	} else {
		b.weights.NotePublished(name, name)
		for _, matrix := range b.weights.Matrices(name, m.experts, in, outputs) {
			stored = append(stored, weights.Transpose(matrix))
		}
	}
	joined, bias := joinedMatrix{Matrix: kernels.Matrix{Experts: m.experts}}, weights.Origin{}
	for expert, matrix := range stored {
		for first := range projections {
			piece := weights.Piece{Name: biasName, Expert: expert, First: first, Count: out, Gap: projections - 1}
			bias.Pieces = append(bias.Pieces, piece)
			piece.Name, piece.Transposed = name, !b.mxfp4
			joined.Parts, joined.pieces = append(joined.Parts, matrix.EveryNthRow(first, projections)), append(joined.pieces, piece)
		}
	}
	linear, biases := joined.load(b, care), b.weights.Floats(biasName, m.experts, outputs)
	bias.Vector = b.weights.Upload(m.experts, outputs, func(values []float32) {
		for i, piece := range bias.Pieces {
			for output := range out {
				values[i*out+output] = biases[piece.Expert*outputs+piece.Output(output)]
			}
		}
	})
	b.weights.Trace(bias)
	linear.Bias = bias.Vector
	return linear
}
