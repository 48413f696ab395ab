package presenting

import (
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/metric"
	"lmx/internal/table"
)

const countsRule = `The kind "bleu" takes bleu_counts(text, references) as %q, and every other kind a number or a bool.`

// checkCounts refuses, as far as types tell, counts where a number belongs or the reverse.
func checkCounts(a *step.Args, scores []*lang.RowExpr, bleu bool) {
	for _, e := range scores {
		if e != nil && a.Known("kind") && e.Type.Kind != table.Unknown && (e.Type.Kind == table.List) != bleu {
			a.Report(lang.Errorf(e.Range(), "Wrong type", countsRule, e.Name))
		}
	}
}

// scoreValues evaluates a score, and checks what its type could not tell.
func scoreValues(e *lang.RowExpr, over *table.Table, bleu bool) ([]any, error) {
	values, err := e.Values()
	for row, v := range values {
		if counts, isList := v.([]any); v != nil && (isList != bleu || bleu && len(counts) != len(metric.BLEUCounts{})) {
			return nil, lang.Errorf(e.Range(), "Wrong type", countsRule+"\n\nThis is %s.", e.Name, lang.DescribeRow(over, row))
		}
	}
	return values, err
}
