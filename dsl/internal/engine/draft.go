package engine

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/graph"
	"lmx/dsl/internal/step"
)

// A Draft is what can be known of a spec that is being written.
type Draft struct {
	*graph.Graph
	Mistakes hcl.Diagnostics
	// Values has what a reference gives before the run, by its first two names. Its tables have their columns, but must not be read.
	Values map[string]map[string]cty.Value
}

// CheckDraft is Validate for an editor. It checks all that does not follow from a mistake, and fetches nothing and reads no weights.
func CheckDraft(ctx context.Context, r graph.Request, cacheDir string) (*Draft, error) {
	g, mistakes, isWhole := graph.ParseDraft(r)
	session := step.NewSession(step.Options{CacheDir: cacheDir, Offline: true})
	session.KeepSecret(g.Secrets)
	w := &walk{Spec: &Spec{g}, session: session, states: map[*graph.Node]*state{}}
	everything := &graph.Node{Module: g.Top}
	for _, n := range g.Nodes {
		if w.followsFailure(n) {
			continue
		}
		err := w.outline(ctx, n)
		switch {
		case err == nil && (n.Module == g.Top || n.Module.Caller == g.Top && n.Schema == graph.OutputSchema):
			everything.Needs = append(everything.Needs, n)
		case err != nil && isWhole:
			mistakes = append(mistakes, n.Diagnose(err)...)
		}
	}
	return &Draft{g, mistakes, w.namesSeen(everything, nil)}, errors.Join(ctx.Err(), session.Close())
}
