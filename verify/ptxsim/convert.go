package ptxsim

import (
	"math"
	"math/bits"
)

func decodeConvert(d *decoder) execution {
	const scalarTypes = "u8 s8 " + integerTypes + " f16 bf16 f32 f64"
	to, from := d.dataType(scalarTypes+" f16x2 bf16x2"), d.dataType(scalarTypes)
	if to.packed() {
		return decodeConvertPair(d, to, from)
	}
	var convert func(uint64) uint64
	switch {
	case to.format == single && from.format == brain && len(d.modifiers) == 0:
		return d.compute(func(r, a, _, _ *vector) {
			for i := range r {
				r[i] = a[i] << 16
			}
		}, to, from)
	case to.class == 'f' && from.class == 'f':
		convert = floatToFloat(d, to, from)
	case to.class == 'f':
		convert = integerToFloat(d, to, from)
	case from.class == 'f':
		convert = floatToInteger(d, to, from)
	case d.flag("sat"):
		convert = func(x uint64) uint64 { return saturateInteger(to, from, x) }
	}
	out, in := d.next(), d.next()
	result := d.widened(out, to)
	dst, src := d.destinationOf(out, result), d.sourceOf(in, d.widened(in, from))
	if convert == nil {
		return resizeInteger(to, from, result.mask()).on(dst, src, src, src)
	}
	if to.signed() {
		return scalar(func(a, _, _ uint64) uint64 { return to.extend(convert(a)) }).on(dst, src, src, src, result.mask())
	}
	return scalar(func(a, _, _ uint64) uint64 { return convert(a) }).on(dst, src, src, src, to.mask())
}

// resizeInteger extends or cuts to the type, and then extends to the register, of which keep is the mask.
func resizeInteger(to, from dataType, keep uint64) laneLoop {
	fromMask, fromSign, toMask, toSign := from.mask(), from.orderBias(), to.mask(), to.orderBias()
	return func(r, a, _, _ *vector) {
		for i := range r {
			x := (a[i]&fromMask ^ fromSign) - fromSign
			r[i] = ((x&toMask ^ toSign) - toSign) & keep
		}
	}
}

// decodeConvertPair puts its first source in the upper half.
func decodeConvertPair(d *decoder, to, from dataType) execution {
	if from.format != single {
		d.refuse("a packed conversion needs .f32 sources")
	}
	mode, format := floatMode{rounding: roundings[d.required("rn rz")], relu: d.flag("relu")}, to.format
	return d.computeEach(func(a, b, _ uint64) uint64 {
		return mode.output(format, single.value(a))<<16 | mode.output(format, single.value(b))
	}, to, from, from)
}

func floatToFloat(d *decoder, to, from dataType) func(uint64) uint64 {
	ftz := d.flag("ftz") // applies to f32 alone
	in := floatMode{ftz: ftz && from.format == single}
	out := floatMode{ftz: ftz && to.format == single, saturate: d.flag("sat"), relu: to.bits == 16 && d.flag("relu")}
	source, target := from.format, to.format
	if to == from {
		if modifier := d.optional("rni rzi rmi rpi"); modifier != "" {
			mode := roundings[modifier]
			return func(x uint64) uint64 { return out.output(target, roundToInteger(in.input(source, x), mode)) }
		}
	} else if to.bits <= from.bits {
		out.rounding = roundings[d.required("rn rz rm rp")]
	}
	return func(x uint64) uint64 { return out.output(target, in.input(source, x)) }
}

func integerToFloat(d *decoder, to, from dataType) func(uint64) uint64 {
	choices := "rn rz rm rp"
	if to.format == double && from.bits == 64 {
		choices = "rn"
	}
	mode := floatMode{rounding: roundings[d.required(choices)], ftz: d.flag("ftz"), saturate: d.flag("sat")}
	return func(x uint64) uint64 {
		x, sign := from.extend(x), 1.0
		if from.signed() && int64(x) < 0 {
			x, sign = -x, -1
		}
		if excess := bits.Len64(x) - 53; excess > 0 && to.format != double && x&(1<<excess-1) != 0 {
			x = (x>>excess | 1) << excess // to odd
		}
		return mode.output(to.format, sign*float64(x))
	}
}

func floatToInteger(d *decoder, to, from dataType) func(uint64) uint64 {
	mode, in := roundings[d.required("rni rzi rmi rpi")], floatMode{ftz: d.flag("ftz")}
	d.flag("sat") // these conversions always saturate
	largest := to.mask() &^ to.orderBias()
	above, lowest := math.Ldexp(1, bits.Len64(largest)), -float64(to.orderBias())
	return func(raw uint64) uint64 {
		switch x := roundToInteger(in.input(from.format, raw), mode); {
		case x != x && (from.format == double || to.bits == 64):
			return 1 << (to.bits - 1)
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

func saturateInteger(to, from dataType, x uint64) uint64 {
	if x = from.extend(x); from.signed() && int64(x) < 0 {
		return uint64(max(int64(x), -int64(to.orderBias())))
	}
	return min(x, to.mask()&^to.orderBias())
}
