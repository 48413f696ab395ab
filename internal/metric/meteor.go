package metric

import (
	"math"
	"strings"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// NLTK's parameters.
const (
	meteorRecallWeight = 0.9
	meteorPenaltyPower = 3
	meteorMostPenalty  = 0.5
)

// METEOR scores a text, from 0 to 1, against the best of its references. Words are split as for BLEU and put in
// lower case. They match exactly, and then by their English Snowball stems; there is no stage for synonyms.
func METEOR(text string, references []string) (best float64) {
	words := words13a(strings.ToLower(text))
	for _, reference := range references {
		best = max(best, meteor(words, words13a(strings.ToLower(reference))))
	}
	return best
}

func meteor(words, reference []string) float64 {
	partners := align(words, reference)
	chunks := 0
	for i, j := range partners {
		if before, ok := partners[i-1]; !ok || before != j-1 {
			chunks++
		}
	}
	if chunks == 0 {
		return 0
	}
	matches := float64(len(partners))
	mean := matches / (meteorRecallWeight*float64(len(reference)) + (1-meteorRecallWeight)*float64(len(words)))
	return mean * (1 - meteorMostPenalty*math.Pow(float64(chunks)/matches, meteorPenaltyPower))
}

// align maps places in words to places in the reference. As in NLTK, each stage works greedily from the ends.
func align(words, reference []string) map[int]int {
	partners, taken := map[int]int{}, make([]bool, len(reference))
	for _, form := range []func(string) string{func(word string) string { return word }, stem} {
		free := map[string][]int{}
		for j, word := range reference {
			if !taken[j] {
				key := form(word)
				free[key] = append(free[key], j)
			}
		}
		for i := len(words) - 1; i >= 0; i-- {
			if _, matched := partners[i]; matched {
				continue
			}
			key := form(words[i])
			if last := len(free[key]) - 1; last >= 0 {
				partners[i], taken[free[key][last]], free[key] = free[key][last], true, free[key][:last]
			}
		}
	}
	return partners
}

func stem(word string) string {
	env := snowballstem.NewEnv(strings.ReplaceAll(word, "’", "'"))
	english.Stem(env)
	return env.Current()
}
