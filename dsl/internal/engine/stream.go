package engine

import (
	"errors"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

// streamedInput returns the table that a step can take part by part, or nil.
func streamedInput(n *graph.Node, a *step.Args) *table.Table {
	if !n.Schema.ByRow && (n.Schema.Streams == nil || !n.Schema.Streams(a)) {
		return nil
	}
	if over, ok := lang.PeekTable(a.Value("over")); ok && over.Spool != nil {
		return over
	}
	return nil
}

// buildInParts runs one instance on each part of its input in turn. One that captures activations must take them all at once.
func buildInParts(n *graph.Node, a *step.Args, over *table.Table) (step.Result, error) {
	pending := a.Pending
	defer func() { a.Pending, a.Part = pending, nil }()
	a.Pending, a.Part = true, &step.Part{Table: over.Spool.Outline().Outline()}
	outline, err := n.Schema.BuildOne(a)
	if a.Pending = pending; err != nil || a.Failed() || pending {
		return outline, err
	}
	if outline.Table.RowType().Holds(table.Activations) {
		a.Part = nil
		return n.Schema.BuildOne(a)
	}

	spool, number := a.Session.NewSpool(), 0
	for part, err := range over.Parts() {
		var result step.Result
		if err == nil {
			a.Part = &step.Part{Table: part, Number: number, Count: over.Spool.Count()}
			result, err = n.Schema.BuildOne(a)
		}
		if err != nil || a.Failed() {
			return result, err
		}
		if result.Table.RowType().Holds(table.Activations) { // which only their values showed
			a.Part = nil
			return n.Schema.BuildOne(a)
		}
		if err := errors.Join(spool.Add(result.Table), a.Part.Release(a.Session), a.Context.Err()); err != nil {
			return result, err
		}
		if number++; spool.Len() > max(over.Len(), step.MaxCrossedRows) {
			return result, lang.Errorf(a.Range("cross"), "Too many rows", "This would make more than the limit of %d rows.", step.MaxCrossedRows)
		}
	}
	t, err := spool.Table()
	return step.Result{Table: t}, err
}
