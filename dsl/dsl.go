package dsl

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/runtime"
)

// ErrSpec matches, through errors.Is, a mistake in a spec or in the variables and
// files that it was given. The error's text shows the source lines at fault.
var ErrSpec = engine.ErrSpec

// Options adjust Validate and Apply. The zero value has the command's defaults.
type Options struct {
	// Vars sets variables as --var does, and overrides VarFiles, of which later
	// ones override earlier ones.
	Vars     map[string]string
	VarFiles []string
	// OutDir receives the results. The default is results/NAME for NAME.hcl.
	OutDir string
	// CacheDir keeps computed rows. The default is $LMX_CACHE, or else lmx in the
	// user's cache folder.
	CacheDir string
	Device   runtime.DeviceOptions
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
	spec, err := engine.Load(path, options.VarFiles, options.Vars)
	if err != nil {
		return err
	}
	cacheDir, err := options.cacheDir()
	if err != nil {
		return err
	}
	display := options.display()
	defer display.Close()
	return spec.Validate(ctx, step.Options{CacheDir: cacheDir, Device: options.Device, Display: display})
}

// Apply validates the spec at path, runs what is not cached, and writes the
// results. If it fails or ctx ends, the rows computed so far stay in the cache.
func Apply(ctx context.Context, path string, options Options) (*Result, error) {
	spec, err := engine.Load(path, options.VarFiles, options.Vars)
	if err != nil {
		return nil, err
	}
	cacheDir, err := options.cacheDir()
	if err != nil {
		return nil, err
	}
	result := &Result{Dir: options.OutDir}
	if result.Dir == "" {
		result.Dir = filepath.Join("results", strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	}
	display := options.display()
	defer display.Close()
	outputs, err := spec.Apply(ctx, result.Dir, step.Options{CacheDir: cacheDir, Device: options.Device, Display: display})
	if err != nil {
		return nil, err
	}
	for _, output := range outputs {
		result.Outputs = append(result.Outputs, Output(output))
	}
	return result, nil
}

// TablePath returns the Parquet file that holds a step's table, in a folder of
// results. The step is named as in a spec, such as "probe.sep.best", or without
// its type if that is not ambiguous.
func TablePath(dir, step string) (string, error) { return engine.FindTable(dir, step) }

func (o Options) display() *progress.Display {
	if o.Progress == nil {
		return nil
	}
	return progress.New(o.Progress)
}

func (o Options) cacheDir() (string, error) {
	for _, dir := range []string{o.CacheDir, os.Getenv("LMX_CACHE")} {
		if dir != "" {
			return dir, nil
		}
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a cache folder with --cache or LMX_CACHE", err)
	}
	return filepath.Join(dir, "lmx"), nil
}
