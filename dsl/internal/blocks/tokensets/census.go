package tokensets

import (
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/simplex"
	"lmx/internal/table"
)

const censusVersion = "census 1"

var (
	censusSizeFields   = []table.Field{tabular.Field("size", table.Int, "A number of tokens: the dimension of a simplex, plus 1."), tabular.Field("count", table.Int, "How many contexts have a set of that size.")}
	censusGrowthFields = []table.Field{tabular.Field("contexts", table.Int, "A number of contexts from the start. They are evenly spaced on a log scale, and end with all."), tabular.Field("distinct", table.Int, "How many different sets they have.")}
	censusRankFields   = []table.Field{tabular.Field("rank", table.Int, "A set's rank by frequency, from 1. They are evenly spaced on a log scale."), tabular.Field("count", table.Int, "How many contexts have it.")}
	censusTokenFields  = []table.Field{
		tabular.Field("rank", table.Int, "By frequency, from 1."), tabular.Field("id", table.Int, "The token."), tabular.Field("text", table.String, "Its text."),
		tabular.Field("count", table.Int, "How many contexts' sets hold it."),
	}
)

var CensusBlock = &step.Schema{
	Type:       "census",
	Named:      true,
	Doc:        "Counts candidate sets and their tokens. It keeps a hash of each distinct set in memory.",
	Attributes: []step.Attribute{setsAttribute},
	Yields: []step.Yield{
		{Doc: "`census.NAME.sizes` is a table:", Fields: censusSizeFields},
		{Doc: "`census.NAME.growth`, for Heaps' law:", Fields: censusGrowthFields},
		{Doc: "`census.NAME.ranks`, for Zipf's law:", Fields: censusRankFields},
		{Doc: "`census.NAME.tokens` has every token that is in some set:", Fields: censusTokenFields},
	},
	Costly: true,
	Build:  buildCensus,
}

// counted is a census as it is stored.
type counted struct {
	Sizes, Tokens []int
	Growth, Ranks []simplex.Point
}

func (c *candidateSets) census(a *step.Args) (*counted, error) {
	return remembered(a, c, []any{censusVersion, c.vocabulary()}, func() (counted, error) {
		census := simplex.NewCensus(c.vocabulary())
		err := c.each(a.Context, census.Add)
		return counted{census.Sizes[:], census.Tokens, census.Growth(), census.Ranks()}, err
	})
}

func buildCensus(a *step.Args) (step.Result, error) {
	sets, _ := step.Handle[*candidateSets](a, "sets")
	var sizes, growth, ranks, tokens [][]any
	if a.Ready() {
		c, err := sets.census(a)
		if err != nil {
			return step.Result{}, err
		}
		tokenizer, err := sets.model.Tokenizer(a.Context)
		if err != nil {
			return step.Result{}, err
		}
		for size, count := range c.Sizes {
			if count > 0 {
				sizes = append(sizes, []any{size, count})
			}
		}
		for i, id := range simplex.ByFrequency(c.Tokens) {
			tokens = append(tokens, []any{i + 1, int(id), tokenizer.TokenText(id), c.Tokens[id]})
		}
		growth, ranks = pointRows(c.Growth), pointRows(c.Ranks)
	}
	return step.Result{Parts: map[string]*table.Table{
		"sizes": keyedTable(a, 1, censusSizeFields, sizes), "growth": keyedTable(a, 1, censusGrowthFields, growth),
		"ranks": keyedTable(a, 1, censusRankFields, ranks), "tokens": keyedTable(a, 1, censusTokenFields, tokens),
	}}, nil
}

func pointRows(points []simplex.Point) (rows [][]any) {
	for _, p := range points {
		rows = append(rows, []any{p.At, p.Count})
	}
	return rows
}
