package ptxsim

import (
	"math"
	"math/bits"

	"lmx/verify/ptxsim/internal/floats"

	"lmx/verify/ptxsim/internal/syntax"
)

func decodeConvert(d *decoder) execution {
	const scalarTypes = "u8 s8 " + syntax.IntegerTypes + " f16 bf16 f32 f64"
	to, from := d.dataType(scalarTypes+" f16x2 bf16x2"), d.dataType(scalarTypes)
	if to.Packed() {
		return decodeConvertPair(d, to, from)
	}
	var convert func(uint64) uint64
	switch {
	case to.Format == floats.Single && from.Format == floats.Brain && len(d.modifiers) == 0:
		return d.compute(func(r, a, _, _ *vector) {
			for i := range r {
				r[i] = a[i] << 16
			}
		}, to, from)
	case to.Class == 'f' && from.Class == 'f':
		convert = floatToFloat(d, to, from)
	case to.Class == 'f':
		convert = integerToFloat(d, to, from)
	case from.Class == 'f':
		convert = floatToInteger(d, to, from)
	case d.flag("sat"):
		convert = func(x uint64) uint64 { return saturateInteger(to, from, x) }
	}
	out, in := d.next(), d.next()
	result := d.widened(out, to)
	dst, src := d.destinationOf(out, result), d.sourceOf(in, d.widened(in, from))
	if convert == nil {
		return resizeInteger(to, from, result.Mask()).on(dst, src, src, src)
	}
	if to.Signed() {
		return scalar(func(a, _, _ uint64) uint64 { return to.Extend(convert(a)) }).on(dst, src, src, src, result.Mask())
	}
	return scalar(func(a, _, _ uint64) uint64 { return convert(a) }).on(dst, src, src, src, to.Mask())
}

// resizeInteger extends or cuts to the type, and then extends to the register, of which keep is the mask.
func resizeInteger(to, from syntax.DataType, keep uint64) laneLoop {
	fromMask, fromSign, toMask, toSign := from.Mask(), from.OrderBias(), to.Mask(), to.OrderBias()
	return func(r, a, _, _ *vector) {
		for i := range r {
			x := (a[i]&fromMask ^ fromSign) - fromSign
			r[i] = ((x&toMask ^ toSign) - toSign) & keep
		}
	}
}

// decodeConvertPair puts its first source in the upper half.
func decodeConvertPair(d *decoder, to, from syntax.DataType) execution {
	if from.Format != floats.Single {
		d.refuse("a packed conversion needs .f32 sources")
	}
	mode, format := floatMode{rounding: floats.Roundings[d.required("rn rz")], relu: d.flag("relu")}, to.Format
	return d.computeEach(func(a, b, _ uint64) uint64 {
		return mode.output(format, floats.Single.Value(a))<<16 | mode.output(format, floats.Single.Value(b))
	}, to, from, from)
}

func floatToFloat(d *decoder, to, from syntax.DataType) func(uint64) uint64 {
	ftz := d.flag("ftz") // applies to f32 alone
	in := floatMode{ftz: ftz && from.Format == floats.Single}
	out := floatMode{ftz: ftz && to.Format == floats.Single, saturate: d.flag("sat"), relu: to.Bits == 16 && d.flag("relu")}
	source, target := from.Format, to.Format
	if to == from {
		if modifier := d.optional("rni rzi rmi rpi"); modifier != "" {
			mode := floats.Roundings[modifier]
			return func(x uint64) uint64 { return out.output(target, floats.RoundToInteger(in.input(source, x), mode)) }
		}
	} else if to.Bits <= from.Bits {
		out.rounding = floats.Roundings[d.required("rn rz rm rp")]
	}
	return func(x uint64) uint64 { return out.output(target, in.input(source, x)) }
}

func integerToFloat(d *decoder, to, from syntax.DataType) func(uint64) uint64 {
	choices := "rn rz rm rp"
	if to.Format == floats.Double && from.Bits == 64 {
		choices = "rn"
	}
	mode := floatMode{rounding: floats.Roundings[d.required(choices)], ftz: d.flag("ftz"), saturate: d.flag("sat")}
	return func(x uint64) uint64 {
		x, sign := from.Extend(x), 1.0
		if from.Signed() && int64(x) < 0 {
			x, sign = -x, -1
		}
		if excess := bits.Len64(x) - 53; excess > 0 && to.Format != floats.Double && x&(1<<excess-1) != 0 {
			x = (x>>excess | 1) << excess // to odd
		}
		return mode.output(to.Format, sign*float64(x))
	}
}

func floatToInteger(d *decoder, to, from syntax.DataType) func(uint64) uint64 {
	mode, in := floats.Roundings[d.required("rni rzi rmi rpi")], floatMode{ftz: d.flag("ftz")}
	d.flag("sat") // these conversions always saturate
	largest := to.Mask() &^ to.OrderBias()
	above, lowest := math.Ldexp(1, bits.Len64(largest)), -float64(to.OrderBias())
	return func(raw uint64) uint64 {
		switch x := floats.RoundToInteger(in.input(from.Format, raw), mode); {
		case x != x && (from.Format == floats.Double || to.Bits == 64):
			return 1 << (to.Bits - 1)
		case x != x:
			return 0
		case x >= above:
			return largest
		case x < 0:
			return uint64(int64(max(x, lowest)))
		default:
			return uint64(x)
		}
	}
}

func saturateInteger(to, from syntax.DataType, x uint64) uint64 {
	if x = from.Extend(x); from.Signed() && int64(x) < 0 {
		return uint64(max(int64(x), -int64(to.OrderBias())))
	}
	return min(x, to.Mask()&^to.OrderBias())
}
