package floats

import "math"

// Floats narrower than f64 are computed in f64, rounded to odd, and then rounded to their format. Rounding to odd
// remembers whether anything was lost, so the second rounding gives what one rounding of the exact result would.

type Format struct {
	Bits, FractionBits, Bias int
}

var (
	Half   = &Format{16, 10, 15}
	Brain  = &Format{16, 7, 127}
	Single = &Format{32, 23, 127}
	Double = &Format{64, 52, 1023}
)

type Rounding int

const (
	NearestEven Rounding = iota
	TowardZero
	Downward
	Upward
)

var Roundings = map[string]Rounding{
	"rn": NearestEven, "rz": TowardZero, "rm": Downward, "rp": Upward,
	"rni": NearestEven, "rzi": TowardZero, "rmi": Downward, "rpi": Upward,
}

func (f *Format) SignBit() uint64  { return 1 << (f.Bits - 1) }
func (f *Format) nan() uint64      { return f.SignBit() - 1 }
func (f *Format) Infinity() uint64 { return f.nan() >> f.FractionBits << f.FractionBits }

// Flush replaces a subnormal number with a zero of the same sign.
func (f *Format) Flush(x uint64) uint64 {
	if x&f.Infinity() == 0 {
		return x & f.SignBit()
	}
	return x
}

func ToFloat32(x uint64) float32 { return math.Float32frombits(uint32(x)) }

// FromFloat32 gives every NaN the bits that the hardware does.
func FromFloat32(x float32) uint64 {
	if x != x {
		return 0x7fffffff
	}
	return uint64(math.Float32bits(x))
}

// Value decodes the format's low bits of x.
func (f *Format) Value(x uint64) float64 {
	switch f {
	case Single:
		return float64(ToFloat32(x))
	case Brain:
		return float64(ToFloat32(x << 16))
	case Double:
		return math.Float64frombits(x)
	}
	if x&0x7c00 == 0x7c00 {
		return float64(ToFloat32(x&0x8000<<16 | 0x7f800000 | x&0x3ff<<13))
	}
	return float64(ToFloat32(x&0x8000<<16|x&0x7fff<<13)) * 0x1p112
}

func (f *Format) Round(x float64, mode Rounding) uint64 {
	switch {
	case x != x:
		return f.nan()
	case f == Double:
		return math.Float64bits(x)
	case f == Single && mode == NearestEven:
		return uint64(math.Float32bits(float32(x)))
	}
	raw := math.Float64bits(x)
	sign := raw >> 63 * f.SignBit()
	if x == 0 {
		return sign
	}
	if math.IsInf(x, 0) {
		return sign | f.Infinity()
	}
	exponent := int(raw>>52&0x7ff) - Double.Bias + f.Bias
	significand := raw&(1<<52-1) | 1<<52
	dropped := min(52-f.FractionBits+max(1-exponent, 0), 63)
	// The leading one adds to the exponent field, as does a carry out of the fraction.
	magnitude := uint64(max(exponent-1, 0))<<f.FractionBits + significand>>dropped
	lost, halfway := significand&(1<<dropped-1), uint64(1)<<(dropped-1)
	away := mode == Upward && sign == 0 || mode == Downward && sign != 0
	if away && lost != 0 || mode == NearestEven && lost+magnitude&1 > halfway {
		magnitude++
	}
	if away || mode == NearestEven {
		return sign | min(magnitude, f.Infinity())
	}
	return sign | min(magnitude, f.Infinity()-1)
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

// OddSum returns a + b rounded to odd. The mode decides only the sign of an exact zero.
func OddSum(a, b float64, mode Rounding) float64 {
	sum := a + b
	if sum == 0 && mode == Downward && (math.Signbit(a) || math.Signbit(b)) {
		return math.Copysign(0, -1)
	}
	fromB := sum - a
	return toOdd(sum, (a-(sum-fromB))+(b-fromB))
}

func RoundToInteger(x float64, mode Rounding) float64 {
	switch mode {
	case TowardZero:
		return math.Trunc(x)
	case Downward:
		return math.Floor(x)
	case Upward:
		return math.Ceil(x)
	}
	return math.RoundToEven(x)
}
