package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// A Segment is the tokens that one sequence adds in one pass.
type Segment struct {
	IDs   []int32
	Types []int32 // nil means all 0
	Start int     // the position of the first
	Pages []int32 // in inference, the sequence's KV pages, enough for these tokens too
	Long  bool    // the sequence is past the length at which LongRoPE changes frequencies

	// Before has the earlier tokens, for a formula that counts them. A stored training's fingerprint is of the other fields.
	Before []int32 `json:"-"`

	// In the decoder of an encoder-decoder: where the encoder's tokens are cached.
	SourcePages  []int32
	SourceLength int
}

// A Batch is segments laid end to end, a token to a row, with the hooks on those rows.
type Batch struct {
	Pass     *Pass
	Segments []Segment
	Hooks    *hooks.Table // may be nil

	// Companions has the logits of each, by the name of a formula's input. CompanionRows says which of them is for a row of the batch.
	Companions    map[string]kernels.Tensor
	CompanionRows map[int]int32

	// These are for training.
	Dropout Dropout
	Padding int32 // the token whose embedding gets no gradient from being looked up, or −1

	rotations []rotation
	narrowed  []int32 // the rows that remain, once the last layer has dropped the others
}

// Dropout has the share of activations that training drops at each place.
type Dropout struct {
	Embedding, Attention   float32
	Hidden                 float32 // the MLP's activations
	Mixed                  float32 // what the mixer alone adds to the stream
	Residual               float32 // what a sublayer adds to the stream
	BeforeDense, BeforeOut float32 // in a classifier's head
}

// Rows counts the tokens.
func (b *Batch) Rows() (rows int) {
	for s := range b.Segments {
		rows += len(b.Segments[s].IDs)
	}
	return rows
}

// perToken lists a value for each row, calling value in the order of the rows.
func (b *Batch) perToken(value func(s *Segment, i int) int32) []int32 {
	values := HostSlice[int32](b.Pass, b.Rows())[:0]
	for s := range b.Segments {
		for i := range b.Segments[s].IDs {
			values = append(values, value(&b.Segments[s], i))
		}
	}
	return values
}

// Average records what Recorder.Average does, given room for a row for each segment. It is its own gradient.
// A segment has a sum of its own, so its bits do not depend on the others' lengths.
func (b *Batch) Average(x, means kernels.Tensor) {
	groups := HostSlice[int32](b.Pass, len(b.Segments)*kernels.GroupColumns)[:0]
	rows, owners := HostSlice[int32](b.Pass, x.Rows)[:0], HostSlice[int32](b.Pass, x.Rows)[:0]
	for s, segment := range b.Segments {
		groups = append(groups, int32(s), 0, int32(len(segment.IDs)))
		for range segment.IDs {
			rows, owners = append(rows, int32(len(rows))), append(owners, int32(s))
		}
	}
	table, members, first := b.Pass.Ints(groups, kernels.GroupColumns), b.Pass.Ints(rows, 1), 0
	for s, segment := range b.Segments {
		length := len(segment.IDs)
		Record(b.Pass, kernels.SumRows{Dst: means, Src: x, Groups: table.SliceRows(s, 1), Members: members.SliceRows(first, length), Scale: 1 / float32(length)})
		first += length
	}
	Record(b.Pass, kernels.Copy{Dst: x, Src: means, SrcRows: b.Pass.Ints(owners, 1)})
}

// A rotation is angles that the pass has been given already.
type rotation struct {
	rope    *Rope
	reverse bool
	angles  kernels.Tensor
}

// Angles returns what kernels.Rope takes to turn the tokens, or in reverse to turn them back.
func (b *Batch) Angles(rope *Rope, reverse bool) kernels.Tensor {
	for _, r := range b.rotations {
		if r.rope == rope && r.reverse == reverse {
			return r.angles
		}
	}
	r := rotation{rope, reverse, rope.angles(b, reverse)}
	b.rotations = append(append(HostSlice[rotation](b.Pass, len(b.rotations)+1)[:0], b.rotations...), r)
	return r.angles
}
