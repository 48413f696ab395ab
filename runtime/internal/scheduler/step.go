package scheduler

import (
	"sort"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/nn"
)

// A step is one forward pass of one stack, in the making.
type step struct {
	cost
	mostRows         int
	mostBytes, bytes int64
	weightRows       int   // at most so many have their attention weights hooked
	hookBytes        int64 // the scratch of hooks, beyond their attention weights and what they capture
	entry            nn.Entry
	segments         []nn.Segment
	rows             int
	copyFrom, copyTo []int32 // pages to copy first
	table            hooks.Table
	deliveries       []delivery

	companions    map[string]kernels.Tensor // as in nn.Batch
	companionRows map[int]int32

	number   int            // counts the resets
	captured kernels.Tensor // where the hooks put what they capture
	buffered bool           // a copy of captured outlasts the step
}

// A delivery says whose a token's captured values are.
type delivery struct {
	capture *hooks.Capture
	to      *[]hooks.Token
	token   hooks.Token
}

func (r *Runner) newStep(stack *nn.Stack) step {
	return step{cost: r.costOf(stack, r.limits.keys), mostRows: r.batchTokens, mostBytes: r.limits.stepBytes}
}

// full reports whether the step can take no more tokens. An empty step can always take one.
func (s *step) full() bool { return s.rows >= s.mostRows || s.rows > 0 && s.bytes >= s.mostBytes }

// fit is how far the step can take a sequence's tokens from start towards end: at least one further.
// captured gives the cost of their captures.
func (s *step) fit(start, end int, edits []hooks.Edit, captured func(end int) int64) int {
	end = min(end, start+s.mostRows-s.rows)
	over := func(end int) bool { return s.bytes+s.ofTokens(edits, start, end)+captured(end) > s.mostBytes }
	if end <= start+1 || !over(end) {
		return end
	}
	return start + 1 + sort.Search(end-start-1, func(more int) bool { return over(start + 2 + more) })
}

var anyOneRow = []int32{0}

// readOnly says that the head will run on no other rows.
func (s *step) readOnly(rows []int32) {
	if s.entry.Read = rows; len(rows) == 0 {
		s.entry.Read = anyOneRow
	}
}

// scratchBytes bounds the scratch memory that the step's pass takes before the head.
func (s *step) scratchBytes() int64 {
	keys := 0
	for i := range s.segments {
		keys = max(keys, s.segments[i].Start+len(s.segments[i].IDs))
	}
	return int64(s.rows)*s.rowBytes + s.hookBytes + s.table.FormulaBytes() + 4*int64(s.table.Captured()) + int64(min(s.weightRows, s.rows))*s.weightsRowBytes(keys)
}

// reset empties the step and keeps its memory.
func (s *step) reset() {
	s.table.Reset()
	clear(s.deliveries)
	s.entry.States, s.segments, s.deliveries = s.entry.States[:0], s.segments[:0], s.deliveries[:0]
	s.rows, s.copyFrom, s.copyTo, s.buffered = 0, nil, nil, false
	s.bytes, s.weightRows, s.hookBytes, s.entry.Read = 0, 0, 0, nil
	s.number++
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
	s.bytes += s.ofTokens(edits, segment.Start, segment.Start+len(segment.IDs))
	for i := range edits {
		e := &edits[i]
		s.eachToken(e.Site, e.Encoder, e.First, e.End, func(position, row, keys int) {
			s.hookBytes += int64(max(1, len(e.Parts)))*s.stack.HookBytes(e.Site) + s.readScratch(e.Formula)
			s.table.Edit(e, position, row, keys)
		})
	}
}

// watch captures tokens of the last segment, from position from on. They will be appended to
// seen, which has a list for each capture.
func (s *step) watch(captures []hooks.Capture, seen [][]hooks.Token, from int) {
	segment := &s.segments[len(s.segments)-1]
	s.bytes += s.ofCaptures(captures, max(from, segment.Start), segment.Start+len(segment.IDs))
	for i := range captures {
		c := &captures[i]
		s.eachToken(c.Site, c.Encoder, max(c.First, from), c.End, func(position, row, keys int) {
			s.hookBytes += int64(len(c.EachPart())) * s.stack.HookBytes(c.Site)
			s.hookBytes += s.readScratch(c.Value)
			s.deliveries = append(s.deliveries, delivery{c, &seen[i], hooks.Token{Position: position, Pass: s.number, Span: s.table.Capture(c, position, row, keys)}})
		})
	}
}

// readScratch counts what a formula's reads take for one token. The formula may be nil.
func (s *step) readScratch(f *hooks.Formula) (bytes int64) {
	for i := 0; f != nil && i < len(f.Reads); i++ {
		bytes += int64(len(f.Reads[i].EachPart())) * s.stack.HookBytes(f.Reads[i].Site)
		if f.Reads[i].Site.OverKeys() {
			s.weightRows++
		}
	}
	return bytes
}

// eachToken visits the last segment's tokens from first up to end, if they are in the stack meant.
func (s *step) eachToken(site hooks.Site, encoder bool, first, end int, visit func(position, row, keys int)) {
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
		if site.OverKeys() {
			s.weightRows++
		}
		visit(position, s.rows-length+position, keys)
	}
}

// deliver hands out the captured tokens of a step that has run.
func (s *step) deliver(p *nn.Pass) error {
	for i := range s.deliveries {
		if d := &s.deliveries[i]; !s.buffered || !d.canWait() {
			fetch(p, &d.token, s.captured)
		}
	}
	if err := p.Wait(); err != nil {
		return err
	}
	for _, d := range s.deliveries {
		if d.capture.Labels != nil {
			d.token.Values = d.capture.SumByLabel(d.token.Values)
		}
		*d.to = append(*d.to, d.token)
	}
	return nil
}

// fetch starts to read a token. Each gets its own memory, so that keeping one does not keep the whole step's.
func fetch(p *nn.Pass, token *hooks.Token, captured kernels.Tensor) {
	token.Values = make([]float32, token.End-token.Start)
	nn.StartRead(p, token.Values, captured.SliceCols(token.Start, len(token.Values)))
}
