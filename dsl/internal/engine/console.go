package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/secret"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

const (
	consoleInput = "<input>"
	consoleRows  = 20
	// A tensor shows up to so many values, and fewer inside a list or an object.
	consoleValues, innerValues = 1024, 16
)

// Console prints the value of each line of in, from the cache. It gives a line's error to failed and goes on, or returns it if that is nil.
func (s *Spec) Console(ctx context.Context, options step.Options, in io.Reader, out io.Writer, prompt func(), failed func(error)) (err error) {
	options.CacheOnly = true
	session := step.NewSession(options)
	defer func() { err = errors.Join(err, session.Close()) }()
	w, err := s.check(ctx, session)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, graph.MaxSpecBytes)
	for prompt(); lines.Scan() && strings.TrimSpace(lines.Text()) != "exit"; prompt() {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		if value, err := w.valueOf(ctx, []byte(lines.Text())); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && failed == nil {
			return err
		} else if err != nil {
			failed(err)
		} else if err := w.show(out, value); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (w *walk) valueOf(ctx context.Context, source []byte) (cty.Value, error) {
	w.Files[consoleInput] = &hcl.File{Bytes: source}
	n := &graph.Node{Module: w.Top, Root: "the", Name: "expression", Schema: graph.LocalsSchema}
	diags := graph.CheckNesting(source, consoleInput)
	if !diags.HasErrors() {
		n.Expr, diags = lang.ParseExpression(source, consoleInput)
	}
	if !diags.HasErrors() {
		n.ReadsOutputs = true
		diags = w.LinkNode(n)
	}
	if diags.HasErrors() {
		return cty.NilVal, w.Mistake(diags)
	}
	needed := map[*graph.Node]bool{}
	n.MarkNeeds(needed)
	for _, other := range append(w.Nodes[:len(w.Nodes):len(w.Nodes)], n) {
		if other != n && (!needed[other] || !w.states[other].pending) {
			continue
		}
		if err := w.evaluate(ctx, other, false); errors.As(err, new(*step.Uncached)) {
			return cty.NilVal, fmt.Errorf("%s is not in the cache: run lmx apply first, with the same variables and device", other.Address())
		} else if err != nil {
			return cty.NilVal, w.Explain(other, err)
		}
	}
	defer delete(w.states, n)
	if w.Sensitive[n] {
		return lang.Text(secret.Placeholder), nil
	}
	return w.states[n].value, nil
}

// show prints a table's first rows, a tensor's shape with its values if they are few, or else a value as JSON. Blocks inside that are only named.
func (w *walk) show(out io.Writer, value cty.Value) error {
	if t, isTable := lang.AsTable(value); isTable {
		first := secret.Rewrite(t.Select(t.Rows()[:min(t.Len(), consoleRows)]), w.Secrets.Hide)
		if _, err := first.WriteText(out, 0); err != nil || t.Len() <= consoleRows {
			return err
		}
		_, err := fmt.Fprintf(out, "… and %d more rows\n", t.Len()-consoleRows)
		return err
	}
	text, isTensor, err := lang.ShowTensor(value, consoleValues)
	if !isTensor {
		text = table.JSON(secret.Rewrite(readable(value), w.Secrets.HideValue))
	}
	if err == nil {
		_, err = fmt.Fprintln(out, text)
	}
	return err
}

func readable(value cty.Value) any {
	switch t := value.Type(); {
	case value.IsNull() || !lang.HoldsOpaque(t):
		plain, _ := lang.FromCty(value) // only what is opaque can fail
		return plain
	case t.IsCapsuleType():
		if text, isTensor, err := lang.ShowTensor(value, innerValues); isTensor && err == nil {
			return text
		}
		return "<" + t.FriendlyName() + ">"
	case t.IsObjectType() || t.IsMapType():
		record := map[string]any{}
		for name, item := range lang.Attributes(value) {
			record[name] = readable(item)
		}
		return record
	}
	return table.Map(value.AsValueSlice(), readable)
}
