package step

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/internal/table"
)

// AnyRow stands for the rows of a table that has none yet.
const AnyRow = lang.AnyRow

// Setting is a per-row attribute that is evaluated as early as it can be, so
// that its values are checked before the run if they are known by then.
type Setting struct {
	values   []any
	constant bool
}

// Setting evaluates a per-row attribute, if all that it refers to is known.
func (a *Args) Setting(name string, over *table.Table) Setting {
	if a.Expr(name) == nil {
		return Constant(nil)
	}
	constant := !usesRow(a.Expr(name))
	if constant {
		over = OneRow()
	}
	e := a.Bind(lang.Part{Name: name, Expr: a.Expr(name)}, over, a.body.Schema.Attribute(name).Type)
	if a.Failed() || !a.Settled(name) {
		return Setting{}
	}
	values, err := e.Values()
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		a.Report(diags)
	}
	return Setting{values, constant}
}

// Constant is a Setting with one value for all rows.
func Constant(value any) Setting { return Setting{[]any{value}, true} }

// OneRow returns a table with one row, and no columns but its id.
func OneRow() *table.Table { return table.New([]string{table.ContentID()}) }

// Known reports whether At gives the attribute's value for a row, which may be AnyRow.
func (s Setting) Known(row int) bool { return len(s.values) > 0 && (s.constant || row != AnyRow) }

// Varies reports whether the attribute refers to the row.
func (s Setting) Varies() bool { return !s.constant }

// At returns a row's value: nil if that is null, not written or not known.
func (s Setting) At(row int) any {
	switch {
	case !s.Known(row):
		return nil
	case s.constant:
		return s.values[0]
	}
	return s.values[row]
}

// Identity is comparable, and equal for two rows only if their values are. It
// takes no longer for a long list than for a number.
func (s Setting) Identity(row int) any {
	type list struct {
		first  *any
		length int
	}
	items, isList := s.At(row).([]any)
	switch {
	case !isList:
		return s.At(row)
	case len(items) == 0:
		return list{}
	}
	return list{&items[0], len(items)}
}

func usesRow(expr hcl.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(t hcl.Traversal) bool { return t.RootName() == lang.RowVariable })
}

// NullForAnyRow reports whether a per-row attribute is null whatever the row, as model.lm.chat ? null : row.text may be.
func (a *Args) NullForAnyRow(name string) bool {
	scope := a.Scope.NewChild()
	scope.Variables = map[string]cty.Value{lang.RowVariable: cty.DynamicVal}
	v, diags := a.Expr(name).Value(scope)
	return !diags.HasErrors() && v.IsNull()
}

// Settled reports whether an attribute refers to no result that is still to come.
func (a *Args) Settled(name string) bool {
	if !a.Pending || a.Expr(name) == nil {
		return true
	}
	for _, reference := range a.Expr(name).Variables() {
		if reference.RootName() == lang.RowVariable {
			continue
		}
		value, _ := reference.TraverseAbs(a.Scope)
		for _, part := range cty.DeepValues(value) {
			if t, isTable := lang.PeekTable(part); !part.IsKnown() || isTable && t.Pending {
				return false
			}
		}
	}
	return true
}
