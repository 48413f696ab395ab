package tokenizer

import (
	"slices"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// normalizer is a list of rewrites. Each gets a text that is not empty, and leaves it unchanged in memory.
type normalizer []func(text) text

func (n normalizer) apply(t text) text {
	for _, step := range n {
		if t.len() > 0 {
			t = step(t)
		}
	}
	return t
}

func newNormalizer(spec *component) (normalizer, error) {
	var n normalizer
	for _, c := range spec.flatten() {
		switch c.Type {
		case "NFC":
			n = append(n, normalForm(norm.NFC))
		case "NFD":
			n = append(n, normalForm(norm.NFD))
		case "NFKC":
			n = append(n, normalForm(norm.NFKC))
		case "NFKD":
			n = append(n, normalForm(norm.NFKD))
		case "Lowercase":
			n = append(n, lowercase)
		case "StripAccents":
			n = append(n, without(isMark))
		case "Strip":
			n = append(n, strip(c.StripLeft, c.StripRight))
		case "Prepend":
			n = append(n, prepend(c.Prepend))
		case "BertNormalizer":
			n = append(n, bertNormalizer(c)...)
		case "Replace":
			find, err := c.Pattern.compile()
			if err != nil {
				return nil, err
			}
			n = append(n, replace(find, c.Content))
		case "Precompiled":
			if len(c.Charsmap) == 0 {
				continue
			}
			table, err := newCharsmap(c.Charsmap)
			if err != nil {
				return nil, err
			}
			n = append(n, table.normalize)
		default:
			return nil, unsupported("normalizer", c.Type)
		}
	}
	return n, nil
}

func lowercase(t text) text {
	out := emptyText(t.len())
	for i, r := range t.runes {
		out.add(unicode.ToLower(r), t.spans[i])
		if r == 'İ' { // the one letter whose lower case is two runes
			out.add('\u0307', t.spans[i])
		}
	}
	return out
}

func without(unwanted func(rune) bool) func(text) text {
	return func(t text) text {
		if !slices.ContainsFunc(t.runes, unwanted) {
			return t
		}
		out := emptyText(t.len())
		for i, r := range t.runes {
			if !unwanted(r) {
				out.add(r, t.spans[i])
			}
		}
		return out
	}
}

func strip(left, right bool) func(text) text {
	return func(t text) text {
		start, end := 0, t.len()
		for left && start < end && unicode.IsSpace(t.runes[start]) {
			start++
		}
		for right && start < end && unicode.IsSpace(t.runes[end-1]) {
			end--
		}
		return t.slice(start, end)
	}
}

func prepend(prefix string) func(text) text {
	return func(t text) text {
		out := emptyText(len(prefix) + t.len())
		for _, r := range prefix {
			out.add(r, t.spans[0])
		}
		out.addText(t)
		return out
	}
}

func replace(find matcher, content string) func(text) text {
	return func(t text) text {
		out, done := emptyText(t.len()), 0
		find(t.runes, func(start, end int) {
			out.addText(t.slice(done, start))
			for _, r := range content {
				out.add(r, t.before(end))
			}
			done = end
		})
		out.addText(t.slice(done, t.len()))
		return out
	}
}

func bertNormalizer(c *component) normalizer {
	var n normalizer
	if c.CleanText {
		n = append(n, cleanText)
	}
	if c.ChineseChars {
		n = append(n, spaceIdeographs)
	}
	if valueOr(c.StripAccents, c.Lowercase) {
		n = append(n, normalForm(norm.NFD), without(isAccent))
	}
	if c.Lowercase {
		n = append(n, lowercase)
	}
	return n
}

// cleanText drops control characters, and turns other white space into plain spaces.
func cleanText(t text) text {
	out := emptyText(t.len())
	for i, r := range t.runes {
		switch {
		case ' ' <= r && r <= '~':
		case r == '\t' || r == '\n' || r == '\r':
			r = ' '
		case r == unicode.ReplacementChar || isControl(r):
			continue
		case unicode.IsSpace(r):
			r = ' '
		}
		out.add(r, t.spans[i])
	}
	return out
}

// ideographs are the blocks in which BERT takes each character for a word.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

func spaceIdeographs(t text) text {
	out := emptyText(t.len())
	for i, r := range t.runes {
		if unicode.Is(ideographs, r) {
			out.add(' ', t.spans[i])
			out.add(r, t.spans[i])
			r = ' '
		}
		out.add(r, t.spans[i])
	}
	return out
}
