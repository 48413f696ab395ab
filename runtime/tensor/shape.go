package tensor

import (
	"fmt"
	"slices"
	"strings"
)

// Unknown is the Size of an axis whose length and coordinates are not known yet.
const Unknown = -1

// The axes that this package treats in a way of their own.
const (
	Token = "token"
	Key   = "key"
	Layer = "layer"
	// batch has a place for each call of a formula. No spec can spell it.
	batch = "#batch"
)

// maxElements bounds one tensor, so that a product over the wrong axes is refused and does not fill the memory.
const maxElements = 1 << 30

// An Axis is one dimension of a tensor.
type Axis struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	// Coordinates number the places, as 3 and 7 do for a capture of those layers. Nil stands for 0, 1, 2…
	Coordinates []int `json:"coordinates,omitempty"`
	// PromptTokens, along tokens, is the length of the prompt that the coordinates count from, if that is known.
	PromptTokens int `json:"prompt_tokens,omitempty"`
}

// Numbered returns an axis with the given coordinates.
func Numbered(name string, coordinates []int) Axis {
	return Axis{Name: name, Size: len(coordinates), Coordinates: coordinates}
}

// Coordinate is that of a place along the axis.
func (a Axis) Coordinate(place int) int {
	if a.Coordinates == nil {
		return place
	}
	return a.Coordinates[place]
}

// List spells the coordinates out.
func (a Axis) List() []int {
	list := make([]int, max(a.Size, 0))
	for place := range list {
		list[place] = a.Coordinate(place)
	}
	return list
}

// isCounted reports whether the coordinates are 0, 1, 2…
func (a Axis) isCounted() bool {
	for place, coordinate := range a.Coordinates {
		if coordinate != place {
			return false
		}
	}
	return true
}

// isRagged reports whether the axis has a place for each token, so that rows differ in its length and coordinates.
func (a Axis) isRagged() bool { return a.Name == Token || a.Name == Key }

// String is "width: 768", or "layer: [3, 7]" if the coordinates say more than the length.
func (a Axis) String() string {
	switch {
	case a.Size == Unknown:
		return a.Name + ": ?"
	case a.isCounted():
		return fmt.Sprintf("%s: %d", a.Name, a.Size)
	case a.Size > 6:
		return fmt.Sprintf("%s: [%d, %d, … %d] (%d)", a.Name, a.Coordinates[0], a.Coordinates[1], a.Coordinates[a.Size-1], a.Size)
	}
	return a.Name + ": " + strings.ReplaceAll(fmt.Sprint(a.Coordinates), " ", ", ")
}

// match returns the axis that two of one name both stand for, if there is one. Tokens are taken in order.
func (a Axis) match(b Axis) (Axis, bool) {
	switch {
	case a.Size == Unknown:
		return b, true
	case b.Size == Unknown:
		return a, true
	case a.Coordinates == nil:
		return b, a.Size == b.Size && !b.isShuffled()
	case b.Coordinates == nil:
		return a, a.Size == b.Size && !a.isShuffled()
	}
	return a, a.Size == b.Size && (a.isRagged() || slices.Equal(a.Coordinates, b.Coordinates))
}

// isShuffled reports whether an axis has all of 0, 1, 2… in another order. One with no coordinates could then mean either order.
func (a Axis) isShuffled() bool {
	return !a.isRagged() && !slices.IsSorted(a.Coordinates) && slices.Max(a.Coordinates) < a.Size
}

// A Shape is a tensor's axes, in the order of its values: the last varies fastest.
type Shape []Axis

func (s Shape) String() string {
	axes := make([]string, len(s))
	for i, a := range s {
		axes[i] = a.String()
	}
	return "(" + strings.Join(axes, ", ") + ")"
}

// Index is where the named axis is, or −1.
func (s Shape) Index(name string) int {
	return slices.IndexFunc(s, func(a Axis) bool { return a.Name == name })
}

// Has reports whether there is an axis of that name.
func (s Shape) Has(name string) bool { return s.Index(name) >= 0 }

// Axis returns the named axis, or an error that shows the shape.
func (s Shape) Axis(name string) (Axis, error) {
	if i := s.Index(name); i >= 0 {
		return s[i], nil
	}
	return Axis{}, fmt.Errorf("a tensor of shape %v has no axis %q", s, name)
}

// Names lists the axes' names.
func (s Shape) Names() []string {
	names := make([]string, len(s))
	for i, a := range s {
		names[i] = a.Name
	}
	return names
}

// Sizes lists the axes' lengths.
func (s Shape) Sizes() []int {
	sizes := make([]int, len(s))
	for i, a := range s {
		sizes[i] = a.Size
	}
	return sizes
}

// Known reports whether every axis has its length.
func (s Shape) Known() bool {
	return !slices.ContainsFunc(s, func(a Axis) bool { return a.Size == Unknown })
}

// Elements is how many values a tensor of the shape has, counting 1 for an axis of unknown length. It does not overflow.
func (s Shape) Elements() int {
	count := 1.0
	for _, a := range s {
		if a.Size != Unknown {
			count *= float64(a.Size)
		}
	}
	return int(min(count, 1<<53))
}

// Without leaves the named axes out.
func (s Shape) Without(names ...string) Shape {
	return slices.DeleteFunc(slices.Clone(s), func(a Axis) bool { return slices.Contains(names, a.Name) })
}

// only returns those of the named axes that the shape has, in the order of the names.
func (s Shape) only(names ...string) (kept Shape) {
	for _, name := range names {
		if i := s.Index(name); i >= 0 {
			kept = append(kept, s[i])
		}
	}
	return kept
}

// perCall leaves out the axes that a pass adds or takes away, so that it is the same wherever a graph runs.
func (s Shape) perCall() Shape { return s.Without(batch, Token, Layer) }

// steps is how many elements apart the places of each axis lie in a dense tensor.
func (s Shape) steps() []int {
	steps, step := make([]int, len(s)), 1
	for i, a := range slices.Backward(s) {
		steps[i], step = step, step*a.Size
	}
	return steps
}

// require checks that the names are distinct, and those of axes.
func (s Shape) require(names []string) error {
	for i, name := range names {
		if _, err := s.Axis(name); err != nil {
			return err
		} else if slices.Contains(names[:i], name) {
			return fmt.Errorf("the axis %q is named twice", name)
		}
	}
	return nil
}

func (s Shape) check() error {
	for i, a := range s {
		switch {
		case s[:i].Has(a.Name):
			return fmt.Errorf("a tensor cannot have the shape %v, with %q twice; rename one of them", s, a.Name)
		case a.Size < Unknown || a.Coordinates != nil && len(a.Coordinates) != a.Size:
			return fmt.Errorf("the axis %q has the length %d and %d coordinates", a.Name, a.Size, len(a.Coordinates))
		}
	}
	return nil
}

func (s Shape) checkSize() error {
	if s.Elements() > maxElements {
		return fmt.Errorf("a tensor of shape %v would have more than the limit of %d values; a sum or an index may be missing", s, maxElements)
	}
	return nil
}

// union has every axis of the shapes, in the order of the one that has most.
func union(shapes ...Shape) (Shape, error) {
	all := slices.Clone(slices.MaxFunc(shapes, func(a, b Shape) int { return len(a) - len(b) }))
	for _, shape := range shapes {
		for _, a := range shape {
			i := all.Index(a.Name)
			if i < 0 {
				all = append(all, a)
				continue
			}
			matched, ok := all[i].match(a)
			if !ok {
				return nil, mismatch(shapes, shape, a)
			}
			all[i] = matched
		}
	}
	return all, nil
}

// mismatch names the first of the shapes that does not fit an axis of another.
func mismatch(shapes []Shape, shape Shape, a Axis) error {
	at := slices.IndexFunc(shapes, func(other Shape) bool {
		i := other.Index(a.Name)
		if i < 0 {
			return false
		}
		_, ok := other[i].match(a)
		return !ok
	})
	return fmt.Errorf("the shapes %v and %v differ along %q; choose the same places with at(), or rename() one of the axes", shapes[max(at, 0)], shape, a.Name)
}
