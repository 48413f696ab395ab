package engine

import (
	"slices"
	"strings"

	"lmx/dsl/internal/lang"
)

// Target leaves only some steps, what they need, and the outputs and checks that need nothing more.
func (s *Spec) Target(addresses []string) error {
	if len(addresses) == 0 {
		return nil
	}
	kept := map[*node]bool{}
	for _, address := range addresses {
		n, err := s.findTarget(address)
		if err != nil {
			return err
		}
		n.markNeeds(kept)
	}
	for _, n := range s.nodes {
		free := !n.schema.Builds() || n.schema.Type == "check"
		kept[n] = kept[n] || free && !slices.ContainsFunc(n.follows(), func(needed *node) bool { return !kept[needed] })
	}
	s.nodes, s.targets = slices.DeleteFunc(s.nodes, func(n *node) bool { return !kept[n] }), addresses
	return nil
}

// findTarget lets a step be named without its modules, if that is not ambiguous.
func (s *Spec) findTarget(address string) (*node, error) {
	var all, matches []string
	for _, n := range s.nodes {
		if !n.schema.Builds() && !n.isResult() {
			continue
		}
		if all = append(all, n.address()); n.address() == address {
			return n, nil
		} else if n.address() == n.module.prefix+address {
			matches = append(matches, n.address())
		}
	}
	switch len(matches) {
	case 0:
		return nil, s.mistake(placeless("Unknown target", "%s has no step %q.%s", s.path, address, lang.Suggest(address, all)))
	case 1:
		return s.byAddress[matches[0]], nil
	}
	return nil, s.mistake(placeless("Ambiguous target", "%q could be any of %s.", address, strings.Join(matches, ", ")))
}
