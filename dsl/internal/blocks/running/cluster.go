package running

import (
	"errors"
	"fmt"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/entropy"
	"lmx/internal/table"
)

var clusterFields = []table.Field{
	tabular.Field("count", table.Int, "How many clusters there are."),
	tabular.Field("discrete_entropy", table.Float, "The entropy, in nats, of the clusters' shares of the texts."),
	tabular.Field("weighted_entropy", table.Float, "The same when each text weighs exp(`log_probs`); null without them."),
	tabular.Field("unparsed", table.Int, "How many of a language model's replies did not name one verdict. They count as neutral. But a hosted judge's leave the row with no clusters: all its fields but this and `judgements` are null."),
	tabular.ListField("clusters", table.Int.Type(), "Each text's cluster, numbered from 0 in order of appearance."),
	tabular.ListField("groups", table.ListOf(table.String.Type()), "The texts of each cluster."),
	tabular.ListField("judgements", table.RecordOf(
		tabular.Field("premise", table.Int, ""), tabular.Field("hypothesis", table.Int, ""), tabular.Field("label", table.String, ""),
	), "Each pair that was judged: `premise` and `hypothesis` as indexes of texts, and the judge's `label` or reply."),
}

var ClusterBlock = &step.Schema{
	Type:  "cluster",
	Named: true,
	Doc: "Groups each row's texts by meaning. A text joins the first cluster whose first member is equivalent to it, or else opens one. " +
		"Identical texts, pairs judged before, and the second direction of a pair that has failed are not judged.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "judge", Type: passes.AnyModelType, Required: true, Doc: "A classifier whose config names a label `entailment`, or a model that generates, which may be [hosted](../guides/hosted.md#as-a-judge)."},
		{Name: "texts", Type: lang.ListOf(lang.String), PerRow: true, Required: true, Doc: "The texts to group."},
		{Name: "context", Type: lang.String, PerRow: true, Doc: "For a classifier: put before each text, with a space; usually the question. A hosted judge with no `prompt` is shown it too."},
		{Name: "prompt", Type: lang.String, PerRow: true, Doc: "For a model that generates: asks whether `row.premise` entails `row.hypothesis`. The greedy reply should hold `entailment`, `neutral` or `contradiction`. A hosted judge has one by default."},
		passes.ChatAttribute, passes.VariablesAttribute, passes.ControlAttribute,
		{Name: "max_tokens", Type: lang.Whole, Default: 8, Bound: step.AtLeast(1), Doc: "The most tokens in such a reply. For a hosted judge the default is 256."},
		{Name: "log_probs", Type: lang.ListOf(lang.Number), PerRow: true, Doc: "A log-likelihood for each text."},
		{Name: "strict", Type: lang.Bool, Default: true, Doc: "If true, equivalent texts entail each other. If false, one entails the other and neither contradicts the other."},
	},
	Yields: []step.Yield{{Doc: "Adds a column with:", Fields: clusterFields}},
	Costly: true,
	ByRow:  true,
	Build:  buildCluster,
}

// clusterRow is the clustering of one row's texts.
type clusterRow struct {
	*entropy.Clustering
	texts      []string
	logProbs   []float64
	judgements []any
	unparsed   int64
	// needsVerdicts says that a reply with no verdict is not taken for neutral, and so leaves the clusters unknown.
	needsVerdicts bool
}

func (r *clusterRow) isUndecided() bool { return r.needsVerdicts && r.unparsed > 0 }

func buildCluster(a *step.Args) (step.Result, error) {
	over, columnType := tabular.Input(a), table.RecordOf(clusterFields...)
	judge := readJudge(a, over)
	textsExpr, logProbsExpr := a.Row("texts", over), a.Row("log_probs", over)
	if !a.Ready() {
		return tabular.Extended(a, over, columnType, nil), nil
	}

	texts, textsErr := textsExpr.Present()
	logProbs, logProbsErr := tabular.PresentOrNil(logProbsExpr, over)
	if err := errors.Join(textsErr, logProbsErr); err != nil {
		return step.Result{}, err
	}
	_, isHosted := passes.HostedModel(a, "judge")
	rows := make([]*clusterRow, over.Len())
	for i := range rows {
		r := &clusterRow{texts: step.Items[string](texts[i]), logProbs: step.Items[float64](logProbs[i]), judgements: []any{}, needsVerdicts: isHosted}
		if logProbsExpr != nil && len(r.logProbs) != len(r.texts) {
			a.Errorf("log_probs", "Wrong length", "There are %d texts and %d log_probs in %s.", len(r.texts), len(r.logProbs), lang.DescribeRow(over, i))
			return step.Result{}, nil
		}
		r.Clustering, rows[i] = entropy.NewClustering(r.texts, a.Bool("strict")), r
	}
	if err := judgeInRounds(a, judge, rows); err != nil {
		return step.Result{}, err
	}
	return tabular.Extended(a, over, columnType, table.Map(rows, (*clusterRow).record)), nil
}

// judgeInRounds asks every row for the pairs it needs next, so that the judge
// gets large batches although each verdict decides what is asked after it.
func judgeInRounds(a *step.Args, judge entailmentJudge, rows []*clusterRow) error {
	var unparsed []string
	for round, judged := 1, 0; ; round++ {
		var pairs []entropy.Pair
		var passages []passage
		for i, r := range rows {
			if r.isUndecided() {
				continue
			}
			for _, p := range r.Next() {
				pairs, passages = append(pairs, p), append(passages, passage{r.texts[p.Premise], r.texts[p.Hypothesis], i})
			}
		}
		if judged += len(pairs); len(pairs) == 0 {
			if len(unparsed) > 0 {
				outcome := "count as neutral"
				if rows[0].needsVerdicts {
					outcome = "leave their rows with no clusters"
				}
				a.Session.Display.Printf("Warning: %s: %d of the judge's %d replies do not name one verdict, and %s, such as %q",
					a.Address, len(unparsed), judged, outcome, unparsed[0])
			}
			return nil
		}
		opinions, err := judge(fmt.Sprintf("%s, round %d", a.Address, round), passages)
		if err != nil {
			return err
		}
		for i, p := range pairs {
			r, o := rows[passages[i].row], opinions[i]
			if o.madeUp {
				o.verdict = costliestVerdict(p)
			}
			r.Record(p, o.verdict)
			r.judgements = append(r.judgements, map[string]any{"premise": int64(p.Premise), "hypothesis": int64(p.Hypothesis), "label": o.label})
			if o.unparsed {
				r.unparsed, unparsed = r.unparsed+1, append(unparsed, o.label)
			}
		}
	}
}

func (r *clusterRow) record() map[string]any {
	if r.isUndecided() {
		return map[string]any{"judgements": r.judgements, "unparsed": r.unparsed}
	}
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
		"clusters": table.Ints(clusters), "groups": groups, "judgements": r.judgements, "unparsed": r.unparsed,
	}
	if r.logProbs != nil {
		record["weighted_entropy"] = table.Number(entropy.Weighted(clusters, r.logProbs))
	}
	return record
}
