package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lmx/kernels"
)

// The predicates of VCMPPS.
const (
	atMost   = op.U8(0x12)
	notBelow = op.U8(0x15) // and true for NaN
	above    = op.U8(0x1e)
)

// where is value in the lanes in which a and b compare so, and 0 in the others.
func (s isa) where(a vector, predicate op.U8, b op.Op, value vector) vector {
	result := s.vector()
	if s.wide() {
		mask := asm.K()
		asm.VCMPPS(predicate, b, a, mask)
		asm.VMOVAPS_Z(value, mask, result)
	} else {
		asm.VCMPPS(predicate, b, a, result)
		asm.VANDPS(value, result, result)
	}
	return result
}

// gateSlope is the derivative of x / (1 + eᵞ), given −x times that of y.
func (s isa) gateSlope(y, stretch vector) vector {
	// Beyond this bound the sigmoid would be subnormal, and slow.
	power := s.exp(s.min(s.load(splat(60)), y))
	sigmoid := s.div(s.load(splat(1)), s.add(power, splat(1)))
	return s.mul(sigmoid, s.add(s.mul(s.mul(power, sigmoid), stretch), splat(1)))
}

// geluSlope is Φ(x) + x·φ(x), which is ½ + an odd function.
func (s isa) geluSlope(x vector) vector {
	size := s.min(s.load(splat(11)), s.abs(x))
	tail := s.tailRatio(size)
	odd := s.sub(s.mul(size, splat(1/(math.Sqrt2*math.SqrtPi))), tail)
	odd = s.add(s.mul(odd, s.exp(s.mul(s.mul(size, size), splat(-0.5)))), splat(0.5))
	return s.add(s.apply(asm.VXORPS, odd, s.apply(asm.VANDPS, x, splatBits(signBit))), splat(0.5))
}

// slopes emits the activations' derivatives.
func (s isa) slopes() {
	s.activation("siluSlope", plain(func(x vector) vector { return s.gateSlope(s.negate(x), x) }))
	s.activation("geluSlope", plain(s.geluSlope))
	s.activation("geluTanhSlope", plain(func(x vector) vector {
		const c = 2 * math.Sqrt2 / math.SqrtPi
		square := s.mul(x, x)
		return s.gateSlope(s.mul(x, s.polynomial(square, -0.044715*c, -c)), s.mul(x, s.polynomial(square, 3*0.044715*c, c)))
	}))
	s.activation("reluSlope", plain(func(x vector) vector { return s.where(x, above, splat(0), s.load(splat(1))) }))
	s.activation("tanhSlope", func() func(vector) vector {
		slope := s.div(s.load(splat(2)), s.scalar("limit"))
		return func(x vector) vector {
			tanh := s.tanhHalf(s.mul(x, slope))
			return s.sub(s.load(splat(1)), s.mul(tanh, tanh))
		}
	})
	s.activation("clampSlope", func() func(vector) vector {
		limit := s.scalar("limit")
		return func(x vector) vector { return s.where(s.abs(x), atMost, limit, s.load(splat(1))) }
	})
	s.activation("swiGLUSlope", func() func(vector) vector {
		limit := s.scalar("limit")
		return func(x vector) vector {
			y := s.mul(x, splat(kernels.SwiGLUSlope))
			return s.where(limit, notBelow, x, s.gateSlope(s.negate(y), y))
		}
	})
}

func (s isa) shiftRight(x vector, bits uint8) vector { return s.apply(asm.VPSRLD, x, op.U8(bits)) }

// scramble is kernels.Scramble.
func (s isa) scramble(x vector) vector {
	fold := func(x vector, bits uint8) vector { return s.apply(asm.VXORPS, x, s.shiftRight(x, bits)) }
	x = s.apply(asm.VPMULLD, fold(x, 16), splatBits(kernels.MaskMultiplier))
	return fold(s.apply(asm.VPMULLD, fold(x, 15), splatBits(kernels.MaskFinisher)), 16)
}

func (s isa) toFloat(x vector) vector {
	converted := s.vector()
	asm.VCVTDQ2PS(x, converted)
	return converted
}

// word broadcasts a uint32 argument.
func (s isa) word(name string) vector {
	v := s.vector()
	asm.VMOVD(asm.Load(asm.Param(name), asm.GP32()), v.AsX())
	asm.VPBROADCASTD(v.AsX(), v)
	return v
}

// updates emits dropout and the optimiser.
func (s isa) updates() {
	s.routine("drop", func() {
		dst, x, gain, threshold := base("dst"), base("x"), s.scalar("gain"), s.toFloat(s.word("threshold"))
		keys := s.apply(asm.VPADDD, s.word("key"), table("columnSteps", func(i int) uint32 { return uint32(i) * kernels.MaskColumnStep }))
		s.each(length("dst"), func(c cursor) {
			c.write(dst, s.mul(c.read(x), s.where(s.toFloat(s.shiftRight(s.scramble(keys), 8)), notBelow, threshold, gain)))
			asm.VPADDD(splatBits(uint32(s.lanes)*kernels.MaskColumnStep), keys, keys)
		})
	})
	s.routine("adamW", func() {
		step, numbers := asm.Dereference(asm.Param("step")), map[string]vector{}
		for _, name := range []string{"GradientScale", "MeanGain", "SquareGain", "Shrink", "Rate", "Epsilon"} {
			field, err := step.Field(name).Resolve()
			if err != nil {
				panic(err)
			}
			numbers[name] = s.vector()
			asm.VBROADCASTSS(field.Addr, numbers[name])
		}
		value, means, squares, gradient := base("value"), base("mean"), base("square"), base("gradient")
		s.each(length("value"), func(c cursor) {
			approach := func(moments reg.Register, goal, gain vector) vector {
				moment := c.read(moments)
				asm.VFMADD231PS(s.sub(goal, moment), gain, moment)
				moment = s.where(s.abs(moment), notBelow, splat(kernels.SmallestMoment), moment)
				c.write(moments, moment)
				return moment
			}
			g, root := s.mul(c.read(gradient), numbers["GradientScale"]), s.vector()
			mean := approach(means, g, numbers["MeanGain"])
			asm.VSQRTPS(approach(squares, s.mul(g, g), numbers["SquareGain"]), root)
			updated := s.mul(c.read(value), numbers["Shrink"])
			asm.VFNMADD231PS(s.div(mean, s.add(root, numbers["Epsilon"])), numbers["Rate"], updated)
			c.write(value, updated)
		})
	})
}
