package blocks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/entropy"
	"lmx/internal/table"
)

var clusterFields = []table.Field{
	field("count", table.Int, "How many clusters there are."),
	field("discrete_entropy", table.Float, "The entropy, in nats, of the clusters' shares of the texts."),
	field("weighted_entropy", table.Float, "The same when each text weighs exp(`log_probs`); null without them."),
	listField("clusters", table.Int.Type(), "Each text's cluster, numbered from 0 in order of appearance."),
	listField("groups", table.ListOf(table.String.Type()), "The texts of each cluster."),
	listField("judgements", table.RecordOf(
		field("premise", table.Int, ""), field("hypothesis", table.Int, ""), field("label", table.String, ""),
	), "Each pair that was judged: `premise` and `hypothesis` as indexes of texts, and the judge's `label`."),
}

var clusterBlock = &step.Schema{
	Type:  "cluster",
	Named: true,
	Doc: "Groups each row's texts by meaning. A text joins the first cluster whose first member is equivalent to it, or else opens one. " +
		"Identical texts, pairs judged before, and the second direction of a pair that has failed are not judged.",
	Attributes: []step.Attribute{
		overAttribute,
		{Name: "judge", Type: modelType, Required: true, Doc: "A classifier whose config names a label `entailment`."},
		{Name: "texts", Type: lang.ListOf(lang.String), PerRow: true, Required: true, Doc: "The texts to group."},
		{Name: "context", Type: lang.String, PerRow: true, Doc: "Put before each text, with a space, when it is judged; usually the question."},
		{Name: "log_probs", Type: lang.ListOf(lang.Number), PerRow: true, Doc: "A log-likelihood for each text."},
		{Name: "strict", Type: lang.Bool, Default: true, Doc: "If true, equivalent texts entail each other. If false, one entails the other and neither contradicts the other."},
	},
	Yields: []step.Yield{{Doc: "Adds a column with:", Fields: clusterFields}},
	Costly: true,
	Build:  buildCluster,
}

// clusterRow is the clustering of one row's texts.
type clusterRow struct {
	*entropy.Clustering
	texts      []string
	prefix     string
	logProbs   []float64
	judgements []any
}

func buildCluster(a *step.Args) (step.Result, error) {
	judge, ok := readClassifier(a, "judge", "texts")
	if !ok {
		return step.Result{}, nil
	}
	over, columnType := judge.over, table.RecordOf(clusterFields...)
	verdicts := readVerdicts(a, judge.model)
	textsExpr, contextExpr, logProbsExpr := a.Row("texts", over), a.Row("context", over), a.Row("log_probs", over)
	if !a.Ready() {
		return extended(a, over, columnType, nil), nil
	}

	texts, textsErr := textsExpr.Present()
	contexts, contextsErr := presentOrNil(contextExpr, over)
	logProbs, logProbsErr := presentOrNil(logProbsExpr, over)
	if err := errors.Join(textsErr, contextsErr, logProbsErr); err != nil {
		return step.Result{}, err
	}
	rows := make([]*clusterRow, over.Len())
	for i := range rows {
		r := &clusterRow{texts: step.Items[string](texts[i]), logProbs: step.Items[float64](logProbs[i]), judgements: []any{}}
		if logProbsExpr != nil && len(r.logProbs) != len(r.texts) {
			a.Errorf("log_probs", "Wrong length", "There are %d texts and %d log_probs in %s.", len(r.texts), len(r.logProbs), lang.DescribeRow(over, i))
			return step.Result{}, nil
		}
		if context, ok := contexts[i].(string); ok {
			r.prefix = context + " "
		}
		r.Clustering, rows[i] = entropy.NewClustering(r.texts, a.Bool("strict")), r
	}
	if err := judgeInRounds(judge, verdicts, rows); err != nil {
		return step.Result{}, err
	}
	return extended(a, over, columnType, table.Map(rows, (*clusterRow).record)), nil
}

// readVerdicts returns the meaning of each of a judge's labels.
func readVerdicts(a *step.Args, model *step.Model) []entropy.Verdict {
	labels := model.Info().Labels
	verdicts := make([]entropy.Verdict, len(labels))
	for i, label := range labels {
		switch strings.ToLower(label) {
		case "entailment":
			verdicts[i] = entropy.Entailment
		case "contradiction":
			verdicts[i] = entropy.Contradiction
		default:
			verdicts[i] = entropy.Neutral
		}
	}
	lacks := func(label string) {
		a.Errorf("judge", "Not an entailment model", "%s has the labels %q, and none is %q. If one means that, name it so in id2label in its config.json.",
			model.Source, labels, label)
	}
	if !slices.Contains(verdicts, entropy.Entailment) {
		lacks("entailment")
	} else if a.Known("strict") && !a.Bool("strict") && !slices.Contains(verdicts, entropy.Contradiction) {
		lacks("contradiction")
	}
	return verdicts
}

// judgeInRounds asks every row for the pairs it needs next, so that the judge
// gets large batches although each verdict decides what is asked after it.
func judgeInRounds(judge *classifier, verdicts []entropy.Verdict, rows []*clusterRow) error {
	judge.unit = "pairs"
	labels := judge.model.Info().Labels
	for round := 1; ; round++ {
		var pairs []entropy.Pair
		var passages []passage
		for i, r := range rows {
			for _, p := range r.Next() {
				pairs = append(pairs, p)
				passages = append(passages, passage{r.prefix + r.texts[p.Premise], r.prefix + r.texts[p.Hypothesis], i})
			}
		}
		if len(pairs) == 0 {
			return nil
		}
		judge.title = fmt.Sprintf("%s, round %d", judge.Address, round)
		results, err := judge.run(passages)
		if err != nil {
			return err
		}
		for i, p := range pairs {
			r, best := rows[passages[i].row], results[i].best()
			r.Record(p, verdicts[best])
			r.judgements = append(r.judgements,
				map[string]any{"premise": int64(p.Premise), "hypothesis": int64(p.Hypothesis), "label": labels[best]})
		}
	}
}

func (r *clusterRow) record() map[string]any {
	clusters := r.Clusters()
	groups := []any{}
	for i, cluster := range clusters {
		if cluster == len(groups) {
			groups = append(groups, []any{})
		}
		groups[cluster] = append(groups[cluster].([]any), r.texts[i])
	}
	record := map[string]any{
		"count": int64(len(groups)), "discrete_entropy": entropy.Discrete(clusters),
		"clusters": table.Ints(clusters), "groups": groups, "judgements": r.judgements,
	}
	if r.logProbs != nil {
		record["weighted_entropy"] = table.Number(entropy.Weighted(clusters, r.logProbs))
	}
	return record
}
