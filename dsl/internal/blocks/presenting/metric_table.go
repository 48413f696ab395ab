package presenting

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/internal/table"
)

// metricKeys returns the key columns of a table that is laid out as a metric's, and whether it is.
func metricKeys(t *table.Table) ([]*table.Column, bool) {
	at := slices.Index(t.Columns, t.Column(tabular.EstimateFields[0].Name))
	if at < 0 || slices.ContainsFunc(tabular.EstimateFields, func(f table.Field) bool { return t.Column(f.Name) == nil }) {
		return nil, false
	}
	return t.Columns[1:at], true
}

// heading makes a label of a name, as "Flip rate" of flip_rate.
func heading(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.ReplaceAll(name[size:], "_", " ")
}

func isNumeric(c *table.Column) bool { return c.Type.Kind == table.Int || c.Type.Kind == table.Float }

func varies(c *table.Column) bool {
	return slices.ContainsFunc(c.Values, func(v any) bool { return table.Compare(v, c.Values[0]) != 0 })
}

// columnHeading is the heading of the column that an expression is, or "".
func columnHeading(expr hcl.Expression) string {
	if reference, isReference := lang.Written(expr).(*hclsyntax.ScopeTraversalExpr); isReference && len(reference.Traversal) > 1 {
		name, _ := lang.StepName(reference.Traversal[len(reference.Traversal)-1])
		if name != "value" { // which would say nothing
			return heading(name)
		}
	}
	return ""
}
