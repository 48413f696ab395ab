package tensor

import (
	"fmt"
	"math"
	"slices"
)

// The functions in this file are made of the others, and so need no gradient or kernel of their own.

// Neg is −t.
func Neg(t *Tensor) *Tensor { return Mul(t, Scalar(-1)) }

// Not is 1 where t is 0, and 0 elsewhere.
func Not(t *Tensor) *Tensor { return Equal(t, zero) }

// Abs is the absolute value.
func Abs(t *Tensor) *Tensor { return Greatest(t, Neg(t)) }

// Relu is t where that is above 0, and 0 elsewhere.
func Relu(t *Tensor) *Tensor { return Where(AtMost(t, zero), zero, t) }

// LogSigmoid is ln Sigmoid(t), without underflow.
func LogSigmoid(t *Tensor) *Tensor { return Sub(Least(t, zero), Log(Add(one, Exp(Neg(Abs(t)))))) }

// Power is t to a fixed power. A negative t needs a whole one.
func Power(t *Tensor, exponent float64) *Tensor {
	switch {
	case exponent < 0:
		return Div(one, Power(t, -exponent))
	case exponent == 0:
		return Where(t, one, one)
	case exponent == 0.5:
		return Sqrt(t)
	case exponent == 1:
		return t
	case exponent != math.Trunc(exponent) || exponent > 1<<20:
		return Pow(t, Scalar(exponent))
	case math.Mod(exponent, 2) == 1:
		return Mul(Power(t, exponent-1), t)
	}
	return Power(Mul(t, t), exponent/2)
}

// Pow is a to the power b, for a of 0 or more.
func Pow(a, b *Tensor) *Tensor { return Where(b, Exp(Mul(b, Log(a))), one) }

// Min is the least value along some axes.
func Min(t *Tensor, axes ...string) *Tensor { return Neg(Max(Neg(t), axes...)) }

// Mean is the mean along some axes.
func Mean(t *Tensor, axes ...string) *Tensor { return Div(Sum(t, axes...), Count(t, axes...)) }

// Center takes from t its mean along some axes.
func Center(t *Tensor, axes ...string) *Tensor { return Sub(t, Mean(t, axes...)) }

// Variance is the mean square distance from the mean.
func Variance(t *Tensor, axes ...string) *Tensor { return Mean(Power(Center(t, axes...), 2), axes...) }

// Norm is the Euclidean length along some axes.
func Norm(t *Tensor, axes ...string) *Tensor { return Sqrt(Sum(Mul(t, t), axes...)) }

// Unit scales t to the length 1. Zeros stay zeros.
func Unit(t *Tensor, axes ...string) *Tensor {
	length := Norm(t, axes...)
	return Div(t, Where(length, length, one))
}

// shifted returns t less its greatest value, and that value, so that no exponential overflows.
func shifted(t *Tensor, axes []string) (rest, greatest *Tensor) {
	greatest = Detach(Max(t, axes...))
	greatest = Where(Less(Abs(greatest), Scalar(math.Inf(1))), greatest, zero)
	return Sub(t, greatest), greatest
}

// LogSumExp is ln Σ e^t.
func LogSumExp(t *Tensor, axes ...string) *Tensor {
	rest, greatest := shifted(t, axes)
	return Add(Log(Sum(Exp(rest), axes...)), greatest)
}

// Softmax is e^t as a share of its sum.
func Softmax(t *Tensor, axes ...string) *Tensor {
	rest, _ := shifted(t, axes)
	weights := Exp(rest)
	return Div(weights, Sum(weights, axes...))
}

// LogSoftmax is ln Softmax(t), without underflow.
func LogSoftmax(t *Tensor, axes ...string) *Tensor {
	rest, _ := shifted(t, axes)
	return Sub(rest, Log(Sum(Exp(rest), axes...)))
}

// ArgMax is the coordinate of the first greatest value along an axis, or NaN if a value is.
func ArgMax(t *Tensor, axis string) *Tensor {
	greatest := Max(t, axis)
	place := Sum(apply(top{axis, "#first", 1}, t), "#first")
	return Where(Equal(greatest, greatest), Take(Coordinates(t, axis), axis, place), Detach(greatest))
}

// TopK returns the k greatest values along an axis, and their coordinates. Rank takes the axis's place.
func TopK(t *Tensor, axis string, k int) (values, coordinates *Tensor) {
	places := TopPlaces(t, axis, k)
	values = Take(t, axis, places)
	return values, Arrange(Take(Coordinates(t, axis), axis, places), values.shape.Names()...)
}

// KeepTop sets all but the k greatest values along an axis to 0.
func KeepTop(t *Tensor, axis string, k int) *Tensor {
	last := Take(apply(top{axis, "#kept", k}, t), "#kept", Scalar(float64(k-1)))
	least := Take(t, axis, last)
	dropped := Where(Less(last, Places(t, axis)), AtMost(t, least), Less(t, least))
	return Arrange(Where(dropped, zero, t), t.shape.Names()...)
}

// CumSum is the running sum along an axis. At each place after the first, the sum so far is multiplied by that place's decay
// before t's value is added. Each round doubles how far back the sums reach, so the graph grows with the length's logarithm.
func CumSum(t *Tensor, axis string, decay *Tensor) *Tensor {
	like := Add(t, decay)
	a, err := t.shape.Axis(axis)
	switch {
	case like.err != nil:
		return like
	case err != nil:
		return Failed(err)
	case a.Size == Unknown:
		return later("cumsum "+axis, like, func(args []*Tensor) *Tensor { return CumSum(args[0], axis, args[1]) }, t, decay)
	}
	t, decay = Conform(t, like.shape), Expand(decay, like.shape.only(axis))
	places := Places(like, axis)
	for reach := 1; reach < like.shape.only(axis).Elements(); reach *= 2 {
		back := Sub(places, Scalar(float64(reach)))
		earlier := func(t *Tensor) *Tensor { return Take(t, axis, Greatest(back, zero)) }
		t, decay = Where(Less(back, zero), t, Add(t, Mul(decay, earlier(t)))), Mul(decay, earlier(decay))
	}
	return Arrange(t, like.shape.Names()...)
}

// mostOrthonormal bounds the vectors of Orthonormalize, whose graph grows with their number.
const mostOrthonormal = 256

// Orthonormalize is Gram and Schmidt's method. t has a vector along some axes at each place of one.
// The first is scaled to the length 1, and each later one loses its part along those before it too.
func Orthonormalize(t *Tensor, among string, along ...string) *Tensor {
	a, err := t.shape.Axis(among)
	switch {
	case t.err != nil:
		return t
	case err != nil:
		return Failed(err)
	case a.Size == Unknown:
		return later("orthonormalize "+among+fmt.Sprint(along), t, func(args []*Tensor) *Tensor { return Orthonormalize(args[0], among, along...) }, t)
	case a.Size > mostOrthonormal || t.shape.only(along...).Known() && a.Size > t.shape.only(along...).Elements():
		return failedf("the shape %v has too many vectors along %q to be orthogonal; the limit is their length, and %d", t.shape, among, mostOrthonormal)
	}
	names, places := t.shape.Names(), Places(t, among)
	for place := range a.Size {
		here := Scalar(float64(place))
		vector := Unit(Take(t, among, here), along...)
		parts := Mul(Dot(t, vector, along...), Less(here, places))
		t = Where(Equal(places, here), vector, Sub(t, Mul(vector, parts)))
	}
	return Arrange(t, names...)
}

// Total adds up one or more tensors. However many there are, it holds only a few at a time.
func Total(terms []*Tensor) *Tensor {
	const term, together = "#term", 64
	if len(terms) <= together || slices.ContainsFunc(terms, (*Tensor).Varies) {
		return Sum(Stack(term, terms...), term)
	}
	var parts []*Tensor
	for some := range slices.Chunk(terms, together) {
		parts = append(parts, Total(some))
	}
	shape, err := union(mapped(parts, (*Tensor).Shape)...)
	if failed := firstFailed(append(parts, Failed(err))...); failed != nil {
		return failed
	}
	return FromSource(shape, Lazy((&Tensor{op: stack{term}, args: parts}).key, func() ([]float32, error) {
		sums := make([]float64, shape.Elements())
		for _, part := range parts {
			values, err := Conform(part, shape).Values()
			if err != nil {
				return nil, err
			}
			for i, value := range values {
				sums[i] += float64(value)
			}
		}
		return mapped(sums, func(sum float64) float32 { return float32(sum) }), nil
	}))
}
