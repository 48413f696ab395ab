package running

import (
	"errors"
	"math"
	"slices"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const classifyVersion = "classify 2"

func classifyFields(labels []string) []table.Field {
	var shares []table.Field
	for _, label := range labels {
		shares = append(shares, tabular.Field(label, table.Float, ""))
	}
	return []table.Field{
		tabular.Field("label", table.String, "The likeliest label, spelt as in the model's config."),
		{Name: "probabilities", Type: table.RecordOf(shares...), Doc: "The softmax of the logits, by label. A single logit is taken as log-odds, and gives its sigmoid."},
		tabular.ListField("logits", table.Float.Type(), "In the order of the model's `labels`."),
	}
}

var ClassifyBlock = &step.Schema{
	Type:  "classify",
	Named: true,
	Doc:   "Runs a classifier on a text, a pair of texts, or a list of pairs for each row. Give `text` or `pairs`.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "A sequence classifier."},
		{Name: "text", Type: lang.String, PerRow: true, Doc: "The text, or the first of a pair, such as a premise."},
		{Name: "text_pair", Type: lang.String, PerRow: true, Doc: "The second of a pair, such as a hypothesis."},
		{Name: "pairs", Type: lang.ListOf(lang.ListOf(lang.String)), PerRow: true, Doc: "Pairs of texts, such as `setproduct(row.texts, row.texts)`. " +
			"The column is then a list, in the same order. Equal pairs are run once, whatever their rows."},
	},
	Blocks: []*step.Schema{passes.CaptureBlock, passes.InterventionBlock},
	Yields: []step.Yield{{Doc: "Adds a column that holds a verdict, or a list of them. A verdict has its captures, and:", Fields: classifyFields(nil)}},
	Costly: true,
	ByRow:  true,
	Build:  buildClassify,
}

// passage is a classifier's input: a string, and a string or nil.
type passage struct {
	text, pair any
	row        int
}

// classified is a classifier's verdict as it is stored.
type classified struct {
	Logits   []float32       `json:"logits"`
	Captures []*table.Tensor `json:"captures,omitempty"`
}

func (c *classified) tensors() []*table.Tensor { return c.Captures }
func (c *classified) best() int                { return slices.Index(c.Logits, slices.Max(c.Logits)) }

// classifier runs a model on passages, through the store.
type classifier struct {
	*step.Args
	over   *table.Table
	model  *step.Model
	hooks  passes.Hooks
	source string // the attribute that holds the texts
	unit   progress.Unit
	title  string // of the progress bar, if not the step's address
}

func buildClassify(a *step.Args) (step.Result, error) {
	model, _ := passes.ClassifyingModel(a, "classify")
	if a.Failed() {
		return step.Result{}, nil
	}
	c := &classifier{Args: a, over: tabular.Input(a), model: model, source: "text", unit: progress.Rows}
	labels := c.model.Info().Labels
	if len(slices.Compact(slices.Sorted(slices.Values(labels)))) < len(labels) {
		a.Errorf("model", "Ambiguous labels", "%s has the labels %q. Make them distinct in id2label in its config.json.", c.model.Source, labels)
	}
	text, pair, pairs := a.Row("text", c.over), a.Row("text_pair", c.over), a.Row("pairs", c.over)
	if a.Has("pairs") == a.Has("text") || a.Has("pairs") && a.Has("text_pair") {
		a.Errorf("pairs", "Invalid classify", "Give either \"text\", with or without \"text_pair\", or \"pairs\".")
	}
	for _, b := range a.Blocks {
		if passes.HasSpan(b) && (pair != nil || pairs != nil) {
			b.Errorf("span", "Invalid "+b.Type(), "A span cannot be found in a pair of texts.")
		}
	}
	var err error
	if c.hooks, err = passes.ReadHooks(a, c.model, c.over, classifyFields(labels), "text"); err != nil {
		return step.Result{}, err
	}
	columnType := table.RecordOf(slices.Concat(classifyFields(labels), c.hooks.Fields())...)
	if pairs != nil {
		columnType, c.source, c.unit = table.ListOf(columnType), "pairs", "pairs"
	}
	if !a.Ready() {
		return tabular.Extended(a, c.over, columnType, nil), nil
	}

	var passages []passage
	if pairs != nil {
		passages, err = listedPassages(pairs, c.over)
	} else {
		passages, err = rowPassages(text, pair, c.over)
	}
	if err != nil {
		return step.Result{}, err
	}
	verdicts, err := c.run(passages)
	values := make([]any, c.over.Len())
	if pairs != nil {
		values = slices.Repeat([]any{[]any{}}, c.over.Len())
	}
	for i, v := range verdicts {
		row := passages[i].row
		record := map[string]any{
			"label":         labels[v.best()],
			"probabilities": probabilities(labels, v.Logits),
			"logits":        table.Map(v.Logits, func(x float32) float64 { return float64(x) }),
		}
		c.hooks.AddTo(record, row, v.Captures)
		if list, isList := values[row].([]any); isList {
			values[row] = append(list, record)
		} else {
			values[row] = record
		}
	}
	return tabular.Extended(a, c.over, columnType, values), err
}

func rowPassages(text, pair *lang.RowExpr, over *table.Table) ([]passage, error) {
	texts, err := text.Present()
	pairs, pairErr := tabular.PresentOrNil(pair, over)
	if err := errors.Join(err, pairErr); err != nil {
		return nil, err
	}
	passages := make([]passage, over.Len())
	for row := range passages {
		passages[row] = passage{texts[row], pairs[row], row}
	}
	return passages, nil
}

func listedPassages(pairs *lang.RowExpr, over *table.Table) (passages []passage, _ error) {
	lists, err := pairs.Present()
	for row, list := range lists {
		for _, pair := range step.Items[[]any](list) {
			if len(pair) != 2 {
				return nil, lang.Errorf(pairs.Range(), "Invalid value", "A pair has two texts, and one of %s has %d.", lang.DescribeRow(over, row), len(pair))
			}
			passages = append(passages, passage{pair[0], pair[1], row})
		}
	}
	return passages, err
}

func probabilities(labels []string, logits []float32) map[string]any {
	if len(labels) == 1 {
		return map[string]any{labels[0]: 1 / (1 + math.Exp(-float64(logits[0])))}
	}
	weight := func(i int) float64 { return math.Exp(float64(logits[i]) - float64(slices.Max(logits))) }
	total := 0.0
	for i := range labels {
		total += weight(i)
	}
	shares := map[string]any{}
	for i, label := range labels {
		shares[label] = weight(i) / total
	}
	return shares
}

func (c *classifier) run(passages []passage) ([]*classified, error) {
	identity, err := c.model.Identity(c.Context)
	if err != nil {
		return nil, err
	}
	j := &passes.Job[runtime.ClassifyRequest, runtime.Classification]{Args: c.Args, Model: c.model}
	j.Work = step.Work{Bucket: store.KeyOf(classifyVersion, identity, c.hooks.Settings()), Unit: c.unit, Name: c.title}
	for _, p := range passages {
		j.Keys = append(j.Keys, store.KeyOf(p.text, p.pair, c.hooks.RowSettings(p.row)))
	}
	j.Request = func(item int, shared *passes.Window) (r runtime.ClassifyRequest, err error) {
		p := passages[item]
		if p.pair == nil {
			r.Input = shared.Tokenizer.Encode(p.text.(string))
		} else {
			r.Input = shared.Tokenizer.EncodePair(p.text.(string), p.pair.(string))
		}
		r.Edits, r.Captures, err = c.hooks.Requests(p.row, r.Input, shared)
		return r, err
	}
	j.RecordOf = func(item int, verdict runtime.Classification) (store.Record, error) {
		stored := classified{verdict.Logits, passes.CapturedTensors(verdict.Captures, j.Bucket, j.Keys[item])}
		return step.Pack(stored, stored.Captures)
	}
	j.FailItem = func(item int, err error) error {
		return passes.FailRow(c.Args, c.source, "Cannot classify", c.over, passages[item].row, err)
	}

	filled, err := passes.FillJobs((*runtime.Model).Classify, j)
	if err != nil {
		return nil, err
	}
	return step.UnpackAll(filled[0], (*classified).tensors)
}
