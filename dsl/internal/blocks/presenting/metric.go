package presenting

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/table"
)

const metricVersion = "metric 4"

const (
	scoreKey        = "name"
	coverageKey     = "coverage"
	differenceField = "difference"
)

// metricFields are the columns that follow a metric's keys.
func metricFields(a *step.Args) []table.Field {
	ofDifference := append(slices.Clip(tabular.EstimateFields), tabular.PValueField)
	if a.Has("baseline") {
		return append(slices.Clip(tabular.EstimateFields), table.Field{Name: differenceField, Type: table.RecordOf(ofDifference...)})
	} else if a.Has("minus") {
		return ofDifference
	}
	return tabular.EstimateFields
}

var scoreType = lang.Either(lang.Either(lang.Number, lang.Bool), lang.ListOf(lang.Number))

var MetricBlock = &step.Schema{
	Type:  "metric",
	Named: true,
	Doc:   "Sums rows up in a statistic with a confidence interval. Statistics of the same rows share their resamples.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "kind", Type: lang.String, Default: "mean", OneOf: metricKinds,
			Doc: "`auroc` is the chance that a true row outscores a false one, with ties counting half. " +
				"`rejection_accuracy` keeps the rows whose score is at most its quantile at `coverage`, with ties, and is the share of them labelled false. " +
				"`aurac` is its mean over 20 coverages from 0.1 to 1. " +
				"`prr` is the [prediction-rejection ratio](../guides/statistics.md#rejection-and-calibration): 1 if the scores rank the labels perfectly, and 0 by chance. " +
				"`brier` and `calibration_error` take `score` as the probability that the label is true. " +
				"The `macro` kinds take `score` as a predicted label, and average over the classes that occur or are predicted; a ratio of 0 to 0 counts as 0. " +
				"`f1` is that of the true class alone. `bleu` takes `bleu_counts(…)` as its score, and is sacreBLEU's default corpus BLEU, from 0 to 100."},
		{Name: "score", Type: lang.Either(scoreType, lang.MapOf(scoreType)), PerRow: true, Required: true, Doc: "A bool counts as 0 or 1. Several scores by name add the key column `name`."},
		{Name: "label", Type: lang.Either(lang.Bool, lang.Number), PerRow: true, Doc: "For every kind but `mean` and `bleu`: the truth, or whether the row should score high, as a wrong answer should in uncertainty. " +
			"For `prr` it may be a number, which is higher for a worse answer."},
		{Name: "coverage", Type: lang.ListOf(lang.Number), Doc: "For `rejection_accuracy`: the shares of rows to keep, above 0 and at most 1. They add the last key column, `coverage`."},
		{Name: "max_rejection", Type: lang.Number, Default: 1, Bound: step.Share(true), Doc: "For `prr`: the greatest share of the rows that is refused."},
		{Name: "bins", Type: lang.Whole, Default: 20, Bound: step.From(1, metric.MaxBins), Doc: "For `calibration_error`: how many bins of equal width. Each holds its upper edge."},
		{Name: "times", Type: scoreType, PerRow: true, Doc: "Another score, whose statistic multiplies each one's, as for a product of two rates."},
		{Name: "minus", Type: scoreType, PerRow: true, Doc: "Another score, whose statistic is then subtracted. The interval is that of the paired difference."},
		{Name: "cluster", Type: tabular.KeysType, PerRow: true, Doc: "Rows with equal values are resampled together. By default, those that were made from one row are; `row.row_id` makes each independent."},
		{Name: "within", Type: tabular.KeysType, PerRow: true, Doc: "For `auroc`, `rejection_accuracy`, `aurac` and `prr`: a row is ranked only against those with an equal value. " +
			"By default, an out-of-fold score, such as a probe's logit, is ranked within its fold, and any other among all the rows."},
		{Name: "by", Type: lang.MapOf(lang.Key), PerRow: true, Doc: "Key columns: there is a statistic for each combination that occurs."},
		{Name: "baseline", Type: lang.MapOf(lang.Key), Doc: "Keys of `by` with their values, such as `{ method = \"none\" }`. Each statistic is then compared with the one that has these and its other keys. " +
			"The difference is paired: it uses the clusters in which both have equally many rows."},
		{Name: "confidence", Type: lang.Number, Default: 0.95, Bound: step.Share(false), Doc: "The interval's confidence level."},
		{Name: "resamples", Type: lang.Whole, Default: 1000, Bound: step.From(1, metric.MaxResamples), Doc: "How many bootstrap resamples."},
		tabular.SeedAttribute,
	},
	Yields: []step.Yield{
		{Doc: "`metric.NAME` is a table of the key columns, and:", Fields: tabular.EstimateFields},
		{Doc: "With `minus`:", Fields: []table.Field{tabular.PValueField}},
		{Doc: "With `baseline`, `difference` is an object with all those fields, of the statistic less its baseline's. `metric.NAME.difference` has those objects, nested as below."},
		{Doc: "`metric.NAME.value` is the statistic, and `metric.NAME.estimate` an object of all those fields. " +
			"If there are key columns, both are maps, nested in the order of the keys: `metric.NAME.value[\"a score\"][\"a group\"]`."},
	},
	Costly: true,
	Build:  buildMetric,
}

func buildMetric(a *step.Args) (step.Result, error) {
	over := a.Table("over")
	over = over.Select(over.RowsByID())
	scores, named := a.RowValues("score", over, scoreType)
	extras := map[string]*lang.RowExpr{"label": readLabel(a, over)}
	for _, name := range metricExtras {
		if name != "label" {
			extras[name] = a.Row(name, over)
		}
	}
	by := a.RowObject("by", over, lang.Key)
	coverages := checkMetricKind(a)
	bleu := a.String("kind") == "bleu"
	checkCounts(a, append(slices.Clone(scores), extras["times"], extras["minus"]), bleu)
	if a.Has("baseline") {
		checkBaseline(a, by)
	}
	var keyFields []table.Field
	fields := metricFields(a)
	if named {
		keyFields = append(keyFields, tabular.Field(scoreKey, table.String, ""))
	}
	for _, e := range by {
		tabular.CheckOwnName(a, e, slices.Concat(keyFields, fields))
		keyFields = append(keyFields, table.Field{Name: e.Name, Type: e.Type})
	}
	byEnd := len(keyFields)
	if a.Has("coverage") {
		if slices.ContainsFunc(by, func(e *lang.RowExpr) bool { return e.Name == coverageKey }) {
			a.Errorf("by", "Name collides with a column", "This metric has a column of its own named %q.", coverageKey)
		}
		keyFields = append(keyFields, tabular.Field(coverageKey, table.Float, ""))
	}
	if !a.Ready() {
		return metricOutline(keyFields, fields, scores, named, len(by) > 0 || a.Has("coverage")), nil
	}

	rows := &metricRows{Args: a, over: over, bleu: bleu}
	groups, err := rows.group(scores, named, extras, by, keyFields[byEnd-len(by):byEnd])
	if err != nil {
		return step.Result{}, err
	}
	groups = ofKind(a, groups, coverages)
	records, err := estimateAll(a, groups)
	if err == nil && a.Has("baseline") {
		err = addDifferences(a, records, ofKind(a, rows.pairs, coverages))
	}
	if err != nil {
		return step.Result{}, err
	}
	ids := make([]string, len(groups))
	for i, g := range groups {
		ids[i] = table.ContentID(g.keys)
		for k, f := range keyFields {
			records[i][f.Name] = g.keys[k]
		}
	}
	estimates := make([]cty.Value, len(records))
	for i, record := range records {
		estimates[i] = lang.ToCty(record, table.RecordOf(fields...))
	}
	return step.Result{
		Table: table.FromRecords(ids, slices.Concat(keyFields, fields), records),
		Values: metricValues(fields, func(part func(cty.Value) cty.Value) cty.Value {
			return nest(groups, step.Items[cty.Value](table.Map(estimates, part)), 0, len(keyFields))
		}),
	}, nil
}

// metricValues are a metric's attributes. nested arranges a part of each estimate by its keys.
func metricValues(fields []table.Field, nested func(part func(estimate cty.Value) cty.Value) cty.Value) map[string]cty.Value {
	values := map[string]cty.Value{"estimate": nested(func(estimate cty.Value) cty.Value { return estimate })}
	for _, f := range fields {
		if f.Name == "value" || f.Name == differenceField {
			values[f.Name] = nested(func(estimate cty.Value) cty.Value { return estimate.GetAttr(f.Name) })
		}
	}
	return values
}

func metricOutline(keyFields, fields []table.Field, scores []*lang.RowExpr, named, grouped bool) step.Result {
	unknown := func(part func(cty.Value) cty.Value) cty.Value {
		v := part(cty.UnknownVal(lang.CtyType(table.RecordOf(fields...))))
		if grouped {
			v = cty.DynamicVal
		}
		if !named {
			return v
		}
		byName := map[string]cty.Value{}
		for _, score := range scores {
			byName[score.Name] = v
		}
		return lang.Object(byName)
	}
	return step.Result{
		Table:  table.FromRecords(nil, slices.Concat(keyFields, fields), nil).Outline(),
		Values: metricValues(fields, unknown),
	}
}

// nest arranges one value for each group in maps, by the keys from level on.
func nest(groups []*metricGroup, values []cty.Value, level, levels int) cty.Value {
	if level == levels {
		return values[0]
	}
	byKey := map[string]cty.Value{}
	name := tabular.KeyNamer(table.Map(groups, func(g *metricGroup) any { return g.keys[level] }))
	for start, end := 0, 0; start < len(groups); start = end {
		key := groups[start].keys[level]
		for end < len(groups) && table.Compare(groups[end].keys[level], key) == 0 {
			end++
		}
		byKey[name(key)] = nest(groups[start:end], values[start:end], level+1, levels)
	}
	return lang.Object(byKey)
}
