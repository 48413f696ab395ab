package aligned

import "slices"

// Span is a range of code points in the caller's string.
type Span struct{ Start, End int32 }

// Text is a string on its way through the pipeline: each rune remembers where it came from.
type Text struct {
	Runes []rune
	Spans []Span
}

func New(s string) Text {
	t := Text{Runes: []rune(s)}
	t.Spans = make([]Span, len(t.Runes))
	for i := range t.Spans {
		t.Spans[i] = Span{int32(i), int32(i + 1)}
	}
	return t
}

func Empty(capacity int) Text {
	return Text{make([]rune, 0, capacity), make([]Span, 0, capacity)}
}

func (t Text) Len() int { return len(t.Runes) }

func (t Text) Slice(start, end int) Text {
	return Text{t.Runes[start:end:end], t.Spans[start:end:end]}
}

func (t Text) hasPrefix(prefix []rune) bool {
	return len(prefix) <= t.Len() && slices.Equal(t.Runes[:len(prefix)], prefix)
}

// Before gives the origin of a rune that is inserted at position i.
func (t Text) Before(i int) Span {
	if i == 0 {
		return Span{t.Spans[0].Start, t.Spans[0].Start}
	}
	return t.Spans[i-1]
}

func (t *Text) Reset(capacity int) {
	t.Runes, t.Spans = slices.Grow(t.Runes[:0], capacity), slices.Grow(t.Spans[:0], capacity)
}

func (t *Text) Add(r rune, origin Span) {
	t.Runes, t.Spans = append(t.Runes, r), append(t.Spans, origin)
}

func (t *Text) AddText(more Text) {
	t.Runes, t.Spans = append(t.Runes, more.Runes...), append(t.Spans, more.Spans...)
}

// edit is one rune of a rewritten text. Its growth is 1 if it is inserted, 0 if it takes the place of the next old
// rune, and -n if it also swallows the n after that. The tokenizers library tracks origins this way, and its offsets
// can only be matched by doing the same.
type edit struct {
	r      rune
	growth int32
}

func (t Text) apply(edits []edit) Text {
	out, next := Empty(len(edits)), 0
	for _, e := range edits {
		if e.growth > 0 || next == t.Len() {
			out.Add(e.r, t.Before(next))
			continue
		}
		out.Add(e.r, t.Spans[next])
		next = min(next+1-int(e.growth), t.Len())
	}
	return out
}
