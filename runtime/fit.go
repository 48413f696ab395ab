package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/train"
	"lmx/runtime/tensor"
)

// A Fit asks for the parameters that minimise a loss, by AdamW.
type Fit struct {
	// Parameters has the first values of each tensor.Parameter that the losses read, by its name.
	Parameters map[string]*tensor.Tensor
	// Rows are trained on. The loss of those that are HeldOut is only measured, at the end.
	Rows, HeldOut []FitRow
	// Model, if set, runs each row's Pass. Its own weights stay as they are.
	Model *Model

	Steps int
	// BatchSize is how many examples a step takes, from an order that Seed fixes anew for each epoch. With 0 it takes all.
	BatchSize int
	Seed      uint64
	// Optimizer's weight decay applies to every parameter.
	Optimizer Optimizer
	// Progress, if set, is called after each step.
	Progress func()
}

// A FitRow is one row's loss, which is the mean of its formula's values.
//
// With no model, a row is one example, or if its loss has an axis of tokens, one for each of those. With a model it is one example, and
// its loss is the mean over the tokens that predict the continuation's. There it may read activations, and InputNext.
type FitRow struct {
	Loss Formula
	// Pass has the prompt, the continuation and the edits, whose formulas may read parameters too.
	Pass ScoreRequest
}

// Fitted is the result of a Fit.
type Fitted struct {
	Parameters map[string][]float32
	// Losses has the mean loss of each step's examples, before its update.
	Losses []float64
	// Loss and HeldOutLoss are the means over all examples after the last step. That of none is NaN.
	Loss, HeldOutLoss float64
}

// An objective is a Fit's examples on a device.
type objective interface {
	// add returns the sum of some examples' losses. Unless scale is 0, it adds scale times that sum's gradient to the parameters'.
	add(examples []int, scale float32) (float64, error)
}

// Fit runs a fit. A RequestError counts the Rows, and then those that are HeldOut.
func (d *Device) Fit(ctx context.Context, fit Fit) (_ Fitted, err error) {
	optimizer, err := fit.Optimizer.withDefaults()
	if err := errors.Join(err, d.checkKernels()); err != nil {
		return Fitted{}, err
	}
	if fit.Steps < 0 || fit.BatchSize < 0 {
		return Fitted{}, errors.New("the steps and the batch size must not be negative")
	}
	pass := nn.NewPass(d.backend)
	defer pass.Close()
	parameters, err := train.NewParameters(d.backend, fit.Parameters)
	if err != nil {
		return Fitted{}, err
	}
	defer parameters.Close()
	var examples objective
	var ends []int // of each row's examples
	if rows := slices.Concat(fit.Rows, fit.HeldOut); fit.Model == nil {
		pass.Machine.Parameters = parameters.ByName
		examples, ends, err = newDirectObjective(pass, rows)
	} else {
		through := fit.Model.newPassObjective(parameters.ByName)
		defer through.tape.Close()
		examples, ends, err = through, through.ends(len(rows)), through.prepare(rows)
	}
	if err != nil {
		return Fitted{}, err
	}
	ends = append([]int{0}, ends...)
	run := func(fit Fit) (Fitted, error) {
		return fit.run(ctx, examples, ends[len(fit.Rows)], ends[len(ends)-1], parameters, new(optimizer.settings()))
	}
	if d.dry != nil {
		return d.rehearseSteps(fit, run)
	}
	return run(fit)
}

// run trains on the first examples, and then measures those and the rest.
func (fit *Fit) run(ctx context.Context, examples objective, trained, total int, parameters *train.Parameters, optimizer *train.Optimizer) (result Fitted, err error) {
	if trained == 0 {
		return result, errors.New("there is nothing to train on")
	}
	var order []int
	for epoch := uint64(0); len(result.Losses) < fit.Steps; {
		if len(order) == 0 {
			order, epoch = count(0, trained), epoch+1
			if fit.BatchSize > 0 && fit.BatchSize < trained {
				order = rand.New(rand.NewPCG(fit.Seed, epoch)).Perm(trained)
			}
		}
		batch := slices.Sorted(slices.Values(order[:min(cmp.Or(fit.BatchSize, trained), len(order))]))
		order = order[len(batch):]
		sum, err := examples.add(batch, 1/float32(len(batch)))
		if err == nil && (math.IsNaN(sum) || math.IsInf(sum, 0)) {
			err = fmt.Errorf("the loss is %v at step %d; lower the learning rate, or look for a logarithm of 0 or a division by it", sum, len(result.Losses)+1)
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = parameters.Update(optimizer, len(result.Losses), fit.Steps)
		}
		if err != nil {
			return result, err
		}
		result.Losses = append(result.Losses, sum/float64(len(batch)))
		if fit.Progress != nil {
			fit.Progress()
		}
	}
	sum, err := examples.add(count(0, trained), 0)
	heldOut, heldOutErr := examples.add(count(trained, total), 0)
	result.Loss, result.HeldOutLoss = sum/float64(trained), heldOut/float64(total-trained)
	if err = errors.Join(err, heldOutErr); err == nil {
		result.Parameters, err = parameters.Download()
	}
	return result, err
}

func count(first, end int) []int {
	numbers := make([]int, end-first)
	for i := range numbers {
		numbers[i] = first + i
	}
	return numbers
}

// meanOfEach is the mean of a loss at each token.
func meanOfEach(loss *tensor.Tensor) *tensor.Tensor {
	return tensor.Mean(loss, loss.Shape().Without(tensor.Token).Names()...)
}

// fitChunkBytes is the scratch memory of the examples that run together. It sets the order of a gradient's sums, so no device may change it.
const fitChunkBytes = 512 << 20

// A directObjective is losses that need no model.
type directObjective struct {
	pass  *nn.Pass
	calls []tensor.Call
}

func newDirectObjective(pass *nn.Pass, rows []FitRow) (_ *directObjective, ends []int, _ error) {
	o := &directObjective{pass: pass}
	for i, row := range rows {
		f, err := tensor.Bind(meanOfEach(row.Loss.Tensor))
		if err == nil && len(f.Inputs) > 0 {
			err = fmt.Errorf("the loss reads %q, and there is no model", slices.Sorted(maps.Keys(f.Inputs)))
		}
		if err != nil {
			return nil, nil, &RequestError{i, err}
		}
		for token := range cmp.Or(f.Tokens, &tensor.Axis{Size: 1}).Size {
			o.calls = append(o.calls, tensor.Call{Formula: f, Token: token})
		}
		ends = append(ends, len(o.calls))
	}
	return o, ends, nil
}

func (o *directObjective) add(examples []int, scale float32) (sum float64, _ error) {
	calls := make([]tensor.Call, len(examples))
	for i, example := range examples {
		calls[i] = o.calls[example]
	}
	for _, chunk := range tensor.Batches(calls, func(c tensor.Call) *tensor.Formula { return c.Formula }, fitChunkBytes) {
		o.pass.Begin()
		var losses kernels.Tensor
		if scale == 0 {
			losses = o.pass.Machine.Forward(o.pass, chunk, nil)
		} else {
			losses, _ = o.pass.Machine.Backward(o.pass, chunk, nil, o.pass.Floats(slices.Repeat([]float32{scale}, len(chunk)), 1))
		}
		values, err := nn.Read[float32](o.pass, losses)
		if err != nil {
			return 0, err
		}
		for _, loss := range values {
			sum += float64(loss)
		}
	}
	return sum, nil
}
