package syntax

import (
	"fmt"
	"strings"
)

// A token is a word (name, number, directive or opcode with its modifiers), a string, or punctuation.
type token struct {
	text   string
	line   int
	offset int
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '$' || c == '.' || c == '%'
}

func lex(source string) []token {
	var tokens []token
	line := 1
	for at := 0; at < len(source); {
		rest := source[at:]
		length, keep := 1, true
		switch {
		case strings.IndexByte(" \t\r\n", rest[0]) >= 0:
			keep = false
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			length, keep = len(comment), false
		case strings.HasPrefix(rest, "/*"):
			length, keep = delimited(rest, 2, "*/", line), false
		case rest[0] == '"':
			length = delimited(rest, 1, `"`, line)
		case strings.HasPrefix(rest, "<<"), strings.HasPrefix(rest, ">>"):
			length = 2
		case isWordByte(rest[0]):
			length = wordLength(rest)
		}
		if keep {
			tokens = append(tokens, token{rest[:length], line, at})
		}
		line += strings.Count(rest[:length], "\n")
		at += length
	}
	return append(tokens, token{"", line, len(source)})
}

func delimited(text string, start int, closer string, line int) int {
	end := strings.Index(text[start:], closer)
	if end < 0 {
		Refuse(line, "%s is never closed", text[:start])
	}
	return start + end + len(closer)
}

func wordLength(text string) int {
	decimal := isDigit(text[0]) && strings.Contains(text[:min(len(text), 2)], ".")
	n := 1
	for n < len(text) {
		switch c := text[n]; {
		case c == '.' && text[0] == '.': // directives may touch, as in .reg.b32
			return n
		case isWordByte(c):
			decimal = decimal || c == '.' && isDigit(text[0])
			n++
		case (c == '-' || c == '+') && text[n-1]|0x20 == 'e' && (decimal || strings.Trim(text[:n-1], "0123456789") == "" && n > 1):
			n++
		case strings.HasPrefix(text[n:], "::"):
			n += 2
		default:
			return n
		}
	}
	return n
}

// A SourceError abandons compilation. Compile recovers the panic.
type SourceError struct {
	Line    int
	Message string
}

func Refuse(line int, format string, args ...any) {
	panic(SourceError{line, fmt.Sprintf(format, args...)})
}
