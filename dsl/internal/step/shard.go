package step

import (
	"slices"

	"lmx/internal/table"
)

// A Shard is one of several processes that share a step's rows. The zero Shard has them all.
type Shard struct{ Index, Count int }

// Of returns the shard's rows. They come in runs, since neighbours often share a prompt, and from
// all over the table, since the rows that are not cached are often its last.
func (s Shard) Of(t *table.Table) *table.Table {
	if s.Count <= 1 {
		return t
	}
	const runsEach = 16
	run := max(1, t.Len()/(runsEach*s.Count))
	return t.Select(slices.DeleteFunc(t.Rows(), func(row int) bool { return row/run%s.Count != s.Index }))
}
