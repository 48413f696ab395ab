package running

import (
	"context"
	"errors"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/probefile"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const askVersion = "ask 1"

var askFields = []table.Field{
	tabular.Field("text", table.String, "The answer, as `generate` gives it."),
	tabular.Field("finish", table.String, "Why it ended: `stop`, `eos` or `length`."),
	tabular.Field("risk", table.Float, "The probability that the probe's target is true."),
	tabular.Field("logit", table.Float, "Its log-odds."),
}

var AskBlock = &step.Schema{
	Type:  "ask",
	Named: true,
	Doc:   "Answers each row's question with a saved probe, as `lmx ask` does: one generation, with the probe's own model, prompt and settings.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "source", Type: lang.String, Required: true, Doc: "The file that a probe's `save` block wrote."},
		{Name: "question", Type: lang.String, PerRow: true, Required: true, Doc: "What goes into the probe's prompt."},
		{Name: "model", Type: passes.ModelType, Doc: "Where the probe's model is now. By default, where it was. Any other model is refused before the run."},
	},
	Yields:   []step.Yield{{Doc: "Adds a column with:", Fields: askFields}},
	Costly:   true,
	ByRow:    true,
	BuildAll: passes.Together((*runtime.Model).Generate, planAsk),
}

func openSavedProbe(a *step.Args) (*probefile.Probe, *step.Model, error) {
	if !a.Known("source") {
		a.Errorf("source", "Unknown before the run", "A probe's file must not depend on the results of the run.")
		return nil, nil, nil
	}
	probe, err := probefile.Read(a.Path("source"))
	if err != nil {
		a.Errorf("source", "Cannot read the probe", "%v", err)
		return nil, nil, nil
	}
	var model *step.Model
	if a.Has("model") {
		model, _ = step.Handle[*step.Model](a, "model")
	} else {
		model, err = a.Session.OpenModel(a.Context, probe.Source())
	}
	if model != nil {
		err = probe.Check(a.Context, model)
	}
	if errors.Is(err, context.Canceled) {
		return nil, nil, err
	} else if err != nil {
		a.Errorf("source", "Cannot use the probe", "%s: %v.", a.Path("source"), err)
	}
	return probe, model, nil
}

func planAsk(a *step.Args) (_ *passes.Job[runtime.GenerateRequest, []runtime.Generation], outline step.Result, err error) {
	over, columnType := tabular.Input(a), table.RecordOf(askFields...)
	expr := a.Row("question", over)
	probe, model, err := openSavedProbe(a)
	if err != nil || !a.Ready() {
		return nil, tabular.Extended(a, over.Outline(), columnType, nil), err
	}
	probe.WarnIfUncalibrated(a.Session.Display, a.Path("source"))
	questions, err := expr.Present()
	if err != nil {
		return nil, outline, err
	}
	identity, err := model.Identity(a.Context)
	if err != nil {
		return nil, outline, err
	}
	j := &passes.Job[runtime.GenerateRequest, []runtime.Generation]{Args: a, Model: model}
	j.Bucket, j.Unit = store.KeyOf(askVersion, identity, probe, probe.Weights), progress.Rows
	if probe.Form.IsChat() {
		j.Bucket = store.KeyOf(j.Bucket, passes.PromptVersion)
	}
	for _, question := range questions {
		j.Keys = append(j.Keys, probe.Key(question.(string)))
	}
	j.Request = func(row int, shared *passes.Window) (runtime.GenerateRequest, error) {
		return probe.Request(shared.Tokenizer, questions[row].(string))
	}
	j.RecordOf = func(_ int, samples []runtime.Generation) (store.Record, error) {
		answer, err := probe.Answer(samples)
		if err != nil {
			return nil, err
		}
		return step.Pack(answer, nil)
	}
	j.FailItem = func(row int, err error) error { return passes.FailRow(a, "question", "Cannot answer", over, row, err) }
	j.Finish = func(records []store.Record) (step.Result, error) {
		answers, err := step.UnpackAll[probefile.Answer](records, nil)
		return tabular.Extended(a, over, columnType, table.Map(answers, func(answer *probefile.Answer) map[string]any {
			return map[string]any{"text": answer.Text, "finish": answer.Finish, "risk": answer.Risk(), "logit": answer.Logit}
		})), err
	}
	return j, outline, nil
}
