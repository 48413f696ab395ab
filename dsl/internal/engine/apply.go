package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

// Output is the value of an output block, in the types of encoding/json.
type Output struct {
	Name        string
	Description string
	Value       any
}

// Apply checks the spec, runs it, and writes its results to outDir.
func (s *Spec) Apply(ctx context.Context, outDir string, options step.Options) (_ []Output, err error) {
	started := time.Now()
	session := step.NewSession(options)
	defer func() { err = errors.Join(err, session.Close()) }()

	w, err := s.check(ctx, session)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(outDir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	var outputs []Output
	for _, n := range w.nodes {
		if st := w.states[n]; n.schema == outputSchema {
			value, _ := lang.FromCty(st.value) // checked when it was evaluated
			outputs = append(outputs, Output{n.name, st.description, value})
		}
	}
	if err := w.write(outDir, outputs, started); err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	return outputs, nil
}
