package runtime

import (
	"context"
	"errors"
	"slices"

	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/sampler"
	"lmx/runtime/internal/scheduler"
)

// A ClassifyRequest asks for a classifier's verdict on a text or a pair.
type ClassifyRequest struct {
	Input    Input
	Edits    []Edit
	Captures []Capture
}

// A Classification has a logit for each of Info.Labels.
type Classification struct {
	Logits   []float32
	Captures []Activations
}

// Classify runs all the requests, and calls done as each completes. An error from done ends the call.
func (m *Model) Classify(ctx context.Context, requests []ClassifyRequest, done func(index int, c Classification) error) error {
	if err := m.needs(nn.Classification, "classify"); err != nil {
		return err
	}
	sequences, err := prepareAll(requests, func(r *ClassifyRequest) (scheduler.Sequence, error) {
		return m.prepareSequence(r.Input, nil, r.Edits, r.Captures)
	})
	if err != nil {
		return err
	}
	defer m.countTokens()
	return m.runner.Evaluate(ctx, sequences, 0, func(index int, e scheduler.Evaluation) error {
		if slices.ContainsFunc(e.Logits, func(x float32) bool { return !finite(x) }) {
			return sampler.ErrNotFinite
		}
		return done(index, Classification{e.Logits, activations(e.Captures)})
	})
}

// pooledPosition is the token whose final state a classifier reads: an encoder's first, or in
// BART's decoder the place of the input's last end token.
func (m *Model) pooledPosition(ids []int32) (int, error) {
	if m.net.Decoder == nil {
		return 0, nil
	}
	for position, id := range slices.Backward(ids) {
		if slices.Contains(m.net.EndTokens, id) {
			return position, nil
		}
	}
	return 0, errors.New("the input has no end token, which this classifier reads")
}
