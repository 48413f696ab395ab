package metric

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Embedded is a text as the directions of its tokens' states.
type Embedded struct {
	directions [][]float64
	special    []bool
}

// NewEmbedded takes a state for each token, end to end. A special token can be matched, but seeks no match.
func NewEmbedded(states []float32, special []bool) Embedded {
	e := Embedded{special: special}
	for state := range slices.Chunk(states, len(states)/len(special)) {
		direction := make([]float64, len(state))
		for i, x := range state {
			direction[i] = float64(x)
		}
		floats.Scale(1/floats.Norm(direction, 2), direction)
		e.directions = append(e.directions, direction)
	}
	return e
}

// A BERTScore has no weighting by frequency and no rescaling.
type BERTScore struct{ Precision, Recall, F1 float64 }

// Match pairs each token of a text with the most similar of a reference's, and the other way round.
// If either has only special tokens, the score is 0.
func (e Embedded) Match(reference Embedded) BERTScore {
	if !slices.Contains(e.special, false) || !slices.Contains(reference.special, false) {
		return BERTScore{}
	}
	p, r := e.foundIn(reference), reference.foundIn(e)
	if p+r == 0 {
		return BERTScore{p, r, 0}
	}
	return BERTScore{p, r, 2 * p * r / (p + r)}
}

func (e Embedded) foundIn(other Embedded) float64 {
	sum, count := 0.0, 0.0
	for i, direction := range e.directions {
		if e.special[i] {
			continue
		}
		best := math.Inf(-1)
		for _, candidate := range other.directions {
			best = max(best, floats.Dot(direction, candidate))
		}
		sum, count = sum+best, count+1
	}
	return sum / count
}
