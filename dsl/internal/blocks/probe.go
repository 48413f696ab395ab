package blocks

import (
	"fmt"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/entropy"
	"lmx/internal/metric"
	"lmx/internal/probe"
	"lmx/internal/table"
)

var probeKeyFields = []table.Field{
	field("fold", table.Int, "The outer fold that was held out."),
	field("feature", table.String, "The name in `features`."),
	field("layer", table.Int, "The layer."),
	field("head", table.Int, "The head; null at a site without heads."),
}

var probeFields = slices.Concat(probeKeyFields, []table.Field{
	field("threshold", table.Float, "What `binarize` found on the training rows."),
	field("positives", table.Int, "Training rows labelled true."),
	field("negatives", table.Int, "Training rows labelled false. If either count is 0 there is no fit, and what follows is null."),
	field("validation_auroc", table.Float, "The mean AUROC over the inner folds that have one."),
	field("test_auroc", table.Float, "The AUROC on the held-out fold."),
	field("best", table.Bool, "Whether this is the fold's first probe with the highest `validation_auroc`."),
	field("intercept", table.Float, "The intercept."),
	field("weights", table.Activations, "The weights, for features as they were captured."),
})

var predictionFields = slices.Concat([]table.Field{
	field(table.IDColumn, table.String, "The id of the row that is predicted."),
}, probeKeyFields, []table.Field{
	field("label", table.Bool, "The row's target, by its own fold's threshold."),
	field("probability", table.Float, "Of a true label, from the probe that did not train on the row."),
	field("logit", table.Float, "Its log-odds, which never saturate into ties."),
})

var probeBlock = &step.Schema{
	Type:  "probe",
	Named: true,
	Doc: "Fits a logistic regression for each fold, feature, layer and head, with scikit-learn's default objective. " +
		"Thresholds and choices use only a fold's training rows.",
	Attributes: []step.Attribute{
		overAttribute,
		{Name: "split", Type: splitType, Required: true, Doc: "The folds."},
		{Name: "features", Type: lang.Either(lang.Activations, lang.MapOf(lang.Activations)), PerRow: true, Required: true, Doc: "A capture of one token, or several such by name."},
		{Name: "target", Type: lang.Either(lang.Bool, lang.Number), PerRow: true, Required: true, Doc: "What to predict. A number needs `binarize`."},
		{Name: "binarize", Type: lang.String, OneOf: []string{"best_split", "median"}, Doc: "How to find a threshold, at or above which a number is true. `best_split` tries 100 from 0 to the largest value, and minimises the variance within both sides."},
		{Name: "c", Type: lang.Number, Default: 1, Bound: step.Above(0), Doc: "The inverse strength of the L2 penalty."},
		{Name: "standardize", Type: lang.Bool, Default: false, Doc: "Scales each feature to unit variance on the training rows."},
		{Name: "balanced", Type: lang.Bool, Default: false, Doc: "Weighs each class inversely to its size."},
	},
	Yields: []step.Yield{
		{Doc: "`probe.NAME` is a table with a row for each probe:", Fields: probeFields},
		{Doc: "`probe.NAME.best` is the input with a column of out-of-fold predictions, each from the `best` probe of the row's fold. " +
			"`probe.NAME.predictions` repeats the input for every feature, layer and head instead. In both, the column has:", Fields: predictionFields},
	},
	Costly: true,
	Build:  buildProbe,
}

// prober is a probe block with its data. Rows are in the order of their ids, so
// that no sum depends on how the input was arranged.
type prober struct {
	*step.Args
	over       *table.Table
	split      *probe.Split
	innerFolds int
	options    probe.Options
	targets    []foldTarget
	candidates []*candidate
}

// foldTarget is every row's label while one fold is held out.
type foldTarget struct {
	labels               []bool
	threshold            any
	positives, negatives int
}

// candidate is one vector for each row, and the probes fitted to them.
type candidate struct {
	feature     string
	layer, head any
	tensors     []*table.Tensor
	vector      int // which of each tensor's vectors
	*fits
}

func buildProbe(a *step.Args) (step.Result, error) {
	over := input(a)
	order := over.RowsByID()
	p := &prober{Args: a, over: over.Select(order)}
	p.options = probe.Options{C: a.Float("c"), Standardize: a.Bool("standardize"), Balanced: a.Bool("balanced")}
	folds, _ := step.Handle[*folds](a, "split")
	features, _ := a.RowValues("features", p.over, lang.Activations)
	target := checkTarget(a, p.over)
	if !a.Ready() {
		predictions := extended(a, over, table.RecordOf(predictionFields...), nil).Table
		return step.Result{
			Table: table.FromRecords(nil, probeFields, nil).Outline(),
			Parts: map[string]*table.Table{"best": predictions, "predictions": predictions},
		}, nil
	}

	var err error
	p.innerFolds = folds.inner
	if p.split, err = folds.of(a, p.over); err != nil {
		return step.Result{}, err
	}
	if err := p.readTargets(target); err != nil {
		return step.Result{}, err
	}
	for _, feature := range features {
		if err := p.readCandidates(feature); err != nil {
			return step.Result{}, err
		}
	}
	if err := p.fitAll(); err != nil {
		return step.Result{}, err
	}
	best := p.choose()
	values := make([]any, len(order))
	for sorted, row := range order {
		values[row] = p.prediction(best[p.split.Outer[sorted]], sorted)
	}
	return step.Result{Table: p.summary(best), Parts: map[string]*table.Table{
		"best":        extended(a, over, table.RecordOf(predictionFields...), values).Table,
		"predictions": p.allPredictions(),
	}}, nil
}

func checkTarget(a *step.Args, over *table.Table) *lang.RowExpr {
	target := a.Row("target", over)
	if a.Failed() {
		return nil
	}
	if target.Type.Kind != table.Unknown && (target.Type.Kind == table.Bool) == a.Has("binarize") {
		a.Errorf("target", "Wrong type", "\"target\" must be a bool, or a number together with \"binarize\".")
		return nil
	}
	// Where the type shows only in the run, each row is held to it then.
	wanted := lang.Bool
	if a.Has("binarize") {
		wanted = lang.Number
	}
	return a.Bind(lang.Part{Name: "target", Expr: a.Expr("target")}, over, wanted)
}

func (p *prober) readTargets(target *lang.RowExpr) error {
	values, err := target.Present()
	if err != nil {
		return err
	}
	for fold := range p.split.Inner {
		train, _ := probe.Partition(p.split.Outer, fold)
		var seen []float64
		for _, row := range train {
			seen = append(seen, table.AsFloat(values[row]))
		}
		if p.String("binarize") == "best_split" && len(seen) > 0 && slices.Min(seen) < 0 {
			return lang.Errorf(target.Range(), "Invalid value", "best_split is for values of 0 or more, and one is %v. Use \"median\".", slices.Min(seen))
		}
		t, threshold := foldTarget{}, 0.5
		if p.Has("binarize") && len(seen) > 0 {
			if threshold = entropy.BestSplit(seen); p.String("binarize") == "median" {
				slices.Sort(seen)
				threshold = (seen[(len(seen)-1)/2] + seen[len(seen)/2]) / 2
			}
			t.threshold = threshold
		}
		for _, v := range values {
			t.labels = append(t.labels, table.AsFloat(v) >= threshold)
		}
		for _, row := range train {
			if t.labels[row] {
				t.positives++
			}
		}
		t.negatives = len(train) - t.positives
		p.targets = append(p.targets, t)
	}
	return nil
}

func (p *prober) readCandidates(feature *lang.RowExpr) error {
	values, err := feature.Present()
	if err != nil || len(values) == 0 {
		return err
	}
	tensors := step.Items[*table.Tensor](values)
	first := tensors[0]
	for row, t := range tensors {
		if len(t.Tokens) != 1 {
			return lang.Errorf(feature.Range(), "Not one token",
				"A probe reads one token of each row, and %s has %d. Capture last_prompt or last_generated.", lang.DescribeRow(p.over, row), len(t.Tokens))
		}
		if !slices.Equal(t.Shape, first.Shape) || !slices.Equal(t.Layers, first.Layers) {
			return lang.Errorf(feature.Range(), "Features differ in shape", "The shape is %v for %s, and %v for %s.",
				first.Shape, lang.DescribeRow(p.over, 0), t.Shape, lang.DescribeRow(p.over, row))
		}
	}
	heads := []any{nil}
	if first.Heads != nil {
		heads = table.Ints(first.Heads)
	}
	for i, layer := range table.Ints(first.Layers) {
		for j, head := range heads {
			p.candidates = append(p.candidates, &candidate{feature: feature.Name, layer: layer, head: head, tensors: tensors, vector: i*len(heads) + j})
		}
	}
	return nil
}

// choose returns each fold's best candidate, or nil if none could be validated.
func (p *prober) choose() []*candidate {
	best := make([]*candidate, len(p.targets))
	for fold := range p.targets {
		highest := -1.0
		for _, c := range p.candidates {
			if auroc := c.Folds[fold].Validation; auroc != nil && *auroc > highest {
				best[fold], highest = c, *auroc
			}
		}
	}
	if fold := slices.Index(best, nil); fold >= 0 {
		p.Session.Display.Printf("Warning: %s: some folds have too few rows of one class to choose a probe: fold %d trains on %d true and %d false",
			p.Address, fold, p.targets[fold].positives, p.targets[fold].negatives)
	}
	return best
}

func (c *candidate) keys(fold int) map[string]any {
	if c == nil {
		return map[string]any{"fold": int64(fold)}
	}
	return map[string]any{"fold": int64(fold), "feature": c.feature, "layer": c.layer, "head": c.head}
}

func (p *prober) prediction(c *candidate, row int) map[string]any {
	fold := p.split.Outer[row]
	record := c.keys(fold)
	record[table.IDColumn], record["label"] = p.over.ID(row), p.targets[fold].labels[row]
	if c != nil && c.Folds[fold].Weights != nil {
		record["logit"], record["probability"] = c.Logits[row], sigmoid(c.Logits[row])
	}
	return record
}

func (p *prober) allPredictions() *table.Table {
	var rows []int
	var ids []string
	var values []any
	for i, c := range p.candidates {
		for row := range p.over.Len() {
			// Ids sort as the input's do, so that bootstrap resamples stay paired.
			ids = append(ids, fmt.Sprintf("%s+%d", p.over.ID(row), i))
			rows, values = append(rows, row), append(values, p.prediction(c, row))
		}
	}
	return extended(p.Args, p.over.Select(rows).WithIDs(ids), table.RecordOf(predictionFields...), values).Table
}

func (p *prober) summary(best []*candidate) *table.Table {
	var ids []string
	var records []map[string]any
	for fold, t := range p.targets {
		_, test := probe.Partition(p.split.Outer, fold)
		for _, c := range p.candidates {
			record := c.keys(fold)
			ids, records = append(ids, table.ContentID(record)), append(records, record)
			record["threshold"], record["best"] = t.threshold, c == best[fold]
			record["positives"], record["negatives"] = int64(t.positives), int64(t.negatives)
			fit := c.Folds[fold]
			if fit.Validation != nil {
				record["validation_auroc"] = *fit.Validation
			}
			if fit.Weights == nil {
				continue
			}
			record["weights"], record["intercept"] = fit.Weights, fit.Intercept
			if auroc, err := metric.AUROC(pick(c.Logits, test), pick(t.labels, test)); err == nil {
				record["test_auroc"] = auroc
			}
		}
	}
	return table.FromRecords(ids, probeFields, records)
}
