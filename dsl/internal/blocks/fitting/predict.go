package fitting

import (
	"fmt"
	"math"
	"slices"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

var predictFields = slices.Concat([]table.Field{
	tabular.Field("fold", table.Int, "The fold whose probe is used; null for the final one."),
}, readingFields, []table.Field{
	tabular.Field("probability", table.Float, "Of a true label; null if there was no probe."),
	tabular.Field("logit", table.Float, "Its log-odds."),
})

var PredictBlock = &step.Schema{
	Type:  "predict",
	Named: true,
	Doc: "Applies a probe to other rows, such as another dataset's. A row that the probe's split knows, by id, group or the row that it was made from, gets the best probe of " +
		"the fold that held it out. Any other gets the final probe: fitted to all rows, at the layer that is best on validation rows over all folds.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "probe", Type: probeType, Required: true, Doc: "A probe with no `by` and no classes."},
		{Name: "features", Type: featuresType, PerRow: true, Required: true, Doc: "As the probe's: the same names, model, sites, layers, heads, experts and neurons."},
	},
	Yields: []step.Yield{{Doc: "Adds a column with:", Fields: predictFields}},
	Costly: true,
	Build:  buildPredict,
}

func buildPredict(a *step.Args) (step.Result, error) {
	over, columnType := tabular.Input(a), table.RecordOf(predictFields...)
	exprs, _ := a.RowValues("features", over, lang.Activations)
	p, ok := step.Handle[*prober](a, "probe")
	names := func(exprs []*lang.RowExpr) []string {
		return slices.Sorted(slices.Values(step.Items[string](table.Map(exprs, func(e *lang.RowExpr) string { return e.Name }))))
	}
	switch {
	case !ok:
	case !p.isSingle():
		a.Errorf("probe", "Cannot use the probe", "It must predict a bool or a number, with no \"by\".")
	case !slices.Equal(names(exprs), names(p.features)):
		a.Errorf("features", "Other features", "These are named %q, and the probe's %q.", names(exprs), names(p.features))
	}
	if !a.Ready() {
		return tabular.Extended(a, over, columnType, nil), nil
	}

	readouts, err := p.readoutsFor(over)
	if err != nil {
		return step.Result{}, err
	}
	values := table.Map(readouts, func(*readout) map[string]any { return map[string]any{} })
	for _, e := range exprs {
		tensors, err := e.Present()
		if err != nil {
			return step.Result{}, err
		}
		for row, r := range readouts {
			if r == nil || r.name != e.Name {
				continue
			}
			if t := tensors[row].(*table.Tensor); !t.IsLike(r.tensors[0]) {
				return step.Result{}, lang.Errorf(e.Range(), "Other features",
					"Those of %s come from another model, site, layers, heads, experts or neurons than the probe's, or from several tokens.", lang.DescribeRow(over, row))
			}
			values[row] = r.predict(tensors[row].(*table.Tensor))
		}
	}
	probes := make([]string, len(readouts))
	for row, r := range readouts {
		if r != nil {
			probes[row] = fmt.Sprint(p.Address, " ", r.fold)
		}
	}
	return tabular.Predictions(a, over, predictFields, values, probes), nil
}

// readoutsFor returns for each row a probe that did not train on it, or nil.
func (p *prober) readoutsFor(t *table.Table) ([]*readout, error) {
	final, err := p.finalReadout()
	if err != nil || len(p.cohorts) == 0 {
		return make([]*readout, t.Len()), err
	}
	places, _ := p.folds.Places(t) // a table without the group's columns has other rows
	readouts := slices.Repeat([]*readout{final}, t.Len())
	for row, place := range places {
		if place >= 0 && p.folds.Count > 1 {
			readouts[row] = p.foldReadout(p.folds.Outer[place])
		}
	}
	return readouts, nil
}

func (r *readout) predict(features *table.Tensor) map[string]any {
	logit, weights := r.fit.Intercept, r.fit.Weights.Values()
	for i, x := range r.of(features) {
		logit += float64(weights[i]) * float64(x)
	}
	record := map[string]any{"fold": r.fold, "logit": table.Number(logit), "probability": table.Number(1 / (1 + math.Exp(-logit)))}
	r.describe(record)
	return record
}
