package scheduler

import (
	"cmp"
	"context"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/nn"
)

// A Sequence is tokens that are all known beforehand.
type Sequence struct {
	EncoderIDs, Types []int32 // if the model has an encoder
	DecoderIDs        []int32 // if it has a decoder
	Edits             []hooks.Edit
	Captures          []hooks.Capture
	// Logits are wanted for the top stack's positions from First up to End.
	First, End int
}

// An Evaluation is a Sequence's logits, a row for each position asked for, and its captures.
type Evaluation struct {
	Logits   []float32
	Captures []hooks.Result
}

func (s *Sequence) pages() int {
	return kvcache.PagesFor(len(s.EncoderIDs)) + kvcache.PagesFor(len(s.DecoderIDs))
}

// CheckSequence reports whether a sequence fits in memory.
func (r *Runner) CheckSequence(s *Sequence) error { return r.check(r.sequenceDemand(s)) }

func (r *Runner) sequenceDemand(s *Sequence) demand {
	d := r.demandOf(s.Edits, s.Captures, len(s.EncoderIDs), len(s.DecoderIDs))
	d.pages, d.totalPages = s.pages(), s.pages()
	return d
}

// wholeCost is the cost of a sequence that each stack takes in one step.
func (r *Runner) wholeCost(s *Sequence) int64 {
	of := func(stack *nn.Stack, length int) int64 {
		if length == 0 {
			return 0
		}
		c := r.costOf(stack, r.limits.keys)
		return c.ofTokens(s.Edits, 0, length) + c.ofCaptures(s.Captures, 0, length)
	}
	return max(of(r.model.Encoder, len(s.EncoderIDs)), of(r.model.Decoder, len(s.DecoderIDs)))
}

// An evaluating sequence is one that holds pages.
type evaluating struct {
	*Sequence
	encoderPages, decoderPages []int32
	seen                       [][]hooks.Token
	logits                     []float32
}

// Evaluate runs sequences in order, as many at a time as fill a batch. A decoder takes at most
// chunk tokens of each in one pass; 0 means a batch's worth.
func (r *Runner) Evaluate(ctx context.Context, sequences []Sequence, chunk int, done func(int, Evaluation) error) error {
	return serve(r, sequences, r.sequenceDemand, done, func(pending []Sequence, _ []int32, done func(int, Evaluation) error) error {
		return r.evaluateInGroups(ctx, pending, chunk, done)
	})
}

func (r *Runner) evaluateInGroups(ctx context.Context, sequences []Sequence, chunk int, done func(int, Evaluation) error) error {
	for first := 0; first < len(sequences); {
		var group []*evaluating
		tokens, pages, bytes := 0, 0, int64(0)
		for i := first; i < len(sequences); i++ {
			s := &sequences[i]
			tokens, pages, bytes = tokens+max(len(s.EncoderIDs), len(s.DecoderIDs)), pages+s.pages(), bytes+r.wholeCost(s)
			if i > first && (tokens > r.batchTokens || pages > r.pool.Limit() || bytes > r.limits.stepBytes) {
				break
			}
			group = append(group, &evaluating{
				Sequence: s, seen: make([][]hooks.Token, len(s.Captures)),
				encoderPages: r.pool.Extend(nil, len(s.EncoderIDs)), decoderPages: r.pool.Extend(nil, len(s.DecoderIDs)),
			})
		}
		if err := r.evaluate(ctx, group, cmp.Or(chunk, r.batchTokens)); err != nil {
			return err
		}
		for _, e := range group {
			r.pool.Release(e.encoderPages...)
			r.pool.Release(e.decoderPages...)
			if err := done(first, Evaluation{e.logits, finishCaptures(e.Captures, e.seen, len(e.EncoderIDs), len(e.DecoderIDs))}); err != nil {
				return err
			}
			first++
		}
	}
	return nil
}

func (r *Runner) evaluate(ctx context.Context, group []*evaluating, chunk int) error {
	if encoder := r.model.Encoder; encoder != nil {
		err := r.evaluateStep(ctx, group, encoder, func(e *evaluating) nn.Segment {
			return nn.Segment{IDs: e.EncoderIDs, Types: e.Types, Pages: e.encoderPages}
		})
		if err != nil {
			return err
		}
	}
	longest := 0
	for _, e := range group {
		longest = max(longest, len(e.DecoderIDs))
	}
	for start, end := 0, 0; start < longest; start = end {
		end = min(start+chunk, longest)
		if e := group[0]; len(group) == 1 { // only a sequence that is alone can be too large for a step
			s := r.newStep(r.model.Decoder)
			s.mostRows = chunk
			end = s.fit(start, end, e.Edits, func(end int) int64 { return s.ofCaptures(e.Captures, start, end) })
		}
		err := r.evaluateStep(ctx, group, r.model.Decoder, func(e *evaluating) nn.Segment {
			length := len(e.DecoderIDs)
			return nn.Segment{
				IDs: e.DecoderIDs[min(start, length):min(end, length)], Before: e.DecoderIDs[:min(start, length)], Start: start, Pages: e.decoderPages,
				Long: r.model.Decoder.IsLong(length), SourcePages: e.encoderPages, SourceLength: len(e.EncoderIDs),
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) evaluateStep(ctx context.Context, group []*evaluating, stack *nn.Stack, segmentOf func(*evaluating) nn.Segment) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s := r.newStep(stack)
	var rows []int32
	var owners []*evaluating
	for _, e := range group {
		segment := segmentOf(e)
		for i := range segment.IDs {
			if position := segment.Start + i; stack == r.model.Top() && e.First <= position && position < e.End {
				rows, owners = append(rows, int32(s.rows+i)), append(owners, e)
			}
		}
		if len(segment.IDs) > 0 {
			s.add(segment, e.Edits)
			s.watch(e.Captures, e.seen, 0)
		}
	}
	if stack == r.model.Top() {
		s.readOnly(rows)
	}
	states, err := r.run(&s)
	if err != nil {
		return err
	}
	return r.eachLogits(states, rows, func(first int, logits kernels.Tensor) error {
		values, err := nn.Read[float32](r.pass, logits)
		for i, e := range owners[first:][:logits.Rows] {
			e.logits = append(e.logits, values[i*logits.Cols:][:logits.Cols]...)
		}
		return err
	})
}
