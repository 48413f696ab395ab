package fitting

import (
	"errors"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/plot"
	"lmx/internal/table"
	"lmx/runtime"
)

// curvePoints is the most points in a curve of the training loss. Each is the mean of a run of steps.
const curvePoints = 500

var (
	trainStepFields = []table.Field{
		tabular.Field("step", table.Int, "From 1."),
		tabular.Field("epoch", table.Float, "How many are then done."),
		tabular.Field("loss", table.Float, "The mean cross-entropy of its rows before the update, in nats for each token or label."),
		tabular.Field("learning_rate", table.Float, "Of the update."),
		tabular.Field("gradient_norm", table.Float, "Before clipping."),
		tabular.Field("validation_loss", table.Float, "Of the held-out rows after the update, with no dropout; null between validations."),
		tabular.Field("validation_accuracy", table.Float, "The share of their tokens or labels that the model finds likeliest."),
	}
	trainFields = []table.Field{
		tabular.Field("steps", table.Int, "How many were taken."),
		tabular.Field("best_step", table.Int, "The step whose weights are the result: that of the least validation loss, or else the last."),
		tabular.Field("validation_loss", table.Float, "At that step, or null."),
		tabular.Field("validation_accuracy", table.Float, "Likewise."),
	}
)

func trainOutline(preview *step.Model, chat bool) step.Result {
	result := step.Result{Table: table.FromRecords(nil, trainStepFields, nil).Outline(), Handle: preview, Values: passes.ModelValues(preview, chat)}
	result.Values["source"] = cty.UnknownVal(cty.String)
	for _, f := range trainFields {
		result.Values[f.Name] = cty.UnknownVal(lang.CtyType(f.Type))
	}
	return result
}

func trainResult(model *step.Model, chat bool, trained *runtime.Trained) (step.Result, error) {
	var ids []string
	var records []map[string]any
	for i, s := range trained.History {
		record := map[string]any{"step": int64(i + 1), "epoch": s.Epoch, "loss": s.Loss, "learning_rate": s.LearningRate, "gradient_norm": s.GradientNorm}
		if s.Validated {
			record["validation_loss"], record["validation_accuracy"] = s.ValidationLoss, s.ValidationAccuracy
		}
		ids, records = append(ids, table.ContentID("step", i+1)), append(records, record)
	}
	result := step.Result{Table: table.FromRecords(ids, trainStepFields, records), Handle: model, Values: passes.ModelValues(model, chat), Figure: lossCurves(trained.History)}
	best := records[trained.BestStep-1]
	summary := map[string]any{
		"steps": int64(len(records)), "best_step": best["step"],
		"validation_loss": best["validation_loss"], "validation_accuracy": best["validation_accuracy"],
	}
	for _, f := range trainFields {
		result.Values[f.Name] = lang.ToCty(summary[f.Name], f.Type)
	}
	svg, svgErr := result.Figure.SVG()
	png, pngErr := result.Figure.PNG()
	result.Files = map[string][]byte{".svg": svg, ".png": png}
	return result, errors.Join(svgErr, pngErr)
}

func lossCurves(history []runtime.TrainingStep) *plot.Figure {
	training, validation := plot.Series{Name: "training"}, plot.Series{Name: "validation"}
	run, total, count := (len(history)+curvePoints-1)/curvePoints, 0.0, 0
	for i, s := range history {
		if total, count = total+s.Loss, count+1; count == run || i == len(history)-1 {
			training.X, training.Y = append(training.X, float64(i+1)), append(training.Y, total/float64(count))
			total, count = 0, 0
		}
		if s.Validated {
			validation.X, validation.Y = append(validation.X, float64(i+1)), append(validation.Y, s.ValidationLoss)
		}
	}
	figure := &plot.Figure{Kind: plot.Line, XLabel: "Step", YLabel: "Loss (nats)", Series: []plot.Series{training}}
	if validation.X != nil {
		figure.Series = append(figure.Series, validation)
	}
	return figure
}
