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

// likeliest sorts the k likeliest tokens of a whole row. Where only top-p truncates, it leaves out
// the tokens so light that even all of them together fall outside it, and returns their weight.
func (s Settings) likeliest(logProbs []float32, k int) (tokens []int32, sorted []float32, rest float64) {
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

// chooseAmong applies temperature and top-p to tokens sorted from the likeliest, and draws.
// rest is the weight of unlisted tokens that top-k kept.
func (r Row) chooseAmong(tokens []int32, logProbs []float32, rest float64) []Choice {
	running, total := make([]float64, len(tokens)), 0.0
	for i, logProb := range logProbs {
		total += r.weight(logProb, logProbs[0])
		running[i] = total
	}
	if r.truncatesByMass() {
		last, _ := slices.BinarySearch(running, r.TopP*(total+rest))
		running = running[:min(last+1, len(running))]
		total = running[len(running)-1]
	}

	choices := make([]Choice, len(r.Uniforms))
	for sample, uniform := range r.Uniforms {
		i := max(0, slices.IndexFunc(running, func(sum float64) bool { return sum > float64(uniform)*total }))
		choices[sample] = Choice{Token: tokens[i], LogProb: logProbs[i], SamplingLogProb: float32(math.Log(r.weight(logProbs[i], logProbs[0]) / total))}
	}
	return choices
}
