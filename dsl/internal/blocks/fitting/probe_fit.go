package fitting

import (
	"errors"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/internal/metric"
	"lmx/internal/probe"
	"lmx/internal/store"
	"lmx/internal/table"
)

const probeVersion = "probe 3"

// fits is one candidate's probes as they are stored.
type fits struct {
	Folds [][]foldFit `json:"folds"` // by fold, then class
	// Logits has each row's highest out-of-fold logit, and Classes whose that is: -1 if the fold has no fit.
	Logits  []float64 `json:"logits"`
	Classes []int     `json:"classes"`
}

type foldFit struct {
	Weights    *table.Tensor `json:"weights"` // nil if there is no fit
	Intercept  float64       `json:"intercept"`
	Validation probeScores   `json:"validation"`
	Test       probeScores   `json:"test"`
}

// probeScores are nil where they are undefined.
type probeScores struct {
	AUROC    *float64 `json:"auroc"`
	Accuracy *float64 `json:"accuracy"`
}

func (f *fits) tensors() (tensors []*table.Tensor) {
	for _, fit := range slices.Concat(f.Folds...) {
		if fit.Weights != nil {
			tensors = append(tensors, fit.Weights)
		}
	}
	return tensors
}

func (f foldFit) addTo(record map[string]any, features *table.Tensor) {
	if f.Weights == nil {
		return
	}
	f.Weights.Site, f.Weights.Model, f.Weights.ColumnAxis = features.Site, features.Model, features.ColumnAxis
	if f.Weights.Neurons = features.Neurons; features.Parts() == nil {
		f.Weights.Experts = features.Experts
	}
	record["weights"], record["intercept"] = f.Weights, f.Intercept
	for name, score := range map[string]*float64{
		"validation_auroc": f.Validation.AUROC, "validation_accuracy": f.Validation.Accuracy,
		"test_auroc": f.Test.AUROC, "test_accuracy": f.Test.Accuracy,
	} {
		if score != nil {
			record[name] = *score
		}
	}
}

// tally averages a probe's scores over the folds where they are defined.
type tally struct{ aurocs, accuracies []float64 }

func (t *tally) add(logits []float64, labels []bool) {
	if auroc, undefined := metric.AUROC(logits, labels); undefined == nil {
		t.aurocs = append(t.aurocs, auroc)
	}
	correct := make([]bool, len(logits))
	for i, logit := range logits {
		correct[i] = logit > 0 == labels[i]
	}
	if accuracy, undefined := metric.Accuracy(correct); undefined == nil {
		t.accuracies = append(t.accuracies, accuracy)
	}
}

func (t *tally) scores() (s probeScores) {
	if mean, undefined := metric.Mean(t.aurocs); undefined == nil {
		s.AUROC = &mean
	}
	if mean, undefined := metric.Mean(t.accuracies); undefined == nil {
		s.Accuracy = &mean
	}
	return s
}

func (p *prober) fit(c *candidate, identity store.Key) (*fits, error) {
	vectors, err := c.vectors()
	if err != nil {
		return nil, err
	}
	features, err := probe.NewFeatures(vectors)
	if err != nil {
		return nil, err
	}
	// heldOut fits each class without one fold of an assignment, and scores that fold.
	// It passes over a class that the other folds lack.
	heldOut := func(assignment []int, fold int, targets []foldTarget, use func(class int, model *probe.Model, rows []int, logits []float64)) error {
		train, rows := probe.Partition(assignment, fold)
		training := features.Training(train, len(targets), p.options)
		defer training.Close()
		for class, target := range targets {
			if target.skipped {
				continue
			}
			model, err := training.Fit(target.labels)
			if _, oneClass := errors.AsType[*probe.OneClassError](err); oneClass {
				continue
			}
			if err != nil {
				return err
			}
			logits := make([]float64, len(rows))
			for i, row := range rows {
				logits[i] = model.Logit(vectors[row])
			}
			use(class, model, rows, logits)
		}
		return nil
	}

	result := &fits{Logits: make([]float64, len(vectors)), Classes: slices.Repeat([]int{-1}, len(vectors))}
	for fold, targets := range c.cohort.targets {
		byClass, validations := make([]foldFit, len(targets)), make([]tally, len(targets))
		err := heldOut(c.cohort.split.Outer, fold, targets, func(class int, model *probe.Model, rows []int, logits []float64) {
			var test tally
			test.add(logits, tabular.Pick(targets[class].labels, rows))
			byClass[class] = foldFit{Weights: vectorTensor(model.Weights, identity, fold, class), Intercept: model.Intercept, Test: test.scores()}
			for i, row := range rows {
				if result.Classes[row] < 0 || logits[i] > result.Logits[row] {
					result.Logits[row], result.Classes[row] = logits[i], class
				}
			}
		})
		for inner := 0; inner < p.innerFolds && err == nil; inner++ {
			err = heldOut(c.cohort.split.Inner[fold], inner, targets, func(class int, _ *probe.Model, rows []int, logits []float64) {
				validations[class].add(logits, tabular.Pick(targets[class].labels, rows))
			})
		}
		if err != nil {
			return nil, err
		}
		for class := range byClass {
			byClass[class].Validation = validations[class].scores()
		}
		result.Folds = append(result.Folds, byClass)
	}
	return result, nil
}
