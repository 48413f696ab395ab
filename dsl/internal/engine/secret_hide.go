package engine

import (
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/lang"
	"lmx/internal/secret"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

// HideSecrets returns an error that reads as err does, but for the spec's credentials. err may be nil.
func (s *Spec) HideSecrets(err error) error {
	if err == nil {
		return nil
	}
	return &graph.SourceError{Text: s.Secrets.HideSetting(err.Error()), Cause: err}
}

func (s *Spec) shownKeys(keys []string) []string {
	shown := make([]string, len(keys))
	for i, key := range keys {
		s.Secrets.FindIn(key)
		shown[i] = s.Secrets.HideValue(key)
	}
	return shown
}

// shownVariable returns a variable of the spec as the manifest keeps it.
func (s *Spec) shownVariable(name string) any {
	if s.Sensitive[s.ByAddress[graph.VariableRoot+"."+name]] {
		return secret.Placeholder
	}
	value, _ := lang.FromCty(s.Inputs[name].Value) // a variable cannot hold a block
	return secret.Rewrite(value, s.Secrets.HideSetting)
}

// shownOutput returns an output of the spec as it is printed and saved.
func (w *walk) shownOutput(n *graph.Node) Output {
	output := Output{n.Name, w.Secrets.Hide(w.states[n].description), secret.Placeholder}
	if !w.Sensitive[n] {
		value, _ := lang.FromCty(w.states[n].value) // checked when it was evaluated
		output.Value = secret.Rewrite(value, w.Secrets.HideValue)
	}
	return output
}

// shownSource returns a file of the spec without its credentials, or the values that it gives to what is sensitive.
func (s *Spec) shownSource(path string) string {
	ends := map[int]int{} // by start, since several modules may share a file
	for n := range s.Sensitive {
		for _, at := range literalValues(n) {
			if at.Filename == path {
				ends[at.Start.Byte] = at.End.Byte
			}
		}
	}
	source := string(s.Files[path].Bytes)
	for _, start := range slices.Backward(slices.Sorted(maps.Keys(ends))) {
		source = source[:start] + strconv.Quote(secret.Placeholder) + source[ends[start]:]
	}
	return s.Secrets.HideSetting(source)
}

// literalValues returns the places where a node's value is written out.
func literalValues(n *graph.Node) (places []hcl.Range) {
	if n.Body == nil {
		return nil
	}
	exprs := []hcl.Expression{n.Expr}
	for _, name := range []string{"default", "value"} {
		if attribute := n.Body.Attributes[name]; attribute != nil {
			exprs = append(exprs, attribute.Expr)
		}
	}
	for _, expr := range exprs {
		if expr != nil && len(expr.Variables()) == 0 {
			places = append(places, expr.Range())
		}
	}
	return places
}

// hideInResults changes what the steps made, and so comes after the last of them.
func (w *walk) hideInResults() {
	if w.Secrets.Empty() {
		return
	}
	for _, n := range w.Nodes {
		for _, one := range w.states[n].instances {
			result := &one.result
			result.Table = w.hideInTable(result.Table)
			for name, part := range result.Parts {
				result.Parts[name] = w.hideInTable(part)
			}
			if result.Sheet != nil {
				result.Sheet = []byte(w.Secrets.Hide(string(result.Sheet)))
			}
			one.address = w.Secrets.Hide(one.address) // as its columns' origins now are
		}
	}
}

func (w *walk) hideInTable(t *table.Table) *table.Table {
	if t == nil || t.Spool == nil {
		return secret.Rewrite(t, w.Secrets.Hide)
	}
	return table.Generated(w.hideInTable(t.Spool.Outline()), t.Len(), t.Spool.Count(), func(n int) (*table.Table, error) {
		part, err := t.Spool.Part(n)
		return w.hideInTable(part), err
	})
}
