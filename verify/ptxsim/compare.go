package ptxsim

import (
	"math"

	"lmx/verify/ptxsim/internal/floats"

	"lmx/verify/ptxsim/internal/syntax"
)

var compareOpcodes = map[string]func(*decoder) execution{
	"setp": decodeSetPredicate, "set": decodeSet, "selp": decodeSelect, "testp": decodeTest,
}

// A comparison is the set of outcomes for which it holds.
type comparison uint8

const (
	less comparison = 1 << iota
	equal
	greater
	unordered
)

var comparisons = map[string]comparison{
	"eq": equal, "ne": less | greater, "lt": less, "le": less | equal, "gt": greater, "ge": greater | equal,
	"lo": less, "ls": less | equal, "hi": greater, "hs": greater | equal,
	"equ": equal | unordered, "neu": less | greater | unordered, "ltu": less | unordered,
	"leu": less | equal | unordered, "gtu": greater | unordered, "geu": greater | equal | unordered,
	"num": less | equal | greater, "nan": unordered,
}

var comparisonsByClass = map[byte]string{
	'b': "eq ne",
	's': "eq ne lt le gt ge",
	'u': "eq ne lt le gt ge lo ls hi hs",
	'f': "eq ne lt le gt ge equ neu ltu leu gtu geu num nan",
}

// lanes returns where the comparison holds, given the lanes in which a < b, a > b, and either is NaN.
func (c comparison) lanes(below, above, nan laneMask) (holds laneMask) {
	for i, outcome := range [...]laneMask{below, ^(below | above | nan), above, nan} {
		if c>>i&1 != 0 {
			holds |= outcome
		}
	}
	return holds
}

func bit(b bool) laneMask {
	if b {
		return 1
	}
	return 0
}

// comparer decodes a comparison and its two sources.
func (d *decoder) comparer(t syntax.DataType) func(w *warp) laneMask {
	c := comparisons[d.required(comparisonsByClass[t.Class])]
	x, y := d.source(t), d.source(t)
	if t.Class == 'f' {
		mode, format := floatMode{ftz: d.flag("ftz")}, t.Format
		plain := format == floats.Single && !mode.ftz
		return func(w *warp) laneMask {
			var below, above, nan laneMask
			xs, ys := &w.values[x], &w.values[y]
			for lane := range warpSize {
				a, b := float64(floats.ToFloat32(xs[lane])), float64(floats.ToFloat32(ys[lane]))
				if !plain {
					a, b = mode.input(format, xs[lane]), mode.input(format, ys[lane])
				}
				below, above, nan = below|bit(a < b)<<lane, above|bit(a > b)<<lane, nan|bit(a != a || b != b)<<lane
			}
			return c.lanes(below, above, nan)
		}
	}
	bias := t.OrderBias()
	return func(w *warp) laneMask {
		var below, above laneMask
		xs, ys := &w.values[x], &w.values[y]
		for lane := warpSize - 1; lane >= 0; lane-- {
			a, b := xs[lane]^bias, ys[lane]^bias
			below, above = below<<1|bit(a < b), above<<1|bit(a > b)
		}
		return c.lanes(below, above, 0)
	}
}

// combiner decodes the optional logical operator and predicate that follow a comparison.
func (d *decoder) combiner() (operator string, with condition) {
	if operator = d.optional("and or xor"); operator != "" {
		return operator, d.condition()
	}
	return "and", condition{register: d.kernel.constant(1)}
}

func decodeSetPredicate(d *decoder) execution {
	t := d.dataType(syntax.ValueTypes + " f16 bf16")
	out, opposite := d.next(), noRegister
	if out.Kind == syntax.PairOperand {
		out, opposite = out.Elements[0], d.destinationOf(out.Elements[1], syntax.PredType)
	}
	dst, compare := d.destinationOf(out, syntax.PredType), d.comparer(t)
	operator, with := d.combiner()
	return func(w *warp, mask laneMask) {
		holds, other := compare(w), w.test(with)
		w.setPredicate(dst, mask, combineLanes(operator, holds, other))
		if opposite != noRegister {
			w.setPredicate(opposite, mask, combineLanes(operator, ^holds, other))
		}
	}
}

func decodeSet(d *decoder) execution {
	result := d.dataType("u32 s32 f32")
	truth := result.Mask()
	if result.Class == 'f' {
		truth = floats.FromFloat32(1)
	}
	dst, compare := d.destination(result), d.comparer(d.dataType(syntax.ValueTypes))
	operator, with := d.combiner()
	return func(w *warp, mask laneMask) {
		holds := combineLanes(operator, compare(w), w.test(with))
		for lane := range mask.lanes {
			w.values[dst][lane] = truth * uint64(bit(holds.has(lane)))
		}
	}
}

// decodeSelect needs a value only in the operand that a lane chooses.
func decodeSelect(d *decoder) execution {
	t := d.dataType(syntax.ValueTypes)
	dst, x, y, c := d.destination(t), d.uncheckedSource(d.next(), t), d.uncheckedSource(d.next(), t), d.condition()
	return func(w *warp, mask laneMask) {
		first := w.test(c)
		w.requireWritten(x, mask&first)
		w.requireWritten(y, mask&^first)
		r, a, b := w.result(dst, mask), &w.values[x], &w.values[y]
		for i := range r {
			r[i] = b[i] ^ (a[i]^b[i])&-uint64(first>>i&1)
		}
		w.commit(dst, mask)
	}
}

func decodeTest(d *decoder) execution {
	property, t := d.required("finite infinite number notanumber"), d.dataType("f32 f64")
	dst, src := d.destination(syntax.PredType), d.source(t)
	return func(w *warp, mask laneMask) {
		var nan, infinite laneMask
		for lane := range mask.lanes {
			x := t.Format.Value(w.values[src][lane])
			nan, infinite = nan|bit(x != x)<<lane, infinite|bit(math.IsInf(x, 0))<<lane
		}
		switch property {
		case "finite":
			w.setPredicate(dst, mask, ^(nan | infinite))
		case "infinite":
			w.setPredicate(dst, mask, infinite)
		case "number":
			w.setPredicate(dst, mask, ^nan)
		default:
			w.setPredicate(dst, mask, nan)
		}
	}
}
