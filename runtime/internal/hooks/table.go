package hooks

import (
	"cmp"
	"slices"
)

// A Point is a site in one layer.
type Point struct {
	Site  Site
	Layer int
}

// An Entry copies Width columns of a row to the pass's captured values, from Vector on.
// At AttentionWeights, Column is a head and Width a number of keys.
type Entry struct{ Row, Column, Width, Vector int }

// A Table holds the hooks of one forward pass. The zero Table is empty.
type Table struct {
	entries map[Point][]Entry
	size    int
}

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	for point, entries := range t.entries {
		t.entries[point] = entries[:0]
	}
	t.size = 0
}

// Size is how many values the pass captures.
func (t *Table) Size() int { return t.size }

// At returns a point's entries, with those of one row together.
func (t *Table) At(point Point) []Entry {
	entries := t.entries[point]
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Row, b.Row) })
	return entries
}

// Add asks for a capture of the token in a row, which attends to the given number of keys.
// It returns where the token's values will lie among the pass's.
func (t *Table) Add(c *Capture, row, keys int) (start, end int) {
	if t.entries == nil {
		t.entries = map[Point][]Entry{}
	}
	start = t.size
	for _, layer := range c.Layers {
		point := Point{c.Site, layer}
		entries := t.entries[point]
		add := func(column, width int) {
			entries = append(entries, Entry{row, column, width, t.size})
			t.size += width
		}
		if !c.Site.Headed() {
			add(0, c.Width)
		}
		for _, head := range c.Heads {
			if c.Site == AttentionWeights {
				add(head, keys)
			} else {
				add(head*c.Width, c.Width)
			}
		}
		t.entries[point] = entries
	}
	return start, t.size
}
