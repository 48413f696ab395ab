package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/report"

	"lmx/dsl/internal/graph"
)

// Output is the value of an output block, in the types of encoding/json.
type Output struct {
	Name        string
	Description string
	Value       any
}

// Apply checks the spec, runs it, and writes its results to outDir. If only a check fails, there are outputs too.
func (s *Spec) Apply(ctx context.Context, outDir string, options step.Options, slurm *Slurm) (_ []Output, err error) {
	started := time.Now()
	session := step.NewSession(options)
	defer func() { err = errors.Join(err, session.Close()) }()

	w, err := s.check(ctx, session)
	if err != nil {
		return nil, err
	}
	// A folder that cannot take the results is refused before they are computed. Other runs may use it meanwhile.
	folder, err := w.openFolder(ctx, outDir)
	if err == nil {
		err = folder.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	if slurm != nil {
		w.cluster = &cluster{Slurm: *slurm}
		w.cluster.configure(w)
		session.CacheOnly, session.Elsewhere = true, w.cluster.device
	}
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	outputs := w.outputs()
	w.hideInResults()
	if err := w.write(ctx, outDir, outputs, started); err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	return outputs, w.failedChecks()
}

// Run is Apply in a session that outlasts it. It writes nothing but the cache, and returns the report.
func (s *Spec) Run(ctx context.Context, session *step.Session) ([]Output, *report.Page, error) {
	started := time.Now()
	session.Datasets = nil
	clear(session.Recipes)
	w, err := s.check(ctx, session)
	if err == nil {
		err = w.run(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	outputs := w.outputs()
	return outputs, w.page(w.manifest(started), outputs), w.failedChecks()
}

func (w *walk) outputs() (outputs []Output) {
	for _, n := range w.Nodes {
		if n.IsResult() {
			outputs = append(outputs, w.shownOutput(n))
		}
	}
	return outputs
}

func (w *walk) failedChecks() error {
	var diags hcl.Diagnostics
	for _, one := range w.checks() {
		if v := one.result.Verdict; !v.Passed {
			diags = append(diags, lang.Errorf(v.At, one.address+" failed", "%s", cmp.Or(strings.TrimSpace(v.Message), "The condition is false."))...)
		}
	}
	if diags == nil {
		return nil
	}
	return &graph.SourceError{Text: w.Render(diags), Cause: graph.ErrCheck}
}

func (w *walk) checks() (checks []*instance) {
	for _, n := range w.Nodes {
		for _, one := range w.states[n].instances {
			if one.result.Verdict != nil {
				checks = append(checks, one)
			}
		}
	}
	return checks
}
