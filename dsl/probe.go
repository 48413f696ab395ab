package dsl

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"lmx/dsl/internal/probefile"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/runtime"
)

// A Probe is a saved probe with its model loaded. It is not safe for concurrent use.
type Probe struct {
	file      *probefile.Probe
	session   *step.Session
	model     *runtime.Model
	tokenizer *runtime.Tokenizer
}

// Answer is a model's answer to a question.
type Answer struct {
	Text string
	// Finish says why it ended: "stop", "eos", or "length" if it was cut off.
	Finish string
	// Risk is the probability that the probe's target is true. For a semantic entropy probe, that is
	// the risk that the answer is a confabulation. It is calibrated on questions like those that trained the probe.
	Risk float64
}

// OpenProbe reads the file that a probe block saved, and loads its model. That comes from the folder or
// name in model or, if that is empty, from where it was when the probe was made. Any other model is refused.
// Of the options, CacheDir, Device and Progress apply.
func OpenProbe(ctx context.Context, path, model string, options Options) (*Probe, error) {
	file, err := probefile.Read(path)
	if err != nil {
		return nil, err
	}
	cacheDir, err := store.Locate(options.CacheDir)
	if err != nil {
		return nil, err
	}
	display := options.display()
	defer display.Close()
	p := &Probe{file: file, session: step.NewSession(step.Options{CacheDir: cacheDir, Device: options.Device, Display: display})}
	if err := p.load(ctx, cmp.Or(model, file.Source())); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), p.Close())
	}
	file.WarnIfUncalibrated(display, path)
	return p, nil
}

func (p *Probe) load(ctx context.Context, source string) error {
	model, err := p.session.OpenModel(ctx, source)
	if err == nil {
		err = p.file.Check(ctx, model)
	}
	if err == nil {
		p.tokenizer, err = model.Tokenizer(ctx)
	}
	if err == nil {
		p.model, err = model.Weights(ctx)
	}
	return err
}

// Ask answers questions as one batch, each from a single generation. A question that the model cannot
// take, such as one beyond its context, gives a [*runtime.RequestError] with its index, and no answers.
func (p *Probe) Ask(ctx context.Context, questions ...string) (_ []Answer, err error) {
	requests := make([]runtime.GenerateRequest, len(questions))
	for i, question := range questions {
		if requests[i], err = p.file.Request(p.tokenizer, question); err != nil {
			return nil, &runtime.RequestError{Index: i, Err: err}
		}
	}
	answers := make([]Answer, len(questions))
	err = p.model.Generate(ctx, requests, func(i int, samples []runtime.Generation) error {
		answer, err := p.file.Answer(samples)
		answers[i] = Answer{answer.Text, answer.Finish, answer.Risk()}
		return err
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// Close releases the model and the device.
func (p *Probe) Close() error { return p.session.Close() }
