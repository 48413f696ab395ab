package tensor

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"lmx/kernels"
)

// Place finds a coordinate along the axis. A negative one that is not there counts from the end.
func (a Axis) Place(coordinate int) (int, error) {
	place := coordinate
	if a.Coordinates != nil {
		place = slices.Index(a.Coordinates, coordinate)
	}
	if place < 0 && coordinate < 0 {
		place = a.Size + coordinate
	}
	if place < 0 || place >= a.Size {
		return 0, fmt.Errorf("there is no %s %d along (%v)", a.Name, coordinate, a)
	}
	return place, nil
}

// At chooses along an axis by coordinates. The axis gives way to those of the coordinates, so one number just removes it.
// If they vary, one that is not there gives NaN.
func At(t *Tensor, axis string, coordinates *Tensor) *Tensor {
	if failed := firstFailed(t, coordinates); failed != nil {
		return failed
	}
	a, err := t.shape.Axis(axis)
	switch {
	case err != nil:
		return Failed(err)
	case a.Size == Unknown:
		return later("at "+axis, Take(t, axis, coordinates), func(args []*Tensor) *Tensor { return At(args[0], axis, args[1]) }, t, coordinates)
	case coordinates.varies && a.isCounted():
		return Take(t, axis, coordinates)
	case coordinates.varies:
		places := slices.Repeat([]float32{-1}, max(slices.Max(a.Coordinates), 0)+1)
		for place, coordinate := range a.Coordinates {
			if coordinate >= 0 {
				places[coordinate] = float32(place)
			}
		}
		return Take(t, axis, Take(New(Shape{{Name: "#coordinate", Size: len(places)}}, places), "#coordinate", coordinates))
	}
	places, err := placesOf(a, coordinates)
	if err != nil {
		return Failed(err)
	} else if len(coordinates.shape) == 0 {
		return atPlace(t, axis, int(places[0]))
	}
	return Take(t, axis, New(coordinates.shape, places))
}

func placesOf(a Axis, coordinates *Tensor) ([]float32, error) {
	values, err := coordinates.Values()
	for i := 0; i < len(values) && err == nil; i++ {
		if x := float64(values[i]); x != math.Trunc(x) || math.Abs(x) > math.MaxInt32 {
			return nil, fmt.Errorf("a coordinate along %q is a whole number, not %v", a.Name, values[i])
		}
		var place int
		place, err = a.Place(int(values[i]))
		values[i] = float32(place)
	}
	return values, err
}

// Among keeps the axis, with only the given coordinates.
func Among(t *Tensor, axis string, coordinates []int) *Tensor {
	return choosing(t, axis, fmt.Sprint("among", coordinates), func(a Axis) (places []int, err error) {
		places = make([]int, len(coordinates))
		for i := 0; i < len(places) && err == nil; i++ {
			places[i], err = a.Place(coordinates[i])
		}
		return places, err
	})
}

// Slice keeps the places of an axis from start up to end. Either counts from the end if it is negative, and stops at the axis's ends.
func Slice(t *Tensor, axis string, start, end int) *Tensor {
	return choosing(t, axis, fmt.Sprint("slice", start, end), func(a Axis) (places []int, _ error) {
		within := func(place int) int {
			if place < 0 {
				place += a.Size
			}
			return min(max(place, 0), a.Size)
		}
		for place := within(start); place < within(end); place++ {
			places = append(places, place)
		}
		return places, nil
	})
}

func choosing(t *Tensor, axis, name string, choose func(Axis) ([]int, error)) *Tensor {
	if t.err != nil {
		return t
	}
	a, err := t.shape.Axis(axis)
	if err != nil {
		return Failed(err)
	} else if a.Size == Unknown {
		return later(axis+" "+name, t, func(args []*Tensor) *Tensor { return choosing(args[0], axis, name, choose) }, t)
	}
	places, err := choose(a)
	if err != nil {
		return Failed(err)
	}
	chosen := Numbered(axis, mapped(places, a.Coordinate))
	chosen.PromptTokens = a.PromptTokens
	isRun := len(places) > 0 && slices.Equal(places, mapped(Axis{Size: len(places)}.List(), func(i int) int { return places[0] + i }))
	if isRun && !t.varies {
		return Keep(t).narrowed(t.shape.Index(axis), places[0], chosen)
	}
	return Take(t, axis, New(Shape{chosen}, mapped(places, func(place int) float32 { return float32(place) })))
}

// later returns a tensor with the shape of another, to be built once the lengths of its arguments' axes are known.
func later(name string, like *Tensor, build func(args []*Tensor) *Tensor, args ...*Tensor) *Tensor {
	if like.err != nil {
		return like
	}
	return apply(pending{name, like.shape, build}, args...)
}

func atPlace(t *Tensor, axis string, place int) *Tensor {
	if t.varies {
		return Take(t, axis, Scalar(float64(place)))
	}
	return Keep(t).narrowed(t.shape.Index(axis), place)
}

// Within is t at one coordinate of an axis, or t if it has no such axis. It computes nothing for the others.
// An axis of one place serves any coordinate.
func Within(t *Tensor, axis string, coordinate int) *Tensor {
	a, err := t.shape.Axis(axis)
	if t.err != nil || err != nil {
		return t
	}
	place, err := a.Place(coordinate)
	if a.Size != 1 && err != nil {
		return Failed(err)
	}
	done := map[*Tensor]*Tensor{}
	var visit func(t *Tensor) *Tensor
	visit = func(t *Tensor) *Tensor {
		switch graph := t.opened(); {
		case done[t] != nil:
		case !t.shape.Has(axis):
			return t
		case graph != nil:
			done[t] = visit(graph)
		case t.op.makes(axis):
			done[t] = atPlace(t, axis, place)
		default:
			done[t] = t.with(mapped(t.args, visit))
		}
		return done[t]
	}
	return visit(t)
}

// Take is At by places, which count from 0 whatever the coordinates.
func Take(t *Tensor, axis string, places *Tensor) *Tensor {
	args := aligned([]*Tensor{t, places}, axis)
	return apply(take{axis}, args...)
}

type take struct{ axis string }

func (op take) makes(axis string) bool { return axis == op.axis }

func (op take) shapeOf(args []*Tensor) (Shape, error) {
	from := args[0].shape
	rest := from.Without(op.axis)
	all, err := union(rest, args[1].shape)
	if err := cmp.Or(err, from.require([]string{op.axis})); err != nil {
		return nil, err
	}
	return slices.Insert(all.only(rest.Names()...), from.Index(op.axis), all.Without(rest.Names()...)...), nil
}

func (op take) lower(l *lowering, t *Tensor) view {
	from := l.view(t.args[0])
	i := from.shape.Index(op.axis)
	pick := kernels.Map{Function: kernels.Pick, PickStep: from.steps[i], PickCount: from.shape[i].Size}
	return l.elementwise(pick, t.shape, from.at(from.shape[i:i+1], 0), l.view(t.args[1]))
}

// gradient multiplies by a matrix of ones and zeros, which adds in a fixed order.
func (op take) gradient(t, d *Tensor, arg int) *Tensor {
	if arg == 1 {
		return nil
	}
	const from = "#from"
	x := t.args[0]
	chosen := Equal(Rename(Places(x, op.axis), op.axis, from), t.args[1])
	return Rename(Dot(d, chosen, d.shape.Without(x.shape.Without(op.axis).Names()...).Names()...), from, op.axis)
}

// Places is 0, 1, 2… along one of t's axes.
func Places(t *Tensor, axis string) *Tensor {
	return numbering(t, axis, "places", func(_ Axis, place int) int { return place })
}

// Coordinates has the coordinate of each place along one of t's axes.
func Coordinates(t *Tensor, axis string) *Tensor {
	return numbering(t, axis, "coordinates", Axis.Coordinate)
}

func numbering(t *Tensor, axis, name string, number func(Axis, int) int) *Tensor {
	a, err := t.shape.Axis(axis)
	if err := cmp.Or(t.err, err); err != nil {
		return Failed(err)
	} else if a.Size == Unknown {
		return later(name+" "+axis, Input("", Shape{a}), func(args []*Tensor) *Tensor { return numbering(args[0], axis, name, number) }, t)
	}
	values := make([]float32, a.Size)
	for place := range values {
		values[place] = float32(number(a, place))
	}
	return Weights(Shape{a}, Floats(values))
}

// Count is how many values t has along some axes.
func Count(t *Tensor, axes ...string) *Tensor {
	along := t.shape.only(axes...)
	if !along.Known() {
		return later(fmt.Sprint("count", axes), zero, func(args []*Tensor) *Tensor { return Count(args[0], axes...) }, t)
	}
	return Scalar(float64(along.Elements()))
}
