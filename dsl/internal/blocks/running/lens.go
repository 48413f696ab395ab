package running

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const lensVersion = "lens 2"

var lensFields = []table.Field{
	tabular.Field("token", table.Int, "The position in the sequence; null for a direction."),
	tabular.Field("layer", table.Int, "Null at a site that occurs once."),
	tabular.Field("head", table.Int, "Always null: a head's effect is found with `final_norm`."),
	tabular.Field("log_prob", table.Float, "The target's log-probability; null with no target."),
	tabular.Field("text", table.String, "The likeliest token."),
	tabular.ListField("top", topTokenType, "The likeliest tokens, as `{text, id, log_prob}`."),
}

var LensBlock = &step.Schema{
	Type:  "lens",
	Named: true,
	Doc: "The logit lens: reads each vector of some activations as a next token, through the final norm and the head. " +
		"Those of `mlp_hidden` first go through their layer's output projection.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "A model that generates."},
		{Name: "activations", Type: lang.Activations, PerRow: true, Required: true, Doc: "A direction, or a capture from the decoder, at one of `" + strings.Join(passes.SiteStrings(runtime.LensSites()), "`, `") + "`."},
		{Name: "target", Type: lang.Any, PerRow: true, Doc: "The token to follow: its id, or the `ids` of a score or an answer, of which the first is taken."},
		{Name: "top", Type: lang.Whole, Default: 1, Bound: step.From(1, maxTop), Doc: "How many of the likeliest tokens to keep."},
		passes.OtherModelAttribute,
	},
	Yields: []step.Yield{{Doc: "Adds a column that holds a list, with an item for each token and layer:", Fields: lensFields}},
	Costly: true,
	ByRow:  true,
	Build:  buildLens,
}

// lensReading is what one vector gives, as it is stored.
type lensReading struct {
	LogProbs []float32  `json:"log_probs"`
	Top      []topToken `json:"top"`
}

// lensRow is a row's input.
type lensRow struct {
	*table.Tensor
	targets []int32
}

func buildLens(a *step.Args) (step.Result, error) {
	model, ok := passes.GenerativeModel(a, "be read by a logit lens")
	if !ok {
		return step.Result{}, nil
	}
	over, columnType := tabular.Input(a), table.ListOf(table.RecordOf(lensFields...))
	activations, target := a.Row("activations", over), a.Row("target", over)
	if target != nil {
		switch target.Type.Kind {
		case table.Unknown, table.Int, table.Float, table.TokenIDs:
		default:
			a.Errorf("target", "Wrong type", `"target" must be a token's id, or the ids of a score, such as row.NAME.ids.`)
		}
	}
	if !a.Ready() {
		return tabular.Extended(a, over, columnType, nil), nil
	}
	rows, err := readLensRows(a, model, over, activations, target)
	if err != nil {
		return step.Result{}, err
	}
	records, err := fillLens(a, model, over, rows)
	values := make([]any, len(records))
	for row, record := range records {
		readings, err := step.Unpack[[]lensReading](record, nil)
		if err != nil {
			return step.Result{}, err
		}
		values[row] = rows[row].values(*readings)
	}
	return tabular.Extended(a, over, columnType, values), err
}

func readLensRows(a *step.Args, model *step.Model, over *table.Table, activations, target *lang.RowExpr) ([]lensRow, error) {
	tensors, err := activations.Present()
	targets, targetErr := tabular.PresentOrNil(target, over)
	if err := errors.Join(err, targetErr); err != nil {
		return nil, err
	}
	rows := make([]lensRow, over.Len())
	for row := range rows {
		fail := func(m *passes.AttributeError) error {
			return lang.Errorf(a.Range(m.Attribute), "Invalid lens", "%s\n\nThis is %s.", m.Text, lang.DescribeRow(over, row))
		}
		rows[row].Tensor = tensors[row].(*table.Tensor).WithLayers()
		if err := runtime.CheckLens(rows[row].site()); err != nil {
			return nil, fail(passes.AttributeErrorf("activations", "Here %v.", err))
		}
		if m := passes.CheckOrigin(a, "activations", model, rows[row].Tensor); m != nil {
			return nil, fail(m)
		}
		switch id := table.AsFloat(targets[row]); target := targets[row].(type) {
		case nil:
		case []int32:
			rows[row].targets = target[:min(len(target), 1)]
		default:
			if id != math.Trunc(id) || id < 0 || id >= float64(model.Info().Vocabulary) {
				return nil, fail(passes.AttributeErrorf("target", "A token's id is from 0 to %d, not %s.", model.Info().Vocabulary-1, table.JSON(target)))
			}
			rows[row].targets = []int32{int32(id)}
		}
	}
	return rows, nil
}

func fillLens(a *step.Args, model *step.Model, over *table.Table, rows []lensRow) ([]store.Record, error) {
	identity, err := model.Identity(a.Context)
	if err != nil {
		return nil, err
	}
	work := step.Work{Bucket: store.KeyOf(lensVersion, identity, a.Int("top")), Unit: progress.Rows, OnDevice: true}
	for _, r := range rows {
		key := store.KeyOf(r.Key, r.Shape, r.site(), r.Layers, r.Heads, r.targets)
		if passes.HasChoices(r.Tensor) {
			key = store.KeyOf(key, r.Experts, r.Neurons)
		}
		work.Keys = append(work.Keys, key)
	}
	work.Compute = func(missing []int, put func(int, store.Record) error) error {
		tokenizer, err := model.Tokenizer(a.Context)
		if err != nil {
			return err
		}
		weights, err := model.Weights(a.Context)
		if err != nil {
			return err
		}
		for _, row := range missing {
			record, err := rows[row].read(weights, tokenizer, a.Int("top"))
			if err != nil {
				return passes.FailRow(a, "activations", "Cannot apply the lens", over, row, err)
			}
			if err := errors.Join(put(row, record), a.Context.Err()); err != nil {
				return err
			}
		}
		return nil
	}
	return a.Fill(work)
}

func (r lensRow) site() runtime.Site { return cmp.Or(runtime.Site(r.Site), runtime.Residual) }

// read takes one token at a time, which bounds the memory that the logits need.
func (r lensRow) read(weights *runtime.Model, tokenizer *runtime.Tokenizer, top int) (store.Record, error) {
	if len(r.Shape) < 3 {
		return nil, fmt.Errorf("activations of shape %v have no layers", r.Shape)
	}
	var stored []lensReading
	vectors := len(r.Layers) * max(len(r.Parts()), 1)
	for token := range r.Shape[0] {
		one := passes.LabelsOf(r.Tensor)
		one.Tokens, one.Shape[0] = []int{token}, 1
		for i := range vectors {
			one.Values = append(one.Values, r.Vector(token*vectors+i)...)
		}
		readings, err := weights.Lens(r.site(), one, r.targets, top)
		if err != nil {
			return nil, err
		}
		for _, reading := range readings {
			stored = append(stored, lensReading{reading.LogProbs, spell(reading.Top, tokenizer)})
		}
	}
	return step.Pack(stored, nil)
}

func (r lensRow) values(readings []lensReading) []any {
	values := make([]any, len(readings))
	for i, reading := range readings {
		value := map[string]any{"text": reading.Top[0].Text, "top": topTokenValues(reading.Top)}
		if token := i / len(r.Layers); token < len(r.Tokens) {
			value["token"] = int64(r.Tokens[token])
		}
		if r.site().Layered() {
			value["layer"] = int64(r.Layers[i%len(r.Layers)])
		}
		if len(reading.LogProbs) > 0 {
			value["log_prob"] = float64(reading.LogProbs[0])
		}
		values[i] = value
	}
	return values
}
