package scheduler

import (
	"cmp"
	"context"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/kvcache"
	"lmx/runtime/internal/nn"
)

// A node is a run of tokens, with their edits, that some scorings share. Sorted scorings form a
// tree of them, and each node is computed once, after its parent.
type node struct {
	members            []*scoring
	computed, end      int
	pages, sourcePages []int32
}

func compareTokens(a, b kvcache.Token) int {
	if a.Long != b.Long {
		if a.Long {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Edits, b.Edits))
}

// branches returns the nodes that start at a position, for members that agree before it. Each holds the pages.
func (r *Runner) branches(members []*scoring, start int, pages, sourcePages []int32) (nodes []*node) {
	for _, alike := range runs(members, func(a, b *scoring) bool { return a.keys[start] == b.keys[start] }) {
		first, last, end := alike[0].keys, alike[len(alike)-1].keys, start+1
		for end < len(first) && first[end] == last[end] {
			end++
		}
		r.pool.Hold(pages...)
		r.pool.Hold(sourcePages...)
		nodes = append(nodes, &node{alike, start, end, slices.Clone(pages), sourcePages})
	}
	return nodes
}

// walk runs scorings that all enter at one layer. It goes deep first, so that pages are soon freed.
func (r *Runner) walk(ctx context.Context, scorings []*scoring, layer, exit int) error {
	slices.SortStableFunc(scorings, func(a, b *scoring) int {
		return cmp.Or(slices.CompareFunc(a.source, b.source, compareTokens), a.from-b.from, slices.CompareFunc(a.keys, b.keys, compareTokens))
	})
	roots := runs(scorings, func(a, b *scoring) bool {
		return slices.Equal(a.source, b.source) && slices.Equal(a.keys[:a.from], b.keys[:b.from])
	})
	decode := r.newStep(r.model.Decoder)
	decode.entry.Layer, decode.entry.Exit = layer, exit
	if layer > 0 {
		decode.rowBytes += inputWeight * 4 * int64(r.model.Decoder.Width()) // the states that they enter with
	}
	var ready []*node // the last is next
	for len(roots) > 0 || len(ready) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		if len(roots) > 0 && len(ready) < r.batchTokens {
			planted, count, err := r.plant(roots)
			if err != nil {
				return err
			}
			ready, roots = append(planted, ready...), roots[count:]
		}

		decode.reset()
		var running []*node
		var questions []question
		for ; len(ready) > 0 && !decode.full(); ready = ready[:len(ready)-1] {
			running = append(running, ready[len(ready)-1])
			questions = r.scheduleNode(&decode, ready[len(ready)-1], questions)
		}
		rows := make([]int32, len(questions))
		for i, q := range questions {
			rows[i] = q.row
		}
		slices.Sort(rows)
		decode.readOnly(slices.Compact(rows))
		states, err := r.run(&decode)
		if err == nil {
			err = r.answer(states, questions)
		}
		for _, n := range slices.Backward(running) {
			if err != nil {
				break
			}
			ready, err = r.advanceNode(n, ready)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// plant returns the first nodes of the next few roots, and how many roots that was. It runs the
// encoder for those that have a source.
func (r *Runner) plant(roots [][]*scoring) (nodes []*node, count int, err error) {
	encode := r.newStep(r.model.Encoder)
	for ; count < min(len(roots), r.batchTokens) && !encode.full(); count++ {
		first := roots[count][0]
		var pages []int32
		if first.base != nil {
			pages = first.base.pages[:kvcache.PagesFor(first.from)]
		}
		sourcePages := r.pool.Extend(nil, len(first.Source))
		if len(first.Source) > 0 {
			encode.add(nn.Segment{IDs: first.Source, Pages: sourcePages}, first.Edits)
			for _, s := range roots[count] {
				encode.watch(s.Captures, s.seen, 0)
			}
		}
		nodes = append(nodes, r.branches(roots[count], first.from, pages, sourcePages)...)
		r.pool.Release(sourcePages...)
	}
	if encode.rows > 0 {
		_, err = r.run(&encode)
	}
	return nodes, count, err
}

// scheduleNode puts as much of a node in the step as fits, and appends what its members ask of those tokens.
func (r *Runner) scheduleNode(decode *step, n *node, questions []question) []question {
	if last := len(n.pages) - 1; n.computed%kernels.PageSize != 0 && r.pool.Shared(n.pages[last]) {
		n.pages[last] = decode.copyPage(r.pool, n.pages[last])
	}
	first, firstRow := n.members[0], decode.rows
	start := n.computed
	end := decode.fit(start, n.end, first.Edits, func(end int) (bytes int64) {
		for _, s := range n.members {
			bytes += decode.ofCaptures(s.Captures, start, end)
		}
		return bytes
	})
	n.pages, n.computed = r.pool.Extend(n.pages, end), end
	decode.add(nn.Segment{
		IDs: first.Tokens[start:end], Before: first.Tokens[:start], Start: start, Pages: n.pages, Long: first.keys[0].Long,
		SourcePages: n.sourcePages, SourceLength: len(first.Source),
	}, first.Edits)
	if first.base != nil {
		decode.entry.States = first.appendStates(decode.entry.States, start, end)
	}

	for _, s := range n.members {
		decode.watch(s.Captures, s.seen, 0)
		for position := max(start, s.Prompt-1); position < min(end, s.Prompt-1+s.asked()); position++ {
			i := position + 1 - s.Prompt
			q := question{row: int32(firstRow + position - start)}
			if i < len(s.score.LogProbs) {
				q.target, q.logProb = s.Tokens[position+1], &s.score.LogProbs[i]
			}
			if s.Top > 0 {
				q.top = &s.score.Top[i]
			}
			questions = append(questions, q)
		}
	}
	return questions
}

// advanceNode finishes the members that end with a node, and appends what can run next.
func (r *Runner) advanceNode(n *node, ready []*node) ([]*node, error) {
	if n.computed < n.end {
		return append(ready, n), nil
	}
	for ; len(n.members) > 0 && len(n.members[0].keys) == n.end; n.members = n.members[1:] {
		s := n.members[0]
		if s.keep {
			s.pages = n.pages
			r.pool.Hold(s.pages...)
		}
		if err := s.finish(); err != nil {
			return nil, err
		}
	}
	ready = append(ready, r.branches(n.members, n.end, n.pages, n.sourcePages)...)
	r.pool.Release(n.pages...)
	r.pool.Release(n.sourcePages...)
	return ready, nil
}
