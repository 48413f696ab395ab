package scheduler

import (
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/nn"
)

// A step is one forward pass of one stack, in the making.
type step struct {
	stack            *nn.Stack
	entry            nn.Entry
	segments         []nn.Segment
	rows             int
	copyFrom, copyTo []int32 // pages to copy first
	table            hooks.Table
	deliveries       []delivery
}

// A delivery says whose a token's captured values are.
type delivery struct {
	capture              *hooks.Capture
	to                   *[]hooks.Token
	position, start, end int
}

// reset empties the step and keeps its memory.
func (s *step) reset() {
	s.table.Reset()
	clear(s.deliveries)
	s.entry.States, s.segments, s.deliveries = s.entry.States[:0], s.segments[:0], s.deliveries[:0]
	s.rows, s.copyFrom, s.copyTo = 0, nil, nil
}

// copyPage trades a hold on a page for a private copy of it, made as the step begins. The step
// releases the page once it has run.
func (s *step) copyPage(pool *kvcache.Pool, page int32) int32 {
	private := pool.Take()
	s.copyFrom, s.copyTo = append(s.copyFrom, page), append(s.copyTo, private)
	return private
}

// add appends a segment, with its sequence's edits.
func (s *step) add(segment nn.Segment, edits []hooks.Edit) {
	s.segments = append(s.segments, segment)
	s.rows += len(segment.IDs)
	for i := range edits {
		e := &edits[i]
		s.eachToken(e.Encoder, e.First, e.End, func(position, row, keys int) { s.table.Edit(e, position, row, keys) })
	}
}

// watch captures tokens of the last segment, from position from on. They will be appended to
// seen, which has a list for each capture.
func (s *step) watch(captures []hooks.Capture, seen [][]hooks.Token, from int) {
	for i := range captures {
		c := &captures[i]
		s.eachToken(c.Encoder, max(c.First, from), c.End, func(position, row, keys int) {
			start, end := s.table.Capture(c, row, keys)
			s.deliveries = append(s.deliveries, delivery{c, &seen[i], position, start, end})
		})
	}
}

// eachToken visits the last segment's tokens from first up to end, if they are in the stack meant.
func (s *step) eachToken(encoder bool, first, end int, visit func(position, row, keys int)) {
	if encoder == s.stack.Causal {
		return
	}
	segment := &s.segments[len(s.segments)-1]
	length := segment.Start + len(segment.IDs)
	for position := max(first, segment.Start); position < min(end, length); position++ {
		keys := length
		if s.stack.Causal {
			keys = position + 1
		}
		visit(position, s.rows-length+position, keys)
	}
}
