package autograd

import (
	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

// A stack is an encoder's or a decoder's part in a pass.
type stack struct {
	batch  nn.Batch
	source *stack  // the encoder, which a decoder may read
	read   []int32 // if not nil, the only rows whose final states are wanted, and made
	states nn.Value

	vectors, captured kernels.Tensor
	// readGradients has, where captured has what a formula reads, its gradient.
	readGradients kernels.Tensor
}

// forward records one stack.
func (t *Tape) forward(model *nn.Stack, s *stack) {
	t.stack = s
	if table := s.batch.Hooks; table != nil {
		s.vectors, s.captured = t.pass.Vectors(table), t.floats(1, table.Captured())
		t.pass.Add(&kernels.Clear{X: s.captured})
		if table.FormulaBytes() > 0 {
			s.readGradients = t.zeroed(t.floats(1, table.Captured()), false)
		}
	}
	s.states = model.Forward(t)
}

// Batch returns the tokens of the stack that is being recorded.
func (t *Tape) Batch() *nn.Batch { return &t.stack.batch }

// Enter does nothing: a tape has one card.
func (*Tape) Enter(nn.Layer, nn.Value) {}

// Narrow keeps, in the last layer, only the rows that the head reads.
func (t *Tape) Narrow(l nn.Layer, x nn.Value) nn.Value {
	if t.stack.read == nil || l.Index < len(l.Blocks)-1 {
		return x
	}
	return t.Gather(x, t.stack.read, nn.Exact)
}
