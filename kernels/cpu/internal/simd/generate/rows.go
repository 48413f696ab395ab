package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
)

// reductions emits the routines that turn a row into a number.
func (s isa) reductions() {
	s.routine("sum", func() {
		x, sum := base("x"), s.load(splat(0))
		s.each(length("x"), func(c cursor) { asm.VADDPS(c.read(x), sum, sum) })
		s.returnFolded(asm.VADDPS, sum)
	})
	s.routine("sumSquares", func() {
		x, mean, sum := base("x"), s.scalar("mean"), s.load(splat(0))
		s.each(length("x"), func(c cursor) {
			deviation := c.padded(s.sub(c.read(x), mean), 0)
			asm.VFMADD231PS(deviation, deviation, sum)
		})
		s.returnFolded(asm.VADDPS, sum)
	})
	s.routine("maximum", func() {
		x, top := base("x"), s.load(splat(math.Inf(-1)))
		s.each(length("x"), func(c cursor) { asm.VMAXPS(top, c.padded(c.read(x), math.Inf(-1)), top) })
		s.returnFolded(asm.VMAXPS, top)
	})
	s.routine("expSum", func() {
		dst, x, shift, scale, sum := base("dst"), base("x"), s.scalar("shift"), s.scalar("scale"), s.load(splat(0))
		s.each(length("dst"), func(c cursor) {
			y := s.exp(s.mul(s.sub(c.read(x), shift), scale))
			c.write(dst, y)
			asm.VADDPS(c.padded(y, 0), sum, sum)
		})
		s.returnFolded(asm.VADDPS, sum)
	})
	s.routine("firstAbove", s.firstAbove)
}

func (s isa) firstAbove() {
	const greater = op.U8(0x1e) // and false for NaN
	x, result, threshold, done := base("x"), length("x"), s.scalar("threshold"), newLabel("done")
	s.each(result, func(c cursor) {
		values, above := c.padded(c.read(x), math.Inf(-1)), asm.GP64()
		if s.wide() {
			mask := asm.K()
			asm.VCMPPS(greater, threshold, values, mask)
			asm.KMOVW(mask, above.As32())
		} else {
			asm.VCMPPS(greater, threshold, values, values)
			asm.VMOVMSKPS(values, above.As32())
		}
		when(above, func() {
			asm.BSFQ(above, result)
			asm.ADDQ(c.index, result)
			asm.JMP(done)
		})
	})
	mark(done)
	asm.Store(result, asm.ReturnIndex(0))
}

// maps emits the routines that turn rows into rows.
func (s isa) maps() {
	s.routine("normalize", func() {
		dst, x, weight, bias := base("dst"), base("x"), base("weight"), base("bias")
		mean, scale := s.scalar("mean"), s.scalar("scale")
		s.each(length("dst"), func(c cursor) {
			y := s.mul(s.mul(s.sub(c.read(x), mean), scale), c.read(weight))
			when(bias, func() { asm.VADDPS(c.read(bias), y, y) })
			c.write(dst, y)
		})
	})
	s.routine("affine", func() {
		dst, x, shift, scale := base("dst"), base("x"), s.scalar("shift"), s.scalar("scale")
		s.each(length("dst"), func(c cursor) { c.write(dst, s.mul(s.sub(c.read(x), shift), scale)) })
	})
	s.routine("addScaled", func() {
		dst, x, scale := base("dst"), base("x"), s.scalar("scale")
		s.each(length("dst"), func(c cursor) {
			y := c.read(dst)
			asm.VFMADD231PS(c.read(x), scale, y)
			c.write(dst, y)
		})
	})
	s.routine("rotate", func() {
		first, second, cosines, sines := base("a"), base("b"), base("cos"), base("sin")
		s.each(length("a"), func(c cursor) {
			a, b, cos, sin := c.read(first), c.read(second), c.read(cosines), c.read(sines)
			newA, newB := s.mul(a, cos), s.mul(b, cos)
			asm.VFNMADD231PS(b, sin, newA)
			asm.VFMADD231PS(a, sin, newB)
			c.write(first, newA)
			c.write(second, newB)
		})
	})
}

// limits emits the routines that measure the machine.
func (s isa) limits() {
	const chains = 12
	s.routine("spin", func() {
		rounds, loop := asm.Load(asm.Param("rounds"), asm.GP64()), newLabel("loop")
		for i := range chains + 1 {
			asm.VMOVUPS(splat(1), s.register(i))
		}
		mark(loop)
		for i := range chains {
			asm.VFMADD231PS(s.register(chains), s.register(chains), s.register(i))
		}
		asm.DECQ(rounds)
		asm.JG(loop)
	})
	s.routine("touch", func() {
		x := base("x")
		s.each(length("x"), func(c cursor) {
			asm.PREFETCHT0(c.at(x).Offset(2048))
			c.read(x)
		})
	})
}
