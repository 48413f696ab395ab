package dsl

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/runtime"
)

// ErrSpec matches, through errors.Is, a mistake in a spec or in the variables and
// files that it was given. The error's text shows the source lines at fault.
var ErrSpec = graph.ErrSpec

// ErrCheck matches the error of a run that finished, but in which a check block failed.
var ErrCheck = graph.ErrCheck

// Options adjust Validate and Apply. The zero value has the command's defaults.
type Options struct {
	// Vars sets variables as --var does, and overrides VarFiles, of which later
	// ones override earlier ones.
	Vars     map[string]string
	VarFiles []string
	// Targets, if any, limit the run to these steps, such as "generate.answer", and what they need.
	Targets []string
	// OutDir receives the results. The default is results/NAME for NAME.hcl, or
	// with Targets results/NAME.partial.
	OutDir string
	// CacheDir keeps computed rows. The default is $LMX_CACHE, or else lmx in the
	// user's cache folder.
	CacheDir string
	Device   runtime.DeviceOptions
	// Slurm, if set, has Apply run models on a cluster.
	Slurm *Slurm
	// Progress, if set, is shown progress and warnings.
	Progress io.Writer
}

// Result is a finished run.
type Result struct {
	// Dir holds its files.
	Dir string
	// Outputs are in the order of the spec.
	Outputs []Output
}

// Output is the result of an output block.
type Output struct {
	Name        string
	Description string
	// Value is nil, a bool, a float64, a string, or a []any or map[string]any of those.
	Value any
}

// Validate checks the spec at path as far as is possible without running a
// model. It reads datasets and models' configs, and weights only to identify the
// model of a saved probe or direction.
func Validate(ctx context.Context, path string, options Options) error {
	return options.with(ctx, path, func(spec *engine.Spec, run step.Options) error { return spec.Validate(ctx, run) })
}

// Apply validates the spec at path, runs what is not cached, and writes the
// results. If it fails or ctx ends, the rows computed so far stay in the cache.
// With an error that matches ErrCheck, there is a Result too.
func Apply(ctx context.Context, path string, options Options) (*Result, error) {
	result := &Result{Dir: options.outDir(path)}
	slurm, err := options.Slurm.resolve()
	if err != nil {
		return nil, err
	}
	err = options.with(ctx, path, func(spec *engine.Spec, run step.Options) error {
		outputs, err := spec.Apply(ctx, result.Dir, run, slurm)
		for _, output := range outputs {
			result.Outputs = append(result.Outputs, Output(output))
		}
		return err
	})
	if err != nil && !errors.Is(err, ErrCheck) {
		return nil, err
	}
	return result, err
}

func (o Options) outDir(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if len(o.Targets) > 0 {
		name += ".partial"
	}
	return cmp.Or(o.OutDir, filepath.Join("results", name))
}

// with loads a spec for as long as use runs.
func (o Options) with(ctx context.Context, path string, use func(*engine.Spec, step.Options) error) error {
	spec, err := engine.Load(ctx, graph.Request{Path: path, VarFiles: o.VarFiles, Vars: o.Vars})
	if err == nil {
		err = spec.Target(o.Targets)
	}
	if err != nil {
		return err
	}
	cacheDir, err := store.Locate(o.CacheDir)
	if err != nil {
		return err
	}
	display := o.display()
	defer display.Close()
	return spec.HideSecrets(use(spec, step.Options{CacheDir: cacheDir, Device: o.Device, Display: display}))
}

func (o Options) display() *progress.Display {
	if o.Progress == nil {
		return nil
	}
	return progress.New(o.Progress)
}
