package fitting

import (
	"errors"
	"fmt"
	"slices"

	"lmx/dsl/internal/blocks/datasets"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/probe"
	"lmx/internal/spread"
	"lmx/internal/store"
	"lmx/internal/table"
)

const distanceVersion = "distance 1"

var distanceFields = []table.Field{
	tabular.Field("mahalanobis", table.Float, "The distance; null, with a warning, if the training rows are too few or all alike."),
}

var DistanceBlock = &step.Schema{
	Type:  "distance",
	Named: true,
	Doc: "Measures how far each row's activations lie from the mean of those that train its fold, as a Mahalanobis distance. " +
		"The covariance is Ledoit and Wolf's, so there may be fewer rows than dimensions.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "split", Type: datasets.SplitType, Required: true, Doc: "The folds: two or more."},
		{Name: "features", Type: lang.Activations, PerRow: true, Required: true, Doc: "A capture of one token, at one layer and head."},
		{Name: "reference", Type: lang.Bool, PerRow: true, Doc: "Which training rows to measure from, such as the right answers. By default, all."},
	},
	Yields: []step.Yield{{Doc: "Adds a column with:", Fields: distanceFields}},
	Costly: true,
	Build:  buildDistance,
}

func buildDistance(a *step.Args) (step.Result, error) {
	over, columnType := tabular.Input(a), table.RecordOf(distanceFields...)
	s := newStudy(a, over)
	s.features, s.target = []*lang.RowExpr{a.Row("features", s.over)}, a.Row("reference", s.over)
	if s.folds != nil && s.folds.Count == 1 {
		a.Errorf("split", "Invalid split", "With one fold, no row is held out to be measured.")
	}
	if !a.Ready() || over.Len() == 0 {
		return tabular.Extended(a, over, columnType, nil), nil
	}
	c, reference, err := s.readReference(a)
	if err != nil {
		return step.Result{}, err
	}
	found, err := fillCandidates(a, s, []any{distanceVersion, reference}, func(*[]any) []*table.Tensor { return nil }, func(only *candidate, _ store.Key) (*[]any, error) {
		return distances(only, reference)
	})
	if err != nil {
		return step.Result{}, err
	}
	values, folds, missing := make([]any, over.Len()), make([]string, over.Len()), 0
	for row, distance := range *found[c.candidates[0]] {
		folds[s.order[row]] = fmt.Sprint(a.Address, " ", c.split.Outer[row])
		if values[s.order[row]] = map[string]any{"mahalanobis": distance}; distance == nil {
			missing++
		}
	}
	if missing > 0 {
		a.Session.Display.Printf("Warning: %s: %d of %d distances are null: %v", a.Address, missing, len(values), spread.ErrSingular)
	}
	return tabular.WithFitted(a, tabular.Extended(a, over, columnType, values), folds, "mahalanobis"), nil
}

func (s *study) readReference(a *step.Args) (c *cohort, reference []any, err error) {
	c = &cohort{rows: s.over.Rows()}
	s.cohorts = []*cohort{c}
	if c.split, err = s.folds.Of(a, s.over); err == nil {
		err = s.readFeature(s.features[0])
	}
	if err == nil && len(c.candidates) > 1 {
		err = lang.Errorf(a.Range("features"), "Not one layer", "These have %d layers or heads. Capture one.", len(c.candidates))
	}
	if err == nil {
		reference, err = tabular.PresentOrNil(s.target, s.over)
	}
	return c, reference, err
}

func distances(c *candidate, reference []any) (*[]any, error) {
	vectors, err := c.vectors()
	if err != nil {
		return nil, err
	}
	all := make([]any, len(vectors))
	for fold := range c.cohort.split.Inner {
		train, test := probe.Partition(c.cohort.split.Outer, fold)
		train = slices.DeleteFunc(train, func(row int) bool { return reference[row] == false })
		found, err := spread.Mahalanobis(tabular.Pick(vectors, train), tabular.Pick(vectors, test))
		if err != nil && !errors.Is(err, spread.ErrSingular) {
			return nil, err
		}
		for i, distance := range found {
			all[test[i]] = table.Number(distance)
		}
	}
	return &all, nil
}
