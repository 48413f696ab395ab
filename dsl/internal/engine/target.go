package engine

import (
	"slices"

	"lmx/dsl/internal/lang"
)

// Target leaves only some steps, what they need, and the outputs and checks that need nothing more.
func (s *Spec) Target(addresses []string) error {
	if len(addresses) == 0 {
		return nil
	}
	kept := map[*node]bool{}
	for _, address := range addresses {
		n := s.byAddress[address]
		if n == nil || !n.schema.Builds() && !n.isResult() {
			var steps []string
			for _, n := range s.nodes {
				if n.schema.Builds() || n.isResult() {
					steps = append(steps, n.address())
				}
			}
			return s.mistake(placeless("Unknown target", "%s has no step %q.%s", s.path, address, lang.Suggest(address, steps)))
		}
		n.markNeeds(kept)
	}
	for _, n := range s.nodes {
		free := !n.schema.Builds() || n.schema.Type == "check"
		kept[n] = kept[n] || free && !slices.ContainsFunc(n.needs, func(needed *node) bool { return !kept[needed] })
	}
	s.nodes, s.targets = slices.DeleteFunc(s.nodes, func(n *node) bool { return !kept[n] }), addresses
	return nil
}

// markNeeds marks a node, and all that it depends on.
func (n *node) markNeeds(marked map[*node]bool) {
	if !marked[n] {
		marked[n] = true
		for _, needed := range n.needs {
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
