package nn

import "lmx/kernels"

// Embedding is Norm(Scale × token + type + position).
type Embedding struct {
	Tokens    kernels.Weight
	Scale     float32
	Types     *kernels.Weight
	Positions *kernels.Weight
	Norm      *Norm

	// FirstPosition is the row of Positions for a sequence's first token. With SkipPadding, as in
	// RoBERTa, the padding token's id is FirstPosition − 1; it takes that row and is not counted.
	FirstPosition int
	SkipPadding   bool
}

func (e *Embedding) forward(b *Batch) kernels.Tensor {
	x := b.Temp(kernels.F32, b.Rows, e.Tokens.Cols)
	ids := b.perToken(func(s *Segment, i int) int32 { return s.IDs[i] })
	Record(b.Pass, kernels.Embed{Out: x, Table: e.Tokens, IDs: b.Ints(ids, 1), Scale: e.Scale})
	if e.Types != nil {
		Record(b.Pass, kernels.Embed{Out: x, Table: *e.Types, IDs: b.Ints(b.perToken(tokenType), 1), Scale: 1, Accumulate: true})
	}
	if e.Positions != nil {
		Record(b.Pass, kernels.Embed{Out: x, Table: *e.Positions, IDs: b.Ints(e.positions(b), 1), Scale: 1, Accumulate: true})
	}
	e.Norm.inPlace(b.Pass, x)
	return x
}

func tokenType(s *Segment, i int) int32 {
	if s.Types == nil {
		return 0
	}
	return s.Types[i]
}

func (e *Embedding) positions(b *Batch) []int32 {
	padding, next := int32(e.FirstPosition-1), 0
	return b.perToken(func(s *Segment, i int) int32 {
		if i == 0 {
			next = e.FirstPosition + s.Start
		}
		if e.SkipPadding && s.IDs[i] == padding {
			return padding
		}
		next++
		return int32(next - 1)
	})
}
