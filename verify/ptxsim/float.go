package ptxsim

import (
	"math"
	"slices"

	"lmx/verify/ptxsim/internal/floats"

	"lmx/verify/ptxsim/internal/syntax"
)

// A floatMode holds the modifiers that say how a floating-point instruction treats its inputs and result.
type floatMode struct {
	rounding            floats.Rounding
	ftz, saturate, relu bool
}

func (m floatMode) input(f *floats.Format, x uint64) float64 {
	if m.ftz {
		x = f.Flush(x)
	}
	return f.Value(x)
}

func (m floatMode) output(f *floats.Format, x float64) uint64 {
	switch {
	case f == floats.Single && m == floatMode{}:
		return floats.FromFloat32(float32(x))
	case m.saturate && !(x > 0), m.relu && x <= 0:
		x = 0
	case m.saturate && x > 1:
		x = 1
	}
	if m.ftz {
		return f.Flush(f.Round(x, m.rounding))
	}
	return f.Round(x, m.rounding)
}

// lift applies f to a value of the type, or to both halves of a packed one.
func (m floatMode) lift(t syntax.DataType, f func(a, b, c float64) float64) scalar {
	format := t.Format
	one := func(a, b, c uint64) uint64 {
		return m.output(format, f(m.input(format, a), m.input(format, b), m.input(format, c)))
	}
	if !t.Packed() {
		return one
	}
	return func(a, b, c uint64) uint64 { return one(a, b, c) | one(a>>16, b>>16, c>>16)<<16 }
}

// roundingsOf lists the rounding modifiers modelled for arithmetic on a type.
func roundingsOf(t syntax.DataType) string {
	if t.Format == floats.Single {
		return "rn rz rm rp"
	}
	return "rn"
}

// decodeFloatArithmetic decodes add, sub, mul, fma and mad.
func decodeFloatArithmetic(d *decoder, t syntax.DataType) execution {
	mode := floatMode{ftz: d.flag("ftz"), saturate: d.flag("sat")}
	operator, arity := d.opcode, 2
	if operator == "fma" || operator == "mad" {
		operator, arity = "fma", 3
		mode.rounding, mode.relu = floats.Roundings[d.required(roundingsOf(t))], t.Format.Bits == 16 && d.flag("relu")
	} else {
		mode.rounding = floats.Roundings[d.optional(roundingsOf(t))]
	}
	sources := slices.Repeat([]syntax.DataType{t}, arity)
	if t.Format == floats.Single && mode == (floatMode{}) {
		return d.compute(singleLoops[operator], t, sources...)
	}
	return d.computeEach(mode.lift(t, floatOperation(operator, t, mode.rounding)), t, sources...)
}

func floatOperation(operator string, t syntax.DataType, mode floats.Rounding) func(a, b, c float64) float64 {
	sum := func(a, b float64) float64 { return floats.OddSum(a, b, mode) }
	if t.Format == floats.Double {
		sum = func(a, b float64) float64 { return a + b }
	}
	switch {
	case operator == "add":
		return func(a, b, _ float64) float64 { return sum(a, b) }
	case operator == "sub":
		return func(a, b, _ float64) float64 { return sum(a, -b) }
	case operator == "mul":
		return func(a, b, _ float64) float64 { return a * b }
	case t.Format == floats.Double:
		return math.FMA
	}
	return func(a, b, c float64) float64 { return sum(a*b, c) }
}

// singleLoops are the plain f32 forms, in which kernels spend most of their time.
var singleLoops = map[string]laneLoop{
	"add": func(r, a, b, _ *vector) {
		for i := range r {
			r[i] = floats.FromFloat32(floats.ToFloat32(a[i]) + floats.ToFloat32(b[i]))
		}
	},
	"sub": func(r, a, b, _ *vector) {
		for i := range r {
			r[i] = floats.FromFloat32(floats.ToFloat32(a[i]) - floats.ToFloat32(b[i]))
		}
	},
	"mul": func(r, a, b, _ *vector) {
		for i := range r {
			r[i] = floats.FromFloat32(floats.ToFloat32(a[i]) * floats.ToFloat32(b[i]))
		}
	},
	"fma": fusedMultiplyAdd32,
}

// precision decodes the modifiers of div, rcp and sqrt. An inexact quotient or root of f32s is never within an f64's
// rounding of an f32 or of a midpoint between two, so these need no rounding to odd.
func (d *decoder) precision(t syntax.DataType, approximations string) (mode floatMode, chosen string) {
	if t.Format.Bits == 16 {
		d.refuse("%s needs .f32 or .f64", d.opcode)
	}
	chosen = d.required(approximations + " " + roundingsOf(t))
	return floatMode{rounding: floats.Roundings[chosen], ftz: d.flag("ftz")}, chosen
}

func decodeFloatDivide(d *decoder, t syntax.DataType) execution {
	mode, chosen := d.precision(t, "approx full")
	divide := func(a, b, _ float64) float64 { return a / b }
	if chosen == "approx" || chosen == "full" {
		divide = d.approximate(t.Format, func(a, b float64) float64 {
			if chosen == "approx" && math.Abs(b) > 0x1p126 { // the reciprocal is flushed to zero
				return a * math.Copysign(0, b)
			}
			return a / b
		})
	}
	return d.computeEach(mode.lift(t, divide), t, t, t)
}

var floatFunctions = map[string]func(float64) float64{
	"rcp":   func(x float64) float64 { return 1 / x },
	"ex2":   func(x float64) float64 { return math.Exp(x * math.Ln2) }, // quicker than Exp2, and ample for f32
	"rsqrt": func(x float64) float64 { return 1 / math.Sqrt(x) },
	"sqrt":  math.Sqrt, "lg2": math.Log2, "sin": math.Sin, "cos": math.Cos, "tanh": math.Tanh,
}

func (d *decoder) function(mode floatMode, t syntax.DataType, approximate bool) execution {
	exact := floatFunctions[d.opcode]
	f := func(a, _, _ float64) float64 { return exact(a) }
	if approximate {
		f = d.approximate(t.Format, func(a, _ float64) float64 { return exact(a) })
	}
	if t.Format == floats.Single {
		return d.computeEach(func(a, _, _ uint64) uint64 { return mode.output(floats.Single, f(mode.input(floats.Single, a), 0, 0)) }, t, t)
	}
	return d.computeEach(mode.lift(t, f), t, t)
}

func decodeRoot(d *decoder) execution {
	t := d.dataType("f32 f64")
	mode, chosen := d.precision(t, "approx")
	return d.function(mode, t, chosen == "approx")
}

func decodeApproximation(d *decoder) execution {
	d.required("approx")
	types := "f32"
	if d.opcode == "ex2" || d.opcode == "tanh" {
		types += " " + syntax.HalfTypes
	}
	return d.function(floatMode{ftz: d.flag("ftz")}, d.dataType(types), true)
}

func decodeFloatExtreme(d *decoder, t syntax.DataType) execution {
	mode, keepNaN, smallest := floatMode{ftz: d.flag("ftz")}, d.flag("NaN"), d.opcode == "min"
	if t.Format == floats.Single && !mode.ftz && !keepNaN {
		return d.computeEach(func(a, b, _ uint64) uint64 {
			return floats.FromFloat32(extreme(floats.ToFloat32(a), floats.ToFloat32(b), smallest, false))
		}, t, t, t)
	}
	return d.computeEach(mode.lift(t, func(a, b, _ float64) float64 { return extreme(a, b, smallest, keepNaN) }), t, t, t)
}

func extreme[F float32 | float64](a, b F, smallest, keepNaN bool) F {
	switch {
	case a != a && !keepNaN:
		return b
	case b != b && !keepNaN:
		return a
	case smallest:
		return min(a, b)
	}
	return max(a, b)
}

func decodeFloatSign(d *decoder, t syntax.DataType) execution {
	f := func(a, _, _ float64) float64 { return -a }
	if d.opcode == "abs" {
		f = func(a, _, _ float64) float64 { return math.Abs(a) }
	}
	return d.computeEach(floatMode{ftz: d.flag("ftz")}.lift(t, f), t, t)
}

func decodeCopySign(d *decoder) execution {
	t := d.dataType("f32 f64")
	sign := t.Format.SignBit()
	return d.computeEach(func(a, b, _ uint64) uint64 { return a&sign | b&^sign }, t, t, t)
}

// fusedMultiplyAdd32 rounds a·b + c once. The product is exact in f64, and the rounded sum can mislead the second
// rounding only if it falls halfway between two f32s. Those of subnormal size have their halfway bit elsewhere.
func fusedMultiplyAdd32(r, a, b, c *vector) {
	for i := range r {
		product, addend := float64(floats.ToFloat32(a[i]))*float64(floats.ToFloat32(b[i])), float64(floats.ToFloat32(c[i]))
		sum := product + addend
		raw := math.Float64bits(sum)
		if halfway, subnormal := raw&(1<<29-1) == 1<<28, raw<<1-1 < (1023-126)<<53; halfway || subnormal {
			sum = floats.OddSum(product, addend, floats.NearestEven)
		}
		r[i] = floats.FromFloat32(float32(sum))
	}
}
