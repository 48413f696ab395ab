package tokenizer

import "slices"

// span is a range of code points in the caller's string.
type span struct{ start, end int32 }

// text is a string on its way through the pipeline: each rune remembers where it came from.
type text struct {
	runes []rune
	spans []span
}

func newText(s string) text {
	t := text{runes: []rune(s)}
	t.spans = make([]span, len(t.runes))
	for i := range t.spans {
		t.spans[i] = span{int32(i), int32(i + 1)}
	}
	return t
}

func emptyText(capacity int) text {
	return text{make([]rune, 0, capacity), make([]span, 0, capacity)}
}

func (t text) len() int { return len(t.runes) }

func (t text) slice(start, end int) text {
	return text{t.runes[start:end:end], t.spans[start:end:end]}
}

func (t text) hasPrefix(prefix []rune) bool {
	return len(prefix) <= t.len() && slices.Equal(t.runes[:len(prefix)], prefix)
}

// before gives the origin of a rune that is inserted at position i.
func (t text) before(i int) span {
	if i == 0 {
		return span{t.spans[0].start, t.spans[0].start}
	}
	return t.spans[i-1]
}

func (t *text) reset(capacity int) {
	t.runes, t.spans = slices.Grow(t.runes[:0], capacity), slices.Grow(t.spans[:0], capacity)
}

func (t *text) add(r rune, origin span) {
	t.runes, t.spans = append(t.runes, r), append(t.spans, origin)
}

func (t *text) addText(more text) {
	t.runes, t.spans = append(t.runes, more.runes...), append(t.spans, more.spans...)
}

// edit is one rune of a rewritten text. Its growth is 1 if it is inserted, 0 if it takes the place of the next old
// rune, and -n if it also swallows the n after that. The tokenizers library tracks origins this way, and its offsets
// can only be matched by doing the same.
type edit struct {
	r      rune
	growth int32
}

func (t text) apply(edits []edit) text {
	out, next := emptyText(len(edits)), 0
	for _, e := range edits {
		if e.growth > 0 || next == t.len() {
			out.add(e.r, t.before(next))
			continue
		}
		out.add(e.r, t.spans[next])
		next = min(next+1-int(e.growth), t.len())
	}
	return out
}
