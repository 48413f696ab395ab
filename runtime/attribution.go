package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lmx/kernels"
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

	tape     *autograd.Tape
	reserved int64 // for the tape, in the device's budget
	waiting  []attribution
	tokens   int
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
			placed, err := m.resolveGradient(capture, requests[i].Prompt, &prepared[i])
			a.wanted[i] = append(a.wanted[i], placed)
			if err != nil {
				return nil, &RequestError{i, err}
			}
		}
	}
	a.tape = m.newTape()
	if err := a.reserve(); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

// reserve refuses the longest request if its gradients do not fit, and sets aside up to half of the free memory for the tape.
func (a *attributor) reserve() error {
	longest := -1
	for i := range a.prepared {
		if a.wanted[i] != nil && (longest < 0 || a.length(i) > a.length(longest)) {
			longest = i
		}
	}
	if longest < 0 {
		return nil
	}
	device := a.model.device
	device.reserveWorkspace(a.model.net)
	least, err := a.tape.Measure(a.layOut([]attribution{{index: longest}}))
	if err != nil {
		return &RequestError{longest, err}
	}
	purpose := fmt.Sprintf("for the activations of the gradient of %d tokens", a.length(longest))
	if err := device.budget.Check(least, purpose, "shorten it, take gradients from a later layer on, or use a larger device"); err != nil {
		return &RequestError{longest, fmt.Errorf("it %w", err)}
	}
	a.reserved = max(least, device.budget.Free()/2)
	device.budget.Reserve(a.reserved)
	a.tape.Limit(a.reserved)
	return nil
}

func (a *attributor) close() {
	a.tape.Close()
	a.model.device.budget.Release(a.reserved)
}

func (a *attributor) length(index int) int {
	return len(a.prepared[index].Source) + len(a.prepared[index].Tokens)
}

func (m *Model) resolveGradient(capture Capture, prompt Input, r *scheduler.ScoreRequest) (placed hooks.Capture, err error) {
	if err := errors.Join(m.checkpoint.checkGradient(capture), m.checkpoint.checkGradientsOn(m.device)); err != nil {
		return placed, err
	}
	if len(r.Tokens) == r.Prompt {
		return placed, errors.New("a gradient is that of the continuation's log-probability, so give a continuation")
	}
	if placed, err = capture.resolveValue(m.net, scoredLengths(prompt, r), len(r.Tokens)); err != nil {
		return placed, err
	}
	return placed, cmp.Or(checkTapeReads(r.Edits, nil, true), checkTapeReads(nil, []hooks.Capture{placed}, false))
}

// add takes a score that has all its captures but the gradients.
func (a *attributor) add(index int, score Score) error {
	if a.wanted[index] == nil {
		return a.done(index, score)
	}
	a.waiting = append(a.waiting, attribution{index: index, score: score})
	// Every layer's activations are held at once, so a pass is smaller than a GPU's batch.
	if a.tokens += a.length(index); a.tokens < min(a.model.device.batchTokens, cpuPassTokens) {
		return nil
	}
	return a.flush()
}

func (a *attributor) flush() error {
	waiting := a.waiting
	a.model.device.tokens += int64(a.tokens)
	a.waiting, a.tokens = nil, 0
	// A pass that does not fit is halved, which changes no result.
	for most, fresh := len(waiting), false; len(waiting) > 0; {
		pass := waiting[:min(most, len(waiting))]
		result, err := a.tape.Run(a.layOut(pass))
		if errors.Is(err, kernels.ErrExhausted) && (len(pass) > 1 || !fresh) {
			a.tape.Close()
			most, fresh = (len(pass)+1)/2, true
			continue
		}
		for i := 0; i < len(pass) && err == nil; i++ {
			err = a.done(pass[i].index, a.finish(pass[i], result.Captured))
		}
		if err != nil {
			return err
		}
		waiting, fresh = waiting[len(pass):], false
	}
	return nil
}

// layOut puts some requests in one pass, and notes in each where its gradients will lie.
func (a *attributor) layOut(pass []attribution) ([]autograd.Sequence, autograd.Options) {
	// A log-probability is minus a loss.
	all := tapePass{Options: autograd.Options{Scale: -1, Hooks: [2]*hooks.Table{{}, {}}}}
	for i, w := range pass {
		r := &a.prepared[w.index]
		pass[i].seen = all.add(a.model.predicting(r), r.Edits, a.wanted[w.index])
	}
	return all.sequences, all.Options
}

// A tapePass is sequences that go through a tape together.
type tapePass struct {
	autograd.Options
	sequences []autograd.Sequence
	rows      [2]int // the encoder's and the decoder's
}

// add appends a sequence with its hooks, and returns where each capture's tokens will lie.
func (p *tapePass) add(s autograd.Sequence, edits []hooks.Edit, captures []hooks.Capture) [][]hooks.Token {
	seen := make([][]hooks.Token, len(captures))
	for side, segment := range []nn.Segment{s.Encoder, s.Decoder} {
		table, encoder, firstRow, tokens := p.Hooks[side], side == 0, p.rows[side], len(segment.IDs)
		keys := func(position int) int {
			if encoder {
				return tokens
			}
			return position + 1
		}
		for _, e := range edits {
			for position := e.First; position < min(e.End, tokens) && e.Encoder == encoder; position++ {
				table.Edit(&e, position, firstRow+position, keys(position))
			}
		}
		for i, c := range captures {
			for position := c.First; position < min(c.End, tokens) && c.Encoder == encoder; position++ {
				seen[i] = append(seen[i], hooks.Token{Position: position, Span: table.Capture(&c, position, firstRow+position, keys(position))})
			}
		}
		p.rows[side] += tokens
	}
	p.sequences = append(p.sequences, s)
	return seen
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
