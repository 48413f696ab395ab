package fitting

import (
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/direction"
	"lmx/internal/probe"
	"lmx/internal/store"
	"lmx/internal/table"
)

const directionVersion = "direction 1"

// finder is a direction block with its data.
type finder struct {
	*step.Args
	*study
	probe *prober // nil if the block has data of its own

	kind, scale string
	components  int
	seed        uint64
}

// found is one candidate's directions as they are stored.
type found struct {
	// Folds is by fold, then class, then component. A class that lacks rows has no components.
	Folds [][][]foundVector `json:"folds"`
}

type foundVector struct {
	Vector    *table.Tensor `json:"vector"`
	Explained float64       `json:"explained"`
}

func (f *found) tensors() (tensors []*table.Tensor) {
	for _, v := range slices.Concat(slices.Concat(f.Folds...)...) {
		tensors = append(tensors, v.Vector)
	}
	return tensors
}

func (f *finder) findAll() (ids []string, records []map[string]any, err error) {
	f.kind, f.scale, f.components = f.String("kind"), f.String("scale"), f.Int("components")
	settings := []any{directionVersion, f.kind, f.scale, f.components}
	switch f.kind {
	case "random":
		f.seed = f.Stream()
		settings = append(settings, f.seed, table.Map(f.features, func(e *lang.RowExpr) string { return e.Name }))
	case "probe":
		settings = append(settings, f.probe.key()...)
	}
	results, err := fillCandidates(f.Args, f.study, settings, (*found).tensors, f.find)
	if err != nil {
		return nil, nil, err
	}

	var lacking []map[string]any
	for _, c := range f.cohorts {
		for fold, targets := range c.targets {
			for class, t := range targets {
				for _, e := range f.features {
					candidates := slices.DeleteFunc(slices.Clone(c.candidates), func(c *candidate) bool { return c.name != e.Name })
					for component := range f.components {
						record := c.record(int64(fold), class)
						if record["feature"], record["component"] = e.Name, int64(component); f.unsplit {
							record["fold"] = nil
						}
						ids, records = append(ids, table.ContentID(record)), append(records, record)
						record["positives"], record["negatives"] = int64(t.positives), int64(t.negatives)
						if f.feasible(t) {
							f.stack(record, candidates, func(c *candidate) foundVector { return results[c].Folds[fold][class][component] })
						} else if !t.skipped {
							lacking = append(lacking, record)
						}
					}
				}
			}
		}
	}
	if len(lacking) > 0 {
		f.Session.Display.Printf("Warning: %s: %d of %d vectors are null for want of rows, such as one with %d true and %d false",
			f.Address, len(lacking), len(records), lacking[0]["positives"], lacking[0]["negatives"])
	}
	return ids, records, nil
}

// stack joins the vectors of a feature's layers and heads.
func (f *finder) stack(record map[string]any, candidates []*candidate, of func(*candidate) foundVector) {
	data := make([]byte, 0, len(candidates[0].tensors[0].Data))
	for _, c := range candidates {
		data = append(data, of(c).Vector.Data...)
	}
	like := *candidates[0].tensors[0]
	if slices.ContainsFunc(candidates[0].tensors, func(t *table.Tensor) bool { return !slices.Equal(t.Attended, like.Attended) }) {
		like.Attended = slices.Repeat([]int{-1}, like.Shape[len(like.Shape)-1])
	}
	if record["vector"] = directionTensor(&like, data); f.kind == "pca" {
		record["explained_variance"] = table.Map(candidates, func(c *candidate) float64 { return of(c).Explained })
	}
}

func (f *finder) feasible(t foldTarget) bool {
	contrasts := f.kind == "probe" || f.kind == "mass_mean"
	return !t.skipped && t.positives > 0 && (t.negatives > 0 || !contrasts)
}

func (f *finder) find(c *candidate, identity store.Key) (*found, error) {
	vectors, err := c.vectors()
	if err != nil {
		return nil, err
	}
	result := &found{}
	for fold, targets := range c.cohort.targets {
		train, _ := probe.Partition(c.cohort.split.Outer, fold)
		rows, byClass, length := tabular.Pick(vectors, train), make([][]foundVector, len(targets)), 1.0
		if f.scale == "mean_norm" && len(rows) > 0 {
			length = direction.MeanNorm(rows)
		}
		for class, t := range targets {
			if !f.feasible(t) {
				continue
			}
			components, err := f.raw(c, fold, class, rows, tabular.Pick(t.labels, train))
			if err != nil {
				return nil, err
			}
			for i, component := range components {
				if f.scale == "std" {
					length = direction.Spread(rows, component.Axis)
				}
				if f.scale != "raw" {
					direction.Resize(component.Axis, length)
				}
				byClass[class] = append(byClass[class], foundVector{vectorTensor(component.Axis, identity, fold, class, i), component.Explained})
			}
		}
		result.Folds = append(result.Folds, byClass)
	}
	return result, nil
}

// raw finds directions from a fold's training rows and their labels.
func (f *finder) raw(c *candidate, fold, class int, rows [][]float32, labels []bool) ([]direction.Component, error) {
	byLabel := map[bool][][]float32{}
	for i, row := range rows {
		byLabel[labels[i]] = append(byLabel[labels[i]], row)
	}
	components := make([]direction.Component, f.components)
	switch f.kind {
	case "pca":
		return direction.PCA(byLabel[true], f.components)
	case "mean":
		components[0].Axis = direction.Mean(byLabel[true])
	case "mass_mean":
		components[0].Axis = direction.MassMean(byLabel[true], byLabel[false])
	case "random":
		for i := range components {
			seed := store.KeyOf(f.seed, c.cohort.record(fold, class), c.name, c.layer, c.head, i)
			components[i].Axis = direction.Random(len(rows[0]), seed.Uint64())
		}
	case "probe":
		first, options := f.probe.fits[c].Folds[fold][class], f.probe.options
		components[0].Axis, options.C = widened(first.Weights.Vector(0)), f.probe.penaltyOf(first)
		for i := 1; i < len(components); i++ {
			rows = direction.Without(rows, components[i-1].Axis)
			features, err := probe.NewFeatures(rows)
			if err != nil {
				return nil, err
			}
			model, err := features.Fit(features.All(), labels, options)
			if err != nil {
				return nil, err
			}
			// Standardised weights may still point along earlier components, where the rows have nothing left.
			components[i].Axis = model.Weights
			for _, earlier := range components[:i] {
				direction.Orthogonalize(model.Weights, earlier.Axis)
			}
		}
	}
	return components, nil
}
