package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// Linear is x·Wᵀ + Bias.
type Linear struct {
	Weight kernels.Weight
	Bias   kernels.Tensor // optional
}

// Apply returns the layer's output in the given type.
func (l *Linear) Apply(p *Pass, x kernels.Tensor, dtype kernels.DType) kernels.Tensor {
	out := p.Temp(dtype, x.Rows, l.Weight.Rows)
	Record(p, kernels.MatMul{Out: out, X: x, W: l.Weight, Bias: l.Bias})
	return out
}

func (l *Linear) addTo(p *Pass, sum, x kernels.Tensor) {
	Record(p, kernels.MatMul{Out: sum, X: x, W: l.Weight, Bias: l.Bias, Accumulate: true})
}

// Norm is RMSNorm, or LayerNorm with Center. A nil Norm does nothing.
type Norm struct {
	Weight, Bias kernels.Tensor
	Epsilon      float32
	Center       bool
}

// Operand returns x normalised, in the type that matrix products read.
func (n *Norm) Operand(p *Pass, x kernels.Tensor) kernels.Tensor {
	if n == nil {
		return p.operand(x)
	}
	out := p.Temp(p.compute, x.Rows, x.Cols)
	n.into(p, out, x)
	return out
}

func (n *Norm) inPlace(p *Pass, x kernels.Tensor) {
	if n != nil {
		n.into(p, x, x)
	}
}

func (n *Norm) into(p *Pass, out, x kernels.Tensor) {
	Record(p, kernels.Norm{Out: out, X: x, Weight: n.Weight, Bias: n.Bias, Epsilon: n.Epsilon, Center: n.Center})
}

// activate applies f in place. The limit is for Tanh and Clamp.
func activate(p *Pass, x kernels.Tensor, f kernels.Function, limit float32) {
	Record(p, kernels.Activate{Out: x, X: x, Function: f, Limit: limit})
}

// MLP is Down(f(Up(x))). When Gated, Up holds the gate's rows and then the rows that it multiplies.
type MLP struct {
	Up, Down   Linear
	Activation kernels.Function
	Gated      bool
}

// hidden returns what Down reads.
func (m *MLP) hidden(b *Batch, layer int, x kernels.Tensor) kernels.Tensor {
	product := kernels.MatMul{Out: b.Temp(b.compute, x.Rows, m.Up.Weight.Rows), X: x, W: m.Up.Weight, Bias: m.Up.Bias}
	if m.Gated {
		Record(b.Pass, kernels.GatedMatMul{MatMul: product, Function: m.Activation})
	} else {
		Record(b.Pass, product)
		activate(b.Pass, product.Out, m.Activation, 1)
	}
	hidden := product.Out.SliceCols(0, m.Down.Weight.Cols)
	b.hook(hooks.MLPHidden, layer, hidden)
	return hidden
}
