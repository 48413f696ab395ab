package dsl

import (
	"context"
	"io"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/step"
)

// A Console evaluates expressions against a spec's cached results. It runs no model.
type Console struct {
	// In has an expression on each line, and Out receives each one's value.
	In  io.Reader
	Out io.Writer
	// Prompt is called before each line is read, and Failed with each line's error. Both are required.
	Prompt func()
	Failed func(error)
}

// Run reads lines until their end, or one that says exit.
func (c Console) Run(ctx context.Context, path string, options Options) error {
	return options.with(path, func(spec *engine.Spec, run step.Options) error {
		return spec.Console(ctx, run, c.In, c.Out, c.Prompt, c.Failed)
	})
}
