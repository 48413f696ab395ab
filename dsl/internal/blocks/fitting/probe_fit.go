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
	Penalty    int           `json:"penalty,omitempty"` // its place among those of the settings
	// Calibration is what the weights and the intercept have been rescaled by, if anything.
	Calibration *probe.Calibration `json:"calibration,omitempty"`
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

func (f foldFit) addTo(record map[string]any, features *table.Tensor, settings fitSettings) {
	if f.Weights == nil {
		return
	}
	f.Weights.Site, f.Weights.Model, f.Weights.ColumnAxis = features.Site, features.Model, features.ColumnAxis
	if f.Weights.Neurons = features.Neurons; features.Parts() == nil {
		f.Weights.Experts = features.Experts
	}
	record["weights"], record["intercept"], record["c"] = f.Weights, f.Intercept, settings.penaltyOf(f)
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

// fitSettings say how each probe is fitted.
type fitSettings struct {
	options   probe.Options
	penalties []float64 // the values of C to choose among, in ascending order
	calibrate bool
}

// needValidation reports whether a fit depends on its inner folds, and is not only scored by them.
func (s fitSettings) needValidation() bool { return len(s.penalties) > 1 || s.calibrate }

func (s fitSettings) key() []any {
	if s.needValidation() {
		return []any{probeVersion, s.options, s.penalties, s.calibrate}
	}
	return []any{probeVersion, s.options}
}

// penaltyOf returns the C of a fit.
func (s fitSettings) penaltyOf(f foldFit) float64 { return s.penalties[f.Penalty] }

// A trial is what one class's probes of one penalty gave for the validation rows of a fold.
type trial struct {
	tally
	logits []float64
	labels []bool
}

// bestTrial returns the place of the least log loss. Of equals, or with no validation, the strongest penalty wins.
func bestTrial(trials []trial) (best int) {
	for i, t := range trials {
		if len(t.logits) > 0 && probe.LogLoss(t.logits, t.labels) < probe.LogLoss(trials[best].logits, trials[best].labels) {
			best = i
		}
	}
	return best
}

// A candidateFitter fits one candidate's probes.
type candidateFitter struct {
	fitSettings
	vectors  [][]float32
	features *probe.Features
}

// heldOut fits each class at its penalties without one fold of an assignment. It passes over a class that the other folds lack.
func (f *candidateFitter) heldOut(assignment []int, fold int, targets []foldTarget, penalties func(class int) []float64,
	use func(class, nth int, model *probe.Model, rows []int) error) error {
	train, rows := probe.Partition(assignment, fold)
	training := f.features.Training(train, len(targets)*len(penalties(0)), f.options)
	defer training.Close()
	for class, target := range targets {
		for nth, c := range penalties(class) {
			if target.skipped {
				break
			}
			model, err := training.FitAt(target.labels, c)
			if _, oneClass := errors.AsType[*probe.OneClassError](err); oneClass {
				break
			} else if err == nil {
				err = use(class, nth, model, rows)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *candidateFitter) logits(model *probe.Model, rows []int) []float64 {
	logits := make([]float64, len(rows))
	for i, row := range rows {
		logits[i] = model.Logit(f.vectors[row])
	}
	return logits
}

// validate tries every penalty on some inner folds, and returns each class's best trial, and its place among the penalties.
func (f *candidateFitter) validate(inner []int, folds int, targets []foldTarget) (best []trial, places []int, err error) {
	trials := make([][]trial, len(targets))
	for class := range trials {
		trials[class] = make([]trial, len(f.penalties))
	}
	for fold := 0; fold < folds && err == nil; fold++ {
		err = f.heldOut(inner, fold, targets, func(int) []float64 { return f.penalties }, func(class, nth int, model *probe.Model, rows []int) error {
			t, logits, labels := &trials[class][nth], f.logits(model, rows), tabular.Pick(targets[class].labels, rows)
			t.add(logits, labels)
			t.logits, t.labels = append(t.logits, logits...), append(t.labels, labels...)
			return nil
		})
	}
	for _, ofClass := range trials {
		place := bestTrial(ofClass)
		best, places = append(best, ofClass[place]), append(places, place)
	}
	return best, places, err
}

// calibrated rescales a model by its trial. It returns nil if that is not asked for, or if the trial lacks a class.
func (f *candidateFitter) calibrated(model *probe.Model, t trial) (*probe.Calibration, error) {
	if !f.calibrate {
		return nil, nil
	}
	calibration, err := probe.Calibrate(t.logits, t.labels)
	if _, oneClass := errors.AsType[*probe.OneClassError](err); oneClass {
		return nil, nil
	}
	calibration.Apply(model)
	return &calibration, err
}

func (p *prober) fit(c *candidate, identity store.Key) (_ *fits, err error) {
	f := &candidateFitter{fitSettings: p.fitSettings}
	if f.vectors, err = c.vectors(); err != nil {
		return nil, err
	}
	if f.features, err = probe.NewFeatures(f.vectors); err != nil {
		return nil, err
	}
	result := &fits{Logits: make([]float64, len(f.vectors)), Classes: slices.Repeat([]int{-1}, len(f.vectors))}
	for fold, targets := range c.cohort.targets {
		trials, places, err := f.validate(c.cohort.split.Inner[fold], p.innerFolds, targets)
		if err != nil {
			return nil, err
		}
		byClass := make([]foldFit, len(targets))
		for class := range byClass {
			byClass[class] = foldFit{Penalty: places[class], Validation: trials[class].scores()}
		}
		chosen := func(class int) []float64 { return f.penalties[places[class]:][:1] }
		err = f.heldOut(c.cohort.split.Outer, fold, targets, chosen, func(class, _ int, model *probe.Model, rows []int) (err error) {
			fit := &byClass[class]
			if fit.Calibration, err = f.calibrated(model, trials[class]); err != nil {
				return err
			}
			var test tally
			logits := f.logits(model, rows)
			test.add(logits, tabular.Pick(targets[class].labels, rows))
			fit.Weights, fit.Intercept, fit.Test = vectorTensor(model.Weights, identity, fold, class), model.Intercept, test.scores()
			for i, row := range rows {
				if result.Classes[row] < 0 || logits[i] > result.Logits[row] {
					result.Logits[row], result.Classes[row] = logits[i], class
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		result.Folds = append(result.Folds, byClass)
	}
	return result, nil
}
