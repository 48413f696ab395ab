package tensor

import (
	"fmt"
	"slices"

	"lmx/kernels"
)

// Rename gives an axis another name.
func Rename(t *Tensor, from, to string) *Tensor {
	renamed := apply(rename{from, to}, t)
	if _, isLeaf := t.op.(leaf); isLeaf && renamed.err == nil {
		i := t.shape.Index(from)
		return t.narrowed(i, 0, renamed.shape[i])
	}
	return renamed
}

type rename struct{ from, to string }

func (op rename) makes(axis string) bool               { return axis == op.to }
func (op rename) gradient(_, d *Tensor, _ int) *Tensor { return Rename(d, op.to, op.from) }

func (op rename) shapeOf(args []*Tensor) (Shape, error) {
	return op.of(args[0].shape), args[0].shape.require([]string{op.from})
}

func (op rename) of(shape Shape) Shape {
	shape = slices.Clone(shape)
	if i := shape.Index(op.from); i >= 0 {
		shape[i].Name = op.to
	}
	return shape
}

func (op rename) lower(l *lowering, t *Tensor) view {
	v := l.view(t.args[0]).held()
	v.shape = op.of(v.shape)
	return v
}

// Arrange puts the named axes last, in the order given. That changes only the order of the values.
func Arrange(t *Tensor, axes ...string) *Tensor {
	if err := t.shape.require(axes); t.err == nil && err != nil {
		return Failed(err)
	} else if names := t.shape.Names(); t.err != nil || slices.Equal(names[len(names)-len(axes):], axes) {
		return t
	}
	return apply(arrange{axes: axes}, t)
}

type arrange struct {
	atEachPlace
	axes []string
}

func (op arrange) shapeOf(args []*Tensor) (Shape, error) {
	return slices.Concat(args[0].shape.Without(op.axes...), args[0].shape.only(op.axes...)), nil
}

func (arrange) lower(l *lowering, t *Tensor) view    { return l.view(t.args[0]).held() }
func (arrange) gradient(_, d *Tensor, _ int) *Tensor { return d }

// Expand repeats t along those axes of a shape that it lacks.
func Expand(t *Tensor, shape Shape) *Tensor {
	if _, err := union(t.shape, shape); t.err == nil && err != nil {
		return Failed(err)
	} else if added := shape.Without(t.shape.Names()...); len(added) > 0 {
		return apply(expand{added}, t)
	}
	return t
}

type expand struct{ added Shape }

func (op expand) makes(axis string) bool               { return op.added.Has(axis) }
func (op expand) gradient(_, d *Tensor, _ int) *Tensor { return Sum(d, op.added.Names()...) }

func (op expand) shapeOf(args []*Tensor) (Shape, error) {
	return slices.Concat(op.added, args[0].shape), nil
}

func (op expand) lower(l *lowering, t *Tensor) view {
	v := l.view(t.args[0]).held()
	v.shape, v.steps = slices.Concat(op.added, v.shape), append(make([]int, len(op.added)), v.steps...)
	return v
}

// Stack joins tensors along an axis. One that lacks the axis takes one place. The places of the result count from 0.
func Stack(axis string, tensors ...*Tensor) *Tensor {
	if len(tensors) == 0 {
		return failedf("there is nothing to stack")
	}
	return apply(stack{axis}, tensors...)
}

type stack struct{ axis string }

func (op stack) makes(axis string) bool { return axis == op.axis }

func (op stack) length(t *Tensor) int {
	if a, err := t.shape.Axis(op.axis); err == nil {
		return a.Size
	}
	return 1
}

func (op stack) shapeOf(args []*Tensor) (Shape, error) {
	joined := Axis{Name: op.axis}
	for _, t := range args {
		if length := op.length(t); length == Unknown || joined.Size == Unknown {
			joined.Size = Unknown
		} else {
			joined.Size += length
		}
	}
	rest, err := union(mapped(args, func(t *Tensor) Shape { return t.shape.Without(op.axis) })...)
	if err != nil {
		return nil, fmt.Errorf("the tensors cannot be stacked: %w", err)
	}
	return slices.Insert(rest, min(max(args[0].shape.Index(op.axis), 0), len(rest)), joined), nil
}

func (op stack) lower(l *lowering, t *Tensor) view {
	out, i := l.alloc(t.shape), t.shape.Index(op.axis)
	part := out
	for _, arg := range t.args {
		part.shape = slices.Clone(t.shape)
		part.shape[i].Size = op.length(arg)
		l.write(kernels.Map{Function: kernels.Identity}, part, l.view(arg))
		part.offset += op.length(arg) * out.steps[i]
	}
	return out
}

func (op stack) gradient(t, d *Tensor, arg int) *Tensor {
	first, x := 0, t.args[arg]
	for _, earlier := range t.args[:arg] {
		first += op.length(earlier)
	}
	places := Scalar(float64(first))
	if x.shape.Has(op.axis) {
		places = Add(Places(x, op.axis), places)
	}
	own := Take(d, op.axis, places)
	return Sum(own, beyond(own, x).Names()...)
}

// Conform returns t as the new values of something of the given shape. It repeats t along the axes that it lacks, and takes
// the shape's coordinates from an axis that has others too. Only the axes that are named as beside may be t's alone.
func Conform(t *Tensor, shape Shape, beside ...string) *Tensor {
	given := t.shape
	for _, a := range given.Without(beside...) {
		wanted, err := shape.Axis(a.Name)
		_, fits := wanted.match(a)
		switch {
		case a.Size == 1 && !a.isRagged() && (err != nil || !fits):
			t = atPlace(t, a.Name, 0)
		case err == nil && fits:
		case err == nil && wanted.Coordinates != nil && a.Size > wanted.Size && !a.isRagged():
			t = Among(t, a.Name, wanted.Coordinates)
		case err == nil || a.Size != Unknown || a.isRagged():
			return failedf("the result has the shape %v, which does not fit %v", given, shape)
		default:
			return Input("", shape) // the axis may yet have one place
		}
	}
	return Arrange(Expand(t, shape), shape.Names()...)
}
