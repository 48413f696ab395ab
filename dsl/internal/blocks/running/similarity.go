package running

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const similarityVersion = "similarity 1"

var similarityFields = []table.Field{
	tabular.Field("score", table.Float, "BERTScore's F1, or the regression model's output."),
	tabular.Field("precision", table.Float, "With `layer`: the mean, over the text's tokens, of the cosine with the reference's closest."),
	tabular.Field("recall", table.Float, "The same over the reference's tokens."),
}

var SimilarityBlock = &step.Schema{
	Type:  "similarity",
	Named: true,
	Doc: "Scores each row's text against its references with a model. With `layer` this is BERTScore, with no IDF weights and no rescaling. " +
		"Without, the model is a learned metric such as BLEURT: a classifier with one output, which reads a reference and the text as a pair.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "An encoder, or a regression model."},
		{Name: "layer", Type: lang.Whole, Doc: "The layer whose output is matched: from 0, or from the end if negative. It is bert-score's `num_layers`, less 1."},
		{Name: "text", Type: lang.String, PerRow: true, Required: true, Doc: "What is scored."},
		{Name: "references", Type: lang.ListOf(lang.String), PerRow: true, Required: true, Doc: "One or more."},
	},
	Yields: []step.Yield{{Doc: "Adds a column with these, each the highest over the references:", Fields: similarityFields}},
	Costly: true,
	ByRow:  true,
	Build:  buildSimilarity,
}

func buildSimilarity(a *step.Args) (step.Result, error) {
	model, ok := step.Handle[*step.Model](a, "model")
	if !ok {
		return step.Result{}, nil
	}
	checkSimilarityModel(a, model)
	over, columnType := tabular.Input(a), table.RecordOf(similarityFields...)
	text, references := a.Row("text", over), a.Row("references", over)
	if !a.Ready() {
		return tabular.Extended(a, over, columnType, nil), nil
	}
	texts, err := text.Present()
	lists, listErr := references.Present()
	if err := errors.Join(err, listErr); err != nil {
		return step.Result{}, err
	}
	rows := make([]comparison, over.Len())
	for row := range rows {
		rows[row] = (comparison{texts[row].(string), step.Items[string](lists[row])})
		if rows[row].references == nil {
			return step.Result{}, lang.Errorf(references.Range(), "Missing value", "There is no reference for %s. Filter such rows out.", lang.DescribeRow(over, row))
		}
	}
	score := learnedScores
	if a.Has("layer") {
		score = bertScores
	}
	values, err := score(a, model, over, rows)
	return tabular.Extended(a, over, columnType, values), err
}

type comparison struct {
	text       string
	references []string
}

func checkSimilarityModel(a *step.Args, model *step.Model) {
	switch info := model.Info(); {
	case !a.Known("layer"):
	case !a.Has("layer") && (!info.Classifies || len(info.Labels) != 1):
		a.Errorf("model", "Wrong kind of model", "%s is not a classifier with one output. For BERTScore, give a \"layer\".", model.Source)
	case !a.Has("layer"):
	case info.Family == "t5":
		a.Errorf("model", "Wrong kind of model", "bert-score puts a T5's states through its final norm, which lmx does not. Use an encoder such as RoBERTa.")
	default:
		if err := model.CheckCapture(runtime.Capture{Site: runtime.Residual, Layers: []int{a.Int("layer")}, Position: runtime.All, Encoder: true}); err != nil {
			a.Errorf("layer", "Invalid layer", "%s cannot give BERTScore here: %v.", model.Source, err)
		}
	}
}

func learnedScores(a *step.Args, model *step.Model, over *table.Table, rows []comparison) ([]any, error) {
	var pairs []passage
	for row, c := range rows {
		for _, reference := range c.references {
			pairs = append(pairs, passage{reference, c.text, row})
		}
	}
	verdicts, err := (&classifier{Args: a, over: over, model: model, source: "text", unit: "pairs"}).run(pairs)
	best := slices.Repeat([]float64{math.Inf(-1)}, len(rows))
	for i, verdict := range verdicts {
		best[pairs[i].row] = max(best[pairs[i].row], float64(verdict.Logits[0]))
	}
	return table.Map(best, func(score float64) map[string]any { return map[string]any{"score": score} }), err
}

// An embedding is a row's text and then its references, as tokens.
type embedding []runtime.EmbedRequest

func bertScores(a *step.Args, model *step.Model, over *table.Table, rows []comparison) ([]any, error) {
	identity, err := model.Identity(a.Context)
	if err != nil {
		return nil, err
	}
	j := &passes.Job[embedding, metric.BERTScore]{Args: a, Model: model}
	j.Bucket, j.Unit = store.KeyOf(similarityVersion, identity, a.Int("layer")), progress.Rows
	for _, c := range rows {
		j.Keys, j.PromptKeys = append(j.Keys, store.KeyOf(c.text, c.references)), append(j.PromptKeys, store.KeyOf(c.references))
	}
	j.Request = func(row int, shared *passes.Window) (e embedding, _ error) {
		for _, text := range append([]string{rows[row].text}, rows[row].references...) {
			e = append(e, runtime.EmbedRequest{Input: shared.Tokenizer.Encode(strings.TrimSpace(text)), Layer: a.Int("layer")})
		}
		return e, nil
	}
	j.RecordOf = func(_ int, score metric.BERTScore) (store.Record, error) { return step.Pack(score, nil) }
	j.FailItem = func(row int, err error) error {
		return passes.FailRow(a, "", "Cannot compare the texts", over, row, err)
	}
	filled, err := passes.FillJobs(matchTokens, j)
	if err != nil {
		return nil, err
	}
	scores, err := step.UnpackAll[metric.BERTScore](filled[0], nil)
	return table.Map(scores, func(s *metric.BERTScore) map[string]any {
		return map[string]any{"score": s.F1, "precision": s.Precision, "recall": s.Recall}
	}), err
}

// matchTokens holds the states of only a few rows at a time, and embeds once a text that those share.
func matchTokens(model *runtime.Model, ctx context.Context, rows []embedding, done func(int, metric.BERTScore) error) error {
	const rowsAtOnce = 64
	for first := 0; first < len(rows); first += rowsAtOnce {
		group := rows[first:min(first+rowsAtOnce, len(rows))]
		states, err := embedDistinct(ctx, model, group, first)
		if err != nil {
			return err
		}
		for i, row := range group {
			best := metric.BERTScore{Precision: -1, Recall: -1, F1: math.Inf(-1)}
			for _, reference := range row[1:] {
				s := states[row[0].Input.Text].Match(states[reference.Input.Text])
				best = metric.BERTScore{Precision: max(best.Precision, s.Precision), Recall: max(best.Recall, s.Recall), F1: max(best.F1, s.F1)}
			}
			if err := done(first+i, best); err != nil {
				return err
			}
		}
	}
	return nil
}

// embedDistinct returns states by text. A refusal names its row, counted from first.
func embedDistinct(ctx context.Context, model *runtime.Model, rows []embedding, first int) (map[string]metric.Embedded, error) {
	var requests []runtime.EmbedRequest
	var owners []int
	states := map[string]metric.Embedded{}
	for i, row := range rows {
		for _, r := range row {
			if _, seen := states[r.Input.Text]; !seen && r.Input.Text != "" {
				states[r.Input.Text], requests, owners = metric.Embedded{}, append(requests, r), append(owners, first+i)
			}
		}
	}
	err := model.Embed(ctx, requests, func(i int, a runtime.Activations) error {
		in := requests[i].Input
		special := make([]bool, len(in.IDs))
		for token, span := range in.Offsets {
			special[token] = span == [2]int{}
		}
		states[in.Text] = metric.NewEmbedded(a.Values, special)
		return nil
	})
	if refused, ok := errors.AsType[*runtime.RequestError](err); ok {
		refused.Index = owners[refused.Index]
	}
	return states, err
}
