package fitting

import (
	"slices"

	"lmx/internal/metric"
	"lmx/internal/probe"
	"lmx/internal/table"
)

// sameMerit is the most that rounding can set two equal means apart.
const sameMerit = 1e-12

// merit is the validation score that ranks a probe, if it has one.
func (p *prober) merit(c *candidate, fold, class int) *float64 {
	validation := p.fits[c].Folds[fold][class].Validation
	if p.String("rank_by") == "accuracy" {
		return validation.Accuracy
	}
	return validation.AUROC
}

// bestOver returns the candidate with the best mean merit over some folds and all classes: the
// first of equals, or nil if none has any. With concatenate it is a new one, for a run of layers.
func (p *prober) bestOver(c *cohort, folds ...int) (best *candidate) {
	merits := make([][]float64, len(c.candidates))
	for i, candidate := range c.candidates {
		for _, fold := range folds {
			for class := range c.classes {
				if merit := p.merit(candidate, fold, class); merit != nil {
					merits[i] = append(merits[i], *merit)
				}
			}
		}
	}
	// A run twice the least length is no better than one of its halves.
	least, highest := max(p.Int("concatenate"), 1), -1.0
	for first, candidate := range c.candidates {
		for end := first + least; end < first+2*least && end <= len(merits) && c.candidates[end-1].feature == candidate.feature; end++ {
			if mean, undefined := metric.Mean(slices.Concat(merits[first:end]...)); undefined == nil && mean > highest+sameMerit {
				best, highest = c.run(first, end), mean
			}
		}
	}
	return best
}

// run returns the candidate that joins those from first up to end.
func (c *cohort) run(first, end int) *candidate {
	if end == first+1 {
		return c.candidates[first]
	}
	joined := *c.candidates[first]
	joined.further = end - first - 1
	return &joined
}

// choose finds each fold's best probe, and fits it if it joins several layers.
func (p *prober) choose(c *cohort) error {
	best := make([]*candidate, len(c.targets))
	for fold := range best {
		if best[fold] = p.bestOver(c, fold); best[fold] != nil && p.fits[best[fold]] == nil {
			var err error
			if p.fits[best[fold]], err = p.refit(*c, *best[fold], p.innerFolds); err != nil {
				return err
			}
		}
	}
	if fold := slices.Index(best, nil); fold >= 0 {
		p.Session.Display.Printf("Warning: %s: some folds have too few rows of one class to choose a probe: fold %d trains on %d true and %d false",
			p.Address, fold, c.targets[fold][0].positives, c.targets[fold][0].negatives)
	}
	p.best[c] = best
	return nil
}

// refit fits one candidate to each of a cohort's folds. It validates only if the fit needs that.
func (p *prober) refit(c cohort, only candidate, innerFolds int) (*fits, error) {
	if !p.needValidation() {
		innerFolds = 0
	}
	only.cohort, c.candidates = &c, []*candidate{&only}
	single := &prober{Args: p.Args, study: &study{cohorts: []*cohort{&c}, innerFolds: innerFolds, quiet: true}, fitSettings: p.fitSettings}
	results, err := fillCandidates(p.Args, single.study, p.key(), (*fits).tensors, single.fit)
	return results[&only], err
}

// A readout is one fitted probe of a bool or a number.
type readout struct {
	*candidate
	fold   any // the one held out, or nil
	fit    foldFit
	target foldTarget
}

// foldReadout returns the best probe of one fold, or nil.
func (p *prober) foldReadout(fold int) *readout {
	c := p.cohorts[0]
	best := p.best[c][fold]
	if best == nil || p.fits[best].Folds[fold][0].Weights == nil {
		return nil
	}
	return &readout{best, int64(fold), p.fits[best].Folds[fold][0], c.targets[fold][0]}
}

// finalReadout fits all the rows, where validation was best over all folds. It is nil if no probe could be validated.
func (p *prober) finalReadout() (*readout, error) {
	if len(p.cohorts) == 0 {
		return nil, nil
	}
	c := *p.cohorts[0]
	folds := make([]int, len(c.targets))
	for fold := range folds {
		folds[fold] = fold
	}
	best := p.bestOver(&c, folds...)
	if best == nil {
		return nil, nil
	}
	// The folds that tested the others choose its penalty and calibrate it.
	inner, innerFolds := c.split.Outer, len(folds)
	if len(folds) == 1 {
		inner, innerFolds = c.split.Inner[0], p.innerFolds
	}
	c.split, c.targets = &probe.Split{Outer: slices.Repeat([]int{1}, len(c.rows)), Inner: [][]int{inner}}, nil
	if err := c.readLabels(p.Args, c.values); err != nil {
		return nil, err
	}
	fitted, err := p.refit(c, *best, innerFolds)
	if err != nil || fitted.Folds[0][0].Weights == nil {
		return nil, err
	}
	return &readout{best, nil, fitted.Folds[0][0], c.targets[0][0]}, nil
}

// isSingle reports whether the block is one probe for each fold, as saving and predicting need.
func (p *prober) isSingle() bool {
	return len(p.by) == 0 && (p.target == nil || p.target.Type.Kind != table.String) &&
		!slices.ContainsFunc(p.cohorts, func(c *cohort) bool { return c.classes[0] != nil })
}
