package blocks

import (
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

var (
	overAttribute = step.Attribute{Name: "over", Type: lang.Table, Required: true, Doc: "The table whose rows are read."}
	seedAttribute = step.Attribute{Name: "seed", Type: lang.Whole, Doc: "Replaces the experiment's seed."}
)

func field(name string, kind table.Kind, doc string) table.Field {
	return table.Field{Name: name, Type: kind.Type(), Doc: doc}
}

func listField(name string, elem table.Type, doc string) table.Field {
	return table.Field{Name: name, Type: table.ListOf(elem), Doc: doc}
}

// input returns the table of a step that adds a column under its own name.
func input(a *step.Args) *table.Table {
	over := a.Shard.Of(a.Table("over"))
	if over.Column(a.Name) != nil {
		a.Errorf("", "Name collides with a column",
			"This step adds a column named %q, and the table already has one. Rename the step, or the column in its dataset.", a.Name)
	}
	return over
}

// extended is the result of such a step. With no values it is an outline.
func extended(a *step.Args, over *table.Table, t table.Type, values []any) step.Result {
	if !a.Ready() {
		over = over.Outline()
	}
	return step.Result{Table: over.With(&table.Column{Name: a.Name, Type: t, Values: values})}
}

// presentOrNil evaluates an optional attribute. If it is absent, every row is nil.
func presentOrNil(e *lang.RowExpr, over *table.Table) ([]any, error) {
	if e == nil {
		return make([]any, over.Len()), nil
	}
	return e.Present()
}
