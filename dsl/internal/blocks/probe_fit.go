package blocks

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/probe"
	"lmx/internal/store"
	"lmx/internal/table"
)

const probeVersion = "probe 1"

// fits is one candidate's probes as they are stored.
type fits struct {
	Folds []foldFit `json:"folds"`
	// Logits has each row's out-of-fold prediction, where its fold has a fit.
	Logits []float64 `json:"logits"`
}

type foldFit struct {
	Weights    *table.Tensor `json:"weights"` // nil if a class was missing
	Intercept  float64       `json:"intercept"`
	Validation *float64      `json:"validation_auroc"`
}

func (f *fits) tensors() (tensors []*table.Tensor) {
	for _, fold := range f.Folds {
		if fold.Weights != nil {
			tensors = append(tensors, fold.Weights)
		}
	}
	return tensors
}

func (p *prober) fitAll() error {
	labels := table.Map(p.targets, func(t foldTarget) []bool { return t.labels })
	work := step.Work{Bucket: store.KeyOf(probeVersion, p.options, p.split, labels), Unit: "layers"}
	contents := map[string]store.Key{}
	for _, c := range p.candidates {
		if _, ok := contents[c.feature]; !ok {
			contents[c.feature] = store.KeyOf(table.Map(c.tensors, func(t *table.Tensor) string { return t.Key }))
		}
		if c.head != nil {
			work.Unit = "heads"
		}
		work.Keys = append(work.Keys, store.KeyOf(contents[c.feature], c.vector))
	}
	work.Compute = func(items []int, put func(int, store.Record) error) error {
		group, ctx := errgroup.WithContext(p.Context)
		group.SetLimit(p.Session.Threads())
		var putting sync.Mutex
		for _, item := range items {
			group.Go(func() error {
				if err := ctx.Err(); err != nil {
					return err
				}
				c := p.candidates[item]
				record, err := p.fit(c, store.KeyOf(work.Bucket, work.Keys[item]))
				if err != nil {
					return fmt.Errorf("%s, layer %v: %w", c.feature, c.layer, err)
				}
				putting.Lock()
				defer putting.Unlock()
				return put(item, record)
			})
		}
		return group.Wait()
	}
	records, err := p.Fill(work)
	for i := 0; i < len(records) && err == nil; i++ {
		p.candidates[i].fits, err = step.Unpack(records[i], (*fits).tensors)
	}
	return err
}

func (p *prober) fit(c *candidate, identity store.Key) (store.Record, error) {
	vectors := make([][]float32, len(c.tensors))
	for row, t := range c.tensors {
		vectors[row] = t.Vector(c.vector)
	}
	features, err := probe.NewFeatures(vectors)
	if err != nil {
		return nil, err
	}
	// heldOut fits a probe without one fold of an assignment, and scores that fold.
	// The model is nil if the other folds lack a class.
	heldOut := func(assignment []int, fold int, labels []bool) (model *probe.Model, rows []int, logits []float64, err error) {
		train, rows := probe.Partition(assignment, fold)
		model, err = features.Fit(train, labels, p.options)
		if _, oneClass := errors.AsType[*probe.OneClassError](err); oneClass {
			return nil, nil, nil, nil
		}
		for i := 0; i < len(rows) && err == nil; i++ {
			logits = append(logits, model.Logit(vectors[rows[i]]))
		}
		return model, rows, logits, err
	}

	result := fits{Folds: make([]foldFit, len(p.targets)), Logits: make([]float64, len(vectors))}
	for fold, target := range p.targets {
		model, rows, logits, err := heldOut(p.split.Outer, fold, target.labels)
		if err != nil {
			return nil, err
		}
		if model == nil {
			continue
		}
		for i, row := range rows {
			result.Logits[row] = logits[i]
		}
		fit := &result.Folds[fold]
		fit.Weights, fit.Intercept = weightTensor(model, store.KeyOf(identity, fold)), model.Intercept

		var aurocs []float64
		for inner := range p.innerFolds {
			_, rows, logits, err := heldOut(p.split.Inner[fold], inner, target.labels)
			if err != nil {
				return nil, err
			}
			if auroc, undefined := metric.AUROC(logits, pick(target.labels, rows)); undefined == nil {
				aurocs = append(aurocs, auroc)
			}
		}
		if mean, undefined := metric.Mean(aurocs); undefined == nil {
			fit.Validation = &mean
		}
	}
	return step.Pack(result, result.tensors())
}

func weightTensor(model *probe.Model, identity store.Key) *table.Tensor {
	weights := make([]float32, len(model.Weights))
	for i, w := range model.Weights {
		weights[i] = float32(w)
	}
	return &table.Tensor{Key: identity.String(), Shape: []int{len(weights)}, Data: table.Float32Bytes(weights)}
}

func sigmoid(logit float64) float64 { return 1 / (1 + math.Exp(-logit)) }

func pick[T any](values []T, rows []int) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}
