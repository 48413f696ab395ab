package simd

import (
	"math"

	"lmx/kernels"
)

// scalarRoutines are a level's inner loops for a Map. Each reads as many of a, b and c as its function has operands.
type scalarRoutines [kernels.Scalars]func(dst, a, b, c []float32)

var goScalars = scalarRoutines{
	kernels.Identity:    func(dst, a, _, _ []float32) { copy(dst, a) },
	kernels.FromInteger: unary(func(a float32) float32 { return float32(int32(math.Float32bits(a))) }),
	kernels.Floor:       rounded(math.Floor),
	kernels.Sqrt:        rounded(math.Sqrt),
	kernels.Exp:         rounded(math.Exp),
	kernels.Log:         rounded(math.Log),
	kernels.Logistic:    rounded(func(a float64) float64 { return 1 / (1 + math.Exp(-a)) }),
	kernels.Plus:        dyadic(func(a, b float32) float32 { return a + b }),
	kernels.Minus:       dyadic(func(a, b float32) float32 { return a - b }),
	kernels.Times:       dyadic(func(a, b float32) float32 { return a * b }),
	kernels.Over:        dyadic(func(a, b float32) float32 { return a / b }),
	kernels.Greatest:    dyadic(func(a, b float32) float32 { return max(a, b) }),
	kernels.Least:       dyadic(func(a, b float32) float32 { return min(a, b) }),
	kernels.Less:        dyadic(func(a, b float32) float32 { return float32(indicator(a < b)) }),
	kernels.AtMost:      dyadic(func(a, b float32) float32 { return float32(indicator(a <= b)) }),
	kernels.Equal:       dyadic(func(a, b float32) float32 { return float32(indicator(a == b)) }),
	kernels.Where: func(dst, a, b, c []float32) {
		for i := range dst {
			if dst[i] = c[i]; a[i] != 0 {
				dst[i] = b[i]
			}
		}
	},
}

// orGo fills in the routines that a level has none of its own for.
func (r scalarRoutines) orGo() scalarRoutines {
	for f, routine := range goScalars {
		if r[f] == nil {
			r[f] = routine
		}
	}
	return r
}

func unary(f func(float32) float32) func(dst, a, _, _ []float32) {
	return func(dst, a, _, _ []float32) {
		for i := range dst {
			dst[i] = f(a[i])
		}
	}
}

func rounded(f func(float64) float64) func(dst, a, _, _ []float32) {
	return unary(func(a float32) float32 { return float32(f(float64(a))) })
}

func dyadic(f func(a, b float32) float32) func(dst, a, b, _ []float32) {
	return func(dst, a, b, _ []float32) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	}
}
