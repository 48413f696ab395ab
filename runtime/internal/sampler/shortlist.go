package sampler

import (
	"cmp"
	"slices"
)

// shortlist has a Choice for each of the likeliest tokens, with none drawn yet.
func shortlist(tokens []int32, logProbs []float32) []Choice {
	choices := make([]Choice, len(tokens))
	for i, token := range tokens {
		choices[i] = Choice{Token: token, LogProb: logProbs[i]}
	}
	return choices
}

// ChooseByScore returns a Choice for each uniform, as if the shortlist's scores were the only logits.
// Of equal scores, the earlier comes first.
func (r Row) ChooseByScore(shortlist []Choice, scores []float32) []Choice {
	places := make([]int32, len(shortlist))
	for i := range places {
		places[i] = int32(i)
	}
	slices.SortStableFunc(places, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })
	_, k := r.Settings.route(len(places))
	sorted := make([]float32, k)
	for i := range sorted {
		sorted[i] = scores[places[i]]
	}
	choices := r.chooseAmong(nil, places[:k], sorted, 0)
	for i, drawn := range choices {
		choices[i] = shortlist[drawn.Token]
		choices[i].SamplingLogProb = drawn.SamplingLogProb
	}
	return choices
}
