package aligned

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// NormalForm runs Unicode's normalisation algorithm on norm's tables. The norm package cannot do the whole job:
// it does not say where a rune came from, and it breaks up runs of more than 30 combining marks.
func NormalForm(form norm.Form) func(Text) Text {
	decomposed := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposed = norm.NFKD
	}
	return func(t Text) Text {
		if s := string(t.Runes); form.QuickSpanString(s) == len(s) {
			return t
		}
		marks := decompose(t.Runes, decomposed)
		if form != decomposed {
			marks = compose(marks)
		}
		edits := make([]edit, len(marks))
		for i, m := range marks {
			edits[i] = m.edit
		}
		return t.apply(edits)
	}
}

// classed is an edit with its rune's combining properties.
type classed struct {
	edit
	class    uint8 // the canonical combining class
	attaches bool  // may compose with an earlier rune
}

func decompose(runes []rune, form norm.Form) []classed {
	out := make([]classed, 0, len(runes)+len(runes)/4)
	var char, parts []byte
	var iter norm.Iter
	for _, r := range runes {
		if r < utf8.RuneSelf || !unicode.Is(unicode9, r) {
			out = append(out, classed{edit: edit{r, 0}})
			continue
		}
		char, parts = utf8.AppendRune(char[:0], r), parts[:0]
		for iter.Init(form, char); !iter.Done(); {
			parts = append(parts, iter.Next()...)
		}
		for i := 0; i < len(parts); {
			part, size := utf8.DecodeRune(parts[i:])
			properties := norm.NFC.Properties(parts[i:])
			out = append(out, classed{edit{part, int32(min(i, 1))}, properties.CCC(), !properties.BoundaryBefore()})
			i += size
		}
	}
	for start := 0; start < len(out); start++ {
		end := start
		for end < len(out) && out[end].class != 0 {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(out[start:end], func(a, b classed) int { return cmp.Compare(a.class, b.class) })
		}
		start = end
	}
	return out
}

func compose(in []classed) []classed {
	out, starter := in[:0], -1
	for _, c := range in {
		if last := len(out) - 1; c.attaches && starter >= 0 && (last == starter || out[last].class < c.class) {
			if r, ok := composePair(out[starter].r, c.r); ok {
				out[starter].edit = edit{r, out[starter].growth + c.growth - 1}
				continue
			}
		}
		if c.class == 0 {
			starter = len(out)
		}
		out = append(out, c)
	}
	return out
}

func composePair(a, b rune) (rune, bool) {
	const lead, vowel, trail, syllable, leads, vowels, trails = 0x1100, 0x1161, 0x11A7, 0xAC00, 19, 21, 28
	switch { // Hangul is arithmetic, and common enough to skip the tables for
	case lead <= a && a < lead+leads && vowel <= b && b < vowel+vowels:
		return syllable + ((a-lead)*vowels+b-vowel)*trails, true
	case syllable <= a && a < syllable+leads*vowels*trails && trail < b && b < trail+trails:
		return a + b - trail, (a-syllable)%trails == 0
	}
	composed := norm.NFC.String(string([]rune{a, b}))
	r, size := utf8.DecodeRuneInString(composed)
	return r, size == len(composed) && unicode.Is(unicode9, r)
}
