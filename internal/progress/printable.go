package progress

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable returns text as one line that cannot command a terminal. Control characters, marks that
// reorder text, and bytes that are not UTF-8 are written as Go escapes, such as \n and \x1b.
func Printable(text string) string { return escape(text, "") }

// PrintableLines is [Printable] for text whose newlines and tabs should stay.
func PrintableLines(text string) string { return escape(text, "\n\t") }

func escape(text, kept string) string {
	var out strings.Builder
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.In(char, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(kept, char):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		default:
			out.WriteRune(char)
		}
		text = text[size:]
	}
	return out.String()
}
