package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
)

// More predicates of VCMPPS.
const (
	equal      = op.U8(0x00)
	unordered  = op.U8(0x03)
	notEqual   = op.U8(0x04) // and true for NaN
	below      = op.U8(0x11)
	notAtLeast = op.U8(0x19) // and true for NaN
)

// choose is yes in the lanes in which a and b compare so, and no in the others.
func (s isa) choose(a vector, predicate op.U8, b op.Op, yes, no vector) vector {
	result := s.vector()
	if s.wide() {
		mask := asm.K()
		asm.VCMPPS(predicate, b, a, mask)
		asm.VBLENDMPS(yes, no, mask, result)
	} else {
		asm.VCMPPS(predicate, b, a, result)
		asm.VBLENDVPS(result, yes, no, result)
	}
	return result
}

func (s isa) constant(value float64) vector { return s.load(splat(value)) }

// wholeExp is exp up to where it overflows, and infinite from there on. exp itself stops growing at 88.
func (s isa) wholeExp(x vector) vector {
	shift := s.where(x, above, splat(80), s.constant(64))
	return s.mul(s.exp(s.sub(x, shift)), s.choose(x, above, splat(80), s.constant(math.Exp(64)), s.constant(1)))
}

// log writes x as 2ⁿ·m with m from √½ to √2, and takes ln m = 2·atanh((m − 1)/(m + 1)) from its series.
func (s isa) log(x vector) vector {
	const rootHalf, leastNormal = 0x3f3504f3, 0x1p-126
	normal := s.mul(x, s.choose(x, below, splat(leastNormal), s.constant(1<<23), s.constant(1)))
	power := s.apply(asm.VPSRAD, s.apply(asm.VPSUBD, normal, splatBits(rootHalf)), op.U8(23))
	m := s.apply(asm.VPSUBD, normal, s.apply(asm.VPSLLD, power, op.U8(23)))
	n := s.sub(s.toFloat(power), s.where(x, below, splat(leastNormal), s.constant(23)))
	ratio := s.div(s.sub(m, splat(1)), s.add(m, splat(1)))
	y := s.mul(ratio, s.polynomial(s.mul(ratio, ratio), 2.0/9, 2.0/7, 2.0/5, 2.0/3, 2))
	asm.VFMADD231PS(splat(math.Ln2), n, y)
	y = s.choose(x, equal, splat(math.Inf(1)), x, y)
	y = s.choose(x, equal, splat(0), s.constant(math.Inf(-1)), y)
	return s.choose(x, notAtLeast, splat(0), s.constant(math.NaN()), y)
}

// scalars emits the functions of a Map.
func (s isa) scalars() {
	unary := func(name string, f func(a vector) vector) {
		s.routine(name, func() {
			dst, a := base("dst"), base("a")
			s.each(length("dst"), func(c cursor) { c.write(dst, f(c.read(a))) })
		})
	}
	unary("sqrt", func(a vector) vector {
		asm.VSQRTPS(a, a)
		return a
	})
	unary("exp", s.wholeExp)
	unary("log", s.log)
	unary("logistic", func(a vector) vector { return s.div(s.constant(1), s.add(s.wholeExp(s.negate(a)), splat(1))) })

	binary := func(name string, f func(a, b op.Op) vector) {
		s.routine(name, func() {
			dst, a, b := base("dst"), base("a"), base("b")
			s.each(length("dst"), func(c cursor) { c.write(dst, f(c.read(a), c.read(b))) })
		})
	}
	keepingNaN := func(f func(a, b op.Op) vector) func(a, b op.Op) vector {
		return func(a, b op.Op) vector { return s.choose(a.(vector), unordered, a, a.(vector), f(a, b)) }
	}
	comparison := func(predicate op.U8) func(a, b op.Op) vector {
		return func(a, b op.Op) vector { return s.where(a.(vector), predicate, b, s.constant(1)) }
	}
	binary("plus", s.add)
	binary("minus", s.sub)
	binary("times", s.mul)
	binary("over", s.div)
	binary("greatest", keepingNaN(s.max))
	binary("least", keepingNaN(s.min))
	binary("less", comparison(below))
	binary("atMost", comparison(atMost))
	binary("equal", comparison(equal))

	s.routine("where", func() {
		dst, condition, yes, no := base("dst"), base("a"), base("b"), base("c")
		s.each(length("dst"), func(c cursor) { c.write(dst, s.choose(c.read(condition), notEqual, splat(0), c.read(yes), c.read(no))) })
	})
}
