package runtime

import (
	"context"

	"lmx/runtime/internal/scheduler"
)

// An EmbedRequest asks for an encoder's state at each token of an input.
type EmbedRequest struct {
	Input Input
	Layer int // from 0, or from the end if negative
}

// Embed runs all the requests, and calls done with each one's Residual as it completes. The model may
// have any head, or none. An error from done ends the call.
func (m *Model) Embed(ctx context.Context, requests []EmbedRequest, done func(index int, states Activations) error) error {
	sequences, err := prepareAll(requests, func(r *EmbedRequest) (scheduler.Sequence, error) {
		s, err := m.prepareSequence(r.Input, nil, nil, []Capture{{Site: Residual, Layers: []int{r.Layer}, Position: All, Encoder: true}})
		s.DecoderIDs, s.First, s.End = nil, 0, 0
		return s, err
	})
	if err != nil {
		return err
	}
	defer m.countTokens()
	return m.runner.Evaluate(ctx, sequences, 0, func(index int, e scheduler.Evaluation) error {
		return done(index, activations(e.Captures)[0])
	})
}
