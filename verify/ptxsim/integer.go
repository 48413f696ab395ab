package ptxsim

import (
	"math/bits"

	"lmx/verify/ptxsim/internal/syntax"
)

var arithmeticOpcodes = map[string]func(*decoder) execution{
	"add": integerOrFloat(decodeAdd, decodeFloatArithmetic),
	"sub": integerOrFloat(decodeAdd, decodeFloatArithmetic),
	"mul": integerOrFloat(decodeMultiply, decodeFloatArithmetic),
	"mad": integerOrFloat(decodeMultiply, decodeFloatArithmetic),
	"div": integerOrFloat(decodeDivide, decodeFloatDivide),
	"min": integerOrFloat(decodeExtreme, decodeFloatExtreme),
	"max": integerOrFloat(decodeExtreme, decodeFloatExtreme),
	"abs": integerOrFloat(decodeSign, decodeFloatSign),
	"neg": integerOrFloat(decodeSign, decodeFloatSign),
	"rem": func(d *decoder) execution { return decodeDivide(d, d.dataType(syntax.IntegerTypes)) },
	"fma": func(d *decoder) execution { return decodeFloatArithmetic(d, d.dataType(syntax.FloatTypes)) },

	"copysign": decodeCopySign,
	"rcp":      decodeRoot, "sqrt": decodeRoot,
	"rsqrt": decodeApproximation, "ex2": decodeApproximation, "lg2": decodeApproximation,
	"sin": decodeApproximation, "cos": decodeApproximation, "tanh": decodeApproximation,
}

func integerOrFloat(integer, float func(*decoder, syntax.DataType) execution) func(*decoder) execution {
	return func(d *decoder) execution {
		t := d.dataType(syntax.IntegerTypes + " " + syntax.FloatTypes)
		if t.Class == 'f' {
			return float(d, t)
		}
		return integer(d, t)
	}
}

func decodeAdd(d *decoder, t syntax.DataType) execution {
	keep := t.Mask()
	if d.opcode == "sub" {
		return d.compute(func(r, a, b, _ *vector) {
			for i := range r {
				r[i] = (a[i] - b[i]) & keep
			}
		}, t, t, t)
	}
	return d.compute(func(r, a, b, _ *vector) {
		for i := range r {
			r[i] = (a[i] + b[i]) & keep
		}
	}, t, t, t)
}

// decodeMultiply decodes mad, and mul as a mad that adds zero.
func decodeMultiply(d *decoder, t syntax.DataType) execution {
	part, result := d.required("lo hi wide"), t
	if part == "wide" {
		if t.Bits == 64 {
			d.refuse(".wide needs a type of 16 or 32 bits")
		}
		result = t.WithBits(2 * t.Bits)
	}
	dst, x, y, z := d.destination(result), d.source(t), d.source(t), d.kernel.constant(0)
	if d.opcode == "mad" {
		z = d.source(result)
	}
	keep, width := result.Mask(), t.Bits
	switch {
	case part == "hi":
		return scalar(func(a, b, c uint64) uint64 { return highProduct(t, a, b) + c }).on(dst, x, y, z, keep)
	case part == "wide" && t.Signed():
		return laneLoop(func(r, a, b, c *vector) {
			for i := range r {
				r[i] = (uint64(syntax.SignExtend(a[i], width)*syntax.SignExtend(b[i], width)) + c[i]) & keep
			}
		}).on(dst, x, y, z)
	}
	return d.quickest(func(r, a, b, c *vector) {
		for i := range r {
			r[i] = (a[i]*b[i] + c[i]) & keep
		}
	}).on(dst, x, y, z)
}

func highProduct(t syntax.DataType, a, b uint64) uint64 {
	if t.Bits < 64 {
		return t.Extend(a) * t.Extend(b) >> t.Bits
	}
	high, _ := bits.Mul64(a, b)
	if t.Signed() {
		high -= a>>63*b + b>>63*a
	}
	return high
}

func decodeDivide(d *decoder, t syntax.DataType) execution {
	dst, x, y := d.destination(t), d.source(t), d.source(t)
	remainder := d.opcode == "rem"
	divide := scalar(func(a, b, _ uint64) uint64 {
		quotient := a / b
		if t.Signed() {
			quotient = uint64(syntax.SignExtend(a, t.Bits) / syntax.SignExtend(b, t.Bits))
		}
		if remainder {
			return a - quotient*b
		}
		return quotient
	}).on(dst, x, y, y, t.Mask())
	return func(w *warp, mask laneMask) {
		for lane := range mask.lanes {
			if w.values[y][lane] == 0 {
				w.trap(lane, Undefined, "integer division by zero")
			}
		}
		divide(w, mask)
	}
}

func integerExtreme(which string, t syntax.DataType) scalar {
	bias := t.OrderBias()
	if which == "min" {
		return func(a, b, _ uint64) uint64 { return min(a^bias, b^bias) ^ bias }
	}
	return func(a, b, _ uint64) uint64 { return max(a^bias, b^bias) ^ bias }
}

func decodeExtreme(d *decoder, t syntax.DataType) execution {
	return d.computeEach(integerExtreme(d.opcode, t), t, t, t)
}

func decodeSign(d *decoder, t syntax.DataType) execution {
	if !t.Signed() {
		d.refuse("%s needs a signed type", d.opcode)
	}
	always := d.opcode == "neg"
	return d.computeEach(func(a, _, _ uint64) uint64 {
		if always || syntax.SignExtend(a, t.Bits) < 0 {
			return -a
		}
		return a
	}, t, t)
}
