package running

import (
	"slices"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const guideVersion = "guide 2"

var guideBlock = &step.Schema{
	Type: "guide",
	Doc: "Lets a classifier rescore the likeliest tokens at each step. A token's score is its log-probability plus `weight` times that of `label`, " +
		"given the answer with that token. Greedy choice or `sampling` then works on those scores alone. The two models may have different tokenizers.",
	Attributes: []step.Attribute{
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "A sequence classifier."},
		{Name: "text", Type: lang.String, PerRow: true, Doc: "The first of a pair whose second is the answer so far. Without it, the classifier reads the answer alone."},
		{Name: "label", Type: lang.String, Doc: "The label to favour. A classifier with one output needs none: that is taken as log-odds."},
		{Name: "weight", Type: lang.Number, PerRow: true, Required: true, Doc: "λ. At 0 the guide is off, and below 0 it avoids the label."},
		{Name: "top_k", Type: lang.Whole, Default: 5, Bound: step.From(1, maxTop), Doc: "How many tokens are rescored. No other can be chosen."},
		{Name: "warmup_words", Type: lang.Whole, Default: 0, Bound: step.AtLeast(0), Doc: "Multiplies `weight` by min(1, (w − 1) / this), where the answer with its likeliest token has w words between white space."},
		{Name: "log_odds", Type: lang.Bool, Default: false, Doc: "Adds the label's log-odds in place of its log-probability. It is slower: greedy choice can no longer pass over tokens that are too unlikely to win."},
	},
}

// guidance is a guide block that has been checked.
type guidance struct {
	*step.Args
	model        *step.Model
	shared       runtime.Guide
	text, weight *lang.RowExpr
}

func readGuidance(a *step.Args, over *table.Table) *guidance {
	if len(a.Nested("guide")) == 0 {
		return nil
	}
	b := a.Nested("guide")[0]
	model, ok := passes.ClassifyingModel(b, "guide an answer")
	if !ok {
		return nil
	}
	switch labels, label := model.Info().Labels, b.String("label"); {
	case !b.Known("label"):
	case !b.Has("label") && len(labels) > 1:
		b.Errorf("", "Missing required argument", "Give the \"label\" to favour: one of %q.", labels)
	case b.Has("label") && !slices.Contains(labels, label):
		b.Errorf("label", "Invalid value", "%s has no label %q.%s", model.Source, label, lang.Suggest(label, labels))
	}
	shared := runtime.Guide{Label: b.String("label"), TopK: b.Int("top_k"), WarmupWords: b.Int("warmup_words"), LogOdds: b.Bool("log_odds")}
	return &guidance{Args: b, model: model, shared: shared, text: b.Row("text", over), weight: b.Row("weight", over)}
}

// join evaluates the guide's rows, and makes them part of a job's keys and requests.
func (g *guidance) join(j *passes.Job[runtime.GenerateRequest, []runtime.Generation], over *table.Table) error {
	texts, err := tabular.PresentOrNil(g.text, over)
	if err != nil {
		return err
	}
	weights, err := g.weight.Present()
	if err != nil {
		return err
	}
	identity, err := g.model.Identity(g.Context)
	if err != nil {
		return err
	}
	s := g.shared
	j.Bucket = store.KeyOf(j.Bucket, guideVersion, identity, s.Label, s.TopK, s.WarmupWords, s.LogOdds)
	for row := range j.Keys {
		j.Keys[row] = store.KeyOf(j.Keys[row], texts[row], weights[row])
	}
	unguided := j.Request
	j.Request = func(row int, shared *passes.Window) (r runtime.GenerateRequest, err error) {
		if r, err = unguided(row, shared); err != nil {
			return r, err
		}
		// The generator is claimed first, or making room for the classifier would unload it.
		if _, err = j.Model.Weights(g.Context); err != nil {
			return r, err
		}
		r.Guide = new(g.shared)
		r.Guide.Text, _ = texts[row].(string)
		r.Guide.Weight = table.AsFloat(weights[row])
		r.Guide.Classifier, err = g.model.Weights(g.Context)
		return r, err
	}
	return nil
}
