package engine

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

const (
	variableRoot = "var"
	localRoot    = "local"
	eachRoot     = "each"
)

// link finds what each node needs, and sorts the nodes.
func (s *Spec) link() (diags hcl.Diagnostics) {
	for _, n := range s.nodes {
		diags = append(diags, s.linkNode(n)...)
	}
	if diags.HasErrors() {
		return diags
	}
	return s.sort()
}

func (s *Spec) linkNode(n *node) (diags hcl.Diagnostics) {
	functions := s.names(n.sees(), lang.FunctionRoot)
	refer := func(expr hcl.Expression, hasRow, hasEach bool, provided ...string) {
		if unknown := lang.CheckCalls(expr, functions); unknown != nil {
			diags = append(diags, unknown...)
			provided = append(slices.Clip(provided), lang.FunctionRoot)
		}
		for _, reference := range expr.Variables() {
			if root := reference.RootName(); slices.Contains(provided, root) || root == lang.Infinity && n.schema != variableSchema {
				continue
			} else if n.schema == variableSchema && expr != n.expr {
				diags = append(diags, lang.Errorf(reference.SourceRange(), "Invalid reference", "A variable cannot refer to anything. Use a local.")...)
			} else {
				diags = append(diags, s.refer(n, reference, hasRow, hasEach)...)
			}
		}
	}
	if experiment := s.byAddress[experimentSchema.Type]; experiment != nil && n.schema.Builds() {
		n.need(experiment)
	}
	if n.forEach != nil {
		refer(n.forEach, false, false)
	}
	if n.expr != nil {
		refer(n.expr, false, n.each() != nil, n.params...)
	}
	if n.body != nil {
		n.body.Walk(func(a step.Attribute, expr hcl.Expression) { refer(expr, a.PerRow, n.forEach != nil, a.Provides...) })
	}
	return diags
}

func (s *Spec) refer(from *node, reference hcl.Traversal, hasRow, hasEach bool) hcl.Diagnostics {
	root, at := reference.RootName(), reference.SourceRange()
	roots := []string{variableRoot, localRoot, lang.RowVariable, eachRoot, moduleSchema.Type, lang.FunctionRoot}
	for _, schema := range Schemas {
		if isStep(schema) || schema == outputSchema && from.readsOutputs {
			roots = append(roots, schema.Type)
		}
	}
	switch {
	case root == lang.RowVariable && !hasRow:
		return lang.Errorf(at, "Invalid reference", "There is no row here: this attribute has one value for the whole block.")
	case root == eachRoot && !hasEach:
		return lang.Errorf(at, "Invalid reference", "There is an \"each\" only inside a block that has for_each.")
	case root == eachRoot && from.sees() != from.module:
		from.need(from.module.forEach)
		return nil
	case root == lang.RowVariable, root == eachRoot:
		return nil
	case !slices.Contains(roots, root):
		return lang.Errorf(reference[0].SourceRange(), "Unknown reference", "There is nothing named %q.%s", root, lang.Suggest(root, roots))
	}

	name := referencedName(reference)
	if name == "" {
		return lang.Errorf(at, "Invalid reference", "Write a name after it, as in %s.NAME.", root)
	}
	if root == moduleSchema.Type {
		outputs, diags := s.outputsRead(from.sees(), reference)
		from.need(outputs...)
		return diags
	}
	target := s.byAddress[from.sees().prefix+root+"."+name]
	if target == nil {
		return lang.Errorf(at, "Unknown reference", "The spec declares no %s.%s.%s", root, name, s.suggestName(from.sees(), root, name))
	}
	from.need(target)
	return nil
}

func referencedName(reference hcl.Traversal) string {
	if len(reference) < 2 {
		return ""
	}
	if _, isAttribute := reference[1].(hcl.TraverseAttr); !isAttribute {
		return ""
	}
	name, _ := lang.StepName(reference[1])
	return name
}

func (s *Spec) suggestName(m *module, root, name string) string {
	for _, n := range s.nodes {
		if n.module == m && n.name == name && n.schema != outputSchema {
			return " Did you mean " + n.root + "." + name + "?"
		}
	}
	return lang.Suggest(name, s.names(m, root))
}

func (s *Spec) names(m *module, root string) (names []string) {
	for _, n := range s.nodes {
		if n.module == m && n.root == root {
			names = append(names, n.name)
		}
	}
	return names
}

// sort keeps the spec's order, except that a node follows what it needs.
func (s *Spec) sort() hcl.Diagnostics {
	var sorted, path []*node
	done := map[*node]bool{}
	var visit func(*node) hcl.Diagnostics
	visit = func(n *node) hcl.Diagnostics {
		if done[n] {
			return nil
		}
		if start := slices.Index(path, n); start >= 0 {
			var cycle []string
			for _, member := range append(path[start:], n) {
				cycle = append(cycle, member.address())
			}
			return lang.Errorf(n.at, "Cycle", "Each of these needs the next: %s.", strings.Join(cycle, ", "))
		}
		path = append(path, n)
		for _, needed := range n.follows() {
			if diags := visit(needed); diags != nil {
				return diags
			}
		}
		path, sorted, done[n] = path[:len(path)-1], append(sorted, n), true
		return nil
	}
	for _, n := range s.nodes {
		if diags := visit(n); diags != nil {
			return diags
		}
	}
	s.nodes = sorted
	return nil
}
