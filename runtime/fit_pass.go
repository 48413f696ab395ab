package runtime

import (
	"errors"
	"fmt"

	"lmx/runtime/internal/autograd"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/scheduler"
	"lmx/runtime/tensor"
)

// fitPassTokens is the tokens that go through the model together. It sets the order of a gradient's sums, so no device may change it.
const fitPassTokens = 512

// A passObjective is losses that are captured in a model's pass, and go back through it to the parameters of its edits.
type passObjective struct {
	*Model
	tape *autograd.Tape
	rows []scheduler.ScoreRequest // each one's only capture is its loss
}

func (m *Model) newPassObjective(parameters map[string]*tensor.Trained) *passObjective {
	o := &passObjective{Model: m, tape: m.newTape()}
	o.tape.Machine().Parameters = parameters
	return o
}

func (*passObjective) ends(rows int) []int { return count(1, rows+1) }

func (o *passObjective) prepare(rows []FitRow) (err error) {
	if err := errors.Join(o.needs(nn.Generation, "be fitted through"), o.checkpoint.checkGradient(Capture{}), o.checkpoint.checkGradientsOn(o.device)); err != nil {
		return err
	}
	o.device.reserveWorkspace(o.net)
	o.tape.Limit(o.device.budget.Free())
	joined := joins{}
	o.rows, err = prepareAll(rows, func(row *FitRow) (scheduler.ScoreRequest, error) { return o.prepareRow(row, joined) })
	return err
}

func (o *passObjective) prepareRow(row *FitRow, joined joins) (r scheduler.ScoreRequest, err error) {
	if r, err = o.prepareScore(&row.Pass, joined); err != nil {
		return r, err
	}
	if len(r.Tokens) == r.Prompt {
		return r, errors.New("the loss is taken where the continuation's tokens are predicted, so give a continuation")
	}
	l, next := scoredLengths(row.Pass.Prompt, &r), make([]float32, len(r.Tokens)-r.Prompt)
	for i, id := range r.Tokens[r.Prompt:] {
		next[i] = float32(id)
	}
	b, err := Capture{Site: Logits, Position: All}.bind(o.net, l, l.total)
	if err != nil {
		return r, err
	}
	b.placed.First, b.placed.End, b.keys = r.Prompt-1, l.total-1, l.total-1
	t := tensor.Substitute(meanOfEach(row.Loss.Tensor), map[string]*tensor.Tensor{InputNext: tensor.New(tensor.Shape{{Name: tensor.Token, Size: len(next)}}, next)})
	t, reads, err := b.fit(&Formula{t, row.Loss.Reads})
	if err == nil {
		b.placed.Value, err = b.hook(t, reads)
	}
	if r.Captures = []hooks.Capture{b.placed}; err == nil {
		err = checkTapeReads(r.Edits, r.Captures, true)
	}
	return r, err
}

// checkTapeReads refuses the reads that a differentiated pass does not have.
func checkTapeReads(edits []hooks.Edit, captures []hooks.Capture, hasLogits bool) error {
	for _, f := range hooks.Formulas(edits, captures) {
		for _, read := range f.Reads {
			if !read.Gradient && (read.Site.OverKeys() || read.Site == hooks.Logits && !hasLogits) {
				return fmt.Errorf("%s is at %q, which cannot be read in a pass that takes a gradient; capture it in a step of its own", read.Name, read.Site)
			}
		}
	}
	return nil
}

func (o *passObjective) add(examples []int, scale float32) (sum float64, _ error) {
	for len(examples) > 0 {
		pass := tapePass{Options: autograd.Options{Scale: scale, Hooks: [2]*hooks.Table{{}, {}}}}
		var losses [][]hooks.Token
		for ; len(examples) > 0 && pass.rows[0]+pass.rows[1] < fitPassTokens; examples = examples[1:] {
			r := &o.rows[examples[0]]
			own := pass.add(o.predicting(r), r.Edits, r.Captures)[0]
			for range own {
				pass.Weights = append(pass.Weights, 1/float32(len(own)))
			}
			losses = append(losses, own)
		}
		o.device.tokens += int64(pass.rows[0] + pass.rows[1])
		result, err := o.tape.Run(pass.sequences, pass.Options)
		if err != nil {
			return 0, err
		}
		for _, own := range losses {
			for _, token := range own {
				sum += float64(result.Captured[1][token.Start]) / float64(len(own))
			}
		}
	}
	return sum, nil
}
