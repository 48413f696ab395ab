package weights

import (
	"cmp"
	"fmt"
	"slices"
)

// A ChangeKind is what an adapter does to a tensor.
type ChangeKind int

// The kinds, in the order in which they are made.
const (
	Overwrite  ChangeKind = iota // put another in its place, and in that of each tensor tied to it
	Replace                      // put another in its place alone
	AddProduct                   // add Scale × B·A to it alone
)

// A Change is made to one of a model's tensors, with tensors from an adapter's file.
type Change struct {
	Kind ChangeKind
	Name string

	Tensor string // what is put in its place
	Shape  []int

	A, B      string // [rank, inputs] and [outputs, rank]
	Experts   int    // how many matrices they are for, if the tensor is a mixture's; otherwise 0
	Scale     float32
	Embedding bool // stored as inputs by outputs
}

// A Layout is what a family knows of its tensors beyond their names, which are without a prefix.
type Layout struct {
	Prefixes   Prefixes
	Vocabulary []string        // the tensors with a row for each token
	Tied       []string        // those of them that are one parameter, unless they are stored and differ
	Transposed map[string]bool // the linear layers that are stored as inputs by outputs
	// Published has, for each of a mixture's tensors as transformers holds it, those that hold its rows in a published checkpoint.
	Published map[string][]string
	carried   []string
}

// Plain is the family's name for a tensor.
func (l Layout) Plain(name string) string {
	_, name = l.Prefixes.Cut(name)
	// Transformers 5 renamed GPT-NeoX's output layer.
	if name == "lm_head.weight" && slices.Contains(l.Vocabulary, "embed_out.weight") {
		return "embed_out.weight"
	}
	return name
}

// NoteVocabulary names a tensor with a row for each token, and says whether it is tied to the token embedding.
func (l *Loader) NoteVocabulary(name string, tied bool) {
	l.layout.Vocabulary = append(l.layout.Vocabulary, name)
	if tied {
		l.layout.Tied = append(l.layout.Tied, name)
	}
}

// NotePublished adds to the layout's Published.
func (l *Loader) NotePublished(name string, published ...string) {
	if l.layout.Published == nil {
		l.layout.Published = map[string][]string{}
	}
	l.layout.Published[name] = published
}

// Layout describes the tensors that were asked for.
func (l *Loader) Layout() Layout {
	layout := l.layout
	layout.Transposed = map[string]bool{}
	for _, origin := range l.origins {
		for _, piece := range origin.Pieces {
			layout.Transposed[piece.Name] = piece.Transposed
		}
	}
	return layout
}

// Shapes gives the shape of each tensor.
func (s *Source) Shapes() map[string][]int {
	shapes := map[string][]int{}
	for name, t := range s.tensors {
		shapes[name] = t.Shape
	}
	return shapes
}

// Adapt makes changes with the tensors of an adapter's file. A product is added only when its matrix is read.
func (s *Source) Adapt(path string, changes []Change, layout Layout) error {
	adapter, err := Open([]string{path})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, adapter.Close)
	spell := func(name string) string {
		if name = layout.Plain(name); name == "embed_out.weight" && s.Has("lm_head.weight") {
			return "lm_head.weight"
		}
		return s.spelling(layout.Prefixes, name)
	}
	var tied []string
	if slices.ContainsFunc(changes, func(c Change) bool { return slices.Contains(layout.Tied, layout.Plain(c.Name)) }) {
		tied = s.storeTied(layout.Tied, spell)
	}
	for _, c := range slices.SortedStableFunc(slices.Values(changes), func(a, b Change) int { return cmp.Compare(a.Kind, b.Kind) }) {
		names := []string{spell(c.Name)}
		if published := layout.Published[layout.Plain(c.Name)]; published != nil && !s.Has(names[0]) {
			names = names[:0]
			for _, name := range published {
				names = append(names, spell(name))
			}
		}
		switch name, a, b := names[0], adapter.tensors[c.A], adapter.tensors[c.B]; {
		case c.Kind == AddProduct && (elementTypes[a.DType] == 0 || elementTypes[b.DType] == 0):
			return fmt.Errorf("%s: the factors of %q are stored as %s and %s; lmx reads F32, F16 and BF16", path, c.Name, a.DType, b.DType)
		case c.Kind == AddProduct:
			transposed := c.Embedding || layout.Transposed[layout.Plain(c.Name)]
			if err := s.addProduct(names, product{factorsOf(a, b, max(c.Experts, 1), transposed), c.Scale}); err != nil {
				return fmt.Errorf("%s: %w; check that the adapter was trained on the model in %s", path, err, s.folder)
			}
		case len(names) > 1:
			return fmt.Errorf("%s replaces %q whole, but the model stores each expert apart; save the model that PEFT's merge_and_unload gives, and use that", path, c.Name)
		case c.Kind == Overwrite && slices.Contains(tied, name):
			for _, other := range tied {
				s.tensors[other] = adapter.tensors[c.Tensor]
			}
		default:
			s.tensors[name] = adapter.tensors[c.Tensor]
		}
	}
	return nil
}

// storeTied gives a tied tensor each of its names, so that one can change without the others. It returns those names.
func (s *Source) storeTied(names []string, spell func(string) string) (tied []string) {
	first := slices.IndexFunc(names, func(name string) bool { return s.Has(spell(name)) })
	if first < 0 {
		return nil
	}
	shared := s.tensors[spell(names[first])]
	for _, name := range names {
		if name = spell(name); !s.Has(name) || s.tensors[name].equal(shared) {
			s.tensors[name], tied = shared, append(tied, name)
		}
	}
	return tied
}
