package aligned

import (
	"unicode"

	"golang.org/x/text/unicode/rangetable"
)

// The tokenizers library normalises by Unicode 9, and tells punctuation, accents and control characters by Unicode 8.
// Later characters are none of these to it, and so to the models that were trained with it.
var unicode8, unicode9 = rangetable.Assigned("8.0.0"), rangetable.Assigned("9.0.0")

// inUnicode8 reports whether r was in the category in Unicode 8.
func inUnicode8(category *unicode.RangeTable, r rune) bool {
	switch r { // those that have changed category since
	case 0x166D, 0x111C9:
		return category == unicode.P
	case 0x1734:
		return category == unicode.Mn
	case 0x1885, 0x1886, 0xA9BD:
		return false
	}
	return unicode.Is(category, r) && unicode.Is(unicode8, r)
}

func IsPunctuation(r rune) bool {
	if r < 0x80 {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return inUnicode8(unicode.P, r)
}

func IsAccent(r rune) bool { return r >= 0x300 && inUnicode8(unicode.Mn, r) }

func IsMark(r rune) bool { return unicode.IsMark(r) && unicode.Is(unicode9, r) }

func IsControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Co) || inUnicode8(unicode.Cf, r)
}

// IsWord is \w as Unicode defines it.
func IsWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.Nd, unicode.Pc, unicode.M, unicode.Nl, unicode.Other_Alphabetic, unicode.Join_Control)
}
