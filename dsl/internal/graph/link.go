package graph

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

const (
	VariableRoot = "var"
	localRoot    = "local"
	EachRoot     = "each"
)

// link finds what each node needs, and sorts the nodes.
func (g *Graph) link() (diags hcl.Diagnostics) {
	for _, n := range g.Nodes {
		diags = append(diags, g.LinkNode(n)...)
	}
	if diags.HasErrors() {
		return diags
	}
	return g.sort()
}

func (g *Graph) LinkNode(n *Node) (diags hcl.Diagnostics) {
	functions := g.names(n.Sees(), lang.FunctionRoot)
	refer := func(expr hcl.Expression, hasRow, hasEach bool, provided ...string) {
		if unknown := lang.CheckCalls(expr, functions); unknown != nil {
			diags = append(diags, unknown...)
			provided = append(slices.Clip(provided), lang.FunctionRoot)
		}
		for _, reference := range expr.Variables() {
			if root := reference.RootName(); slices.Contains(provided, root) || root == lang.Infinity && n.Schema != VariableSchema {
				continue
			} else if n.Schema == VariableSchema && expr != n.Expr {
				diags = append(diags, lang.Errorf(reference.SourceRange(), "Invalid reference", "A variable cannot refer to anything. Use a local.")...)
			} else {
				diags = append(diags, g.refer(n, reference, hasRow, hasEach)...)
			}
		}
	}
	if experiment := g.ByAddress[ExperimentSchema.Type]; experiment != nil && n.Schema.Builds() {
		n.need(experiment)
	}
	if n.ForEach != nil {
		refer(n.ForEach, false, false)
	}
	if n.Expr != nil {
		refer(n.Expr, false, n.Each() != nil, n.params...)
	}
	if n.Body != nil {
		n.Body.Walk(func(a step.Attribute, expr hcl.Expression) { refer(expr, a.PerRow, n.ForEach != nil, a.Provides...) })
	}
	return diags
}

func (g *Graph) refer(from *Node, reference hcl.Traversal, hasRow, hasEach bool) hcl.Diagnostics {
	root, at := reference.RootName(), reference.SourceRange()
	roots := []string{VariableRoot, localRoot, lang.RowVariable, EachRoot, ModuleSchema.Type, lang.FunctionRoot}
	for _, schema := range Schemas {
		if IsStep(schema) || schema == OutputSchema && from.ReadsOutputs {
			roots = append(roots, schema.Type)
		}
	}
	switch {
	case root == lang.RowVariable && !hasRow:
		return lang.Errorf(at, "Invalid reference", "There is no row here: this attribute has one value for the whole block.")
	case root == EachRoot && !hasEach:
		return lang.Errorf(at, "Invalid reference", "There is an \"each\" only inside a block that has for_each.")
	case root == EachRoot && from.Sees() != from.Module:
		from.need(from.Module.ForEach)
		return nil
	case root == lang.RowVariable, root == EachRoot:
		return nil
	case !slices.Contains(roots, root):
		return lang.Errorf(reference[0].SourceRange(), "Unknown reference", "There is nothing named %q.%s", root, lang.Suggest(root, roots))
	}

	name := ReferencedName(reference)
	if name == "" {
		return lang.Errorf(at, "Invalid reference", "Write a name after it, as in %s.NAME.", root)
	}
	if root == ModuleSchema.Type {
		outputs, diags := g.OutputsRead(from.Sees(), reference)
		from.need(outputs...)
		return diags
	}
	target := g.ByAddress[from.Sees().Prefix+root+"."+name]
	if target == nil {
		return lang.Errorf(at, "Unknown reference", "The spec declares no %s.%s.%s", root, name, g.suggestName(from.Sees(), root, name))
	}
	from.need(target)
	return nil
}

func ReferencedName(reference hcl.Traversal) string {
	if len(reference) < 2 {
		return ""
	}
	if _, isAttribute := reference[1].(hcl.TraverseAttr); !isAttribute {
		return ""
	}
	name, _ := lang.StepName(reference[1])
	return name
}

func (g *Graph) suggestName(m *Module, root, name string) string {
	for _, n := range g.Nodes {
		if n.Module == m && n.Name == name && n.Schema != OutputSchema {
			return " Did you mean " + n.Root + "." + name + "?"
		}
	}
	return lang.Suggest(name, g.names(m, root))
}

func (g *Graph) names(m *Module, root string) (names []string) {
	for _, n := range g.Nodes {
		if n.Module == m && n.Root == root {
			names = append(names, n.Name)
		}
	}
	return names
}

// sort keeps the spec's order, except that a node follows what it needs.
func (g *Graph) sort() hcl.Diagnostics {
	var sorted, path []*Node
	done := map[*Node]bool{}
	var visit func(*Node) hcl.Diagnostics
	visit = func(n *Node) hcl.Diagnostics {
		if done[n] {
			return nil
		}
		if start := slices.Index(path, n); start >= 0 {
			var cycle []string
			for _, member := range append(path[start:], n) {
				cycle = append(cycle, member.Address())
			}
			return lang.Errorf(n.at, "Cycle", "Each of these needs the next: %s.", strings.Join(cycle, ", "))
		}
		path = append(path, n)
		for _, needed := range n.Follows() {
			if diags := visit(needed); diags != nil {
				return diags
			}
		}
		path, sorted, done[n] = path[:len(path)-1], append(sorted, n), true
		return nil
	}
	for _, n := range g.Nodes {
		if diags := visit(n); diags != nil {
			return diags
		}
	}
	g.Nodes = sorted
	return nil
}
