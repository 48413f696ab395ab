package hooks

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"lmx/kernels"
)

// A Point is a site in one layer.
type Point struct {
	Site  Site
	Layer int
}

func (p Point) String() string {
	if !p.Site.Layered() {
		return string(p.Site)
	}
	return fmt.Sprintf("%s in layer %d", p.Site, p.Layer)
}

// An Entry is a row of a kernels.Hook's table. At a site over keys, Column is a head, and the entry covers Width keys from FirstKey on.
type Entry struct {
	Action                     int32
	Row, Column, Width, Vector int
	Scale                      float32
	FirstKey                   int
	// Edits run stage by stage. Those of an odd stage are parts of a Call, counted from 1, and have no action.
	Stage, Call int32
	// IsRead marks a capture that a formula reads. Even on a tape, it takes the activations.
	IsRead bool
}

// AmongKeys places an entry of a site over keys in a row that has maxKeys columns for each head.
func (e Entry) AmongKeys(maxKeys int) Entry {
	e.Column, e.FirstKey = e.Column*maxKeys+e.FirstKey, 0
	return e
}

// Entries are the hooks at one point. The edits come first, so captures see what they did.
type Entries struct {
	Edits, Captures []Entry
	stages          []int32 // by row, once a row has a formula
}

// Empty reports whether nothing is hooked.
func (e Entries) Empty() bool { return len(e.Edits)+len(e.Captures) == 0 }

// OfRow returns one row's among entries that are in the order of their rows.
func OfRow(entries []Entry, row int) []Entry {
	find := func(row int) int { return sort.Search(len(entries), func(i int) bool { return entries[i].Row >= row }) }
	return entries[find(row):find(row+1)]
}

// A Table holds the hooks of one forward pass. The zero Table is empty, and so is nil.
type Table struct {
	sites    map[Site][]Entries // by layer
	captured int
	vectors  []float32
	placed   map[vectorID]int

	sets, values []Call
	formulaBytes int64
}

// A vectorID tells vectors apart by their memory, so that one used by many tokens is sent once.
type vectorID struct {
	first  *float32
	length int
}

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	for _, layers := range t.sites {
		for i, entries := range layers {
			layers[i] = Entries{entries.Edits[:0], entries.Captures[:0], entries.stages[:0]}
		}
	}
	t.captured, t.vectors = 0, t.vectors[:0]
	clear(t.placed)
	t.sets, t.values, t.formulaBytes = t.sets[:0], t.values[:0], 0
}

// Captured is how many values the pass captures.
func (t *Table) Captured() int { return t.captured }

// Vectors is the edits' vectors, end to end.
func (t *Table) Vectors() []float32 { return t.vectors }

// At returns a point's entries. Those of one row stand together, in the order they were added.
func (t *Table) At(point Point) Entries {
	if t == nil {
		return Entries{}
	}
	layers := t.sites[point.Site]
	if point.Layer >= len(layers) {
		return Entries{}
	}
	entries := layers[point.Layer]
	byRow := func(a, b Entry) int { return cmp.Compare(a.Row, b.Row) }
	slices.SortStableFunc(entries.Edits, byRow)
	slices.SortStableFunc(entries.Captures, byRow)
	return entries
}

// AppendTopRows appends the row of each capture in the last layer or above it.
func (t *Table) AppendTopRows(rows []int32, last int) []int32 {
	if t == nil {
		return rows
	}
	for site, layers := range t.sites {
		for layer, entries := range layers {
			if (Point{site, layer}).Depth(last+1) == last {
				for _, e := range entries.Captures {
					rows = append(rows, int32(e.Row))
				}
			}
		}
	}
	return rows
}

// layers returns a site's entries by layer, with room for those wanted.
func (t *Table) layers(site Site, wanted ...int) []Entries {
	if t.sites == nil {
		t.sites, t.placed = map[Site][]Entries{}, map[vectorID]int{}
	}
	layers := t.sites[site]
	for _, layer := range wanted {
		for layer >= len(layers) {
			layers = append(layers, Entries{})
			t.sites[site] = layers
		}
	}
	return layers
}

// locate returns the entry for a run of one part's columns. Its Width is 0 if the token sees none of them.
func locate(overKeys bool, row, part, width, keys int, run Run) Entry {
	if overKeys {
		return Entry{Row: row, Column: part, FirstKey: run.First, Width: max(0, min(run.End, keys)-run.First)}
	}
	return Entry{Row: row, Column: part*width + run.First, Width: min(run.End, width) - run.First}
}

// Capture asks for a capture of the token at a position, which is in a row and attends to the given number of keys.
// It returns where the token's values will lie among the pass's.
func (t *Table) Capture(c *Capture, position, row, keys int) Span {
	if c.Value == nil {
		return t.capture(c, row, keys, false)
	}
	call := t.call(c.Value, position, row, keys)
	call.Result, t.captured = t.captured, t.captured+c.Value.Shape.Elements()
	t.values = append(t.values, call)
	return Span{call.Result, t.captured}
}

func (t *Table) capture(c *Capture, row, keys int, isRead bool) Span {
	start := t.captured
	layers, overKeys := t.layers(c.Site, c.Layers...), c.Site.OverKeys()
	for _, layer := range c.Layers {
		entries := &layers[layer]
		for _, part := range c.EachPart() {
			for _, run := range c.Columns.Runs() {
				if entry := locate(overKeys, row, part, c.Width, keys, run); entry.Width > 0 {
					entry.Action, entry.Vector, entry.IsRead = kernels.HookCapture, t.captured, isRead
					entries.Captures = append(entries.Captures, entry)
					t.captured += entry.Width
				}
			}
		}
	}
	return Span{start, t.captured}
}

// Edit asks for an edit of the token at a position, which is in a row and attends to the given number of keys.
func (t *Table) Edit(e *Edit, position, row, keys int) {
	if e.Formula != nil {
		t.set(e, position, row, keys)
		return
	}
	entries, overKeys, vector := &t.layers(e.Site, e.Layer)[e.Layer], e.Site.OverKeys(), 0
	if len(e.Vectors) > 0 {
		vector = t.place(e.Vectors[min(position-e.First, len(e.Vectors)-1)])
	}
	for _, run := range e.Columns.Runs() {
		if entry := locate(overKeys, row, e.Part, e.Width, keys, run); entry.Width > 0 {
			entry.Action, entry.Scale, entry.Stage = e.Action, e.Scale, entries.nextStage(row)
			if len(e.Vectors) > 0 {
				entry.Vector, vector = vector, vector+entry.Width
			}
			entries.Edits = append(entries.Edits, entry)
		}
	}
}

func (t *Table) place(vector []float32) int {
	id := vectorID{&vector[0], len(vector)}
	start, ok := t.placed[id]
	if !ok {
		start = len(t.vectors)
		t.placed[id], t.vectors = start, append(t.vectors, vector...)
	}
	return start
}
