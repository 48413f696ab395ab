package fitting

import (
	"slices"

	"lmx/dsl/internal/blocks/datasets"
	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
)

var directionFields = []table.Field{
	tabular.Field("fold", table.Int, "The fold that was held out; null without a split."),
	tabular.Field("feature", table.String, "The name in `features`."),
	tabular.Field("class", table.String, "For a string target, the class."),
	tabular.Field("component", table.Int, "From 0."),
	tabular.Field("positives", table.Int, "Training rows that are true or of the class; all of them without a target."),
	tabular.Field("negatives", table.Int, "The other training rows."),
	tabular.ListField("explained_variance", table.Float.Type(), "For `pca`, the component's share of the variance at each layer, or at each head of each layer."),
	tabular.Field("vector", table.Activations, "Of shape [1, layers, width] or [1, layers, heads, width]. It is null if the rows that it needs are missing."),
}

var DirectionBlock = &step.Schema{
	Type:  "direction",
	Named: true,
	Doc: "Finds a vector at every layer and head, for an intervention to use. Its data come from `over` and `features`, or from a `probe`; " +
		"or it reads `source`. With a split, each fold's vector and its scale use only that fold's training rows.",
	Attributes: slices.Concat([]step.Attribute{
		{Name: "kind", Type: lang.String, Required: true, OneOf: []string{"probe", "mass_mean", "mean", "pca", "random", "file"},
			Doc: "`probe` is a probe's weights. `mass_mean` is the mean of the true rows less that of the false. `mean` and `pca` use the true rows, or all without a target. `random` is standard normal."},
		{Name: "scale", Type: lang.String, Default: "raw", OneOf: []string{"raw", "unit", "mean_norm", "std"},
			Doc: "The length at each layer and head: as found; 1; the training rows' mean length; or the population standard deviation of their projections."},
		{Name: "components", Type: lang.Whole, Default: 1, Bound: step.From(1, 1000), Doc: "For `pca`, how many. For `probe`, each further one is fitted with those before it projected out. For `random`, how many draws."},
		{Name: "probe", Type: probeType, Doc: "Uses this probe's rows, split, features, target and keys, in place of the attributes from `over` to `by`."},
		{Name: "over", Type: lang.Table, Doc: tabular.OverAttribute.Doc},
		{Name: "split", Type: datasets.SplitType, Doc: "The folds. By default there are none, and every row trains."},
		{Name: "features", Type: featuresType, PerRow: true, Doc: "A capture of one token, or several such by name."},
		{Name: "target", Type: lang.Key, PerRow: true, Doc: "As for a probe. A string gives a direction for each class."},
	}, targetAttributes, []step.Attribute{
		{Name: "source", Type: lang.String, Doc: "For `file`: a safetensors file, such as a direction in another run's results."},
		{Name: "model", Type: passes.ModelType, Doc: "For `file`: the model that it must fit."},
		{Name: "site", Type: lang.String, OneOf: passes.SiteNames(), Doc: "For `file`: the site that it must fit. By default the file's own, or else `residual`."},
		{Name: "tensor", Type: lang.String, Doc: "For `file`: the tensor's name. By default `vector`, or the only one."},
		{Name: "layers", Type: lang.ListOf(lang.Whole), Doc: "For a file that does not list its layers: which they are. By default, all. A single vector is used at each."},
		tabular.SeedAttribute,
	}),
	Yields: []step.Yield{{Doc: "`direction.NAME` is a table, whose rows `lookup` finds. It has the `by` columns, and:", Fields: directionFields}},
	Costly: true,
	Build:  buildDirection,
}

var (
	dataAttributes = []string{"over", "split", "features", "target", "binarize", "min_class_rows", "small_classes", "by"}
	fileAttributes = []string{"source", "model", "site", "tensor", "layers"}
)

func buildDirection(a *step.Args) (step.Result, error) {
	if !a.Known("kind") {
		a.Errorf("kind", "Unknown before the run", "A direction's kind must not depend on the results of the run.")
		return step.Result{}, nil
	}
	kind := a.String("kind")
	if !slices.Contains([]string{"probe", "pca", "random"}, kind) && a.Known("components") && a.Int("components") != 1 {
		a.Errorf("components", "Invalid direction", "A direction of kind %q has one component.", kind)
	}
	if kind == "file" {
		tabular.RefuseAttributes(a, "the kind \"file\"", append([]string{"probe"}, dataAttributes...))
		return readDirection(a)
	}
	tabular.RefuseAttributes(a, "any kind but \"file\"", fileAttributes)

	f := &finder{Args: a}
	switch {
	case a.Has("probe"):
		tabular.RefuseAttributes(a, "\"probe\", which supplies the data", dataAttributes)
		if f.probe, _ = step.Handle[*prober](a, "probe"); f.probe != nil {
			f.study = f.probe.study
		}
	case kind == "probe":
		a.Errorf("kind", "Missing required argument", "The kind \"probe\" needs \"probe\", such as probe = probe.NAME.")
	case !a.Has("over") || !a.Has("features"):
		a.Errorf("", "Missing required argument", "A direction of kind %q needs \"over\" and \"features\", or else \"probe\".", kind)
	case kind == "mass_mean" && !a.Has("target"):
		a.Errorf("kind", "Missing required argument", "The kind \"mass_mean\" needs a \"target\".")
	default:
		if f.study = checkStudy(a, a.Table("over"), directionFields); a.Ready() {
			if err := f.read(a); err != nil {
				return step.Result{}, err
			}
		}
	}
	if a.Failed() {
		return step.Result{}, nil
	}
	if a.Pending {
		return step.Result{Table: directionTable(f.byFields, nil, nil).Outline()}, nil
	}
	ids, records, err := f.findAll()
	return step.Result{Table: directionTable(f.byFields, ids, records)}, err
}

func directionTable(by []table.Field, ids []string, records []map[string]any) *table.Table {
	t := table.FromRecords(ids, slices.Concat(by, directionFields), records)
	return labelled(t, by, "fold", "feature", "class", "component", "positives", "negatives")
}

// directionTensor makes a direction with the labels, site and model of another tensor.
func directionTensor(like *table.Tensor, data []byte) *table.Tensor {
	t := *like
	t.Tokens, t.Unsaved, t.Data = nil, false, data
	t.Omitted = append(slices.Clip(t.Omitted), table.TokenAxis)
	t.Key = store.KeyOf("direction", t.Shape, t.Layers, t.Heads, data).String()
	if passes.HasChoices(&t) {
		t.Key = store.KeyOf(t.Key, t.Experts, t.Neurons, t.Attended).String()
	}
	return &t
}
