package tokensets

import (
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/simplex"
	"lmx/internal/table"
)

var CandidatesBlock = &step.Schema{
	Type:  "candidates",
	Named: true,
	Doc: "Streams a corpus through a model in windows, and keeps the set of tokens that the model finds likely in the place of each token. " +
		"The sets stay in the cache, so memory does not grow with the corpus.",
	Attributes: []step.Attribute{
		{Name: "corpus", Type: corpusType, Required: true, Doc: "The text."},
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "A decoder-only model."},
		{Name: "limit", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Stops after this many contexts. Raising it computes only the last window again."},
		{Name: "window", Type: lang.Whole, Default: 512, Bound: step.AtLeast(1), Doc: "How many contexts each window gives."},
		{Name: "overlap", Type: lang.Whole, Default: 1, Bound: step.AtLeast(1), Doc: "How many tokens of the text come before a window's first set, after any start token. So the corpus's first tokens get no set."},
		{Name: "top_k", Type: lang.Whole, Default: 150, Bound: step.From(1, simplex.MaxSetSize), Doc: "Keeps the likeliest k tokens."},
		{Name: "top_p", Type: lang.Number, Default: 0.99, Bound: step.Share(true), Doc: "Then keeps the fewest of them that hold this much probability."},
		{Name: "renormalize", Type: lang.Bool, Default: true, Doc: "Makes `top_p` a share of what the k tokens hold, as in sampling. If false, it is a share of the whole vocabulary's."},
		{Name: "holdout", Type: lang.Number, Default: 0.25, Bound: step.Share(false), Doc: "The share of the windows that are in `test`. They are evenly spaced."},
		{Name: "save", Type: lang.Bool, Default: false, Doc: "Also writes the sets to the results."},
	},
	Yields: []step.Yield{
		{Doc: "`candidates.NAME` is all the sets, and `.train` and `.test` are its two parts. Each has:", Fields: []table.Field{
			tabular.Field("contexts", table.Int, "How many sets there are."),
		}},
		{Doc: "With `save`, the results have a table with a row for each context:", Fields: savedSetFields},
	},
	Costly: true,
	Build:  buildCandidates,
}

func buildCandidates(a *step.Args) (step.Result, error) {
	model, hasModel := passes.GenerativeModel(a, "score")
	text, hasText := step.Handle[*corpus](a, "corpus")
	if !hasModel || !hasText {
		return step.Result{}, nil
	}
	e := &extraction{Args: a, model: model, corpus: text}
	if err := e.check(); err != nil {
		return step.Result{}, err
	}
	all := &candidateSets{model: model}
	if a.Ready() {
		var err error
		if all, err = e.run(); err != nil {
			return step.Result{}, err
		}
	}
	count := func(sets *candidateSets) map[string]cty.Value {
		if !a.Ready() {
			return map[string]cty.Value{"contexts": cty.UnknownVal(cty.Number)}
		}
		return map[string]cty.Value{"contexts": cty.NumberIntVal(int64(sets.contexts()))}
	}
	result := step.Result{Handle: all, Values: count(all)}
	train, test := all.holdOut(a.Float("holdout"))
	result.Values["train"], result.Values["test"] = lang.StepValue(nil, train, count(train)), lang.StepValue(nil, test, count(test))
	if a.Bool("save") {
		result.Stream = all.saver(a.Context, test)
	}
	return result, nil
}
