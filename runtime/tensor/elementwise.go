package tensor

import (
	"slices"

	"lmx/kernels"
)

// Add is a + b. Like the other operations on elements, it repeats each operand along the axes that it lacks.
func Add(a, b *Tensor) *Tensor { return each(kernels.Plus, a, b) }

// Sub is a − b.
func Sub(a, b *Tensor) *Tensor { return each(kernels.Minus, a, b) }

// Mul is a × b.
func Mul(a, b *Tensor) *Tensor { return each(kernels.Times, a, b) }

// Div is a / b.
func Div(a, b *Tensor) *Tensor { return each(kernels.Over, a, b) }

// Greatest is the greater of a and b.
func Greatest(a, b *Tensor) *Tensor { return each(kernels.Greatest, a, b) }

// Least is the lesser of a and b.
func Least(a, b *Tensor) *Tensor { return each(kernels.Least, a, b) }

// Less is 1 where a < b, and 0 elsewhere.
func Less(a, b *Tensor) *Tensor { return each(kernels.Less, a, b) }

// AtMost is 1 where a ≤ b.
func AtMost(a, b *Tensor) *Tensor { return each(kernels.AtMost, a, b) }

// Equal is 1 where a = b.
func Equal(a, b *Tensor) *Tensor { return each(kernels.Equal, a, b) }

// Where is yes where the condition is not 0, and no elsewhere.
func Where(condition, yes, no *Tensor) *Tensor { return each(kernels.Where, condition, yes, no) }

// Floor rounds down.
func Floor(t *Tensor) *Tensor { return each(kernels.Floor, t) }

// Sqrt is the square root.
func Sqrt(t *Tensor) *Tensor { return each(kernels.Sqrt, t) }

// Exp is e to the power t.
func Exp(t *Tensor) *Tensor { return each(kernels.Exp, t) }

// Log is the natural logarithm.
func Log(t *Tensor) *Tensor { return each(kernels.Log, t) }

// Sigmoid is 1/(1 + e^−t).
func Sigmoid(t *Tensor) *Tensor { return each(kernels.Logistic, t) }

// Tanh is the hyperbolic tangent.
func Tanh(t *Tensor) *Tensor { return each(kernels.HyperbolicTangent, t) }

// Detach is t, but passes no gradient back.
func Detach(t *Tensor) *Tensor { return each(kernels.Identity, t) }

var zero, one = Scalar(0), Scalar(1)

func each(f kernels.Scalar, args ...*Tensor) *Tensor {
	return apply(elementwise{function: f}, aligned(args)...)
}

// aligned takes an axis of one place from a tensor if another has other places there, so that the one serves them all.
// Not so along tokens, where a length of 1 is an accident of the row.
func aligned(args []*Tensor, except ...string) []*Tensor {
	args = slices.Clone(args)
	for i := len(args) - 1; i >= 0 && firstFailed(args...) == nil; i-- {
		for _, a := range args[i].shape.Without(except...) {
			differs := func(other *Tensor) bool {
				b, err := other.shape.Axis(a.Name)
				return err == nil && (b.Size != 1 || b.Coordinate(0) != a.Coordinate(0))
			}
			if a.Size == 1 && !a.isRagged() && slices.ContainsFunc(args, differs) {
				args[i] = atPlace(args[i], a.Name, 0)
			}
		}
	}
	return args
}

type elementwise struct {
	atEachPlace
	function kernels.Scalar
}

func (elementwise) shapeOf(args []*Tensor) (Shape, error) {
	return union(mapped(args, (*Tensor).Shape)...)
}

func (op elementwise) lower(l *lowering, t *Tensor) view {
	in := mapped(t.args, l.view)
	if op.function == kernels.Identity {
		return in[0].held()
	}
	return l.elementwise(kernels.Map{Function: op.function}, t.shape, in...)
}

func (op elementwise) gradient(t, d *Tensor, arg int) *Tensor {
	x, other := t.args[arg], t.args[(arg+1)%len(t.args)]
	times := func(slope *Tensor) *Tensor { return Dot(d, Expand(slope, beyond(d, x)), beyond(d, x).Names()...) }
	total := func(d *Tensor) *Tensor { return Sum(d, beyond(d, x).Names()...) }
	switch f := op.function; {
	case f == kernels.Plus, f == kernels.Minus && arg == 0:
		return total(d)
	case f == kernels.Minus:
		return Neg(total(d))
	case f == kernels.Times:
		return times(other)
	case f == kernels.Over && arg == 0:
		return total(Div(d, other))
	case f == kernels.Over:
		return Neg(Div(times(t), x))
	case f == kernels.Greatest, f == kernels.Least: // a tie is shared
		return times(Sub(Equal(x, t), Mul(Equal(x, other), Scalar(0.5))))
	case f == kernels.Where && arg == 1:
		return total(Where(t.args[0], d, zero))
	case f == kernels.Where && arg == 2:
		return total(Where(t.args[0], zero, d))
	case f == kernels.Exp:
		return Mul(d, t)
	case f == kernels.Log:
		return unlessUnused(d, Div(d, x))
	case f == kernels.Sqrt:
		return unlessUnused(d, Div(d, Add(t, t)))
	case f == kernels.Logistic:
		return Mul(d, Mul(t, Sub(one, t)))
	case f == kernels.HyperbolicTangent:
		return Mul(d, Sub(one, Mul(t, t)))
	}
	return nil
}

// unlessUnused keeps an infinite slope from making NaN of a value that where() left out.
func unlessUnused(d, gradient *Tensor) *Tensor { return Where(d, gradient, zero) }

// beyond is the axes that t has and other lacks.
func beyond(t, other *Tensor) Shape { return t.shape.Without(other.shape.Names()...) }
