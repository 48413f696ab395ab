package nn

import "lmx/kernels"

// Dropout has the share of activations that training drops at each place.
type Dropout struct {
	Embedding, Attention   float32
	Hidden                 float32 // the MLP's activations
	Residual               float32 // what a sublayer adds to the stream
	BeforeDense, BeforeOut float32 // in a classifier's head
}

// uncached is a batch of segments that have no pages.
func uncached(p *Pass, segments []Segment) *Batch {
	b := &Batch{Pass: p, Segments: segments}
	for _, segment := range segments {
		b.Rows += len(segment.IDs)
	}
	return b
}

// Lookups lists each token's row in Tokens, in Types and in Positions.
func (e *Embedding) Lookups(segments []Segment) (tokens, types, positions []int32) {
	b := uncached(nil, segments)
	return b.perToken(func(s *Segment, i int) int32 { return s.IDs[i] }), b.perToken(tokenType), e.positions(b)
}

// Angles returns what kernels.Rope takes for the segments' tokens.
func (r *Rope) Angles(p *Pass, segments []Segment) kernels.Tensor {
	return r.angles(uncached(p, segments))
}
