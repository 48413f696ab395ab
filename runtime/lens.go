package runtime

import (
	"errors"
	"fmt"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// A Reading is the next-token distribution that one vector of activations gives on its own.
type Reading struct {
	LogProbs []float32 // of the targets
	Top      []Candidate
}

// Lens is the logit lens: it applies the final norm and the head to activations captured at a site
// of the decoder. Those from Head and MLPHidden first go through their layer's output projection,
// and through the norm that Gemma-2 and OLMo-2 have after it.
// It returns a Reading for each token, layer and head, in the order of the activations' values.
func (m *Model) Lens(site Site, captured Activations, targets []int32, top int) ([]Reading, error) {
	if site == AttentionWeights {
		return nil, errors.New("attention weights are not a state, so the logit lens cannot read them")
	}
	// The activations must be what an edit of the same place could put back.
	edit := Edit{Site: site, Heads: captured.Heads, Action: Replace, From: &captured}
	if hooks.Site(site).Layered() {
		edit.Layers = captured.Layers
	}
	if err := errors.Join(m.needs(nn.Generation, "be read by a logit lens"), m.checkTop(top)); err != nil {
		return nil, err
	}
	placed, err := edit.where().place(m.net)
	if err == nil {
		err = edit.check(placed)
	}
	if err != nil {
		return nil, err
	}
	if len(placed.Layers) != len(captured.Layers) || len(placed.Heads) != len(captured.Heads) {
		return nil, fmt.Errorf("activations of shape %v are not those of the site %q", captured.Shape, site)
	}
	if i := indexOutside(targets, m.net.Outputs()); i >= 0 {
		return nil, fmt.Errorf("the token id %d is outside the vocabulary", targets[i])
	}
	captured.Layers, captured.Heads = placed.Layers, placed.Heads

	results, err := m.runner.Lens(hooks.Site(site), hooks.Result(captured), targets, top)
	readings := make([]Reading, len(results))
	for i, result := range results {
		readings[i] = Reading{result.LogProbs, candidates(result.Top)}
	}
	return readings, err
}
