package passes

import (
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/hosted"
)

// AnyModelType is ModelType for a block that can use a hosted model too.
var AnyModelType = func() lang.Type {
	either := lang.Either(ModelType, lang.Handle[*step.Hosted]("model"))
	either.Name = ModelType.Name
	return either
}()

var (
	localSettings  = []string{"weights", "activations"}
	hostedSettings = []string{"concurrency", "requests_per_minute", "parameters"}
)

func buildHostedModel(a *step.Args) step.Result {
	tabular.RefuseAttributes(a, "a hosted model", localSettings)
	settings := hosted.Settings{Source: a.String("source"), Concurrency: a.Int("concurrency"), RequestsPerMinute: a.Float("requests_per_minute")}
	settings.Parameters, _ = a.Any("parameters").(map[string]any)
	if err := hosted.CheckParameters(settings.Parameters); err != nil {
		a.Errorf("parameters", "Invalid value", "In \"parameters\", %v.", err)
	}
	model, err := a.Session.OpenHosted(settings)
	if err != nil {
		a.Errorf("source", "Cannot use the model", "For a hosted model, %v.", err)
		return step.Result{}
	}
	return step.Result{Handle: model, Values: map[string]cty.Value{"source": lang.Text(model.Source), "hosted": cty.True, "generates": cty.True, "chat": cty.True}}
}

// HostedModel returns the model that an attribute names, if that is hosted.
func HostedModel(a *step.Args, attribute string) (*step.Hosted, bool) {
	return lang.AsHandle[*step.Hosted](a.Value(attribute))
}

// RefuseForHosted reports those of the attributes, and of the types of nested block, that a step uses.
func RefuseForHosted(a *step.Args, model *step.Hosted, attributes []string, blocks ...string) {
	const summary, format = "Not for a hosted model", "%q cannot be used here: %s."
	for _, name := range attributes {
		if a.IsSet(name) && (name == StartAttribute.Name || !a.Value(name).RawEquals(cty.False)) {
			a.Errorf(name, summary, format, name, model.Lacks())
		}
	}
	for _, blockType := range blocks {
		for _, b := range a.Nested(blockType) {
			b.Errorf("", summary, format, blockType, model.Lacks())
		}
	}
}
