package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
)

// A ForwardRequest asks for all of a model's raw outputs on one input.
type ForwardRequest struct {
	Input Input
	// DecoderIDs are for the decoder of an encoder-decoder. By default they are the start token
	// and then all of the input but its last token.
	DecoderIDs []int32
	Edits      []Edit
	Captures   []Capture
	// Chunk is how many tokens a decoder takes in one pass; 0 means a batch's worth.
	Chunk int
}

// An Output is the head's logits, or the final states if the model has no head.
type Output struct {
	Shape    []int // [tokens, outputs], or [labels] for a classifier
	Logits   []float32
	Captures []Activations
}

// Forward runs a model of any task on one input.
func (m *Model) Forward(ctx context.Context, request ForwardRequest) (Output, error) {
	sequence, err := m.prepareSequence(request.Input, request.DecoderIDs, request.Edits, request.Captures)
	if err != nil {
		return Output{}, err
	}
	output := Output{Shape: []int{sequence.End, m.net.Outputs()}}
	if m.net.Task == nn.Classification {
		output.Shape = output.Shape[1:]
	}
	defer m.countTokens()
	err = m.runner.Evaluate(ctx, []scheduler.Sequence{sequence}, max(request.Chunk, 0), func(_ int, e scheduler.Evaluation) error {
		output.Logits, output.Captures = e.Logits, activations(e.Captures)
		return nil
	})
	return output, err
}

// prepareSequence gives each stack its tokens, and asks for the logits that the model's task has.
func (m *Model) prepareSequence(input Input, decoderIDs []int32, edits []Edit, captures []Capture) (s scheduler.Sequence, err error) {
	if err := m.checkIDs(input.IDs, "input"); err != nil {
		return s, err
	}
	switch {
	case decoderIDs != nil && !isEncoderDecoder(m.net):
		return s, errors.New("only an encoder-decoder takes decoder ids")
	case m.net.Encoder == nil:
		s.DecoderIDs = input.IDs
	case m.net.Decoder == nil:
		s.EncoderIDs = input.IDs
		s.Types, err = m.tokenTypes(input)
	case decoderIDs == nil:
		s.EncoderIDs, s.DecoderIDs = input.IDs, append([]int32{m.net.DecoderStart}, input.IDs[:len(input.IDs)-1]...)
	default:
		s.EncoderIDs, s.DecoderIDs, err = input.IDs, decoderIDs, m.checkIDs(decoderIDs, "decoder's input")
	}
	if err != nil {
		return s, err
	}

	if s.End = len(s.DecoderIDs); m.net.Decoder == nil {
		s.End = len(s.EncoderIDs)
	}
	if m.net.Task == nn.Classification {
		if s.End != len(input.IDs) {
			return s, errors.New("a classifier's decoder ids must be as many as its input's")
		}
		if s.First, err = m.pooledPosition(input.IDs); err != nil {
			return s, err
		}
		s.End = s.First + 1
	}
	l := lengths{source: len(s.EncoderIDs), prompt: len(s.DecoderIDs), total: len(s.DecoderIDs)}
	if s.Edits, s.Captures, err = resolveHooks(m.net, l, l.total, edits, captures); err != nil {
		return s, err
	}
	return s, cmp.Or(m.device.checkFormulas(s.Edits, s.Captures), m.runner.CheckSequence(&s))
}

// tokenTypes returns the input's types if the model tells any apart.
func (m *Model) tokenTypes(input Input) ([]int32, error) {
	table := m.net.Encoder.Embedding.Types
	if table == nil || table.Rows == 1 || input.TypeIDs == nil {
		return nil, nil
	}
	if len(input.TypeIDs) != len(input.IDs) || indexOutside(input.TypeIDs, table.Rows) >= 0 {
		return nil, fmt.Errorf("the input needs a type id from 0 to %d for each token", table.Rows-1)
	}
	return input.TypeIDs, nil
}
