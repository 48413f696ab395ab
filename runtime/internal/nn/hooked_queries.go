package nn

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// HookedQueries are the queries whose attention scores or weights are hooked. Fused attention holds neither, so they
// are worked out again for these alone, in a tensor with a row for each query and in it a run of keys for each head.
type HookedQueries struct {
	Queries         []Query // those that are edited come first
	Edited          int
	Scores, Weights hooks.Entries // placed in that tensor
}

// A Query is a token of a batch, with the keys that its mask and window leave in sight.
type Query struct {
	Row, Segment, Token int
	From, To            int
}

// HookedQueries gathers the queries of the segments from first up to end, in runs of so many keys.
func (l Layer) HookedQueries(a *Attention, first, end, keys int) (h HookedQueries) {
	scores, weights := l.Entries(hooks.AttentionScores), l.Entries(hooks.AttentionWeights)
	if scores.Empty() && weights.Empty() {
		return h
	}
	segments, mask := l.Batch().Segments, kernels.Attention{Causal: l.Causal, Window: a.Window}
	firstRows := make([]int, len(segments)+1)
	for i := range segments {
		firstRows[i+1] = firstRows[i] + len(segments[i].IDs)
	}
	places := map[int]int{}
	place := func(entries []hooks.Entry, inSightOnly bool) (placed []hooks.Entry) {
		for _, e := range within(entries, firstRows[first], firstRows[end]) {
			if _, ok := places[e.Row]; !ok {
				next, _ := slices.BinarySearch(firstRows, e.Row+1)
				s, q := &segments[next-1], Query{Row: e.Row, Segment: next - 1, Token: e.Row - firstRows[next-1]}
				q.From, q.To = mask.Visible(s.Start+q.Token, s.Start+len(s.IDs))
				places[e.Row], h.Queries = len(h.Queries), append(h.Queries, q)
			}
			if e.Row = places[e.Row]; inSightOnly {
				e = h.Queries[e.Row].clip(e)
			}
			if e.Width > 0 {
				placed = append(placed, e.AmongKeys(keys))
			}
		}
		return placed
	}
	// A key out of sight scores −Inf, which an edit must neither lift nor turn to NaN.
	h.Scores.Edits, h.Weights.Edits = place(scores.Edits, true), place(weights.Edits, false)
	h.Edited = len(h.Queries)
	h.Scores.Captures, h.Weights.Captures = place(scores.Captures, false), place(weights.Captures, false)
	return h
}

// within returns the entries of the rows from first up to end.
func within(entries []hooks.Entry, first, end int) []hooks.Entry {
	find := func(row int) int {
		i, _ := slices.BinarySearchFunc(entries, row, func(e hooks.Entry, row int) int { return e.Row - row })
		return i
	}
	return entries[find(first):find(end)]
}

// clip narrows an entry to the keys in sight.
func (q Query) clip(e hooks.Entry) hooks.Entry {
	skipped := max(0, q.From-e.FirstKey)
	e.Width = min(e.FirstKey+e.Width, q.To) - e.FirstKey - skipped
	e.FirstKey, e.Vector = e.FirstKey+skipped, e.Vector+skipped
	return e
}

// Softmax returns the op that turns the scores of the first x.Rows queries into weights.
func (h *HookedQueries) Softmax(p *Pass, x, sinks kernels.Tensor, heads int) kernels.AttentionSoftmax {
	visible := HostSlice[int32](p, 2*x.Rows)[:0]
	for _, q := range h.Queries[:x.Rows] {
		visible = append(visible, int32(q.From), int32(q.To))
	}
	return kernels.AttentionSoftmax{X: x, Visible: p.Ints(visible, 2), Sinks: sinks, Heads: heads}
}
