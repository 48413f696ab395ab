package step

import (
	"lmx/dsl/internal/lang"
	"lmx/internal/table"
)

// Row checks a per-row attribute against a table. It is nil if Has is false.
func (a *Args) Row(name string, over *table.Table) *lang.RowExpr {
	if !a.given(name) {
		return nil
	}
	return a.Bind(lang.Part{Name: name, Expr: a.Expr(name)}, over, a.body.Schema.Attribute(name).Type)
}

// Bind checks an expression against a table.
func (a *Args) Bind(part lang.Part, over *table.Table, want lang.Type) *lang.RowExpr {
	e, diags := lang.NewRowExpr(part.Name, part.Expr, a.Scope, over, want)
	a.Report(diags)
	return e
}

// Parts takes apart a per-row attribute that must be an object.
func (a *Args) Parts(name string, over *table.Table) []lang.Part {
	parts, isObject := a.parts(name, over)
	if !isObject && !a.Failed() {
		a.Errorf(name, "Wrong type", "%q must be an object whose names are known before the run, such as { name = row.column }.", name)
	}
	return parts
}

// RowObject is Row for an object whose attributes are all of type each.
func (a *Args) RowObject(name string, over *table.Table, each lang.Type) (exprs []*lang.RowExpr) {
	for _, part := range a.Parts(name, over) {
		exprs = append(exprs, a.Bind(part, over, each))
	}
	return exprs
}

// RowValues is RowObject for an attribute that may instead be a single value of
// type each. Then named is false, and the one result has the attribute's name.
func (a *Args) RowValues(name string, over *table.Table, each lang.Type) (exprs []*lang.RowExpr, named bool) {
	parts, named := a.parts(name, over)
	if !named {
		parts = []lang.Part{{Name: name, Expr: a.Expr(name)}}
	}
	for _, part := range parts {
		exprs = append(exprs, a.Bind(part, over, each))
	}
	if len(exprs) == 0 && !a.Failed() {
		a.Errorf(name, "Missing value", "%q must not be empty.", name)
	}
	return exprs, named
}

func (a *Args) parts(name string, over *table.Table) ([]lang.Part, bool) {
	if !a.given(name) {
		return nil, true
	}
	parts, isObject, diags := lang.Parts(name, a.Expr(name), a.Scope, over)
	a.Report(diags)
	return parts, isObject
}

func (a *Args) given(name string) bool {
	has := a.Has(name)
	if !has && a.body.Schema.Attribute(name).Required {
		a.Errorf(name, "Missing value", "%q must not be null.", name)
	}
	return has
}
