package tensor

import (
	"fmt"
	"math"
	"slices"

	"lmx/kernels"
)

// Sum adds up the values along some axes.
func Sum(t *Tensor, axes ...string) *Tensor { return reduced(reduction{axes: axes}, t) }

// Max is the greatest value along some axes.
func Max(t *Tensor, axes ...string) *Tensor { return reduced(reduction{axes: axes, maximum: true}, t) }

func reduced(op reduction, t *Tensor) *Tensor {
	if len(op.axes) == 0 {
		return t
	}
	return apply(op, t)
}

type reduction struct {
	atEachPlace
	axes    []string
	maximum bool
}

func (op reduction) shapeOf(args []*Tensor) (Shape, error) {
	return args[0].shape.Without(op.axes...), args[0].shape.require(op.axes)
}

func (op reduction) lower(l *lowering, t *Tensor) view { return op.of(l, l.view(t.args[0])) }

// of lays the axes out last, so that a sum has one order whatever other axes there are.
func (op reduction) of(l *lowering, x view) view {
	along := x.shape.only(op.axes...)
	rest := x.inMemoryOrder(x.shape.Without(op.axes...))
	if along.Elements() == 0 {
		nothing := 0.0
		if op.maximum {
			nothing = math.Inf(-1)
		}
		return l.elementwise(kernels.Map{Function: kernels.Identity}, rest, l.constant(Scalar(nothing)))
	}
	rows, out := l.dense(x, slices.Concat(rest, along)), l.alloc(rest)
	defer l.release(rows)
	l.Add(&kernels.Reduce{Out: out.rows(rest.Elements(), 1), X: rows.rows(rest.Elements(), along.Elements()), Maximum: op.maximum})
	return out
}

func (op reduction) gradient(t, d *Tensor, _ int) *Tensor {
	x := t.args[0]
	if !op.maximum {
		return Expand(d, x.shape)
	}
	greatest := Equal(x, t)
	return Mul(greatest, Div(d, Sum(greatest, op.axes...)))
}

// Rank is the axis along which TopPlaces lists what it finds.
const Rank = "rank"

// TopPlaces returns the places of the k greatest values along an axis, from the greatest. Of equal values, the first comes first.
func TopPlaces(t *Tensor, axis string, k int) *Tensor { return apply(top{axis, Rank, k}, t) }

type top struct {
	axis, rank string
	k          int
}

func (op top) shapeOf(args []*Tensor) (Shape, error) {
	a, err := args[0].shape.Axis(op.axis)
	if err == nil && (op.k < 1 || op.k > kernels.MaxTopK || a.Size != Unknown && op.k > a.Size) {
		err = fmt.Errorf("cannot choose %d places along (%v): it must be at least 1, and at most the axis's length and %d", op.k, a, kernels.MaxTopK)
	}
	return append(args[0].shape.Without(op.axis), Axis{Name: op.rank, Size: op.k}), err
}

func (op top) makes(axis string) bool            { return axis == op.rank }
func (top) gradient(_, _ *Tensor, _ int) *Tensor { return nil }

func (op top) lower(l *lowering, t *Tensor) view {
	x := l.view(t.args[0])
	along, rest := x.shape.only(op.axis), x.inMemoryOrder(x.shape.Without(op.axis))
	shape, count := slices.Concat(rest, t.shape.only(op.rank)), rest.Elements()
	rows, values, places := l.dense(x, slices.Concat(rest, along)), l.alloc(shape), l.alloc(shape)
	defer l.release(rows, values, places)
	places.dtype = kernels.I32
	l.Add(&kernels.TopK{Values: values.rows(count, op.k), Indices: places.rows(count, op.k), X: rows.rows(count, along.Elements())})
	return l.elementwise(kernels.Map{Function: kernels.FromInteger}, shape, places)
}
