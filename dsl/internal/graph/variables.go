package graph

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/table"
)

// input is a variable's value.
type input struct {
	Value cty.Value
	// Dir is what its paths are relative to, or empty for a default.
	Dir string
}

func (g *Graph) setVariables(varFiles []string, vars map[string]string) (diags hcl.Diagnostics) {
	declared := g.names(g.Top, VariableRoot)
	fromFiles := map[string]hcl.Expression{}
	for _, path := range varFiles {
		body, more := g.parseFile(path)
		if diags = append(diags, more...); more.HasErrors() {
			continue
		}
		attributes, more := body.JustAttributes()
		diags = append(diags, more...)
		for _, a := range inSourceOrder(attributes) {
			if fromFiles[a.Name] = a.Expr; !slices.Contains(declared, a.Name) {
				diags = append(diags, lang.Errorf(a.NameRange, "Unknown variable",
					"%s has no variable %q.%s", g.Path, a.Name, lang.Suggest(a.Name, declared))...)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !slices.Contains(declared, name) {
			diags = append(diags, placeless("Unknown variable", "%s has no variable %q.%s", g.Path, name, lang.Suggest(name, declared))...)
		}
	}
	if diags.HasErrors() {
		return diags
	}
	for _, n := range g.Nodes {
		if n.Schema == VariableSchema && n.Module == g.Top {
			in, more := readVariable(n, fromFiles[n.Name], vars)
			if more.HasErrors() { // which may quote what was typed
				g.LearnValue(n, lang.Text(vars[n.Name]))
			} else {
				g.LearnValue(n, in.Value)
				more = checkOneOf(n, in.Value)
			}
			g.Inputs[n.Name], diags = in, append(diags, more...)
		}
	}
	return diags
}

func checkOneOf(n *Node, value cty.Value) hcl.Diagnostics {
	args := (&step.Call{Scope: lang.NewScope(nil)}).Decode(n.Body)
	given, _ := lang.FromCty(value)
	if text, allowed := table.Text(given), args.Strings("one_of"); args.Has("one_of") && !slices.Contains(allowed, text) {
		return lang.Errorf(args.Range("one_of"), "Invalid value for a variable", "%q cannot be %q.%s", n.Name, text, lang.Suggest(text, allowed))
	}
	return nil
}

func readVariable(n *Node, fromFile hcl.Expression, vars map[string]string) (input, hcl.Diagnostics) {
	call := &step.Call{Scope: lang.NewScope(nil)}
	args := call.Decode(n.Body)
	in, at := input{Value: args.Value("default")}, args.Range("default")

	want := declaredType(args)
	text, onCommandLine := vars[n.Name]
	switch {
	case call.Failed():
	case onCommandLine:
		isText := want == cty.String || want == cty.DynamicPseudoType && in.Value.IsNull()
		value, ok := parseValue(text, isText)
		if converted, err := lang.Conform(value, want); ok && err == nil {
			return input{converted, "."}, nil
		}
		return in, lang.Errorf(n.at, "Invalid value for a variable",
			"%q was given %q, which is not a valid %s.", n.Name, text, strings.Replace(typeexpr.TypeString(want), "any", "expression", 1))
	case fromFile != nil:
		value, diags := lang.Evaluate(fromFile, call.Scope)
		call.Report(diags)
		in, at = input{value, filepath.Dir(fromFile.Range().Filename)}, fromFile.Range()
	case args.Expr("default") == nil:
		args.Errorf("", "Missing variable", "%q has no default. Set it with --var %s=VALUE.", n.Name, n.Name)
	}
	if call.Failed() {
		return in, call.Diagnostics
	}
	var err error
	if in.Value, err = lang.Conform(in.Value, want); err != nil {
		return in, wrongType(at, n, want, err)
	}
	return in, nil
}

func declaredType(args *step.Args) cty.Type {
	if constraint := args.Expr("type"); constraint != nil {
		want, diags := typeexpr.TypeConstraint(constraint)
		args.Report(diags)
		return want
	}
	if t := args.Value("default").Type(); t.IsPrimitiveType() {
		return t
	}
	return cty.DynamicPseudoType
}

func wrongType(at hcl.Range, n *Node, want cty.Type, err error) hcl.Diagnostics {
	return lang.Errorf(at, "Invalid value for a variable", "%q has the type %s: %v.", n.Name, typeexpr.TypeString(want), err)
}

// parseValue reads a value from the command line, where strings have no quotes.
func parseValue(text string, isText bool) (cty.Value, bool) {
	if isText {
		return lang.Text(text), true
	}
	expr, diags := lang.ParseExpression([]byte(text), "")
	if diags.HasErrors() {
		return cty.DynamicVal, false
	}
	value, diags := expr.Value(lang.NewScope(nil))
	return value, !diags.HasErrors()
}
