package metric

import (
	"strings"
	"unicode"
)

// RougeL returns the F1 of the longest common subsequence of two texts' words, which are their runs
// of letters and digits in lower case. Two texts with no words are alike, and score 1.
func RougeL(a, b string) float64 {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !isWordRune(r) && !unicode.IsMark(r) })
	}
	first, second := words(a), words(b)
	if len(first)+len(second) == 0 {
		return 1
	}
	common := make([]int, len(second)+1) // for each prefix of second, with first so far
	for _, word := range first {
		diagonal := 0
		for j, other := range second {
			if word == other {
				diagonal++
			}
			diagonal, common[j+1] = common[j+1], max(diagonal, common[j], common[j+1])
		}
	}
	return float64(2*common[len(second)]) / float64(len(first)+len(second))
}
