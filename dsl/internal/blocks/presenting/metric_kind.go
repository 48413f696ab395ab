package presenting

import (
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/table"
)

var metricKinds = []string{
	"mean", "auroc", "rejection_accuracy", "aurac", "prr", "brier", "calibration_error",
	string(metric.MacroPrecision), string(metric.MacroRecall), string(metric.MacroF1), string(metric.F1), "bleu",
}

func ranks(kind string) bool {
	return slices.Contains([]string{"auroc", "rejection_accuracy", "aurac", "prr"}, kind)
}

// readLabel takes a number only for the kind that can use one.
func readLabel(a *step.Args, over *table.Table) *lang.RowExpr {
	if a.Has("label") && a.Known("kind") && a.String("kind") != "prr" {
		return a.Bind(lang.Part{Name: "label", Expr: a.Expr("label")}, over, lang.Bool)
	}
	return a.Row("label", over)
}

// checkMetricKind returns the coverages, in ascending order.
func checkMetricKind(a *step.Args) []float64 {
	if !a.Known("kind") {
		return nil
	}
	kind := a.String("kind")
	if a.Has("label") == (kind == "mean" || kind == "bleu") {
		a.Errorf("kind", "Invalid metric", "Every kind but \"mean\" and \"bleu\" needs a label, and those take none.")
	}
	if a.Has("coverage") != (kind == "rejection_accuracy") {
		a.Errorf("kind", "Invalid metric", "The kind \"rejection_accuracy\" needs a coverage, such as [0.8, 1], and no other takes one.")
	}
	for _, own := range [][2]string{{"max_rejection", "prr"}, {"bins", "calibration_error"}} {
		if a.IsSet(own[0]) && kind != own[1] {
			a.Errorf(own[0], "Invalid metric", "Only the kind %q takes %q.", own[1], own[0])
		}
	}
	if a.Has("times") && kind == "prr" {
		a.Errorf("times", "Invalid metric", "The kind \"prr\" can be negative, so it takes no \"times\".")
	}
	if a.Has("within") && !ranks(kind) {
		a.Errorf("within", "Invalid metric", "Only the kinds \"auroc\", \"rejection_accuracy\", \"aurac\" and \"prr\" rank rows, and take \"within\".")
	}
	coverages := slices.Compact(slices.Sorted(slices.Values(step.Items[float64](a.Any("coverage")))))
	if a.Has("coverage") && a.Known("coverage") && (len(coverages) == 0 || coverages[0] <= 0 || slices.Max(coverages) > 1) {
		a.Errorf("coverage", "Invalid value", "\"coverage\" must list shares above 0 and at most 1.")
	}
	return coverages
}

// ofKind tells each group's sample which statistic it is for, and repeats it for any coverages.
func ofKind(a *step.Args, groups []*metricGroup, coverages []float64) (covered []*metricGroup) {
	for _, g := range groups {
		switch kind := a.String("kind"); kind {
		case "aurac":
			g.Coverages = metric.AURACCoverages()
		case "prr":
			g.MaxRejection = a.Float("max_rejection")
		case "brier":
			g.Brier = true
		case "calibration_error":
			g.Bins = a.Int("bins")
		case string(metric.MacroPrecision), string(metric.MacroRecall), string(metric.MacroF1), string(metric.F1):
			g.Macro = metric.Macro(kind)
		}
		if coverages == nil {
			covered = append(covered, g)
		}
		for _, coverage := range coverages {
			point := *g
			point.keys, point.Coverages = append(slices.Clone(g.keys), coverage), []float64{coverage}
			covered = append(covered, &point)
		}
	}
	return covered
}
