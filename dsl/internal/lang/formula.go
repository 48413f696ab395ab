package lang

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/internal/table"
)

// LetVariable holds a formula's named steps.
const LetVariable = "let"

// AnyRow stands for the rows of a table that has none yet.
const AnyRow = -1

// A Formula is an expression that reads more than a row: names that its block provides, such as x, and steps that build on one another.
type Formula struct {
	Part
	lets  []Part
	scope *hcl.EvalContext
	over  *table.Table
	reads table.Type // the part of the row that it refers to
}

// NewFormula returns a formula with those of the lets that its expression needs.
func NewFormula(part Part, lets []Part, scope *hcl.EvalContext, over *table.Table) *Formula {
	f := &Formula{Part: part, scope: scope, over: over}
	for _, let := range slices.Backward(lets) {
		if names := f.Names(LetVariable); slices.Contains(names, let.Name) || slices.Contains(names, "") {
			f.lets = slices.Insert(f.lets, 0, let)
		}
	}
	var paths [][]string
	for _, reference := range f.References(RowVariable) {
		path, _ := follow(over.RowType(), reference[1:])
		paths = append(paths, path)
	}
	f.reads = project(over.RowType(), paths)
	return f
}

// References lists the formula's references that start with a name.
func (f *Formula) References(root string) (references []hcl.Traversal) {
	for _, part := range append(slices.Clip(f.lets), f.Part) {
		for _, reference := range part.Expr.Variables() {
			if reference.RootName() == root {
				references = append(references, reference)
			}
		}
	}
	return references
}

// Names lists what follows the root in those references, which is "" if no name does.
func (f *Formula) Names(root string) (names []string) {
	for _, reference := range f.References(root) {
		name := ""
		if len(reference) > 1 {
			name, _ = StepName(reference[1])
		}
		names = append(names, name)
	}
	return names
}

// ReadsRow reports whether the formula's value may differ between rows.
func (f *Formula) ReadsRow() bool { return len(f.References(RowVariable)) > 0 }

// At evaluates the formula for a row, or checks it for AnyRow.
func (f *Formula) At(row int, provided map[string]cty.Value) (cty.Value, hcl.Diagnostics) {
	scope, evaluate := f.scope.NewChild(), hcl.Expression.Value
	scope.Variables = map[string]cty.Value{LetVariable: cty.EmptyObjectVal}
	maps.Copy(scope.Variables, provided)
	if row == AnyRow {
		scope.Variables[RowVariable], evaluate = unknownRecord(f.over.RowType()), Evaluate
	} else {
		scope.Variables[RowVariable] = rowValue(f.over, f.reads, row)
	}
	lets := map[string]cty.Value{}
	for _, let := range f.lets {
		value, diags := evaluate(let.Expr, scope)
		if diags.HasErrors() {
			return cty.DynamicVal, f.placed(diags, row)
		}
		lets[let.Name] = value
		scope.Variables[LetVariable] = Object(lets)
	}
	value, diags := evaluate(f.Expr, scope)
	return unlessFailed(value, diags), f.placed(diags, row)
}

// Tensor reads a result that must be a tensor, a number or null. It is nil for null, and if its shape is not known yet.
func (f *Formula) Tensor(row int, value cty.Value) (*Tensor, hcl.Diagnostics) {
	t := AsTensor(value)
	if errors.Is(t.Err(), ErrNull) || errors.Is(t.Err(), ErrUnknownShape) {
		return nil, nil
	} else if t.Err() != nil {
		return nil, f.Errorf(row, "%v", t.Err())
	}
	return t, nil
}

// Errorf reports a mistake in the formula's result.
func (f *Formula) Errorf(row int, format string, args ...any) hcl.Diagnostics {
	return f.placed(Errorf(f.Expr.Range(), "Invalid tensor", "In %q, %s.", f.Name, fmt.Sprintf(format, args...)), row)
}

func (f *Formula) placed(diags hcl.Diagnostics, row int) hcl.Diagnostics {
	if !diags.HasErrors() || row == AnyRow {
		return diags
	}
	diags[0].Detail += fmt.Sprintf("\n\nThis is %s.", DescribeRow(f.over, row))
	return diags[:1]
}
