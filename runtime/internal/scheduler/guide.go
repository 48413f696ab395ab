package scheduler

import (
	"slices"

	"lmx/runtime/internal/sampler"
)

// A Shortlist is the tokens that may come next in one answer, from the likeliest.
type Shortlist struct {
	Request int
	Texts   []string  // the answer as each would leave it
	Scores  []float32 // their log-probabilities, until they are rescored
}

// Rescore changes the scores of all of a step's shortlists.
type Rescore func([]Shortlist) error

// guide replaces the shortlists among a step's choices by what is drawn from them once they are rescored.
func (g *generation) guide(choosing []*branch, choices [][]sampler.Choice) error {
	var guided []int
	var lists []Shortlist
	for i, b := range choosing {
		if b.Shortlist == 0 {
			continue
		}
		list := Shortlist{Request: b.index}
		for _, choice := range choices[i] {
			list.Texts, list.Scores = append(list.Texts, b.textWith(choice.Token)), append(list.Scores, choice.LogProb)
		}
		guided, lists = append(guided, i), append(lists, list)
	}
	if lists == nil {
		return nil
	}
	if err := g.rescore(lists); err != nil {
		return err
	}
	for n, i := range guided {
		row := sampler.Row{Settings: choosing[i].Sampling, Uniforms: choosing[i].uniforms(g.pass)}
		choices[i] = row.ChooseByScore(choices[i], lists[n].Scores)
	}
	return nil
}

// textWith is the answer with one more token. An end token adds nothing, nor does part of a character.
func (b *branch) textWith(token int32) string {
	next := b.answer.clone()
	if !slices.Contains(b.EndTokens, token) {
		next.push(token, b.Stops)
	}
	return string(next.text)
}
