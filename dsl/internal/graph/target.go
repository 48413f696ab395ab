package graph

import (
	"slices"
	"strings"

	"lmx/dsl/internal/lang"
)

// Target leaves only some steps, what they need, and the outputs and checks that need nothing more.
func (g *Graph) Target(addresses []string) error {
	if len(addresses) == 0 {
		return nil
	}
	kept := map[*Node]bool{}
	for _, address := range addresses {
		n, err := g.findTarget(address)
		if err != nil {
			return err
		}
		n.MarkNeeds(kept)
	}
	for _, n := range g.Nodes {
		free := !n.Schema.Builds() || n.Schema.Type == "check"
		kept[n] = kept[n] || free && !slices.ContainsFunc(n.Follows(), func(needed *Node) bool { return !kept[needed] })
	}
	g.Nodes, g.Targets = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return !kept[n] }), addresses
	return nil
}

// findTarget lets a step be named without its modules, if that is not ambiguous.
func (g *Graph) findTarget(address string) (*Node, error) {
	var all, matches []string
	for _, n := range g.Nodes {
		if !n.Schema.Builds() && !n.IsResult() {
			continue
		}
		if all = append(all, n.Address()); n.Address() == address {
			return n, nil
		} else if n.Address() == n.Module.Prefix+address {
			matches = append(matches, n.Address())
		}
	}
	switch len(matches) {
	case 0:
		return nil, g.Mistake(placeless("Unknown target", "%s has no step %q.%s", g.Path, address, lang.Suggest(address, all)))
	case 1:
		return g.ByAddress[matches[0]], nil
	}
	return nil, g.Mistake(placeless("Ambiguous target", "%q could be any of %s.", address, strings.Join(matches, ", ")))
}
