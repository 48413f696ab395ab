package runtime

import (
	"context"
	"errors"
	"time"

	"lmx/kernels"
	"lmx/kernels/dry"
	"lmx/runtime/internal/weights"
)

// A rehearsal is the state of a device that computes nothing.
type rehearsal struct {
	*dry.Device
	actual    *Device
	pilotTime time.Duration // that is left
	overhead  time.Duration
}

// Rehearse turns the device into a stand-in that computes nothing, and whose models give made-up results. Its Stats count the tokens,
// time and memory that the real device would need. Call it before loading any model. It cannot be undone.
//
// An answer's length cannot be worked out. So a small model that is on disk really answers some requests, for half a minute at most,
// and the others borrow those answers. Any other model loads no weights, and its answers run to their longest.
func (d *Device) Rehearse() (err error) {
	r := &rehearsal{actual: new(*d), pilotTime: pilotTime}
	defer r.countOverhead(time.Now())
	if r.Device, err = dry.Like(d.backend, max(2, d.batchTokens/4)); err == nil {
		d.backend, d.dry = r.Device, r
	}
	return err
}

func (r *rehearsal) countOverhead(since time.Time) { r.overhead += time.Since(since) }

func (c *Checkpoint) loadStandIn(d *Device) (*Model, error) {
	defer d.dry.countOverhead(time.Now())
	need, elements := c.Memory(d), float64(c.sizes.MatrixElements)
	reserved, err := c.checkMemory(d, need)
	if err == nil {
		err = d.dry.Use(c.Precision(d).format(), float64(need.Weights)/elements)
	}
	if err != nil {
		return nil, err
	}
	m := &Model{checkpoint: c, device: d, net: c.outline, source: &weights.Source{}, loader: &weights.Loader{}, weightBytes: reserved, rehearsedBytes: need.Weights}
	d.budget.Reserve(reserved)
	d.dry.Reserve(need.Weights)
	d.dry.Seconds += d.dry.LoadSeconds(elements)
	m.runner, m.weights = m.newRunner(), c.Weights(context.Background(), WeightsOptions{Zeros: func() bool { return true }})
	return m, nil
}

// RehearseTraining counts the cost of Train on a device that rehearses, and returns a stand-in for the result, as PreviewTraining does.
// It supposes that training does not stop early, and that the result answers as its examples do.
func (c *Checkpoint) RehearseTraining(ctx context.Context, d *Device, examples []Example, t Training) (*Checkpoint, error) {
	if d.dry == nil {
		return nil, errors.New("the device does not rehearse")
	}
	preview, err := c.PreviewTraining(t)
	if err != nil {
		return nil, err
	}
	job, err := c.newJob(ctx, d, examples, &t)
	if err == nil {
		err = d.dry.Use(kernels.Format{}, 4)
	}
	if err != nil {
		return nil, err
	}
	var trained, validated float64 // tokens
	for _, s := range job.Train {
		trained += float64(s.Tokens()*job.Steps) / float64(job.StepsPerEpoch())
		preview.taught = append(preview.taught, s.Targets)
	}
	for _, s := range job.Validation {
		validated += float64(s.Tokens() * (job.Steps/job.ValidateEvery + 1))
	}
	// A product runs forwards, then backwards for its input, then backwards for its weights. Their update goes through memory about ten times.
	elements, steps, products := float64(c.sizes.MatrixElements), float64(job.Steps), 3.0
	switch {
	case t.HeadOnly:
		products = 1
	case t.LoRA != nil:
		products = 2
	default:
		d.dry.Seconds += d.dry.ElementSeconds(10 * elements * steps)
	}
	d.dry.Seconds += d.dry.LoadSeconds(elements) + d.dry.ProductSeconds(elements, products*trained+validated, products*steps)
	d.tokens += int64(trained + validated)
	return preview, nil
}

// rehearseSteps takes a few of a fit's steps, and counts their time for all.
func (d *Device) rehearseSteps(fit Fit, run func(Fit) (Fitted, error)) (Fitted, error) {
	const fewSteps = 5
	steps, progress := fit.Steps, fit.Progress
	var ends []float64
	started := time.Now()
	fit.Steps, fit.Progress = min(steps, fewSteps), func() {
		ends = append(ends, d.dry.Seconds+time.Since(started).Seconds())
		if progress != nil {
			progress()
		}
	}
	fitted, err := run(fit)
	if len(ends) == fewSteps { // the first also allocates
		d.dry.Seconds += (ends[fewSteps-1] - ends[0]) / (fewSteps - 1) * float64(steps-fewSteps)
	}
	return fitted, err
}
