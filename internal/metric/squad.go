package metric

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// TokenF1 returns SQuAD's F1, from 0 to 1, between the words of answer and those of the gold answer that
// suits it best. Two texts with no words score 1, as in SQuAD 2.0. With no gold answers the score is 0.
func TokenF1(answer string, golds []string) float64 {
	words := normalWords(answer)
	best := 0.0
	for _, gold := range golds {
		best = max(best, wordF1(words, normalWords(gold)))
	}
	return best
}

// ExactMatch reports whether answer equals one of the gold answers after SQuAD's normalisation.
func ExactMatch(answer string, golds []string) bool {
	normal := normalize(answer)
	return slices.ContainsFunc(golds, func(gold string) bool { return normalize(gold) == normal })
}

// normalize applies SQuAD's normalisation: lower case, no ASCII punctuation, no English articles, and
// single spaces between words.
func normalize(text string) string { return strings.Join(normalWords(text), " ") }

func wordF1(answer, gold []string) float64 {
	if len(answer)+len(gold) == 0 {
		return 1
	}
	unmatched := make(map[string]int, len(gold))
	for _, word := range gold {
		unmatched[word]++
	}
	shared := 0
	for _, word := range answer {
		if unmatched[word] > 0 {
			unmatched[word]--
			shared++
		}
	}
	// One division, unlike 2PR/(P+R), is exactly 0.5 where it should be: the usual bar for a correct answer.
	return float64(2*shared) / float64(len(answer)+len(gold))
}

const asciiPunctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

func normalWords(text string) []string {
	text = strings.Map(func(r rune) rune {
		if strings.ContainsRune(asciiPunctuation, r) {
			return -1
		}
		return r
	}, cases.Lower(language.Und).String(text))
	return strings.FieldsFunc(withoutArticles(text), isPythonSpace)
}

// withoutArticles replaces \b(a|an|the)\b with a space. Go's regexp knows only ASCII word boundaries,
// and would find an article in "año".
func withoutArticles(text string) string {
	var out strings.Builder
	for text != "" {
		start := indexOrEnd(text, isWordRune)
		end := start + indexOrEnd(text[start:], func(r rune) bool { return !isWordRune(r) })
		word := text[start:end]
		if word == "a" || word == "an" || word == "the" {
			word = " "
		}
		out.WriteString(text[:start])
		out.WriteString(word)
		text = text[end:]
	}
	return out.String()
}

func indexOrEnd(text string, match func(rune) bool) int {
	if i := strings.IndexFunc(text, match); i >= 0 {
		return i
	}
	return len(text)
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func isPythonSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }
