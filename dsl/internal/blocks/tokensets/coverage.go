package tokensets

import (
	"maps"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/simplex"
	"lmx/internal/store"
	"lmx/internal/table"
)

const coverageVersion = "coverage 2"

var (
	intervalType = table.RecordOf(tabular.EstimateFields[:3]...)

	coverageFields = []table.Field{
		tabular.Field("simplices", table.Int, "How many, from the first."),
		tabular.Field("mean_size", table.Float, "Their mean number of tokens."),
		tabular.Field("max_size", table.Int, "The largest's."),
		{Name: "covered", Type: intervalType, Doc: "The share of the sets that lie inside one of them, as `{value, low, high}`: a 95% bootstrap interval over windows. All three are null if there is no set, and the ends if there is only one window."},
		{Name: "baseline", Type: intervalType, Doc: "The same if each had as many of the tokens that are most frequent in the training sets."},
		{Name: "near", Type: intervalType, Doc: "Of the sets with at least the complex's `overlap` tokens, the share that have that many in one simplex."},
		{Name: "baseline_near", Type: intervalType, Doc: "The same for the most frequent tokens."},
	}
	overlapFields = []table.Field{
		tabular.Field("size", table.Int, "The size of a set."),
		tabular.Field("shared", table.Int, "The most tokens that it shares with any one simplex."),
		tabular.Field("count", table.Int, "How many sets are so."),
	}
)

var CoverageBlock = &step.Schema{
	Type:  "coverage",
	Named: true,
	Doc:   "Measures how many candidate sets lie inside the simplices of a complex.",
	Attributes: []step.Attribute{
		{Name: "complex", Type: lang.Handle[*grownComplex]("complex"), Required: true, Doc: "The simplices."},
		setsAttribute,
		{Name: "at", Type: lang.ListOf(lang.Whole), Doc: "The numbers of simplices at which to measure. By default, and for any that is larger, all."},
		tabular.SeedAttribute,
	},
	Yields: []step.Yield{
		{Doc: "`coverage.NAME` is a table:", Fields: coverageFields},
		{Doc: "`coverage.NAME.overlaps` is another, for all the simplices:", Fields: overlapFields},
	},
	Costly: true,
	Build:  buildCoverage,
}

// covered is a coverage as it is stored.
type covered struct {
	Grown, Baseline tally
	// Large counts each window's sets that have enough tokens to be near.
	Large    []float64
	Overlaps [][3]int
}

// A tally counts sets, for each number of simplices and each window.
type tally struct{ Inside, Near [][]float64 }

func newTally(stops, windows int) (t tally) {
	for range stops {
		t.Inside, t.Near = append(t.Inside, make([]float64, windows)), append(t.Near, make([]float64, windows))
	}
	return t
}

// add counts a set that meets one of the first simplices.
func (t tally) add(stop, window int, m simplex.Meeting, simplices int) {
	t.Inside[stop][window] += table.AsFloat(0 <= m.Inside && m.Inside < simplices)
	t.Near[stop][window] += table.AsFloat(0 <= m.Near && m.Near < simplices)
}

func buildCoverage(a *step.Args) (step.Result, error) {
	grown, hasComplex := step.Handle[*grownComplex](a, "complex")
	sets, hasSets := step.Handle[*candidateSets](a, "sets")
	if !hasComplex || !hasSets {
		return step.Result{}, nil
	}
	if sets.model != grown.training.model {
		a.Errorf("sets", "Another model", "These sets are from %s, and the complex from %s.", sets.model.Source, grown.training.model.Source)
	}
	stops := checkedStops(a, "at", len(grown.simplices))
	var rows, overlaps [][]any
	if a.Ready() {
		means, largest := grown.sizes(stops)
		found, err := remembered(a, sets, []any{coverageVersion, grown.key, stops}, func() (covered, error) { return grown.cover(a, sets, stops, largest) })
		if err != nil {
			return step.Result{}, err
		}
		var all []float64
		for _, w := range sets.windows {
			all = append(all, float64(w.contexts))
		}
		for i, stop := range stops {
			rows = append(rows, []any{
				stop, means[i], largest[i], shareOfSets(a, found.Grown.Inside[i], all), shareOfSets(a, found.Baseline.Inside[i], all),
				shareOfSets(a, found.Grown.Near[i], found.Large), shareOfSets(a, found.Baseline.Near[i], found.Large),
			})
		}
		for _, o := range found.Overlaps {
			overlaps = append(overlaps, []any{o[0], o[1], o[2]})
		}
	}
	return step.Result{Table: keyedTable(a, 1, coverageFields, rows), Parts: map[string]*table.Table{"overlaps": keyedTable(a, 2, overlapFields, overlaps)}}, nil
}

func (g *grownComplex) sizes(stops []int) (means []float64, largest []int) {
	for _, stop := range stops {
		sum, most := 0, 0
		for _, u := range g.simplices[:stop] {
			sum, most = sum+len(u), max(most, len(u))
		}
		means, largest = append(means, float64(sum)/float64(stop)), append(largest, most)
	}
	return means, largest
}

func (g *grownComplex) cover(a *step.Args, sets *candidateSets, stops, largest []int) (c covered, _ error) {
	training, err := g.training.census(a)
	if err != nil {
		return c, err
	}
	// Sets of frequent tokens nest, so the largest covers all that the others do.
	frequent := simplex.ByFrequency(training.Tokens)
	var baselines [][]int32
	for _, size := range largest {
		baselines = append(baselines, frequent[:size])
	}
	windows := len(sets.windows)
	c = covered{Grown: newTally(len(stops), windows), Baseline: newTally(len(stops), windows), Large: make([]float64, windows)}
	cover, baseline := simplex.NewCover(g.simplices, sets.vocabulary()), simplex.NewCover(baselines, sets.vocabulary())
	task := a.Session.StartTask(a.Address, int64(sets.contexts()), "contexts")
	defer task.Done()

	overlaps, window := map[[2]int]int{}, 0
	err = sets.eachRecord(a.Context, func(_ storedWindow, _ store.Record, batch []simplex.Set) error {
		met := make([]simplex.Meeting, len(batch))
		err := tabular.InParallel(a.Context, a.Session.Threads(), len(batch), func() func(int) error {
			return func(i int) error { met[i] = cover.Meet(batch[i], g.overlap); return nil }
		})
		for i, set := range batch {
			overlaps[[2]int{len(set), met[i].Shared}]++
			c.Large[window] += table.AsFloat(len(set) >= g.overlap)
			metFrequent := baseline.Meet(set, g.overlap)
			for n, stop := range stops {
				c.Grown.add(n, window, met[i], stop)
				c.Baseline.add(n, window, metFrequent, n+1)
			}
		}
		window++
		task.Add(int64(len(batch)))
		return err
	})
	for _, key := range slices.SortedFunc(maps.Keys(overlaps), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		c.Overlaps = append(c.Overlaps, [3]int{key[0], key[1], overlaps[key]})
	}
	return c, err
}

// shareOfSets takes counts for each window, and leaves out the windows whose total is 0.
func shareOfSets(a *step.Args, counts, totals []float64) map[string]any {
	var parts, wholes []float64
	for i, total := range totals {
		if total > 0 {
			parts, wholes = append(parts, counts[i]), append(wholes, total)
		}
	}
	e, undefined := metric.Bootstrap{Seed: store.KeyOf("bootstrap", a.Seed()).Uint64()}.Ratio(parts, wholes)
	if undefined != nil {
		return map[string]any{}
	}
	return tabular.EstimateRecord(e)
}
