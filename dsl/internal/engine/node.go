package engine

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/step"
)

// node is a block, one attribute of a locals block, or a module's for_each.
type node struct {
	module     *module
	root, name string // as in a reference: "var" and "limit"
	schema     *step.Schema
	at         hcl.Range
	body       *step.Body     // nil for a local
	expr       hcl.Expression // of a local, a function or a module's for_each, or what a module's variable is given
	params     []string       // of a function
	forEach    hcl.Expression
	needs      []*node

	readsOutputs bool // as the console may
}

func (n *node) address() string {
	if n.name == "" {
		return n.root
	}
	return n.module.prefix + n.root + "." + n.name
}

// sees is the module whose names the node's expressions use.
func (n *node) sees() *module {
	if n.schema == variableSchema && n.expr != nil {
		return n.module.caller
	}
	return n.module
}

// isResult reports whether the node is an output of the spec itself.
func (n *node) isResult() bool { return n.schema == outputSchema && n.module.caller == nil }

// each is the for_each that gives the node's expressions their "each", or nil.
func (n *node) each() hcl.Expression {
	if n.sees() != n.module && n.module.forEach != nil {
		return n.module.forEach.expr
	}
	return n.forEach
}

func (n *node) need(others ...*node) {
	for _, other := range others {
		if !slices.Contains(n.needs, other) {
			n.needs = append(n.needs, other)
		}
	}
}

// follows adds to a node's needs the for_each of each module around it. Of those it takes
// only the keys, which are known before the run even if their values are not.
func (n *node) follows() []*node { return slices.Concat(n.module.repeats, n.needs) }

// markNeeds marks a node, and all that it depends on.
func (n *node) markNeeds(marked map[*node]bool) {
	if !marked[n] {
		marked[n] = true
		for _, needed := range n.follows() {
			needed.markNeeds(marked)
		}
	}
}

// stepsNeeded lists the steps that a node refers to, directly or through locals and modules.
func (n *node) stepsNeeded() (steps []*node) {
	seen := map[*node]bool{}
	for todo := slices.Clone(n.needs); len(todo) > 0; todo = todo[1:] {
		switch needed := todo[0]; {
		case seen[needed]:
		case needed.schema.Builds():
			seen[needed], steps = true, append(steps, needed)
		default:
			seen[needed], todo = true, append(todo, needed.needs...)
		}
	}
	return steps
}
