package dsl

import (
	"context"
	"io"

	"lmx/dsl/internal/engine"
	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/step"
	"lmx/internal/report"
	"lmx/internal/store"
)

// A Session runs small specs that a program has written, one after another, and keeps their model loaded in between.
// It is not safe for concurrent use.
type Session struct{ shared *step.Session }

// A Run is what a Session's spec gave.
type Run struct {
	// Outputs has the value of each output block, as an [Output] does.
	Outputs map[string]any
	page    *report.Page
}

// WriteReport writes the page that Apply would have saved as report.html, without its list of outputs.
func (r *Run) WriteReport(w io.Writer) error { return r.page.Write(w) }

// OpenSession loads nothing yet. Of the options, CacheDir and Device apply, and Progress is shown downloads and warnings.
func OpenSession(options Options) (*Session, error) {
	cacheDir, err := store.Locate(options.CacheDir)
	if err != nil {
		return nil, err
	}
	return &Session{step.NewSession(step.Options{CacheDir: cacheDir, Device: options.Device, Display: options.display(), Brief: true})}, nil
}

// Run runs the text of a spec, whose paths start from the working folder. It writes no results, though its rows are cached.
// watch, which may be nil, is given the text so far of an answer that is being generated.
func (s *Session) Run(ctx context.Context, text string, watch func(text string)) (*Run, error) {
	const name = "run.hcl"
	spec, err := engine.Load(ctx, graph.Request{Path: name, Sources: map[string][]byte{name: []byte(text)}, IsGenerated: true})
	if err != nil {
		return nil, err
	}
	s.shared.Watch = watch
	outputs, page, err := spec.Run(ctx, s.shared)
	if err != nil {
		return nil, spec.HideSecrets(err)
	}
	page.Outputs = nil
	run := &Run{Outputs: map[string]any{}, page: page}
	for _, output := range outputs {
		run.Outputs[output.Name] = output.Value
	}
	return run, nil
}

// Close releases the model and the device.
func (s *Session) Close() error {
	defer s.shared.Display.Close()
	return s.shared.Close()
}
