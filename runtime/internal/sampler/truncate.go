package sampler

import (
	"cmp"
	"math"
	"slices"
)

// weight is a token's tempered probability relative to the likeliest token's.
func (s Settings) weight(logProb, largest float32) float64 {
	if logProb == largest {
		return 1
	}
	return math.Exp(float64(logProb-largest) / s.Temperature)
}

// lists is the memory that likeliest returns.
type lists struct {
	tokens []int32
	sorted []float32
}

// likeliest sorts the k likeliest tokens of a whole row. Where only top-p truncates, it leaves out
// the tokens so light that even all of them together fall outside it, and returns their weight.
func (s Settings) likeliest(room lists, logProbs []float32, k int) (tokens []int32, sorted []float32, rest float64) {
	tokens, sorted = room.tokens[:0], room.sorted[:0]
	largest, negligible := slices.Max(logProbs), 0.0
	if k == len(logProbs) {
		negligible = (1 - s.TopP) / float64(k)
	}
	for token, logProb := range logProbs {
		if weight := s.weight(logProb, largest); weight < negligible {
			rest += weight
		} else {
			tokens = append(tokens, int32(token))
		}
	}
	slices.SortFunc(tokens, func(a, b int32) int { return cmp.Or(cmp.Compare(logProbs[b], logProbs[a]), cmp.Compare(a, b)) })
	tokens = tokens[:min(k, len(tokens))]
	for _, token := range tokens {
		sorted = append(sorted, logProbs[token])
	}
	return tokens, sorted, rest
}

// chooseAmong applies temperature and top-p to tokens sorted from the likeliest, and appends a draw for each uniform.
// rest is the weight of unlisted tokens that top-k kept.
func (r Row) chooseAmong(choices []Choice, tokens []int32, logProbs []float32, rest float64) []Choice {
	// reach returns the first token at which the running weight is enough, or else the last, and that weight.
	reach := func(enough func(float64) bool) (i int, sum float64) {
		for i = range logProbs {
			if sum += r.weight(logProbs[i], logProbs[0]); enough(sum) {
				break
			}
		}
		return i, sum
	}
	last, total := reach(func(float64) bool { return false })
	if mass := r.TopP * (total + rest); r.truncatesByMass() {
		last, total = reach(func(sum float64) bool { return sum >= mass })
	}
	for _, uniform := range r.Uniforms {
		i, _ := reach(func(sum float64) bool { return sum > float64(uniform)*total })
		i = min(i, last)
		choices = append(choices, Choice{Token: tokens[i], LogProb: logProbs[i], SamplingLogProb: float32(math.Log(r.weight(logProbs[i], logProbs[0]) / total))})
	}
	return choices
}
