package runtime

import (
	"errors"
	"fmt"
	"slices"

	"lmx/runtime/internal/autograd"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/models"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
)

func isGradient(c Capture) bool { return c.Gradient }

// checkGradient refuses what has no gradient, whatever the prompt.
func (c *Checkpoint) checkGradient(capture Capture) error {
	if capture.Labels != nil {
		return errors.New("a gradient cannot be summed over labels")
	}
	_, err := models.ReadRecipe(c.config, new(0.0))
	return err
}

// An attributor adds gradients to scores. It holds finished scores back until they fill a pass.
type attributor struct {
	model    *Model
	requests []ScoreRequest
	prepared []scheduler.ScoreRequest
	wanted   [][]hooks.Capture // each request's gradients
	done     func(index int, score Score) error

	tape    *autograd.Tape
	waiting []attribution
	tokens  int
}

type attribution struct {
	index int
	score Score
	seen  [][]hooks.Token // for each gradient
}

func (m *Model) newAttributor(requests []ScoreRequest, prepared []scheduler.ScoreRequest, done func(int, Score) error) (*attributor, error) {
	a := &attributor{model: m, requests: requests, prepared: prepared, wanted: make([][]hooks.Capture, len(requests)), done: done}
	for i := range requests {
		for _, capture := range requests[i].Captures {
			if !capture.Gradient {
				continue
			}
			placed, err := m.resolveGradient(capture, &prepared[i])
			if a.wanted[i] = append(a.wanted[i], placed); err != nil {
				return nil, &RequestError{i, err}
			}
		}
	}
	a.tape = autograd.NewTape(m.device.backend, m.net)
	return a, nil
}

func (m *Model) resolveGradient(capture Capture, r *scheduler.ScoreRequest) (placed hooks.Capture, err error) {
	if err := errors.Join(m.checkpoint.checkGradient(capture), m.device.checkGradients()); err != nil {
		return placed, err
	}
	if len(r.Tokens) == r.Prompt {
		return placed, errors.New("a gradient is that of the continuation's log-probability, so give a continuation")
	}
	if slices.ContainsFunc(r.Edits, func(e hooks.Edit) bool { return e.Site == hooks.AttentionWeights }) {
		return placed, fmt.Errorf("lmx takes no gradients through an edit of %q", AttentionWeights)
	}
	return capture.resolve(m.net, lengths{len(r.Source), r.Prompt, len(r.Tokens)})
}

// add takes a score that has all its captures but the gradients.
func (a *attributor) add(index int, score Score) error {
	if a.wanted[index] == nil {
		return a.done(index, score)
	}
	a.waiting = append(a.waiting, attribution{index, score, make([][]hooks.Token, len(a.wanted[index]))})
	// Every layer's activations are held at once, so a pass is smaller than a GPU's batch.
	if a.tokens += len(a.prepared[index].Source) + len(a.prepared[index].Tokens); a.tokens < min(a.model.device.batchTokens, cpuPassTokens) {
		return nil
	}
	return a.flush()
}

func (a *attributor) flush() error {
	if len(a.waiting) == 0 {
		return nil
	}
	// A log-probability is minus a loss.
	options := autograd.Options{Scale: -1, Hooks: [2]*hooks.Table{{}, {}}}
	var sequences []autograd.Sequence
	var rows [2]int
	for _, w := range a.waiting {
		s := a.model.predicting(&a.prepared[w.index])
		for side, segment := range []nn.Segment{s.Encoder, s.Decoder} {
			a.hook(w, options.Hooks[side], side == 0, rows[side], len(segment.IDs))
			rows[side] += len(segment.IDs)
		}
		sequences = append(sequences, s)
	}
	result, err := a.tape.Run(sequences, options)
	a.model.device.tokens += int64(a.tokens)
	for i := 0; i < len(a.waiting) && err == nil; i++ {
		err = a.done(a.waiting[i].index, a.finish(a.waiting[i], result.Captured))
	}
	a.waiting, a.tokens = nil, 0
	return err
}

// hook enters a request's edits and gradients in one stack's table, where its tokens take some rows.
func (a *attributor) hook(w attribution, table *hooks.Table, encoder bool, firstRow, tokens int) {
	keys := func(position int) int {
		if encoder {
			return tokens
		}
		return position + 1
	}
	for _, e := range a.prepared[w.index].Edits {
		for position := e.First; position < min(e.End, tokens) && e.Encoder == encoder; position++ {
			table.Edit(&e, position, firstRow+position, keys(position))
		}
	}
	for i, c := range a.wanted[w.index] {
		for position := c.First; position < min(c.End, tokens) && c.Encoder == encoder; position++ {
			start, end := table.Capture(&c, firstRow+position, keys(position))
			w.seen[i] = append(w.seen[i], hooks.Token{Position: position, Start: start, End: end})
		}
	}
}

// finish puts the gradients among a score's other captures, in the request's order.
func (a *attributor) finish(w attribution, captured [2][]float32) Score {
	r, n := &a.prepared[w.index], 0
	for at, capture := range a.requests[w.index].Captures {
		if !capture.Gradient {
			continue
		}
		placed, values, length := &a.wanted[w.index][n], captured[1], len(r.Tokens)
		if placed.Encoder {
			values, length = captured[0], len(r.Source)
		}
		for i, token := range w.seen[n] {
			w.seen[n][i].Values = slices.Clone(values[token.Start:token.End])
		}
		w.score.Captures = slices.Insert(w.score.Captures, at, Activations(placed.Finish(w.seen[n], length)))
		n++
	}
	return w.score
}
