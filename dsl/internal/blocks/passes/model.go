package passes

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/hosted"
	"lmx/internal/table"
	"lmx/runtime"
)

var ModelType = lang.Handle[*step.Model]("model")

var modelFields = []table.Field{
	tabular.Field("source", table.String, "The folder, name or URL."),
	tabular.Field("hosted", table.Bool, "Whether it is [hosted](../guides/hosted.md). Then it has only `source`, `generates` and `chat` besides."),
	tabular.Field("family", table.String, "The `model_type` of its config."),
	tabular.Field("layers", table.Int, "The number of layers."),
	tabular.Field("heads", table.Int, "Attention heads in each layer."),
	tabular.Field("width", table.Int, "The width of the residual stream."),
	tabular.Field("vocabulary", table.Int, "The number of tokens."),
	tabular.Field("context", table.Int, "The most tokens in a sequence."),
	tabular.Field("generates", table.Bool, "Whether it generates and scores text."),
	tabular.Field("chat", table.Bool, "Whether it has a chat template."),
	tabular.ListField("labels", table.String.Type(), "A classifier's labels."),
	tabular.Field("weights", table.Record, "Its [weights](../guides/tensors.md#weights) as tensors, by names that are the same in every family."),
}

var ModelBlock = &step.Schema{
	Type:  "model",
	Named: true,
	Doc:   "A checkpoint, or a [hosted model](../guides/hosted.md). Only a checkpoint's config is read before the run, and its weights only if a row is not cached.",
	Attributes: []step.Attribute{
		{Name: "source", Type: lang.String, Required: true, Doc: "A folder, a Hugging Face name with an optional `@revision`, or an OpenAI-compatible endpoint as `URL#NAME`."},
		{Name: "weights", Type: lang.String, OneOf: []string{"exact", "int8", "int4"}, Doc: "Its own [precision](../guides/precision.md). With this or `activations`, the command line's has no effect on the model."},
		{Name: "activations", Type: lang.String, OneOf: []string{"f32", "int8", "bf16"}, Doc: "What the CPU rounds the inputs of its products to."},
		{Name: "concurrency", Type: lang.Whole, Default: hosted.DefaultConcurrency, Bound: step.From(1, 1024), Doc: "For a hosted model: the most requests that are under way at once."},
		{Name: "requests_per_minute", Type: lang.Number, Bound: step.AtLeast(0.01), Doc: "For a hosted model: spaces its requests out. The server's own limits are respected in any case."},
		{Name: "parameters", Type: lang.Data, Doc: "For a hosted model: further fields of every request, such as `{ reasoning_effort = \"low\" }`. One that is null is left out."},
	},
	Yields: []step.Yield{{Doc: "`model.NAME` has:", Fields: modelFields}},
	Build:  buildModel,
}

func buildModel(a *step.Args) (step.Result, error) {
	for _, name := range slices.Concat([]string{"source"}, localSettings, hostedSettings) {
		if !a.Known(name) {
			a.Errorf(name, "Unknown before the run", "A model's %s must not depend on the results of the run.", name)
			return step.Result{}, nil
		}
	}
	if hosted.IsSource(a.String("source")) {
		return buildHostedModel(a), nil
	}
	tabular.RefuseAttributes(a, "a model that is not hosted", hostedSettings)
	var own *runtime.Precision
	if a.Has("weights") || a.Has("activations") {
		own = &runtime.Precision{Weights: a.String("weights"), Activations: a.String("activations")}
		if err := own.Validate(); err != nil {
			a.Errorf("activations", "Invalid precision", "Here %v.", err)
			return step.Result{}, nil
		}
	}
	model, err := a.Session.OpenModelAt(a.Context, tabular.LocalSource(a), own)
	chat := false
	if err == nil && model.Info().Generates {
		chat, err = model.HasChatTemplate(a.Context)
	}
	if err != nil {
		return tabular.RefuseSource(a, "model", err)
	}
	return step.Result{Handle: model, Values: ModelValues(model, chat)}, nil
}

// ModelValues are the attributes of a block that is a model.
func ModelValues(model *step.Model, chat bool) map[string]cty.Value {
	info := model.Info()
	record := map[string]any{
		"source": model.Source, "hosted": false, "family": info.Family, "generates": info.Generates, "chat": chat,
		"layers": int64(info.Layers), "heads": int64(info.Heads), "width": int64(info.Width),
		"vocabulary": int64(info.Vocabulary), "context": int64(info.Context),
		"labels": table.Map(info.Labels, func(label string) string { return label }),
	}
	values := map[string]cty.Value{}
	for _, f := range modelFields {
		values[f.Name] = lang.ToCty(record[f.Name], f.Type)
	}
	weights := map[string]cty.Value{}
	for name, t := range model.Tensors().Tensors {
		weights[name] = (&lang.Tensor{Tensor: t, Origin: model.Origin()}).Value()
		if model.Awaited {
			weights[name] = lang.Awaited(t.Shape()).Value()
		}
	}
	values["weights"] = lang.Object(weights)
	return values
}

// GenerativeModel returns a block's model, if that can do what the verb says.
func GenerativeModel(a *step.Args, verb string) (*step.Model, bool) {
	model, ok := step.Handle[*step.Model](a, "model")
	if ok && !model.Info().Generates {
		RefuseModel(a, "model", model, verb)
		return nil, false
	}
	return model, ok
}

// ClassifyingModel is generativeModel for a classifier.
func ClassifyingModel(a *step.Args, verb string) (*step.Model, bool) {
	model, ok := step.Handle[*step.Model](a, "model")
	if ok && !model.Info().Classifies {
		RefuseModel(a, "model", model, verb)
		return nil, false
	}
	return model, ok
}

func RefuseModel(a *step.Args, attribute string, model *step.Model, verb string) {
	a.Errorf(attribute, "Wrong kind of model", "%s is a %s model for %s, and cannot %s.", model.Source, model.Info().Family, model.Info().Task, verb)
}
