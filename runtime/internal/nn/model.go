package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// A Task is what a model's head was trained for.
type Task string

// The tasks.
const (
	Generation          Task = "generation"
	Classification      Task = "classification"
	TokenClassification Task = "token classification"
	MaskedTokens        Task = "masked tokens"
	Features            Task = "features" // no head: the output is the final states
)

// A Model is an encoder, a decoder or both, and a head on the last of them.
type Model struct {
	Encoder, Decoder *Stack
	Head             Head
	Task             Task
	Labels           []string
	Context          int     // the most tokens in a sequence
	EndTokens        []int32 // config.json's; generation_config.json may replace them
	DecoderStart     int32   // the first token of an encoder-decoder's output
}

// Top is the stack that the head reads.
func (m *Model) Top() *Stack {
	if m.Decoder != nil {
		return m.Decoder
	}
	return m.Encoder
}

// Outputs is how many logits the head gives.
func (m *Model) Outputs() int {
	if m.Task == Features {
		return m.Top().Width()
	}
	return m.Head.Out.Weight.Rows
}

// A Head is Out(Norm(f(Dense(Scale × state)))), with soft-capped logits. All but Out are optional.
type Head struct {
	Scale      float32
	Dense      *Linear
	Activation kernels.Function
	Norm       *Norm
	Out        Linear
	SoftCap    float32
}

// Logits records the head on the chosen rows of the final states, and returns F32 [rows, Outputs].
func (m *Model) Logits(p *Pass, states kernels.Tensor, rows []int32) kernels.Tensor {
	if m.Task == Features {
		out := p.Temp(kernels.F32, len(rows), states.Cols)
		Record(p, kernels.Copy{Dst: out, Src: states, SrcRows: p.Ints(rows, 1)})
		return out
	}
	h := &m.Head
	x := p.gather(states, rows)
	if h.Scale != 0 {
		scale(p, x, h.Scale)
	}
	if h.Dense != nil {
		x = h.Dense.Apply(p, x, kernels.F32)
		activate(p, x, h.Activation, 1)
		x = h.Norm.Operand(p, x)
	}
	logits := h.Out.Apply(p, x, kernels.F32)
	if h.SoftCap != 0 {
		activate(p, logits, kernels.Tanh, h.SoftCap)
	}
	return logits
}

func scale(p *Pass, x kernels.Tensor, factor float32) {
	entries := Lend[hooks.Entry](p, x.Rows)
	for row := range entries {
		entries[row] = hooks.Entry{Action: kernels.HookScale, Row: row, Width: x.Cols, Scale: factor}
	}
	p.Hook(entries, x, p.Temp(kernels.F32, 1, 1))
}

// Lens records what the final states would be if nothing came after activations from a site
// of the top stack: F32 [n, the site's width], with all heads side by side.
func (m *Model) Lens(p *Pass, point hooks.Point, x kernels.Tensor) kernels.Tensor {
	if point.Site == hooks.FinalNorm {
		return x
	}
	stack := m.Top()
	stack.Enter(p, point.Layer, x)
	switch block := &stack.Blocks[point.Layer]; point.Site {
	case hooks.Head:
		// The bias belongs to no head.
		x = (&Linear{Weight: block.Attention.Out.Weight}).Apply(p, p.operand(x), kernels.F32)
		block.AttentionNorms.Output.inPlace(p, x)
	case hooks.MLPHidden:
		x = block.MLP.Down.Apply(p, p.operand(x), kernels.F32)
		block.MLPNorms.Output.inPlace(p, x)
	}
	p.Leave(x)
	stack.FinalNorm.inPlace(p, x)
	return x
}
