package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"

	"lmx/kernels"
)

const signBit = 1 << 31

// polynomial evaluates by Horner's rule, from the highest power's coefficient.
func (s isa) polynomial(x vector, coefficients ...float64) vector {
	sum := s.load(splat(coefficients[0]))
	for _, c := range coefficients[1:] {
		asm.VFMADD213PS(splat(c), x, sum)
	}
	return sum
}

// clamp holds x between two registers, and keeps a NaN.
func (s isa) clamp(x, low, high vector) vector { return s.min(high, s.max(low, x)) }

// expParts splits eˣ into power × (1 + rest), where power is 2ⁿ and rest is eʳ − 1 for
// r = x − n·ln 2. Below about −87.7, power is exactly 0.
func (s isa) expParts(x vector) (power, rest vector) {
	const (
		rounder = 3<<22 + 127 // adding it leaves n's biased exponent in the low bits
		ln2High = 355.0 / 512 // short enough that n times it is exact
	)
	r := s.clamp(x, s.load(splat(-88)), s.load(splat(88)))
	power = s.load(splat(rounder))
	asm.VFMADD231PS(splat(math.Log2E), r, power)
	n := s.sub(power, splat(rounder))
	asm.VPSLLD(op.U8(23), power, power)
	asm.VFNMADD231PS(splat(ln2High), n, r)
	asm.VFNMADD231PS(splat(math.Ln2-ln2High), n, r)
	return power, s.mul(r, s.polynomial(r, 1.0/5040, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2, 1))
}

func (s isa) exp(x vector) vector {
	power, rest := s.expParts(x)
	asm.VFMADD213PS(power, power, rest)
	return rest
}

// gate is x / (1 + eᵞ).
func (s isa) gate(x, y vector) vector { return s.div(x, s.add(s.exp(y), splat(1))) }

func (s isa) negate(x vector) vector { return s.apply(asm.VXORPS, x, splatBits(signBit)) }

func (s isa) abs(x vector) vector { return s.apply(asm.VANDPS, x, splatBits(signBit-1)) }

// tailRatio is Φ(−size)/exp(−size²/2), by Abramowitz and Stegun's 7.1.26, which makes Φ good to 1e-7.
func (s isa) tailRatio(size vector) vector {
	t := s.div(s.load(splat(1)), s.polynomial(size, 0.3275911/math.Sqrt2, 1))
	return s.mul(t, s.polynomial(t, 1.061405429/2, -1.453152027/2, 1.421413741/2, -0.284496736/2, 0.254829592/2))
}

// gelu is max(x, 0) − |x|·Φ(−|x|).
func (s isa) gelu(x vector) vector {
	size := s.abs(x)
	tail := s.tailRatio(size)
	tail = s.mul(tail, s.exp(s.mul(s.mul(x, x), splat(-0.5))))
	result := s.max(x, splat(0))
	asm.VFNMADD231PS(size, tail, result)
	return result
}

// tanhHalf is tanh(x/2) = m/(m + 2) for m = eˣ − 1, which keeps its precision near 0.
func (s isa) tanhHalf(x vector) vector {
	power, m := s.expParts(x)
	asm.VFMADD213PS(s.sub(power, splat(1)), power, m)
	return s.div(m, s.add(m, splat(2)))
}

func (s isa) activations() {
	s.activation("silu", plain(func(x vector) vector { return s.gate(x, s.negate(x)) }))
	s.activation("gelu", plain(s.gelu))
	s.activation("geluTanh", plain(func(x vector) vector {
		const c = -2 * math.Sqrt2 / math.SqrtPi
		return s.gate(x, s.mul(x, s.polynomial(s.mul(x, x), 0.044715*c, c)))
	}))
	s.activation("relu", plain(func(x vector) vector { return s.max(s.load(splat(0)), x) }))
	s.activation("tanh", func() func(vector) vector {
		limit := s.scalar("limit")
		slope := s.div(s.load(splat(2)), limit)
		return func(x vector) vector { return s.mul(limit, s.tanhHalf(s.mul(x, slope))) }
	})
	s.activation("clamp", func() func(vector) vector {
		high := s.scalar("limit")
		low := s.negate(high)
		return func(x vector) vector { return s.clamp(x, low, high) }
	})
	s.activation("swiGLU", func() func(vector) vector {
		limit := s.scalar("limit")
		return func(x vector) vector {
			x = s.min(limit, x)
			return s.gate(x, s.mul(x, splat(-kernels.SwiGLUSlope)))
		}
	})
}

// activation emits a routine. Its prepare emits what precedes the loop, and returns the function.
func (s isa) activation(name string, prepare func() func(vector) vector) {
	s.routine(name, func() {
		dst, x, up, f := base("dst"), base("x"), base("up"), prepare()
		s.each(length("dst"), func(c cursor) {
			y := f(c.read(x))
			when(up, func() { asm.VMULPS(c.read(up), y, y) })
			c.write(dst, y)
		})
	})
}

// plain is the prepare of a function that needs nothing before the loop.
func plain(f func(vector) vector) func() func(vector) vector {
	return func() func(vector) vector { return f }
}
