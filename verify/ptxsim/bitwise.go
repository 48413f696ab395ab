package ptxsim

import (
	"math/bits"

	"lmx/verify/ptxsim/internal/syntax"
)

var bitOpcodes = map[string]func(*decoder) execution{
	"and": decodeLogic, "or": decodeLogic, "xor": decodeLogic, "not": decodeLogic,
	"lop3": decodeTruthTable,
	"shl":  decodeShiftLeft, "shr": decodeShiftRight, "shf": decodeFunnelShift,
	"popc": decodeBitCount, "clz": decodeBitCount, "bfind": decodeFindBit, "brev": decodeReverse,
	"bfe": decodeExtract, "bfi": decodeInsert, "prmt": decodePermute,
}

func combineLanes(operator string, a, b laneMask) laneMask {
	switch operator {
	case "and":
		return a & b
	case "or":
		return a | b
	}
	return a ^ b
}

func decodeLogic(d *decoder) execution {
	t, operator := d.dataType("pred "+syntax.BitTypes), d.opcode
	if operator == "not" {
		operator = "xor"
		d.operands = append(d.operands[:len(d.operands):len(d.operands)], syntax.Operand{Kind: syntax.IntegerOperand, Value: t.Mask()})
	}
	switch {
	case t == syntax.PredType:
		dst, a, b := d.destination(t), d.condition(), d.condition()
		return func(w *warp, mask laneMask) { w.setPredicate(dst, mask, combineLanes(operator, w.test(a), w.test(b))) }
	case operator == "and":
		return d.compute(func(r, a, b, _ *vector) {
			for i := range r {
				r[i] = a[i] & b[i]
			}
		}, t, t, t)
	case operator == "or":
		return d.compute(func(r, a, b, _ *vector) {
			for i := range r {
				r[i] = a[i] | b[i]
			}
		}, t, t, t)
	}
	return d.compute(func(r, a, b, _ *vector) {
		for i := range r {
			r[i] = a[i] ^ b[i]
		}
	}, t, t, t)
}

func decodeTruthTable(d *decoder) execution {
	t := d.dataType("b32")
	dst, x, y, z, table := d.destination(t), d.source(t), d.source(t), d.source(t), d.immediate()
	return scalar(func(a, b, c uint64) (result uint64) {
		for row := range uint64(8) {
			if table>>row&1 != 0 {
				result |= (a ^ (row>>2&1 - 1)) & (b ^ (row>>1&1 - 1)) & (c ^ (row&1 - 1))
			}
		}
		return result
	}).on(dst, x, y, z, t.Mask())
}

// Shifts clamp their amount to the width of the type, as Go's do.
func decodeShiftLeft(d *decoder) execution {
	t := d.dataType(syntax.BitTypes)
	keep := t.Mask()
	return d.compute(func(r, a, b, _ *vector) {
		for i := range r {
			r[i] = a[i] << b[i] & keep
		}
	}, t, t, syntax.B32Type)
}

func decodeShiftRight(d *decoder) execution {
	t := d.dataType(syntax.BitTypes + " " + syntax.IntegerTypes)
	if keep, width := t.Mask(), t.Bits; t.Signed() {
		return d.compute(func(r, a, b, _ *vector) {
			for i := range r {
				r[i] = uint64(syntax.SignExtend(a[i], width)>>b[i]) & keep
			}
		}, t, t, syntax.B32Type)
	}
	return d.compute(func(r, a, b, _ *vector) {
		for i := range r {
			r[i] = a[i] >> b[i]
		}
	}, t, t, syntax.B32Type)
}

func decodeFunnelShift(d *decoder) execution {
	left, wrap, t := d.required("l r") == "l", d.required("wrap clamp") == "wrap", d.dataType("b32")
	return d.computeEach(func(low, high, amount uint64) uint64 {
		if wrap {
			amount &= 31
		}
		if left {
			return (high<<32 | low) << min(amount, 32) >> 32
		}
		return (high<<32 | low) >> min(amount, 32)
	}, t, t, t, t)
}

func decodeBitCount(d *decoder) execution {
	t := d.dataType("b32 b64")
	if d.opcode == "popc" {
		return d.computeEach(func(a, _, _ uint64) uint64 { return uint64(bits.OnesCount64(a)) }, syntax.B32Type, t)
	}
	return d.computeEach(func(a, _, _ uint64) uint64 { return uint64(t.Bits - bits.Len64(a)) }, syntax.B32Type, t)
}

func decodeFindBit(d *decoder) execution {
	asShift, t := d.flag("shiftamt"), d.dataType("u32 u64 s32 s64")
	return d.computeEach(func(a, _, _ uint64) uint64 {
		if a&t.OrderBias() != 0 {
			a = ^a & t.Mask()
		}
		if asShift && a != 0 {
			return uint64(t.Bits - bits.Len64(a))
		}
		return uint64(bits.Len64(a) - 1)
	}, syntax.B32Type, t)
}

func decodeReverse(d *decoder) execution {
	t := d.dataType("b32 b64")
	return d.computeEach(func(a, _, _ uint64) uint64 { return bits.Reverse64(a) >> (64 - t.Bits) }, t, t)
}

func decodeExtract(d *decoder) execution {
	t := d.dataType("u32 u64 s32 s64")
	signed, width := t.Signed(), t.Bits
	return d.computeEach(func(a, position, length uint64) uint64 {
		position, length = position&0xff, length&0xff
		if signed && length > 0 {
			return uint64(syntax.SignExtend(uint64(syntax.SignExtend(a, width)>>position), int(min(length, 64))))
		}
		return a >> position & (1<<length - 1)
	}, t, t, syntax.B32Type, syntax.B32Type)
}

func decodeInsert(d *decoder) execution {
	t := d.dataType("b32 b64")
	dst, field, base := d.destination(t), d.source(t), d.source(t)
	position, length := d.source(syntax.B32Type), d.source(syntax.B32Type)
	return func(w *warp, mask laneMask) {
		for lane := range mask.lanes {
			shift := w.values[position][lane] & 0xff
			hole := (uint64(1)<<(w.values[length][lane]&0xff) - 1) << shift & t.Mask()
			w.values[dst][lane] = w.values[base][lane]&^hole | w.values[field][lane]<<shift&hole
		}
	}
}

func decodePermute(d *decoder) execution {
	t := d.dataType("b32")
	return d.computeEach(func(a, b, selectors uint64) (result uint64) {
		for i := range 4 {
			selector := selectors >> (4 * i)
			chosen := uint8((b<<32 | a) >> (selector & 7 * 8))
			if selector&8 != 0 {
				chosen = uint8(int8(chosen) >> 7)
			}
			result |= uint64(chosen) << (8 * i)
		}
		return result
	}, t, t, t, t)
}
