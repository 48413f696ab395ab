package tokenizer

import (
	"slices"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"lmx/runtime/internal/tokenizer/aligned"
)

// normalizer is a list of rewrites. Each gets a text that is not empty, and leaves it unchanged in memory.
type normalizer []func(aligned.Text) aligned.Text

func (n normalizer) apply(t aligned.Text) aligned.Text {
	for _, step := range n {
		if t.Len() > 0 {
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
			n = append(n, aligned.NormalForm(norm.NFC))
		case "NFD":
			n = append(n, aligned.NormalForm(norm.NFD))
		case "NFKC":
			n = append(n, aligned.NormalForm(norm.NFKC))
		case "NFKD":
			n = append(n, aligned.NormalForm(norm.NFKD))
		case "Lowercase":
			n = append(n, lowercase)
		case "StripAccents":
			n = append(n, without(aligned.IsMark))
		case "Strip":
			n = append(n, strip(c.StripLeft, c.StripRight))
		case "Prepend":
			n = append(n, prepend(c.Prepend))
		case "BertNormalizer":
			n = append(n, bertNormalizer(c)...)
		case "Replace":
			find, err := c.Pattern.Compile()
			if err != nil {
				return nil, err
			}
			n = append(n, replace(find, c.Content))
		case "Precompiled":
			if len(c.Charsmap) == 0 {
				continue
			}
			table, err := aligned.NewCharsmap(c.Charsmap)
			if err != nil {
				return nil, err
			}
			n = append(n, table.Normalize)
		default:
			return nil, unsupported("normalizer", c.Type)
		}
	}
	return n, nil
}

func lowercase(t aligned.Text) aligned.Text {
	out := aligned.Empty(t.Len())
	for i, r := range t.Runes {
		out.Add(unicode.ToLower(r), t.Spans[i])
		if r == 'İ' { // the one letter whose lower case is two runes
			out.Add('\u0307', t.Spans[i])
		}
	}
	return out
}

func without(unwanted func(rune) bool) func(aligned.Text) aligned.Text {
	return func(t aligned.Text) aligned.Text {
		if !slices.ContainsFunc(t.Runes, unwanted) {
			return t
		}
		out := aligned.Empty(t.Len())
		for i, r := range t.Runes {
			if !unwanted(r) {
				out.Add(r, t.Spans[i])
			}
		}
		return out
	}
}

func strip(left, right bool) func(aligned.Text) aligned.Text {
	return func(t aligned.Text) aligned.Text {
		start, end := 0, t.Len()
		for left && start < end && unicode.IsSpace(t.Runes[start]) {
			start++
		}
		for right && start < end && unicode.IsSpace(t.Runes[end-1]) {
			end--
		}
		return t.Slice(start, end)
	}
}

func prepend(prefix string) func(aligned.Text) aligned.Text {
	return func(t aligned.Text) aligned.Text {
		out := aligned.Empty(len(prefix) + t.Len())
		for _, r := range prefix {
			out.Add(r, t.Spans[0])
		}
		out.AddText(t)
		return out
	}
}

func replace(find aligned.Matcher, content string) func(aligned.Text) aligned.Text {
	return func(t aligned.Text) aligned.Text {
		out, done := aligned.Empty(t.Len()), 0
		find(t.Runes, func(start, end int) {
			out.AddText(t.Slice(done, start))
			for _, r := range content {
				out.Add(r, t.Before(end))
			}
			done = end
		})
		out.AddText(t.Slice(done, t.Len()))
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
		n = append(n, aligned.NormalForm(norm.NFD), without(aligned.IsAccent))
	}
	if c.Lowercase {
		n = append(n, lowercase)
	}
	return n
}

// cleanText drops control characters, and turns other white space into plain spaces.
func cleanText(t aligned.Text) aligned.Text {
	out := aligned.Empty(t.Len())
	for i, r := range t.Runes {
		switch {
		case ' ' <= r && r <= '~':
		case r == '\t' || r == '\n' || r == '\r':
			r = ' '
		case r == unicode.ReplacementChar || aligned.IsControl(r):
			continue
		case unicode.IsSpace(r):
			r = ' '
		}
		out.Add(r, t.Spans[i])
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

func spaceIdeographs(t aligned.Text) aligned.Text {
	out := aligned.Empty(t.Len())
	for i, r := range t.Runes {
		if unicode.Is(ideographs, r) {
			out.Add(' ', t.Spans[i])
			out.Add(r, t.Spans[i])
			r = ' '
		}
		out.Add(r, t.Spans[i])
	}
	return out
}
