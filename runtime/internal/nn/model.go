package nn

import (
	"slices"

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
func (m *Model) Logits(r Recorder, states Value, rows []int32) Value {
	if m.Task == Features {
		return r.Gather(states, rows, Exact)
	}
	h, dropout := &m.Head, &r.Batch().Dropout
	x := r.Gather(states, rows, Operand)
	if h.Scale != 0 {
		r.Scale(x, h.Scale)
	}
	if h.Dense != nil {
		r.Dropout(x, dropout.BeforeDense)
		x = r.Norm(h.Norm, r.Activate(r.Linear(h.Dense, x, Exact), h.Activation, 1), Operand)
		r.Dropout(x, dropout.BeforeOut)
	}
	logits := r.Linear(&h.Out, x, Exact)
	if h.SoftCap != 0 {
		logits = r.Activate(logits, kernels.Tanh, h.SoftCap)
	}
	return r.Hook(r.Batch().hooksOn(rows, r.Batch().Hooks.At(hooks.Point{Site: hooks.Logits})), logits)
}

// hooksOn returns those of some rows, with each row numbered by its place in the list.
func (b *Batch) hooksOn(rows []int32, all hooks.Entries) hooks.Entries {
	pick := func(entries []hooks.Entry) (picked []hooks.Entry) {
		count := 0
		for _, row := range rows {
			count += len(hooks.OfRow(entries, int(row)))
		}
		picked = HostSlice[hooks.Entry](b.Pass, count)[:0]
		for place, row := range rows {
			for _, e := range hooks.OfRow(entries, int(row)) {
				e.Row = place
				picked = append(picked, e)
			}
		}
		return picked
	}
	return hooks.Entries{Edits: pick(all.Edits), Captures: pick(all.Captures)}
}

// CapturedLogits lists the rows whose logits are captured, which the head must run on even if nothing else reads them.
func (b *Batch) CapturedLogits() []int32 {
	captures := b.Hooks.At(hooks.Point{Site: hooks.Logits}).Captures
	rows := HostSlice[int32](b.Pass, len(captures))
	for i, e := range captures {
		rows[i] = int32(e.Row)
	}
	return slices.Compact(rows)
}
