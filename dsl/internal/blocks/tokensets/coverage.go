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

const coverageVersion = "coverage 1"

var (
	intervalType = table.RecordOf(tabular.EstimateFields[:3]...)

	coverageFields = []table.Field{
		tabular.Field("simplices", table.Int, "How many, from the first."),
		tabular.Field("mean_size", table.Float, "Their mean number of tokens."),
		tabular.Field("max_size", table.Int, "The largest's."),
		{Name: "covered", Type: intervalType, Doc: "The share of the sets that lie inside one of them, as `{value, low, high}`: a 95% bootstrap interval over windows. All three are null if there is no set, and the ends if there is only one window."},
		{Name: "baseline", Type: intervalType, Doc: "The same if each had as many of the tokens that are most frequent in the training sets."},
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
	// Inside and Baseline count sets, for each number of simplices and each window.
	Inside, Baseline [][]float64
	Overlaps         [][3]int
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
		for i, stop := range stops {
			rows = append(rows, []any{stop, means[i], largest[i], shareOfSets(a, found.Inside[i], sets), shareOfSets(a, found.Baseline[i], sets)})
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
		c.Inside, c.Baseline = append(c.Inside, make([]float64, len(sets.windows))), append(c.Baseline, make([]float64, len(sets.windows)))
	}
	cover, baseline := simplex.NewCover(g.simplices, sets.vocabulary()), simplex.NewCover(baselines, sets.vocabulary())
	task := a.Session.Display.Start(a.Address, int64(sets.contexts()), "contexts")
	defer task.Done()

	overlaps, window := map[[2]int]int{}, 0
	err = sets.eachRecord(a.Context, func(_ storedWindow, _ store.Record, batch []simplex.Set) error {
		shared, first := make([]int, len(batch)), make([]int, len(batch))
		err := tabular.InParallel(a.Context, a.Session.Threads(), len(batch), func() func(int) error {
			return func(i int) error { shared[i], first[i] = cover.Meet(batch[i]); return nil }
		})
		for i, set := range batch {
			overlaps[[2]int{len(set), shared[i]}]++
			_, firstBaseline := baseline.Meet(set)
			for n, stop := range stops {
				c.Inside[n][window] += table.AsFloat(0 <= first[i] && first[i] < stop)
				c.Baseline[n][window] += table.AsFloat(0 <= firstBaseline && firstBaseline <= n)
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

func shareOfSets(a *step.Args, counts []float64, sets *candidateSets) map[string]any {
	totals := make([]float64, len(sets.windows))
	for i, w := range sets.windows {
		totals[i] = float64(w.contexts)
	}
	e, undefined := metric.Bootstrap{Seed: store.KeyOf("bootstrap", a.Seed()).Uint64()}.Ratio(counts, totals)
	if undefined != nil {
		return map[string]any{}
	}
	return tabular.EstimateRecord(e)
}
