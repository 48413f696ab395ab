package ptxsim

import "lmx/verify/ptxsim/internal/syntax"

var moveOpcodes = map[string]func(*decoder) execution{
	"mov": decodeMove, "cvt": decodeConvert, "cvta": decodeConvertAddress,
}

func decodeMove(d *decoder) execution {
	t := d.dataType("pred " + syntax.ValueTypes)
	if t == syntax.PredType {
		dst, src := d.destination(t), d.condition()
		return func(w *warp, mask laneMask) { w.setPredicate(dst, mask, w.test(src)) }
	}
	for i, o := range d.operands {
		if n := len(o.Elements); o.Kind == syntax.ListOperand && (n == 2 || n == 4) {
			if i == 0 {
				return decodeUnpack(d, t, n)
			}
			return decodePack(d, t, n)
		}
	}
	dst, src := d.destination(t), d.source(t)
	return func(w *warp, mask laneMask) { w.assign(dst, mask, &w.values[src]) }
}

func decodeUnpack(d *decoder, t syntax.DataType, n int) execution {
	element := t.WithBits(t.Bits / n)
	parts, src, keep := d.destinations(n, element), d.source(t), element.Mask()
	return func(w *warp, mask laneMask) {
		for index, part := range parts {
			r, whole, shift := w.result(part, mask), &w.values[src], uint(index*element.Bits)&63
			for i := range r {
				r[i] = whole[i] >> shift & keep
			}
			w.commit(part, mask)
		}
	}
}

func decodePack(d *decoder, t syntax.DataType, n int) execution {
	element := t.WithBits(t.Bits / n)
	dst, parts := d.destination(t), d.sources(n, element)
	return func(w *warp, mask laneMask) {
		r := w.result(dst, mask)
		*r = w.values[parts[0]]
		for index, part := range parts[1:] {
			values, shift := &w.values[part], uint((index+1)*element.Bits)&63
			for i := range r {
				r[i] |= values[i] << shift
			}
		}
		w.commit(dst, mask)
	}
}

// decodeConvertAddress converts to or from a generic address. Global addresses are generic already.
func decodeConvertAddress(d *decoder) execution {
	shift := map[string]uint64{"shared": sharedWindow, "shared::cta": sharedWindow, "param": parameterWindow}[d.required("global shared shared::cta param")]
	if d.flag("to") {
		shift = -shift
	}
	t := d.dataType("u64")
	return d.compute(func(r, a, _, _ *vector) {
		for i := range r {
			r[i] = a[i] + shift
		}
	}, t, t)
}
