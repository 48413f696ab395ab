package aligned

import (
	"math"
	"unicode"
)

// The split patterns that most models share.
const (
	Gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	Llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	Qwen2Pattern  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// scanner is a pattern written out by hand, which is faster and never backtracks. It gives the length of the match
// that runes starts with. There always is one.
type scanner func(runes []rune) int

var Scanners = map[string]scanner{
	Gpt2Pattern:   scanGPT2,
	Llama3Pattern: func(runes []rune) int { return scanLlama3(runes, 3) },
	Qwen2Pattern:  func(runes []rune) int { return scanLlama3(runes, 1) },
}

func (scan scanner) MatchAll(runes []rune, match func(start, end int)) {
	for start := 0; start < len(runes); {
		end := start + scan(runes[start:])
		match(start, end)
		start = end
	}
}

type runeClass int

const (
	letter runeClass = iota
	number
	space
	symbol
)

func classify(r rune) runeClass {
	switch {
	case unicode.IsLetter(r):
		return letter
	case unicode.IsSpace(r):
		return space
	case unicode.IsNumber(r):
		return number
	}
	return symbol
}

// runEnd gives the end of the run of one class that starts at i, or limit if that comes first.
func runEnd(runes []rune, i, limit int) int {
	class := classify(runes[i])
	for i++; i < min(len(runes), limit) && classify(runes[i]) == class; {
		i++
	}
	return i
}

func scanGPT2(runes []rune) int {
	if n := scanContraction(runes, func(r rune) rune { return r }); n > 0 {
		return n
	}
	if runes[0] == ' ' && len(runes) > 1 && classify(runes[1]) != space {
		return runEnd(runes, 1, math.MaxInt)
	}
	end := runEnd(runes, 0, math.MaxInt)
	if classify(runes[0]) == space {
		return leaveLastSpace(runes, end)
	}
	return end
}

func scanLlama3(runes []rune, digits int) int {
	if n := scanContraction(runes, foldCase); n > 0 {
		return n
	}
	first, second := classify(runes[0]), space
	if len(runes) > 1 {
		second = classify(runes[1])
	}
	switch {
	case first == letter:
		return runEnd(runes, 0, math.MaxInt)
	case first == number:
		return runEnd(runes, 0, digits)
	case second == letter && !isNewline(runes[0]):
		return runEnd(runes, 1, math.MaxInt)
	case first == symbol:
		return takeNewlines(runes, runEnd(runes, 0, math.MaxInt))
	case runes[0] == ' ' && second == symbol:
		return takeNewlines(runes, runEnd(runes, 1, math.MaxInt))
	}
	end := runEnd(runes, 0, math.MaxInt)
	for i := end; i > 0; i-- {
		if isNewline(runes[i-1]) {
			return i
		}
	}
	return leaveLastSpace(runes, end)
}

func scanContraction(runes []rune, fold func(rune) rune) int {
	if runes[0] != '\'' || len(runes) < 2 {
		return 0
	}
	second, third := fold(runes[1]), rune(0)
	if len(runes) > 2 {
		third = fold(runes[2])
	}
	switch {
	case second == 's', second == 't', second == 'm', second == 'd':
		return 2
	case (second == 'r' || second == 'v') && third == 'e', second == 'l' && third == 'l':
		return 3
	}
	return 0
}

// foldCase goes by way of upper case so that the long s, ſ, counts as an s.
func foldCase(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func isNewline(r rune) bool { return r == '\n' || r == '\r' }

func takeNewlines(runes []rune, end int) int {
	for end < len(runes) && isNewline(runes[end]) {
		end++
	}
	return end
}

// leaveLastSpace is \s+(?!\S)|\s+ for white space that stops at end: the last of several goes with the next word.
func leaveLastSpace(runes []rune, end int) int {
	if end > 1 && end < len(runes) {
		return end - 1
	}
	return end
}
