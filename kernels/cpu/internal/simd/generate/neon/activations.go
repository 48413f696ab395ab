package main

import (
	"math"

	"lmx/kernels"
)

// polynomial evaluates by Horner's rule, from the highest power's coefficient.
func polynomial(x vector, coefficients ...float64) vector {
	sum := splat(coefficients[0])
	for _, c := range coefficients[1:] {
		next := splat(c)
		fmla.on(next, sum, x)
		free[sum], sum = true, next
	}
	return sum
}

func clamp(x, low, high vector) vector { return fmin.of(high, fmax.of(low, x)) }

// expParts splits eˣ into power × (1 + rest), as its amd64 twin explains.
func expParts(x vector) (power, rest vector) {
	const rounder, ln2High = 3<<22 + 127, 355.0 / 512
	power = splat(rounder)
	rest = scope(func() vector {
		r := clamp(x, splat(-88), splat(88))
		fmla.on(power, r, splat(math.Log2E))
		n := fsub.of(power, splat(rounder))
		emit("VSHL $23, V%d.S4, V%[1]d.S4", power)
		fmls.on(r, n, splat(ln2High))
		fmls.on(r, n, splat(math.Ln2-ln2High))
		return fmul.of(r, polynomial(r, 1.0/5040, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2, 1))
	})
	return power, rest
}

func exp(x vector) vector {
	power, rest := expParts(x)
	fmla.on(power, power, rest)
	return power
}

// gate is x / (1 + eᵞ).
func gate(x, y vector) vector { return fdiv.of(x, fadd.of(exp(y), splat(1))) }

// gelu is max(x, 0) − |x|·Φ(−|x|), with Φ from Abramowitz and Stegun's 7.1.26.
func gelu(x vector) vector {
	size := fabs.of(x)
	t := fdiv.of(splat(1), polynomial(size, 0.3275911/math.Sqrt2, 1))
	tail := fmul.of(t, polynomial(t, 1.061405429/2, -1.453152027/2, 1.421413741/2, -0.284496736/2, 0.254829592/2))
	tail = fmul.of(tail, exp(fmul.of(fmul.of(x, x), splat(-0.5))))
	result := fmax.of(x, splat(0))
	fmls.on(result, size, tail)
	return result
}

// tanhHalf is tanh(x/2) = m/(m + 2) for m = eˣ − 1.
func tanhHalf(x vector) vector {
	power, rest := expParts(x)
	m := fsub.of(power, splat(1))
	fmla.on(m, power, rest)
	return fdiv.of(m, fadd.of(m, splat(2)))
}

func activations() {
	const c = -2 * math.Sqrt2 / math.SqrtPi
	activation("silu", func(x, _, _ vector) vector { return gate(x, fneg.of(x)) })
	activation("gelu", func(x, _, _ vector) vector { return gelu(x) })
	activation("geluTanh", func(x, _, _ vector) vector { return gate(x, fmul.of(x, polynomial(fmul.of(x, x), 0.044715*c, c))) })
	activation("relu", func(x, _, _ vector) vector { return fmax.of(x, splat(0)) })
	activation("tanh", func(x, limit, slope vector) vector { return fmul.of(limit, tanhHalf(fmul.of(x, slope))) })
	activation("clamp", func(x, limit, _ vector) vector { return clamp(x, fneg.of(limit), limit) })
	activation("swiGLU", func(x, limit, _ vector) vector {
		x = fmin.of(x, limit)
		return gate(x, fmul.of(x, splat(-kernels.SwiGLUSlope)))
	})
}

// activation emits a routine. The slope is 2/limit.
func activation(name string, f func(x, limit, slope vector) vector) {
	routine(name, "dst:24 x:24 up:24 limit:4", func() {
		dst, x, up, limit := base("dst"), base("x"), base("up"), scalar("limit")
		slope := fdiv.of(splat(2), limit)
		each(length("dst"), func(c cursor, _ string) {
			y := f(c.read(x), limit, slope)
			when(up, func() { fmul.on(y, y, c.read(up)) })
			c.write(dst, y)
		})
	})
}
