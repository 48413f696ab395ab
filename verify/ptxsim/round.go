package ptxsim

import "math"

// Floats narrower than f64 are computed in f64, rounded to odd, and then rounded to their format. Rounding to odd
// remembers whether anything was lost, so the second rounding gives what one rounding of the exact result would.

type floatFormat struct {
	bits, fractionBits, bias int
}

var (
	half   = &floatFormat{16, 10, 15}
	brain  = &floatFormat{16, 7, 127}
	single = &floatFormat{32, 23, 127}
	double = &floatFormat{64, 52, 1023}
)

type rounding int

const (
	nearestEven rounding = iota
	towardZero
	downward
	upward
)

var roundings = map[string]rounding{
	"rn": nearestEven, "rz": towardZero, "rm": downward, "rp": upward,
	"rni": nearestEven, "rzi": towardZero, "rmi": downward, "rpi": upward,
}

func (f *floatFormat) signBit() uint64  { return 1 << (f.bits - 1) }
func (f *floatFormat) nan() uint64      { return f.signBit() - 1 }
func (f *floatFormat) infinity() uint64 { return f.nan() >> f.fractionBits << f.fractionBits }

// flush replaces a subnormal number with a zero of the same sign.
func (f *floatFormat) flush(x uint64) uint64 {
	if x&f.infinity() == 0 {
		return x & f.signBit()
	}
	return x
}

func toFloat32(x uint64) float32 { return math.Float32frombits(uint32(x)) }

// fromFloat32 gives every NaN the bits that the hardware does.
func fromFloat32(x float32) uint64 {
	if x != x {
		return 0x7fffffff
	}
	return uint64(math.Float32bits(x))
}

// value decodes the format's low bits of x.
func (f *floatFormat) value(x uint64) float64 {
	switch f {
	case single:
		return float64(toFloat32(x))
	case brain:
		return float64(toFloat32(x << 16))
	case double:
		return math.Float64frombits(x)
	}
	if x&0x7c00 == 0x7c00 {
		return float64(toFloat32(x&0x8000<<16 | 0x7f800000 | x&0x3ff<<13))
	}
	return float64(toFloat32(x&0x8000<<16|x&0x7fff<<13)) * 0x1p112
}

func (f *floatFormat) round(x float64, mode rounding) uint64 {
	switch {
	case x != x:
		return f.nan()
	case f == double:
		return math.Float64bits(x)
	case f == single && mode == nearestEven:
		return uint64(math.Float32bits(float32(x)))
	}
	raw := math.Float64bits(x)
	sign := raw >> 63 * f.signBit()
	if x == 0 {
		return sign
	}
	if math.IsInf(x, 0) {
		return sign | f.infinity()
	}
	exponent := int(raw>>52&0x7ff) - double.bias + f.bias
	significand := raw&(1<<52-1) | 1<<52
	dropped := min(52-f.fractionBits+max(1-exponent, 0), 63)
	// The leading one adds to the exponent field, as does a carry out of the fraction.
	magnitude := uint64(max(exponent-1, 0))<<f.fractionBits + significand>>dropped
	lost, halfway := significand&(1<<dropped-1), uint64(1)<<(dropped-1)
	away := mode == upward && sign == 0 || mode == downward && sign != 0
	if away && lost != 0 || mode == nearestEven && lost+magnitude&1 > halfway {
		magnitude++
	}
	if away || mode == nearestEven {
		return sign | min(magnitude, f.infinity())
	}
	return sign | min(magnitude, f.infinity()-1)
}

// toOdd rounds to odd a number known as its nearest f64 and the sign of the remainder.
func toOdd(nearest, remainder float64) float64 {
	raw := math.Float64bits(nearest)
	if raw&1 != 0 || remainder == 0 || remainder != remainder || math.IsInf(nearest, 0) {
		return nearest
	}
	if (remainder > 0) == (nearest > 0) {
		return math.Float64frombits(raw + 1)
	}
	return math.Float64frombits(raw - 1)
}

// oddSum returns a + b rounded to odd. The mode decides only the sign of an exact zero.
func oddSum(a, b float64, mode rounding) float64 {
	sum := a + b
	if sum == 0 && mode == downward && (math.Signbit(a) || math.Signbit(b)) {
		return math.Copysign(0, -1)
	}
	fromB := sum - a
	return toOdd(sum, (a-(sum-fromB))+(b-fromB))
}

// fusedMultiplyAdd32 rounds a·b + c once. The product is exact in f64, and the rounded sum can mislead the second
// rounding only if it falls halfway between two f32s. Those of subnormal size have their halfway bit elsewhere.
func fusedMultiplyAdd32(r, a, b, c *vector) {
	for i := range r {
		product, addend := float64(toFloat32(a[i]))*float64(toFloat32(b[i])), float64(toFloat32(c[i]))
		sum := product + addend
		raw := math.Float64bits(sum)
		if halfway, subnormal := raw&(1<<29-1) == 1<<28, raw<<1-1 < (1023-126)<<53; halfway || subnormal {
			sum = oddSum(product, addend, nearestEven)
		}
		r[i] = fromFloat32(float32(sum))
	}
}

func roundToInteger(x float64, mode rounding) float64 {
	switch mode {
	case towardZero:
		return math.Trunc(x)
	case downward:
		return math.Floor(x)
	case upward:
		return math.Ceil(x)
	}
	return math.RoundToEven(x)
}
