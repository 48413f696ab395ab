package scheduler

import (
	"cmp"
	"slices"

	"lmx/runtime/internal/hooks"
)

// planEntries finds sweeps: scorings of the same tokens whose edits differ only from some layer
// up. Each sweep gets a base, which runs once with the edits that all share and saves its states.
// The others then enter at their first edited layer and token. It returns the bases.
func (r *Runner) planEntries(wave []*scoring) (bases []*scoring) {
	if r.model.Encoder != nil {
		return nil
	}
	// An edit of the embedding leaves no layer to reuse, so it is as good as other tokens.
	compare := func(a, b *scoring) int {
		return cmp.Or(slices.Compare(a.Tokens, b.Tokens), slices.CompareFunc(a.embeddingEdits(), b.embeddingEdits(), compareEdits))
	}
	slices.SortStableFunc(wave, compare)
	for _, sweep := range runs(wave, func(a, b *scoring) bool { return compare(a, b) == 0 }) {
		if base := r.planSweep(sweep); base != nil {
			bases = append(bases, base)
		}
	}
	return bases
}

// runs cuts a list wherever two neighbours are not alike.
func runs[E any](list []E, alike func(a, b E) bool) (runs [][]E) {
	for len(list) > 0 {
		end := 1
		for end < len(list) && alike(list[0], list[end]) {
			end++
		}
		runs, list = append(runs, list[:end]), list[end:]
	}
	return runs
}

// A placedEdit is an edit's effect and the tokens that it covers.
type placedEdit struct {
	digest     hooks.Digest
	first, end int
}

func compareEdits(a, b placedEdit) int {
	return cmp.Or(slices.Compare(a.digest[:], b.digest[:]), a.first-b.first, cmp.Compare(a.end, b.end))
}

func (s *scoring) placed(i int) placedEdit {
	return placedEdit{s.digests[i], s.Edits[i].First, s.Edits[i].End}
}

func (s *scoring) embeddingEdits() (edits []placedEdit) {
	for i := 0; i < len(s.Edits) && s.Edits[i].Depth(1) < 0; i++ {
		edits = append(edits, s.placed(i))
	}
	return edits
}

// planSweep returns nil if a base would cost more than it saves.
func (r *Runner) planSweep(sweep []*scoring) *scoring {
	first, layers := sweep[0], len(r.model.Decoder.Blocks)
	common := len(first.Edits)
	for _, s := range sweep {
		same := 0
		for same < min(common, len(s.Edits)) && s.placed(same) == first.placed(same) {
			same++
		}
		common = same
	}

	var entering []*scoring
	saved, from, end := 0, len(first.Tokens), 0
	baseIsAsked := false
	for _, s := range sweep {
		if len(s.Edits) == common {
			baseIsAsked = true
		} else if s.layer, s.from = s.firstChange(common, layers); s.layer > 0 {
			entering = append(entering, s)
			saved, from, end = saved+s.layer*(len(s.keys)-s.from), min(from, s.from), max(end, len(s.keys))
		}
	}
	if len(entering) == 0 || !baseIsAsked && saved <= layers*(end-from) {
		for _, s := range entering {
			s.layer, s.from = 0, 0
		}
		return nil
	}

	states := hooks.Capture{Site: hooks.Residual, Width: r.model.Decoder.Width(), First: from, End: end}
	for _, s := range entering {
		states.Layers = append(states.Layers, s.layer-1)
	}
	slices.Sort(states.Layers)
	states.Layers = slices.Compact(states.Layers)
	base := r.newScoring(ScoreRequest{Tokens: first.Tokens, Prompt: len(first.Tokens), Edits: first.Edits[:common], Captures: []hooks.Capture{states}})
	base.keep, base.finish = true, func() error { return nil }
	for _, s := range entering {
		s.base = base
	}
	return base
}

// firstChange is the lowest layer and the first position that a scoring must compute for itself,
// given that its first edits are its base's. It is (0, 0) if no layer can be skipped.
func (s *scoring) firstChange(common, layers int) (layer, from int) {
	layer, from = s.Edits[common].Depth(layers), min(s.Prompt, len(s.keys))-1
	for _, e := range s.Edits[common:] {
		from = min(from, e.First)
	}
	for _, f := range hooks.Formulas(s.Edits, s.Captures) {
		layer = min(layer, f.LowestRead(layers))
	}
	for _, c := range s.Captures {
		layer, from = min(layer, c.Lowest(layers)), min(from, c.First)
	}
	if layer <= 0 {
		return 0, 0
	}
	return layer, from
}

// appendStates appends the input of the scoring's first layer at some positions.
func (s *scoring) appendStates(states []float32, start, end int) []float32 {
	saved := &s.base.Captures[0]
	slot, _ := slices.BinarySearch(saved.Layers, s.layer-1)
	for _, token := range s.base.seen[0][start-saved.First : end-saved.First] {
		states = append(states, token.Values[slot*saved.Width:][:saved.Width]...)
	}
	return states
}

// planExit returns the first layer that none of the scorings needs, or 0 if they need the final states.
// Their pages are offered to no later call, so it does no harm that those lack the upper layers.
func (r *Runner) planExit(wave []*scoring) (exit int) {
	layers := len(r.model.Decoder.Blocks)
	need := func(c *hooks.Capture) {
		exit = max(exit, 1, hooks.Point{Site: c.Site, Layer: slices.Max(c.Layers)}.Depth(layers)+1)
	}
	for _, s := range wave {
		if s.asked() > 0 {
			return 0
		}
		for i := range s.Captures {
			need(&s.Captures[i])
		}
		for _, f := range hooks.Formulas(nil, s.Captures) {
			for i := range f.Reads {
				need(&f.Reads[i].Capture)
			}
		}
	}
	return exit % layers
}
