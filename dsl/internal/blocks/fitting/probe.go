package fitting

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"lmx/dsl/internal/blocks/datasets"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/probe"
	"lmx/internal/table"
)

// maxPredictions bounds the table that repeats the input for every layer and head.
const maxPredictions = 1_000_000

var probeKeyFields = []table.Field{
	tabular.Field("fold", table.Int, "The outer fold that was held out."),
	tabular.Field("feature", table.String, "The name in `features`."),
	tabular.Field("layer", table.Int, "The layer."),
	tabular.Field("head", table.Int, "The head, or in a mixture's MLP the expert; null at a site with neither."),
}

// readingFields say where a prediction was read.
var readingFields = slices.Concat(probeKeyFields[1:], []table.Field{
	tabular.Field("last_layer", table.Int, "With `concatenate`, the last of the layers that start at `layer`. Otherwise the same."),
})

var probeFields = slices.Concat(probeKeyFields, []table.Field{
	tabular.Field("class", table.String, "For a string target, the class that is set against the rest."),
	tabular.Field("threshold", table.Float, "What `binarize` found on the training rows."),
	tabular.Field("positives", table.Int, "Training rows labelled true."),
	tabular.Field("negatives", table.Int, "Training rows labelled false. If either count is 0, or the class is skipped, there is no fit, and what follows is null."),
	tabular.Field("c", table.Float, "The one that was given, or chosen."),
	tabular.Field("validation_auroc", table.Float, "The mean AUROC over the inner folds that have one."),
	tabular.Field("validation_accuracy", table.Float, "Likewise, the share of rows on the right side of probability 0.5."),
	tabular.Field("test_auroc", table.Float, "The AUROC on the held-out fold."),
	tabular.Field("test_accuracy", table.Float, "The accuracy there."),
	tabular.Field("rank", table.Int, "From 1, by `rank_by`, among the probes of one fold, class and `by` keys. Of equals, the earlier layer or head comes first."),
	tabular.Field("best", table.Bool, "Whether this is the fold's first layer or head by `rank_by`, averaged over any classes; or, with `concatenate`, in its best run."),
	tabular.Field("intercept", table.Float, "The intercept."),
	tabular.Field("weights", table.Activations, "The weights, for features as they were captured."),
})

var predictionFields = slices.Concat([]table.Field{
	tabular.Field(table.IDColumn, table.String, "The id of the row that is predicted."),
}, probeKeyFields[:1], readingFields, []table.Field{
	tabular.Field("label", table.Bool, "The row's target, by its own fold's threshold; null for a string target."),
	tabular.Field("probability", table.Float, "Of a true label or of the `predicted` class, from the probe that did not train on the row."),
	tabular.Field("logit", table.Float, "Its log-odds, which never saturate into ties."),
	tabular.Field("predicted", table.String, "For a string target, the class whose probe gives the highest logit."),
	tabular.Field("correct", table.Bool, "Whether the predicted class or label is the row's."),
})

var ProbeBlock = &step.Schema{
	Type:  "probe",
	Named: true,
	Doc: "Fits a logistic regression for each fold, feature, layer, head and class, with scikit-learn's default objective. " +
		"Thresholds and choices use only a fold's training rows.",
	Attributes: slices.Concat([]step.Attribute{
		tabular.OverAttribute,
		{Name: "split", Type: datasets.SplitType, Required: true, Doc: "The folds."},
		{Name: "features", Type: featuresType, PerRow: true, Required: true, Doc: "A capture of one token, or several such by name."},
		{Name: "target", Type: lang.Key, PerRow: true, Required: true, Doc: "What to predict. A number needs `binarize`. A string names the row's class, and each class is set against the rest."},
	}, targetAttributes, []step.Attribute{
		{Name: "c", Type: lang.Either(lang.Number, lang.ListOf(lang.Number)), Default: 1, Bound: step.Above(0), Doc: "The inverse strength of the L2 penalty. Of a list, each probe takes the one with the least log loss on its inner folds."},
		{Name: "calibrate", Type: lang.Bool, Doc: "Rescales each probe by Platt's method on its inner folds, so that its probabilities can be believed. The order of its logits stays. By default it does if there is a `save` block."},
		{Name: "standardize", Type: lang.Bool, Default: false, Doc: "Scales each feature to unit variance on the training rows."},
		{Name: "balanced", Type: lang.Bool, Default: false, Doc: "Weighs true and false rows inversely to their numbers."},
		{Name: "rank_by", Type: lang.String, Default: "auroc", OneOf: []string{"auroc", "accuracy"}, Doc: "Which validation score ranks the probes."},
		{Name: "concatenate", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Makes each fold's best probe one that joins a run of at least this many layers: the run whose own probes have the best mean validation score."},
		{Name: "predictions", Type: lang.Bool, Default: true, Doc: "Whether to make the table `predictions`, which may have at most a million rows. Turn it off when probing every head."},
	}),
	Blocks: []*step.Schema{saveBlock},
	Yields: []step.Yield{
		{Doc: "`probe.NAME` is a table with a row for each probe. It has the `by` columns, and:", Fields: probeFields},
		{Doc: "`probe.NAME.best` is the input with a column of out-of-fold predictions, each from the `best` layer or head of the row's fold. " +
			"`probe.NAME.predictions` repeats the input for every feature, layer and head instead. In both, the column has:", Fields: predictionFields},
	},
	Costly: true,
	Build:  buildProbe,
}

// prober is a probe block with its data, and the block's handle.
type prober struct {
	*step.Args
	*study
	fitSettings
	fits map[*candidate]*fits
	best map[*cohort][]*candidate // by fold; nil if none could be validated
}

var probeType = lang.Handle[*prober]("probe")

func readFitSettings(a *step.Args) fitSettings {
	s := fitSettings{penalties: step.Items[float64](a.Any("c")), calibrate: a.Bool("calibrate") || !a.Has("calibrate") && len(a.Nested("save")) > 0}
	if c, isOne := a.Any("c").(float64); isOne {
		s.penalties = []float64{c}
	}
	if s.penalties = slices.Compact(slices.Sorted(slices.Values(s.penalties))); len(s.penalties) > 0 {
		s.options = probe.Options{C: s.penalties[0], Standardize: a.Bool("standardize"), Balanced: a.Bool("balanced")}
	} else if a.Known("c") && !a.Failed() {
		a.Errorf("c", "Invalid value", "\"c\" needs at least one number.")
	}
	return s
}

func buildProbe(a *step.Args) (_ step.Result, err error) {
	over := tabular.Input(a)
	p := &prober{Args: a, study: checkStudy(a, over, slices.Concat(probeFields, directionFields)), best: map[*cohort][]*candidate{}}
	p.fitSettings = readFitSettings(a)
	p.checkSave()
	predictAll := a.Bool("predictions") || !a.Known("predictions")
	if !a.Ready() {
		parts := map[string]*table.Table{"best": tabular.Extended(a, over, table.RecordOf(predictionFields...), nil).Table}
		if predictAll {
			parts["predictions"] = parts["best"]
		}
		return step.Result{Table: p.summary().Outline(), Parts: parts, Handle: p}, nil
	}

	if err := p.read(a); err != nil {
		return step.Result{}, err
	}
	p.warnOfRepeats(a)
	total := 0
	for _, c := range p.cohorts {
		total += len(c.rows) * len(c.candidates)
		for _, candidate := range c.candidates {
			if t, least := candidate.tensors[0], a.Int("concatenate"); least > len(t.Layers) || least > 1 && t.Parts() != nil {
				a.Errorf("concatenate", "Invalid value", "This needs %d layers at a site without heads or experts, and %q has %d at %s.", least, candidate.name, len(t.Layers), t.Site)
				return step.Result{}, nil
			}
		}
	}
	if predictAll && total > maxPredictions {
		a.Errorf("predictions", "Too many rows", "The table of every layer's and head's predictions would have %d rows, and the limit is %d. "+
			"Set predictions = false; the probes' scores and %s.best remain.", total, maxPredictions, a.Address)
		return step.Result{}, nil
	}
	if p.fits, err = fillCandidates(a, p.study, p.key(), (*fits).tensors, p.fit); err != nil {
		return step.Result{}, err
	}
	values, probes := make([]any, over.Len()), make([]string, over.Len())
	for _, c := range p.cohorts {
		names := p.probeNames(c)
		if err := p.choose(c); err != nil {
			return step.Result{}, err
		}
		for i, row := range c.rows {
			var best *candidate
			if fold := c.split.Outer[i]; fold < len(c.targets) {
				best = p.best[c][fold]
			}
			values[p.order[row]], probes[p.order[row]] = p.prediction(c, best, i), names[c.split.Outer[i]]
		}
	}
	parts := map[string]*table.Table{"best": tabular.Predictions(a, over, predictionFields, values, probes).Table}
	if predictAll {
		parts["predictions"] = p.allPredictions(total)
	}
	saved, err := p.save()
	return step.Result{Table: p.summary(), Parts: parts, Handle: p, Probe: saved}, err
}

func (p *prober) ranks(c *cohort, fold, class int) map[*candidate]any {
	merits := map[*candidate]float64{}
	var ranked []*candidate
	for _, candidate := range c.candidates {
		if merit := p.merit(candidate, fold, class); merit != nil {
			merits[candidate], ranked = *merit, append(ranked, candidate)
		}
	}
	slices.SortStableFunc(ranked, func(a, b *candidate) int { return cmp.Compare(merits[b], merits[a]) })
	ranks := map[*candidate]any{}
	for i, candidate := range ranked {
		ranks[candidate] = int64(i + 1)
	}
	return ranks
}

// probeNames tells a cohort's folds apart from each other, and from those of any other cohort or block.
// The last name is for the rows that no fold tests.
func (p *prober) probeNames(c *cohort, more ...any) []string {
	names := make([]string, len(c.targets)+1)
	for fold := range names {
		names[fold] = table.ContentID(p.Address, c.keys, fold, more)
	}
	return names
}

// prediction is for a cohort's i-th row. The candidate may be nil.
func (p *prober) prediction(c *cohort, by *candidate, i int) map[string]any {
	record := make(map[string]any, len(predictionFields))
	record[table.IDColumn] = p.over.Columns[0].Values[c.rows[i]]
	if by != nil {
		by.describe(record)
	}
	fold := c.split.Outer[i]
	if fold >= len(c.targets) {
		return record
	}
	if record["fold"] = int64(fold); c.classOf[i] == nil {
		record["label"] = c.targets[fold][0].labels[i]
	}
	if by == nil || p.fits[by].Classes[i] < 0 {
		return record
	}
	logit, class := p.fits[by].Logits[i], c.classes[p.fits[by].Classes[i]]
	record["logit"], record["probability"] = logit, 1/(1+math.Exp(-logit))
	if record["correct"] = record["label"] == (logit > 0); class != nil {
		record["predicted"], record["correct"] = class, class == c.classOf[i]
	}
	return record
}

// allPredictions has a row for each of a cohort's rows and each of its candidates. A row takes far more memory
// than its logit, so a large table is made a part at a time, as it is read.
func (p *prober) allPredictions(total int) *table.Table {
	if total <= table.PartRows {
		return p.somePredictions(0, total)
	}
	return table.Generated(p.somePredictions(0, 0), total, (total+table.PartRows-1)/table.PartRows, func(n int) (*table.Table, error) {
		return p.somePredictions(n*table.PartRows, (n+1)*table.PartRows), nil
	})
}

// somePredictions returns the rows of allPredictions from start up to end.
func (p *prober) somePredictions(start, end int) *table.Table {
	var rows []int
	var ids, probes []string
	var values []any
	for _, c := range p.cohorts {
		for n, candidate := range c.candidates {
			first, last := max(start, 0), min(end, len(c.rows))
			start, end = start-len(c.rows), end-len(c.rows)
			if first >= last {
				continue
			}
			names := p.probeNames(c, n)
			for i := first; i < last; i++ {
				ids, probes = append(ids, fmt.Sprintf("%s+%d", p.over.ID(c.rows[i]), n)), append(probes, names[c.split.Outer[i]])
				rows, values = append(rows, c.rows[i]), append(values, p.prediction(c, candidate, i))
			}
		}
	}
	return tabular.Predictions(p.Args, p.over.Select(rows).WithIDs(ids), predictionFields, values, probes).Table
}

func (p *prober) summary() *table.Table {
	var ids []string
	var records []map[string]any
	for _, c := range p.cohorts {
		for fold, targets := range c.targets {
			for class, t := range targets {
				ranks := p.ranks(c, fold, class)
				for _, candidate := range c.candidates {
					record := c.record(int64(fold), class)
					record["feature"], record["layer"], record["head"] = candidate.name, candidate.layer, candidate.head
					ids, records = append(ids, table.ContentID(record)), append(records, record)
					record["threshold"], record["positives"], record["negatives"] = t.threshold, int64(t.positives), int64(t.negatives)
					record["rank"], record["best"] = ranks[candidate], p.best[c][fold].holds(candidate)
					p.fits[candidate].Folds[fold][class].addTo(record, candidate.tensors[0], p.fitSettings)
				}
			}
		}
	}
	t := table.FromRecords(ids, slices.Concat(p.byFields, probeFields), records)
	return labelled(t, p.byFields, "fold", "feature", "layer", "head", "class", "intercept")
}
