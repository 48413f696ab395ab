package engine

import (
	"context"

	"lmx/dsl/internal/graph"
)

// A Spec is an experiment that can be checked, planned and run.
type Spec struct{ *graph.Graph }

// Load reads a spec.
func Load(ctx context.Context, r graph.Request) (*Spec, error) {
	parsed, err := graph.Parse(r)
	if err != nil {
		return nil, err
	}
	s := &Spec{parsed}
	s.surveySecrets(ctx)
	return s, nil
}

// surveySecrets finds the credentials that can be known without building a step. It sees the whole spec,
// so a token stays hidden even if --target leaves out the one step that shows it to be one.
func (s *Spec) surveySecrets(ctx context.Context) {
	w := &walk{Spec: s, states: map[*graph.Node]*state{}, survey: true}
	for _, n := range s.Nodes {
		if w.followsFailure(n) {
			continue
		}
		st := &state{pending: true}
		var err error
		if st.value, err = w.evaluateCopies(ctx, n, st, nil, nil); err == nil { // the check reports any mistake
			w.states[n] = st
		}
	}
}
