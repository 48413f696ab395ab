package main

import "math"

// reductions emits the routines that turn a row into a number.
func reductions() {
	routine("sum", "x:24 ret:4", func() {
		x, sum := base("x"), splat(0)
		each(length("x"), func(c cursor, _ string) { fadd.on(sum, sum, c.once(c.read(x))) })
		returnFolded(faddp, sum)
	})
	routine("sumSquares", "x:24 mean:4 ret:4", func() {
		x, mean, sum := base("x"), scalar("mean"), splat(0)
		each(length("x"), func(c cursor, _ string) {
			deviation := c.once(fsub.of(c.read(x), mean))
			fmla.on(sum, deviation, deviation)
		})
		returnFolded(faddp, sum)
	})
	routine("maximum", "x:24 ret:4", func() {
		x, top := base("x"), splat(math.Inf(-1))
		each(length("x"), func(c cursor, _ string) { fmaxnm.on(top, top, c.read(x)) })
		returnFolded(fmaxnmp, top)
	})
	routine("expSum", "dst:24 x:24 shift:4 scale:4 ret:4", func() {
		dst, x, shift, scale, sum := base("dst"), base("x"), scalar("shift"), scalar("scale"), splat(0)
		each(length("dst"), func(c cursor, _ string) {
			y := exp(fmul.of(fsub.of(c.read(x), shift), scale))
			c.write(dst, y)
			fadd.on(sum, sum, c.once(y))
		})
		returnFolded(faddp, sum)
	})
	routine("firstAbove", "x:24 threshold:4 ret:8", func() {
		x, threshold, half := base("x"), scalar("threshold"), take()
		offset := each(length("x"), func(c cursor, found string) {
			above := fcmgt.of(c.read(x), threshold)
			for i := range 2 {
				emit("VMOV V%d.D[%d], %v", above, i, half)
				emit("CBNZ %v, %s", half, found)
			}
		})
		emit("LSR $2, %v", offset)
		emit("MOVD %v, ret+%d(FP)", offset, arguments["ret"])
	})
}

// maps emits the routines that turn rows into rows.
func maps() {
	routine("normalize", "dst:24 x:24 weight:24 bias:24 mean:4 scale:4", func() {
		dst, x, weight, bias := base("dst"), base("x"), base("weight"), base("bias")
		mean, scale := scalar("mean"), scalar("scale")
		each(length("dst"), func(c cursor, _ string) {
			y := fmul.of(fmul.of(fsub.of(c.read(x), mean), scale), c.read(weight))
			when(bias, func() { fadd.on(y, y, c.read(bias)) })
			c.write(dst, y)
		})
	})
	routine("affine", "dst:24 x:24 shift:4 scale:4", func() {
		dst, x, shift, scale := base("dst"), base("x"), scalar("shift"), scalar("scale")
		each(length("dst"), func(c cursor, _ string) { c.write(dst, fmul.of(fsub.of(c.read(x), shift), scale)) })
	})
	routine("addScaled", "dst:24 x:24 scale:4", func() {
		dst, x, scale := base("dst"), base("x"), scalar("scale")
		each(length("dst"), func(c cursor, _ string) {
			y := c.read(dst)
			fmla.on(y, c.read(x), scale)
			c.write(dst, y)
		})
	})
	routine("rotate", "a:24 b:24 cos:24 sin:24", func() {
		first, second, cosines, sines := base("a"), base("b"), base("cos"), base("sin")
		each(length("a"), func(c cursor, _ string) {
			a, b, cos, sin := c.read(first), c.read(second), c.read(cosines), c.read(sines)
			newA, newB := fmul.of(a, cos), fmul.of(b, cos)
			fmls.on(newA, b, sin)
			fmla.on(newB, a, sin)
			c.write(first, newA)
			c.write(second, newB)
		})
	})
}

// limits emits the routines that measure the machine.
func limits() {
	const chains = 2 * 12 // the level counts two registers as one vector
	routine("spin", "rounds:8", func() {
		rounds := word("rounds")
		for range chains + 1 {
			splat(1)
		}
		mark("loop")
		for i := range vector(chains) {
			fmla.on(i, chains, chains)
		}
		emit("SUBS $1, %v", rounds)
		emit("BGT loop")
	})
	routine("touch", "x:24", func() {
		x, left := base("x"), length("x")
		mark("loop")
		emit("PRFM 2048(%v), PLDL1KEEP", x)
		emit("FMOVS.P %d(%v), F0", cacheLine, x)
		emit("SUBS $%d, %v", cacheLine/4, left)
		emit("BGT loop")
	})
}
