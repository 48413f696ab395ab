package graph

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/step"
)

// Node is a block, one attribute of a locals block, or a module's for_each.
type Node struct {
	Module     *Module
	Root, Name string // as in a reference: "var" and "limit"
	Schema     *step.Schema
	at         hcl.Range
	Body       *step.Body     // nil for a local
	Expr       hcl.Expression // of a local, a function or a module's for_each, or what a module's variable is given
	params     []string       // of a function
	ForEach    hcl.Expression
	Needs      []*Node

	ReadsOutputs bool // as the console may
	// IsBroken marks a node with a mistake. Only a graph from [ParseDraft] has any.
	IsBroken bool
}

func (n *Node) Address() string {
	if n.Name == "" {
		return n.Root
	}
	return n.Module.Prefix + n.Root + "." + n.Name
}

// Sees is the module whose names the node's expressions use.
func (n *Node) Sees() *Module {
	if n.Schema == VariableSchema && n.Expr != nil {
		return n.Module.Caller
	}
	return n.Module
}

// IsResult reports whether the node is an output of the spec itself.
func (n *Node) IsResult() bool { return n.Schema == OutputSchema && n.Module.Caller == nil }

// Each is the for_each that gives the node's expressions their "each", or nil.
func (n *Node) Each() hcl.Expression {
	if n.Sees() != n.Module && n.Module.ForEach != nil {
		return n.Module.ForEach.Expr
	}
	return n.ForEach
}

func (n *Node) need(others ...*Node) {
	for _, other := range others {
		if !slices.Contains(n.Needs, other) {
			n.Needs = append(n.Needs, other)
		}
	}
}

// Follows adds to a node's needs the for_each of each module around it. Of those it takes
// only the keys, which are known before the run even if their values are not.
func (n *Node) Follows() []*Node { return slices.Concat(n.Module.Repeats, n.Needs) }

// MarkNeeds marks a node, and all that it depends on.
func (n *Node) MarkNeeds(marked map[*Node]bool) {
	if !marked[n] {
		marked[n] = true
		for _, needed := range n.Follows() {
			needed.MarkNeeds(marked)
		}
	}
}

// StepsNeeded lists the steps that a node refers to, directly or through locals and modules.
func (n *Node) StepsNeeded() (steps []*Node) {
	seen := map[*Node]bool{}
	for queue := slices.Clone(n.Needs); len(queue) > 0; queue = queue[1:] {
		switch needed := queue[0]; {
		case seen[needed]:
		case needed.Schema.Builds():
			seen[needed], steps = true, append(steps, needed)
		default:
			seen[needed], queue = true, append(queue, needed.Needs...)
		}
	}
	return steps
}
