package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// Norms says where a sublayer f is normalised: x becomes Sum(x + Output(f(Input(x)))). Any may be nil.
type Norms struct{ Input, Output, Sum *Norm }

// A Block is one layer.
type Block struct {
	Attention      Attention
	AttentionNorms Norms
	Cross          *CrossAttention // only in the decoder of an encoder-decoder
	CrossNorms     Norms
	MLP            MLP
	MLPNorms       Norms
	Parallel       bool // the MLP reads the block's input, not what attention made of it
}

// forward updates the residual stream x in place.
func (block *Block) forward(b *Batch, s *Stack, layer int, cache KV, x kernels.Tensor) {
	defer b.Release(b.Mark())
	var mlpInput kernels.Tensor
	if block.Parallel {
		mlpInput = block.MLPNorms.Input.Operand(b.Pass, x)
	}

	mark := b.Mark()
	heads := block.Attention.mix(b, s, layer, cache, block.AttentionNorms.Input.Operand(b.Pass, x))
	block.AttentionNorms.addBack(b, x, heads, &block.Attention.Out, b.entries(hooks.AttentionOut, layer))
	if block.Cross != nil {
		heads = block.Cross.mix(b, s.Heads, cache, block.CrossNorms.Input.Operand(b.Pass, x))
		block.CrossNorms.addBack(b, x, heads, &block.Cross.Out, hooks.Entries{})
	}
	b.Release(mark)
	b.hook(hooks.ResidualMid, layer, x)

	if !block.Parallel {
		mlpInput = block.MLPNorms.Input.Operand(b.Pass, x)
	}
	block.MLPNorms.addBack(b, x, block.MLP.hidden(b, layer, mlpInput), &block.MLP.Down, b.entries(hooks.MLPOut, layer))
}

// addBack projects a sublayer's hidden state and adds it to the residual stream. The projection
// is held on its own only if a norm or a hook needs it; the bits are the same either way.
func (n Norms) addBack(b *Batch, x, hidden kernels.Tensor, projection *Linear, hooked hooks.Entries) {
	if n.Output == nil && hooked.Empty() {
		projection.addTo(b.Pass, x, hidden)
	} else {
		out := projection.Apply(b.Pass, hidden, kernels.F32)
		n.Output.inPlace(b.Pass, out)
		b.apply(hooked, out)
		Record(b.Pass, kernels.Add{Dst: x, Src: out})
	}
	n.Sum.inPlace(b.Pass, x)
}
