package dsl

import (
	"context"
	"time"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/step"
)

// A PlannedStep is what Apply would do for one step.
type PlannedStep struct {
	// State is "cached", "partly done" or "to run". Why gives the reason for the last two.
	Step, State, Why string
	// Estimated says whether the next four are known. Unless a model is small and on disk, they suppose that its answers run to their longest.
	Estimated bool
	Tokens    int64
	Time      time.Duration
	// MemoryBytes is the most that the device holds by the step's end, and DiskBytes what the cache gains.
	MemoryBytes int64
	DiskBytes   int64
	// DownloadBytes counts the weights that this step is the first to need.
	DownloadBytes int64
	// ResultBytes is about what the step writes to the folder of results, with the tables of the steps before it that
	// are not listed. It leaves out a table that is not Estimated.
	ResultBytes int64
	// Requests is the most that the step sends to hosted models, if it is Estimated.
	Requests int
}

// Plan returns what Apply would do for each step that computes. It reads the cache, and adds no result to it.
func Plan(ctx context.Context, path string, options Options) (steps []PlannedStep, err error) {
	err = options.with(ctx, path, func(spec *engine.Spec, run step.Options) error {
		planned, err := spec.Plan(ctx, options.outDir(path), run)
		for _, one := range planned {
			steps = append(steps, PlannedStep(one))
		}
		return err
	})
	return steps, err
}
