package lang

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/internal/table"
)

// RowVariable names the current row in an expression.
const RowVariable = "row"

// RowExpr is an expression that has been checked against a table's columns, and
// can be evaluated for each row.
type RowExpr struct {
	// Name is the attribute, or the key within it, that holds the expression.
	Name string
	// Type is what is known of the result before any row is seen.
	Type table.Type

	expr  hcl.Expression
	scope *hcl.EvalContext
	over  *table.Table
	want  Type
	shape cty.Type
	reads table.Type // the part of the row that expr refers to
	path  []string   // set if expr is only a reference, such as row.answer.text
	// If expr reads only a few plain values, keys has their paths, and memo
	// the results so far: a sweep repeats them on thousands of rows.
	keys [][]string
	memo map[memoKey]any
}

type memoKey [4]any

const maxMemo = 1024

// NewRowExpr checks that expr gives the wanted type for the rows of over.
func NewRowExpr(name string, expr hcl.Expression, scope *hcl.EvalContext, over *table.Table, want Type) (*RowExpr, hcl.Diagnostics) {
	e := &RowExpr{Name: name, expr: expr, scope: scope, over: over, want: want}
	rowType := over.RowType()
	value, diags := Evaluate(expr, e.withRow(unknownRecord(rowType)))
	converted, more := e.convert(value)
	e.shape, e.Type = converted.Type(), TypeOf(converted)

	var paths [][]string
	plain := true
	for _, traversal := range expr.Variables() {
		if traversal.RootName() != RowVariable {
			continue
		}
		path, t := follow(rowType, traversal[1:])
		paths = append(paths, path)
		plain = plain && (t.Kind == table.Bool || t.Kind == table.Int || t.Kind == table.Float || t.Kind == table.String)
		_, bare := Written(expr).(*hclsyntax.ScopeTraversalExpr)
		if bare && len(path) == len(traversal)-1 && t.Kind != table.List && t.Kind != table.Record &&
			t.Kind != table.Unknown && want.Name != Whole.Name && (t.Kind != table.Activations || want.Name == anyName) && CtyType(t).Equals(e.shape) {
			e.path, e.Type = path, t
		}
		if bare && len(path) == len(traversal)-1 && t.IsAnyObject() {
			e.Type = t
		}
	}
	e.reads = project(rowType, paths)
	if plain && len(paths) <= len(memoKey{}) {
		e.keys, e.memo = paths, map[memoKey]any{}
	}
	return e, append(diags, more...)
}

// unknownRecord is a row whose fields exist, though their values do not yet.
func unknownRecord(t table.Type) cty.Value {
	fields := map[string]cty.Value{}
	for _, f := range t.Fields {
		fields[f.Name] = cty.UnknownVal(CtyType(f.Type))
	}
	return Object(fields)
}

// follow returns the leading steps that name fields, and the type they reach.
func follow(t table.Type, steps hcl.Traversal) (path []string, _ table.Type) {
	for _, step := range steps {
		name, _ := StepName(step)
		field, ok := t.Field(name)
		if !ok {
			break
		}
		path, t = append(path, name), field
	}
	return path, t
}

// project keeps the parts of a record that lie on or under the paths.
func project(t table.Type, paths [][]string) table.Type {
	below := map[string][][]string{}
	for _, path := range paths {
		if len(path) == 0 {
			return t
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}
	kept := table.RecordOf()
	for _, f := range t.Fields {
		if rest, ok := below[f.Name]; ok {
			kept.Fields = append(kept.Fields, table.Field{Name: f.Name, Type: project(f.Type, rest)})
		}
	}
	return kept
}

func (e *RowExpr) withRow(row cty.Value) *hcl.EvalContext {
	ctx := e.scope.NewChild()
	ctx.Variables = map[string]cty.Value{RowVariable: row}
	return ctx
}

func (e *RowExpr) convert(v cty.Value) (cty.Value, hcl.Diagnostics) {
	converted, err := e.want.Convert(v)
	if err != nil {
		return converted, Errorf(e.Range(), "Wrong type", "%q must be %s.", e.Name, err)
	}
	return converted, nil
}

// Range returns the expression's place in the source.
func (e *RowExpr) Range() hcl.Range { return e.expr.Range() }

// Values evaluates the expression for every row. A value may be null.
func (e *RowExpr) Values() ([]any, error) {
	values := make([]any, e.over.Len())
	ctx := contextOf(e.scope)
	var keys keyKinds
	for row := range values {
		var diags hcl.Diagnostics
		values[row], diags = e.value(row)
		if interrupted(ctx) {
			return nil, ctx.Err()
		}
		if e.want.isKey() && !diags.HasErrors() {
			diags = keys.check(e, values[row])
		}
		if diags.HasErrors() {
			diags[0].Detail += fmt.Sprintf("\n\nThis is %s.", DescribeRow(e.over, row))
			return nil, diags[:1]
		}
	}
	return values, nil
}

// keyKinds has the type of each place in a key, as the rows so far have shown it.
// Rows are sorted and grouped by comparing their keys, so each place must keep to one kind.
type keyKinds []table.Type

func (k *keyKinds) check(e *RowExpr, key any) hcl.Diagnostics {
	places, isList := key.([]any)
	if !isList {
		places = []any{key}
	}
	for i, v := range places {
		if i == len(*k) {
			*k = append(*k, table.Type{})
		}
		var err error
		if (*k)[i], err = (*k)[i].Widen(v); err != nil {
			return Errorf(e.Range(), "Wrong type", "The rows cannot be compared by %q: %v. Convert them with tonumber() or tostring().", e.Name, err)
		}
	}
	return nil
}

// Present is Values for an expression that must not be null.
func (e *RowExpr) Present() ([]any, error) {
	values, err := e.Values()
	if row := slices.IndexFunc(values, func(v any) bool { return v == nil }); row >= 0 {
		return nil, Errorf(e.Range(), "Missing value", "%q is null for %s. Filter such rows out, or use coalesce().",
			e.Name, DescribeRow(e.over, row))
	}
	return values, err
}

// Column evaluates the expression as a column with the expression's name. If
// the table is pending, the column has only a type.
func (e *RowExpr) Column() (*table.Column, error) {
	values, err := e.Values()
	column := &table.Column{Name: e.Name, Type: e.Type, Values: values}
	if e.path == nil && len(values) > 0 {
		column.Type = WithoutUnshaped(e.Type)
	}
	for row, v := range values {
		if column.Type, err = column.Type.Widen(v); err != nil {
			return nil, Errorf(e.Range(), "Wrong type", "%q cannot be a column: at %s, %s.", e.Name, DescribeRow(e.over, row), err)
		}
	}
	return column, err
}

// WithoutUnshaped leaves it to the values whether a tensor of unknown shape is one, or a number.
func WithoutUnshaped(t table.Type) table.Type {
	switch {
	case t.Kind == table.Activations && t.Axes == nil:
		return table.Type{}
	case t.Kind == table.List:
		return table.ListOf(WithoutUnshaped(*t.Elem))
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = WithoutUnshaped(f.Type)
	}
	return t
}

func (e *RowExpr) value(row int) (any, hcl.Diagnostics) {
	if v, ok := e.read(row, e.path); ok {
		return v, nil
	}
	var key memoKey
	keyed := e.memo != nil
	for i := 0; i < len(e.keys) && keyed; i++ {
		key[i], keyed = e.read(row, e.keys[i])
	}
	if v, ok := e.memo[key]; ok && keyed {
		return v, nil
	}
	v, diags := e.evaluate(row)
	if keyed && diags == nil {
		if len(e.memo) == maxMemo {
			clear(e.memo) // the rows of a sweep that share values are mostly neighbours
		}
		e.memo[key] = v
	}
	return v, diags
}

func (e *RowExpr) evaluate(row int) (any, hcl.Diagnostics) {
	value, diags := e.expr.Value(e.withRow(rowValue(e.over, e.reads, row)))
	if diags.HasErrors() {
		return nil, diags
	}
	if value, diags = e.convert(value); diags.HasErrors() {
		return nil, diags
	}
	v, err := FromCty(value)
	if err != nil {
		return nil, Errorf(e.Range(), "Wrong type", "In %q, %s.", e.Name, err)
	}
	return v, nil
}

// rowValue is the parts of a row that a type has.
func rowValue(over *table.Table, reads table.Type, row int) cty.Value {
	fields := make(map[string]cty.Value, len(reads.Fields))
	for _, f := range reads.Fields {
		fields[f.Name] = ToCty(over.Column(f.Name).Values[row], f.Type)
	}
	return Object(fields)
}

// read returns the value at a path, unless that is empty or passes through a null.
func (e *RowExpr) read(row int, path []string) (any, bool) {
	if len(path) == 0 {
		return nil, false
	}
	v := e.over.Column(path[0]).Values[row]
	for _, name := range path[1:] {
		record, ok := v.(map[string]any)
		if !ok {
			return nil, false
		}
		v = record[name]
	}
	return v, true
}

// DescribeRow names a row by its id and by the start of its first text.
func DescribeRow(t *table.Table, row int) string {
	for _, c := range t.Columns[1:] {
		if text, ok := c.Values[row].(string); ok {
			if runes := []rune(text); len(runes) > 60 {
				text = string(runes[:60]) + "…"
			}
			return fmt.Sprintf("row %s (%s = %q)", t.ID(row), c.Name, text)
		}
	}
	return "row " + t.ID(row)
}

// ReadsOnly reports whether all that an expression reads of the row are columns of a table.
func ReadsOnly(expr hcl.Expression, t *table.Table) bool {
	return !slices.ContainsFunc(expr.Variables(), func(reference hcl.Traversal) bool {
		name := ""
		if len(reference) > 1 {
			name, _ = StepName(reference[1])
		}
		return reference.RootName() == RowVariable && t.Column(name) == nil
	})
}
