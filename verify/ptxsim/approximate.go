package ptxsim

import (
	"math"

	"lmx/verify/ptxsim/internal/floats"
)

// An .approx or .full instruction gives a result as far from the truth as the ISA allows, above or below by a hash of
// its operands. Only the cases that the ISA lists are exact: those with a zero, an infinity or a NaN.

// An errorBound gives the largest error of an instruction, from its first operand and its exact result.
type errorBound func(x, exact float64) float64

func relativeError(log2 float64) errorBound {
	bound := math.Exp2(log2)
	return func(_, exact float64) float64 { return bound * math.Abs(exact) }
}

func absoluteError(log2 float64) errorBound {
	bound := math.Exp2(log2)
	return func(_, _ float64) float64 { return bound }
}

// unitsOfError counts in the last place of an f32.
func unitsOfError(units float64) errorBound {
	return func(_, exact float64) float64 {
		return units * 0x1p-23 * max(math.Float64frombits(math.Float64bits(exact)&floats.Double.Infinity()), 0x1p-126)
	}
}

func logarithmError(x, exact float64) float64 {
	if x > 0.5 && x < 2 {
		return 0x1p-22
	}
	return 0x1p-22 * math.Abs(exact)
}

// sineError has no bound in the ISA beyond 100π.
func sineError(x, _ float64) float64 {
	if math.Abs(x) <= 2*math.Pi {
		return math.Exp2(-20.5)
	}
	return math.Exp2(-14.7) * max(1, math.Abs(x)/(100*math.Pi))
}

var errorBounds = map[*floats.Format]map[string]errorBound{
	floats.Single: {
		"div": unitsOfError(2), "rcp": unitsOfError(1), "ex2": unitsOfError(2), "sqrt": relativeError(-23), "rsqrt": relativeError(-22.9),
		"tanh": relativeError(-11), "lg2": logarithmError, "sin": sineError, "cos": sineError,
	},
	floats.Half:  {"ex2": relativeError(-9.9), "tanh": absoluteError(-10.987)},
	floats.Brain: {"ex2": relativeError(-7), "tanh": absoluteError(-8)},
}

// approximate returns the function of the instruction being decoded, with its worst error.
func (d *decoder) approximate(format *floats.Format, f func(a, b float64) float64) func(a, b, _ float64) float64 {
	bound, binary := errorBounds[format][d.opcode], d.opcode == "div"
	if bound == nil {
		d.refuse("there is no approximate %s of this type", d.opcode)
	}
	smallest, largest := format.Value(1), format.Value(format.Infinity()-1)
	crossesZero := d.opcode == "lg2" || d.opcode == "sin" || d.opcode == "cos"
	return func(a, b, _ float64) float64 {
		exact, hash := f(a, b), math.Float64bits(a)
		if size := math.Abs(exact); a == 0 || math.IsInf(a, 0) || !(size <= largest) || size < 4*smallest && !crossesZero {
			return exact
		}
		if binary {
			hash += math.Float64bits(b) >> 7
		}
		distance, back := bound(a, exact), floats.Downward
		if (hash^hash>>29)*0x9e3779b97f4a7c15>>63 != 0 {
			distance, back = -distance, floats.Upward
		}
		// A bound that is finer than the format still allows the nearest number.
		if worst := format.Value(format.Round(exact+distance, back)); math.Abs(worst-exact) <= math.Abs(distance) {
			return worst
		}
		return exact
	}
}
