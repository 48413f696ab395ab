package verify

import (
	"fmt"
	"math"
	"slices"

	"lmx/runtime"
)

// halfStateTolerance only serves to name a layer once the logits have failed in half precision.
const halfStateTolerance = 0.05

// A stack is transformers' hidden_states for an encoder or a decoder.
type stack struct {
	array
	encoder bool
}

// stacks lists the states that the reference has, in the order they are computed.
func (r *Reference) stacks() []stack {
	return slices.DeleteFunc([]stack{{r.encoderStates, true}, {r.states, false}}, func(s stack) bool { return s.shape == nil })
}

func (s stack) captures() []runtime.Capture {
	var captures []runtime.Capture
	for _, site := range []runtime.Site{runtime.Embedding, runtime.Residual, runtime.FinalNorm} {
		captures = append(captures, runtime.Capture{Site: site, Position: runtime.All, Encoder: s.encoder})
	}
	return captures
}

// firstDivergence describes the first state that is too far from the reference, or returns "".
func (s stack) firstDivergence(captured []runtime.Activations, precision Precision) (string, error) {
	embedding, residual, final := captured[0], captured[1], captured[2]
	tokens, layers, width := residual.Shape[0], residual.Shape[1], residual.Shape[2]
	if shape := []int{layers + 1, tokens, width}; !slices.Equal(shape, s.shape) {
		return "", fmt.Errorf("the model has hidden states of shape %v, and the reference has %v: it is for another model", shape, s.shape)
	}
	for index := range layers + 1 {
		for token := range tokens {
			name, got := "the embedding", embedding.Values[token*width:]
			if index == layers {
				name, got = fmt.Sprintf("layer %d, with the final norm", index-1), final.Values[token*width:]
			} else if index > 0 {
				name, got = fmt.Sprintf("layer %d", index-1), residual.Values[(token*layers+index-1)*width:]
			}
			var largestError, largest float64
			for i, want := range s.values[(index*tokens+token)*width:][:width] {
				largestError, largest = max(largestError, distance(got[i], want)), max(largest, math.Abs(float64(want)))
			}
			tolerance := absoluteTolerance + relativeTolerance*largest
			if precision == Half {
				tolerance = halfStateTolerance * largest
			}
			if !(largestError <= tolerance) {
				if s.encoder {
					name += " of the encoder"
				}
				return fmt.Sprintf("%s (token %d, error %.2g)", name, token, largestError), nil
			}
		}
	}
	return "", nil
}
