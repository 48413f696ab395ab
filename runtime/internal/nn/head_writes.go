package nn

import (
	"cmp"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// hookWrites offers what single heads write to the stream, which the projection never holds. It projects each
// hooked head of each hooked token alone, in a row of its own, and adds to out whatever the edits change.
func (a *Attention) hookWrites(l Layer, entries hooks.Entries, heads, out Value) Value {
	pass, total := l.Batch().Pass, len(entries.Edits)+len(entries.Captures)
	tokens, others := HostSlice[int32](pass, total)[:0], HostSlice[hooks.Entry](pass, 2*total)[:0]
	rows := HostSlice[int](pass, out.Rows*l.Heads.Queries) // of each token's heads, from 1
	relocate := func(entries []hooks.Entry) []hooks.Entry {
		moved := append(HostSlice[hooks.Entry](pass, len(entries))[:0], entries...)
		for i, e := range entries {
			head := e.Column / out.Cols
			row := &rows[e.Row*l.Heads.Queries+head]
			if *row == 0 {
				others = appendZeroing(others, len(tokens), 0, head*l.Heads.Dim)
				others = appendZeroing(others, len(tokens), (head+1)*l.Heads.Dim, heads.Cols)
				tokens = append(tokens, int32(e.Row))
				*row = len(tokens)
			}
			moved[i].Row, moved[i].Column = *row-1, e.Column%out.Cols
		}
		slices.SortStableFunc(moved, func(a, b hooks.Entry) int { return cmp.Compare(a.Row, b.Row) })
		return moved
	}
	entries = hooks.Entries{Edits: relocate(entries.Edits), Captures: relocate(entries.Captures)}

	unbiased := &HostSlice[Linear](pass, 1)[0] // the bias belongs to no head
	unbiased.Weight = a.Out.Weight
	writes := l.Linear(unbiased, l.Hook(hooks.Entries{Edits: others}, l.Gather(heads, tokens, Operand)), Exact)
	norms := l.Blocks[l.Index].MixerNorms
	writes = norms.scale(l, writes)
	edited := l.Hook(entries, l.Gather(writes, pass.count(writes.Rows), Exact))
	l.Scale(writes, -1)
	change := l.Add(writes, edited)
	if norms.Scale != 0 {
		l.Scale(change, 1/norms.Scale) // out has yet to be scaled
	}
	return l.AddRows(out, change, tokens)
}

func appendZeroing(entries []hooks.Entry, row, first, end int) []hooks.Entry {
	if first == end {
		return entries
	}
	return append(entries, hooks.Entry{Action: kernels.HookScale, Row: row, Column: first, Width: end - first})
}
