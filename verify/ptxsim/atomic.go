package ptxsim

import (
	"encoding/binary"

	"lmx/verify/ptxsim/internal/floats"

	"lmx/verify/ptxsim/internal/syntax"
)

// decodeAtomic decodes atom, and red, which has no result. Lanes take their turns in rising order.
func decodeAtomic(d *decoder) execution {
	in := d.space()
	d.consistency(in)
	d.optional("cta gpu sys")
	d.kernel.blocksCommunicate = d.kernel.blocksCommunicate || in != sharedSpace
	operator, t := d.required("add min max and or xor inc dec exch cas"), d.dataType("b16 b32 b64 u32 u64 s32 s64 "+syntax.FloatTypes)
	combine := combination(d, operator, t)
	if t.Class == 'f' {
		if t.Format.Bits == 16 {
			d.required("noftz")
		}
		mode := floatMode{ftz: t.Format == floats.Single && in != sharedSpace}
		combine = mode.lift(t, floatOperation("add", t, floats.NearestEven))
	}
	dst := noRegister
	if d.opcode == "atom" {
		dst = d.destination(t)
	}
	at, first := d.address(in, t.Bytes()), d.source(t)
	second := first
	if operator == "cas" {
		second = d.source(t)
	}
	return func(w *warp, mask laneMask) {
		at.profile(w, mask)
		var values laneBytes
		for lane := range mask.lanes {
			w.gather(&at, 1<<lane, isAtomic)
			old := w.gathered[0][lane]
			binary.LittleEndian.PutUint64(values[lane][:], combine(old, w.values[first][lane], w.values[second][lane]))
			w.scatter(&at, 1<<lane, isAtomic, &values)
			if dst != noRegister {
				w.values[dst][lane] = old
			}
		}
	}
}

// combination returns the integer operation of an atomic or a reduction.
func combination(d *decoder, operator string, t syntax.DataType) scalar {
	if t.Class == 'f' && operator != "add" {
		d.refuse("there is no .%s of .%s", operator, t.Name)
	}
	switch operator {
	case "min", "max":
		return integerExtreme(operator, t)
	case "add":
		return func(a, b, _ uint64) uint64 { return a + b }
	case "and":
		return func(a, b, _ uint64) uint64 { return a & b }
	case "or":
		return func(a, b, _ uint64) uint64 { return a | b }
	case "xor":
		return func(a, b, _ uint64) uint64 { return a ^ b }
	case "inc":
		return func(a, b, _ uint64) uint64 { return choose(a >= b, 0, a+1) }
	case "dec":
		return func(a, b, _ uint64) uint64 { return choose(a == 0 || a > b, b, a-1) }
	case "cas":
		return func(a, b, c uint64) uint64 { return choose(a == b, c, a) }
	}
	return func(_, b, _ uint64) uint64 { return b }
}

func choose(first bool, a, b uint64) uint64 {
	if first {
		return a
	}
	return b
}
