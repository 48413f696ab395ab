package tabular

import (
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

var (
	OverAttribute = step.Attribute{Name: "over", Type: lang.Table, Required: true, Doc: "The table whose rows are read."}
	SeedAttribute = step.Attribute{Name: "seed", Type: lang.Whole, Doc: "Replaces the experiment's seed."}
)

func Field(name string, kind table.Kind, doc string) table.Field {
	return table.Field{Name: name, Type: kind.Type(), Doc: doc}
}

func ListField(name string, elem table.Type, doc string) table.Field {
	return table.Field{Name: name, Type: table.ListOf(elem), Doc: doc}
}

// Input returns the table of a step that adds a column under its own name.
func Input(a *step.Args) *table.Table {
	over := a.Shard.Of(a.Table("over"))
	if over.Column(a.Name) != nil {
		a.Errorf("", "Name collides with a column",
			"This step adds a column named %q, and the table already has one. Rename the step, or the column in its dataset.", a.Name)
	}
	return over
}

// Extended is the result of such a step. With no values it is an outline.
func Extended(a *step.Args, over *table.Table, t table.Type, values []any) step.Result {
	if !a.Ready() {
		over = over.Outline()
	}
	return step.Result{Table: over.With(&table.Column{Name: a.Name, Type: t, Values: values})}
}

// PresentOrNil evaluates an optional attribute. If it is absent, every row is nil.
func PresentOrNil(e *lang.RowExpr, over *table.Table) ([]any, error) {
	if e == nil {
		return make([]any, over.Len()), nil
	}
	return e.Present()
}

func RefuseAttributes(a *step.Args, with string, names []string) {
	for _, name := range names {
		if a.IsSet(name) {
			a.Errorf(name, "Invalid "+a.Type(), "%q cannot be used with %s.", name, with)
		}
	}
}

func CheckNewColumn(a *step.Args, t *table.Table, e *lang.RowExpr) {
	if t.Column(e.Name) != nil {
		a.Report(lang.Errorf(e.Range(), "Name collides with a column", "The table already has a column named %q.", e.Name))
	}
}

// CheckOwnName checks a column for a new table that has ids and the given fields.
func CheckOwnName(a *step.Args, e *lang.RowExpr, fields []table.Field) {
	if _, taken := table.RecordOf(fields...).Field(e.Name); taken || e.Name == table.IDColumn {
		a.Report(lang.Errorf(e.Range(), "Name collides with a column", "A %s has a column of its own named %q.", a.Type(), e.Name))
	}
}
