package fitting

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/datasets"
	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/probe"
	"lmx/internal/table"
	"lmx/runtime"
)

var (
	fitFields = []table.Field{
		tabular.Field("fold", table.Int, "The fold that was held out; null without a split."),
		tabular.Field("loss", table.Float, "The mean over the training examples, after the last step."),
		tabular.Field("held_out_loss", table.Float, "The same over the examples that were held out; null if there are none."),
	}
	fitHistoryFields = []table.Field{
		fitFields[0],
		tabular.Field("step", table.Int, "From 1."),
		tabular.Field("loss", table.Float, "The mean over the step's examples, before its update."),
	}
	fitVariables = []string{passes.AverageVariable, passes.ParamVariable, lang.LetVariable, passes.CaptureVariable, passes.TokenVariable, passes.LogitsVariable, passes.LogProbVariable}
	// fitPassAttributes go with a model.
	fitPassAttributes = []step.Attribute{
		passes.PromptAttribute, passes.StartAttribute, passes.ChatAttribute, passes.MessagesAttribute, passes.ToolsAttribute, passes.VariablesAttribute, passes.ContinueAttribute, passes.ControlAttribute,
		{Name: "continuation", Type: passes.TextOrIDs, PerRow: true, Doc: "Tokenized as in `score`. The loss is taken at each token that predicts one of these."},
	}
	fitOptimizer = runtime.Optimizer{LearningRate: 1e-3, Schedule: runtime.ConstantSchedule, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
)

var FitBlock = &step.Schema{
	Type:  "fit",
	Named: true,
	Doc: "Finds the parameters that minimise a loss, by AdamW, with gradients from the loss's own expression. With a split it does so for each fold, on the other folds' rows. " +
		"With a `model`, the loss may read that model's pass, and an intervention's `set` may read the parameters. The model's weights stay as they are.",
	Attributes: slices.Concat([]step.Attribute{
		tabular.OverAttribute,
		{Name: "split", Type: datasets.SplitType, Doc: "The folds. By default there are none, and every row trains."},
		passes.LetAttribute,
		{Name: "loss", Type: lang.AnyTensor, PerRow: true, Required: true, Provides: fitVariables[1:], Doc: "A row's loss, from `param.NAME`. Any axes that it has are averaged. " +
			"Without a model, each token of a loss that has that axis is an example of its own. With one, it is the mean over the continuation, and may read `log_prob` and `logits` for the next token, `token.next`, and captures."},
		{Name: "averages", Type: lang.MapOf(lang.AnyTensor), PerRow: true, Provides: fitVariables[1:3],
			Doc: "Without a model, values to average over the fold's training rows and their tokens, once the parameters are fitted. Each is a column of the fit's table, and `predict` reads it as `average.NAME`."},
		{Name: "predict", Type: lang.MapOf(lang.Any), PerRow: true, Provides: fitVariables[:3], Doc: "Without a model, values to work out for each row from the parameters that were fitted without it."},
		{Name: "steps", Type: lang.Whole, Default: 1000, Bound: step.From(0, 10_000_000), Doc: "How many updates."},
		{Name: "batch_size", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "The examples of a step, from a new seeded order in each epoch. By default, all."},
		tabular.SeedAttribute,
		{Name: "model", Type: passes.ModelType, Doc: "A model that generates, to run on each row's prompt and continuation."},
	}, fitPassAttributes),
	Blocks: []*step.Schema{parameterBlock, optimizerSchema(fitOptimizer, "Of every parameter."), passes.CaptureBlock, passes.InterventionBlock},
	Yields: []step.Yield{
		{Doc: "`fit.NAME` is a table with a row for each fold, which `lookup` finds. With one fold or no split, `fit.NAME.param.NAME` is a parameter too. It has a column for each parameter and average, and:", Fields: fitFields},
		{Doc: "`fit.NAME.history` has a row for each fold and step:", Fields: fitHistoryFields},
		{Doc: "With `predict`, `fit.NAME.predictions` is `over` with one more column, which has those values. If no row is held out, they come from parameters that have seen the row."},
	},
	Costly: true,
	Build:  buildFit,
}

// fitter is a fit block that has been checked.
type fitter struct {
	*step.Args
	given      *table.Table // over, as it is
	over       *table.Table // in the order of ids, so that no sum depends on how the input was arranged
	order      []int        // the given row for each of over's
	folds      *datasets.Folds
	model      *step.Model
	parameters []*rowMean
	averages   []*rowMean
	lets       []lang.Part
	predict    []*lang.Formula
}

// A fittedFold is one fold's result.
type fittedFold struct {
	fold any
	storedFit
	values map[string]any // of the parameters and averages, as a table holds them
}

func buildFit(a *step.Args) (step.Result, error) {
	f := &fitter{Args: a, given: a.Table("over")}
	f.order = f.given.RowsByID()
	f.over = f.given.Select(f.order)
	if a.Has("split") {
		f.folds, _ = step.Handle[*datasets.Folds](a, "split")
	}
	fields, err := f.check()
	if err != nil || a.Failed() {
		return step.Result{}, err
	} else if !a.Ready() {
		return f.result(nil, &table.Column{Name: a.Name, Type: table.RecordOf(fields...)}), nil
	}
	split := &probe.Split{Outer: slices.Repeat([]int{1}, f.over.Len()), Inner: make([][]int, 1)} // fold 0 holds no row out
	if f.folds != nil {
		if split, err = f.folds.Of(a, f.over); err != nil {
			return step.Result{}, err
		}
	}
	fitted := make([]fittedFold, len(split.Inner))
	for fold := range fitted {
		trained, heldOut := probe.Partition(split.Outer, fold)
		if fitted[fold], err = f.fitFold(fold, trained, heldOut); err != nil || a.Failed() {
			return step.Result{}, err
		}
	}
	predictions, err := f.predictions(fitted, split.Outer, fields)
	return f.result(fitted, predictions), err
}

// check checks the block for any row, and returns the fields of a prediction.
func (f *fitter) check() (fields []table.Field, err error) {
	if f.Has("model") {
		if f.model, _ = passes.GenerativeModel(f.Args, "be fitted through"); f.Has("predict") || f.Has("averages") {
			f.Errorf("model", "Invalid fit", "With a model there is no \"predict\" or \"averages\". Use the parameters in a score or a generate block.")
		} else if !f.Has("continuation") {
			f.Errorf("", "Missing required argument", "With a model, give the \"continuation\" at whose tokens the loss is taken.")
		}
	} else {
		f.refusePass()
	}
	f.lets = passes.ReadLets(f.Args, f.over)
	if f.readParameters(); f.Failed() {
		return nil, nil
	}
	if _, err = f.readLoss(f.parameterVariables(nil, true), false); err != nil {
		return nil, err
	}
	for _, formula := range f.namedFormulas("averages") {
		f.averages = append(f.averages, f.newRowMean(formula))
	}
	if f.Expr("predict") == nil {
		return nil, nil
	}
	if f.given.Column(f.Name) != nil {
		f.Errorf("", "Name collides with a column", "This step's predictions are a column named %q, and the table already has one. Rename the step.", f.Name)
	}
	for _, formula := range f.namedFormulas("predict") {
		value, diags := formula.At(step.AnyRow, f.parameterVariables(nil, false))
		f.Report(diags)
		f.predict, fields = append(f.predict, formula), append(fields, table.Field{Name: formula.Name, Type: lang.TypeOf(value)})
	}
	return fields, nil
}

// namedFormulas returns one for each member of an attribute that is an object.
func (f *fitter) namedFormulas(name string) (formulas []*lang.Formula) {
	if f.Expr(name) == nil {
		return nil
	}
	parts, isObject, diags := lang.Parts(name, f.Expr(name), f.Scope, f.over)
	if f.Report(diags); !isObject && !f.Failed() {
		f.Errorf(name, "Wrong type", "%q must be written as an object, such as { p = let.p }.", name)
	}
	for _, part := range parts {
		formulas = append(formulas, lang.NewFormula(part, f.lets, f.Scope, f.over))
	}
	return formulas
}

func (f *fitter) refusePass() {
	for _, attribute := range fitPassAttributes {
		if f.IsSet(attribute.Name) {
			f.Errorf(attribute.Name, "Missing required argument", "%q needs a \"model\".", attribute.Name)
		}
	}
	for _, b := range slices.Concat(f.Nested("capture"), f.Nested("intervention")) {
		b.Errorf("", "Missing required argument", "In a fit, a %s block needs a \"model\".", b.Type())
	}
}

// predictions evaluates each row with the parameters of the fold that held it out.
func (f *fitter) predictions(fitted []fittedFold, outer []int, fields []table.Field) (*table.Column, error) {
	column := &table.Column{Name: f.Name, Type: lang.WithoutUnshaped(table.RecordOf(fields...)), Values: make([]any, f.over.Len())}
	by := make([]string, f.over.Len())
	for row := 0; row < f.over.Len() && f.predict != nil; row++ {
		fold, record := 0, map[string]any{}
		if len(fitted) > 1 {
			fold = outer[row]
		}
		for _, formula := range f.predict {
			value, diags := formula.At(row, f.parameterVariables(fitted[fold].values, false))
			plain, err := lang.FromCty(value)
			if record[formula.Name] = plain; diags.HasErrors() {
				return nil, diags
			} else if err != nil {
				return nil, formula.Errorf(row, "%v", err)
			}
		}
		var err error
		if column.Type, err = column.Type.Widen(record); err != nil {
			return nil, lang.Errorf(f.Range("predict"), "Wrong type", "\"predict\" cannot be a column: at %s, %s.", lang.DescribeRow(f.over, row), err)
		} else if err := f.Context.Err(); err != nil {
			return nil, err
		}
		column.Values[f.order[row]], by[f.order[row]] = record, fmt.Sprint(f.Address, " ", fold)
	}
	if len(fitted) > 1 {
		column.Fitted = []table.Fitted{{By: by}}
	}
	return column, nil
}

// result is an outline if nothing has been fitted.
func (f *fitter) result(fitted []fittedFold, predictions *table.Column) step.Result {
	fields, history := slices.Clone(fitFields), []map[string]any{}
	var records []map[string]any
	var ids, stepIDs []string
	for _, one := range fitted {
		record := maps.Clone(one.values)
		record["fold"], record["loss"], record["held_out_loss"] = one.fold, one.Loss, one.HeldOutLoss
		records, ids = append(records, record), append(ids, table.ContentID(one.fold))
		for i, loss := range one.Losses {
			history, stepIDs = append(history, map[string]any{"fold": one.fold, "step": int64(i + 1), "loss": loss}), append(stepIDs, table.ContentID(one.fold, i))
		}
	}
	for _, column := range f.means() {
		fields = append(fields, table.Field{Name: column.Name, Type: column.columnType})
	}
	result := step.Result{
		Table: labelled(table.FromRecords(ids, fields, records), nil, "fold"), Parts: map[string]*table.Table{"history": table.FromRecords(stepIDs, fitHistoryFields, history)},
	}
	if f.predict != nil && fitted == nil {
		result.Parts["predictions"] = f.given.Outline().With(predictions)
	} else if f.predict != nil {
		result.Parts["predictions"] = f.given.With(predictions)
	}
	var only map[string]any
	if result.Table.Pending, result.Parts["history"].Pending = fitted == nil, fitted == nil; len(fitted) == 1 {
		only = fitted[0].values
	}
	if f.folds == nil || f.folds.Count <= 1 {
		result.Values = map[string]cty.Value{passes.ParamVariable: f.parameterVariables(only, false)[passes.ParamVariable]}
	}
	return result
}
