package datasets

import (
	"errors"
	"iter"
	"math"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

// rankRanges is how many ranges of the seeded order a large table is sorted in.
const rankRanges = 256

// inSeededOrder yields a table's rows in the seeded order, some at a time. A spooled table's are first partitioned out by their ranks.
func inSeededOrder(a *step.Args, t *table.Table) iter.Seq2[*table.Table, error] {
	sorted := func(t *table.Table) *table.Table {
		rows := t.Rows()
		seededOrder(t, rows, a.Seed())
		return t.Select(rows)
	}
	return func(yield func(*table.Table, error) bool) {
		if t.Spool == nil {
			yield(sorted(t), nil)
			return
		}
		partitioned := a.Session.NewSpool()
		defer partitioned.Close()
		if err := partitionByRank(a, t, partitioned); err != nil {
			yield(nil, err)
			return
		}
		for first := range rankRanges {
			joined := partitioned.Outline()
			for n := first; n < partitioned.Count(); n += rankRanges {
				piece, err := partitioned.Part(n)
				if err != nil {
					yield(nil, err)
					return
				}
				joined.Append(piece)
			}
			if !yield(sorted(joined), nil) {
				return
			}
		}
	}
}

// partitionByRank adds a piece of each part for each range of ranks.
func partitionByRank(a *step.Args, t *table.Table, to *table.Spool) error {
	for part, err := range t.Parts() {
		if err = errors.Join(err, a.Context.Err()); err != nil {
			return err
		}
		var pieces [rankRanges][]int
		seed := a.Seed()
		for row := range part.Len() {
			piece := &pieces[rank(seed, part.ID(row))/(math.MaxUint64/rankRanges+1)]
			*piece = append(*piece, row)
		}
		for _, rows := range pieces {
			if err := to.Add(part.Select(rows)); err != nil {
				return err
			}
		}
	}
	return nil
}

// arrange returns the reserved rows, and the others up to the limit.
func arrange(a *step.Args, all *table.Table) (reserved, rest *table.Table, err error) {
	reserve, limit := a.Int("reserve"), math.MaxInt
	if a.Has("limit") {
		limit = a.Int("limit")
	} else if reserve == 0 {
		return all.Select(nil), all, nil
	}
	reserved, taken := all.Select(nil), map[string]bool{}
	spool, part := a.Session.NewSpool(), all.Select(nil)
	for ordered, err := range inSeededOrder(a, all) {
		if err != nil {
			return nil, nil, err
		}
		var kept []int
		for row := range ordered.Len() {
			content := tabular.ContentOf(ordered.ID(row))
			if reserve > 0 && a.Has("file_column") { // a copy in another file has another id
				content = table.ContentID(without(ordered.Row(row), table.IDColumn, a.String("file_column")))
			}
			if reserved.Len() < reserve {
				reserved.Append(ordered.Select([]int{row}))
				taken[content] = true
			} else if !taken[content] && spool.Len()+part.Len()+len(kept) < limit {
				kept = append(kept, row)
			}
		}
		// Parts are cut at the same rows whatever the limit, since each has its own place in the cache.
		for len(kept) > 0 {
			if part.Len() == table.PartRows {
				if err := spool.Add(part); err != nil {
					return nil, nil, err
				}
				part = all.Select(nil)
			}
			count := min(len(kept), table.PartRows-part.Len())
			part.Append(ordered.Select(kept[:count]))
			kept = kept[count:]
		}
		if spool.Len()+part.Len() == limit {
			break
		}
	}
	if err := spool.Add(part); err != nil {
		return nil, nil, err
	}
	rest, err = spool.Table()
	return reserved, rest, err
}
