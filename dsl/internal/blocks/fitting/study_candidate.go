package fitting

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

// feature is a capture of one token for each row of a cohort.
type feature struct {
	name    string
	tensors []*table.Tensor
	content store.Key
}

// candidate is one layer's, head's or expert's vector in each of a feature's tensors.
type candidate struct {
	*feature
	cohort      *cohort
	layer, head any
	vector      int
	further     int // how many of the following layers are joined to it
}

func (s *study) readFeature(e *lang.RowExpr) error {
	values, err := e.Present()
	if err != nil {
		return err
	}
	for _, c := range s.cohorts {
		f := &feature{name: e.Name, tensors: step.Items[*table.Tensor](tabular.Pick(values, c.rows))}
		for i, t := range f.tensors {
			f.tensors[i] = t.WithLayers()
		}
		first := f.tensors[0]
		describe := func(i int) string { return lang.DescribeRow(s.over, c.rows[i]) }
		for i, t := range f.tensors {
			switch {
			case len(t.Shape) < 3 || t.Shape[0] != 1:
				return lang.Errorf(e.Range(), "Not one token",
					"This reads one token of each row, and %s has %d. Capture a single token, such as last_prompt.", describe(i), len(t.Tokens))
			case len(t.Data) == 0:
				return lang.Errorf(e.Range(), "No features", "The capture of %s has none of its attended tokens.", describe(i))
			case !slices.Equal(t.Shape, first.Shape):
				return lang.Errorf(e.Range(), "Features differ in shape", "The shape is %v for %s, and %v for %s.", first.Shape, describe(0), t.Shape, describe(i))
			case !t.IsLike(first):
				return lang.Errorf(e.Range(), "Features differ in origin",
					"Those of %s and of %s come from different models, sites, layers, heads, experts or neurons. Keep them apart with \"by\".", describe(0), describe(i))
			}
		}
		f.content = store.KeyOf(table.Map(f.tensors, func(t *table.Tensor) string { return t.Key }))
		heads := []any{nil}
		if first.Parts() != nil {
			heads = table.Ints(first.Parts())
		}
		for i, layer := range table.Ints(first.Layers) {
			for j, head := range heads {
				c.candidates = append(c.candidates, &candidate{feature: f, cohort: c, layer: layer, head: head, vector: i*len(heads) + j})
			}
		}
	}
	return nil
}

// warnOfRepeats points out rows with the same activations in different folds, as when a dataset repeats a prompt under
// several ids. The split could not know that they are copies.
func (s *study) warnOfRepeats(a *step.Args) {
	for _, c := range s.cohorts {
		foldOf, repeats := map[string]int{}, 0
		for row, t := range c.candidates[0].tensors {
			if fold, seen := foldOf[t.Key]; !seen {
				foldOf[t.Key] = c.split.Outer[row]
			} else if fold != c.split.Outer[row] {
				repeats++
			}
		}
		if repeats > 0 {
			a.Session.Display.Printf("Warning: %s: %d rows have the same activations as a row in another fold, so a probe is tested on what it has seen; give %s a \"group\" that they share, such as the prompt",
				a.Address, repeats, s.folds.Address)
			return
		}
	}
}

func (c *candidate) layers() []int {
	first := c.vector / max(len(c.tensors[0].Parts()), 1)
	return c.tensors[0].Layers[first : first+1+c.further]
}

// describe sets a record's readingFields.
func (c *candidate) describe(record map[string]any) {
	record["feature"], record["layer"], record["head"] = c.name, c.layer, c.head
	record["last_layer"] = int64(c.layers()[c.further])
}

func (c *candidate) holds(other *candidate) bool {
	return c != nil && c.feature == other.feature && c.vector <= other.vector && other.vector <= c.vector+c.further
}

// of returns the candidate's part of a tensor like its feature's. It must not be changed.
func (c *candidate) of(t *table.Tensor) []float32 { return t.View(c.vector, 1+c.further) }

func (c *candidate) vectors() ([][]float32, error) {
	vectors := make([][]float32, len(c.tensors))
	for row, t := range c.tensors {
		vectors[row] = c.of(t)
		for _, v := range vectors[row] {
			if math.IsInf(float64(v), -1) && runtime.Site(t.Site).FeedsSoftmax() {
				return nil, fmt.Errorf("%s is −∞ for a token or an expert that is hidden or cut; choose others, or capture the weights", t.Site)
			} else if !(math.Abs(float64(v)) <= math.MaxFloat32) {
				return nil, fmt.Errorf("an activation is %v; the weights may be damaged, or too large for this --dtype", v)
			}
		}
	}
	return vectors, nil
}

// fillCandidates computes a T for each candidate of each cohort, or reads it from the store.
func fillCandidates[T any](a *step.Args, s *study, settings any, tensors func(*T) []*table.Tensor,
	compute func(c *candidate, identity store.Key) (*T, error)) (map[*candidate]*T, error) {
	var all []*candidate
	var data []store.Key
	work := step.Work{Unit: "layers", Quiet: s.quiet}
	for _, cohort := range s.cohorts {
		labels := table.Map(slices.Concat(cohort.targets...), func(t foldTarget) []any { return []any{t.labels, t.skipped} })
		key := store.KeyOf(cohort.keys, cohort.split, s.innerFolds, cohort.classes, labels)
		for _, c := range cohort.candidates {
			if c.head != nil {
				work.Unit = "heads"
			}
			all, work.Keys = append(all, c), append(work.Keys, store.KeyOf(key, c.content, c.vector, c.further))
		}
		data = append(data, key)
	}
	work.Bucket = store.KeyOf(settings, data)
	work.Kind = func(item int) any { return [3]any{all[item].cohort, all[item].name, all[item].further} }
	work.Compute = func(items []int, put func(int, store.Record) error) error {
		var putting sync.Mutex
		one := func(i int) error {
			c := all[items[i]]
			result, err := compute(c, store.KeyOf(work.Bucket, work.Keys[items[i]]))
			if err != nil {
				return fmt.Errorf("%s, layer %v: %w", c.name, c.layer, err)
			}
			record, err := step.Pack(result, tensors(result))
			if err != nil {
				return err
			}
			putting.Lock()
			defer putting.Unlock()
			return put(items[i], record)
		}
		return tabular.InParallel(a.Context, a.Session.Threads(), len(items), func() func(int) error { return one })
	}
	records, err := a.Fill(work)
	results := make(map[*candidate]*T, len(all))
	for i := 0; i < len(records) && err == nil; i++ {
		results[all[i]], err = step.Unpack(records[i], tensors)
	}
	return results, err
}
