package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An isa is an instruction set, with the geometry that its level in package simd declares.
type isa struct {
	name            string
	lanes, tileRows int
	vnni            bool // whether bytes are multiplied by vpdpbusd
}

type vector = reg.VecVirtual

func (s isa) wide() bool { return s.lanes == 16 }

func (s isa) bytes() int { return 4 * s.lanes }

func (s isa) vector() vector {
	if s.wide() {
		return asm.ZMM()
	}
	return asm.YMM()
}

// routine implements this instruction set's version of a function.
func (s isa) routine(name string, body func()) {
	asm.Implement(name + s.name)
	asm.Attributes(attr.NOSPLIT)
	labels = 0
	body()
	asm.VZEROUPPER()
	asm.RET()
}

var labels int

// newLabel returns a label that is unique within the routine.
func newLabel(name string) op.LabelRef {
	labels++
	return op.LabelRef(fmt.Sprint(name, labels))
}

func mark(label op.LabelRef) { asm.Label(string(label)) }

// when emits body so that it runs only if the register is not zero.
func when(r reg.Register, body func()) {
	skip := newLabel("skip")
	asm.TESTQ(r, r)
	asm.JZ(skip)
	body()
	mark(skip)
}

var tables = map[string]op.Mem{}

// table returns read-only data, which is emitted on first use.
func table(name string, word func(i int) uint32) op.Mem {
	if _, ok := tables[name]; !ok {
		tables[name] = asm.GLOBL(name, attr.RODATA|attr.NOPTR)
		for i := 0; i < 16; i += 2 {
			asm.DATA(4*i, op.U64(uint64(word(i+1))<<32|uint64(word(i))))
		}
	}
	return tables[name]
}

// splatBits returns a vector in memory with the same bits in every lane.
func splatBits(bits uint32) op.Mem {
	return table(fmt.Sprintf("splat%08x", bits), func(int) uint32 { return bits })
}

func splat(value float64) op.Mem { return splatBits(math.Float32bits(float32(value))) }

// apply emits a three-operand instruction, a ∘ b, into a new register. Only b may be in memory.
func (s isa) apply(instruction func(...op.Op), a, b op.Op) vector {
	v := s.vector()
	instruction(b, a, v)
	return v
}

func (s isa) add(a, b op.Op) vector { return s.apply(asm.VADDPS, a, b) }
func (s isa) sub(a, b op.Op) vector { return s.apply(asm.VSUBPS, a, b) }
func (s isa) mul(a, b op.Op) vector { return s.apply(asm.VMULPS, a, b) }
func (s isa) div(a, b op.Op) vector { return s.apply(asm.VDIVPS, a, b) }

// max and min give b if either is NaN.
func (s isa) max(a, b op.Op) vector { return s.apply(asm.VMAXPS, a, b) }
func (s isa) min(a, b op.Op) vector { return s.apply(asm.VMINPS, a, b) }

func (s isa) load(from op.Op) vector {
	v := s.vector()
	asm.VMOVUPS(from, v)
	return v
}

// scalar broadcasts a float32 argument.
func (s isa) scalar(name string) vector {
	argument, err := asm.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	v := s.vector()
	asm.VBROADCASTSS(argument.Addr, v)
	return v
}

func base(slice string) reg.Register { return asm.Load(asm.Param(slice).Base(), asm.GP64()) }

func length(slice string) reg.Register { return asm.Load(asm.Param(slice).Len(), asm.GP64()) }

// A cursor is one step of a loop over slices. In the last step, a mask leaves out the lanes
// beyond the end, so that every element meets the same arithmetic.
type cursor struct {
	isa
	index reg.Register
	mask  reg.Register // nil in a full step
}

// each emits a loop over n elements.
func (s isa) each(n reg.Register, body func(cursor)) {
	index, left := asm.GP64(), asm.GP64()
	loop, tail := newLabel("loop"), newLabel("tail")
	asm.XORQ(index, index)
	asm.MOVQ(n, left)
	asm.SUBQ(op.U8(s.lanes), left)
	asm.JL(tail)
	mark(loop)
	body(cursor{s, index, nil})
	asm.ADDQ(op.U8(s.lanes), index)
	asm.SUBQ(op.U8(s.lanes), left)
	asm.JGE(loop)
	mark(tail)
	asm.ADDQ(op.U8(s.lanes), left)
	when(left, func() { body(cursor{s, index, s.firstLanes(left)}) })
}

// firstLanes returns a mask of the lanes below count.
func (s isa) firstLanes(count reg.GPVirtual) reg.Register {
	counts, numbers := s.vector(), table("laneNumbers", func(i int) uint32 { return uint32(i) })
	asm.VMOVD(count.As32(), counts.AsX())
	asm.VPBROADCASTD(counts.AsX(), counts)
	var mask reg.Register = counts
	if s.wide() {
		mask = asm.K()
	}
	asm.VPCMPGTD(numbers, counts, mask)
	return mask
}

func (c cursor) at(slice reg.Register) op.Mem { return op.Mem{Base: slice, Index: c.index, Scale: 4} }

// read gives zeros in masked lanes.
func (c cursor) read(slice reg.Register) vector {
	v := c.vector()
	switch {
	case c.mask == nil:
		asm.VMOVUPS(c.at(slice), v)
	case c.wide():
		asm.VMOVUPS_Z(c.at(slice), c.mask, v)
	default:
		asm.VMASKMOVPS(c.at(slice), c.mask, v)
	}
	return v
}

func (c cursor) write(slice reg.Register, v vector) {
	switch {
	case c.mask == nil:
		asm.VMOVUPS(v, c.at(slice))
	case c.wide():
		asm.VMOVUPS(v, c.mask, c.at(slice))
	default:
		asm.VMASKMOVPS(v, c.mask, c.at(slice))
	}
}

// padded is v with fill in its masked lanes.
func (c cursor) padded(v vector, fill float64) vector {
	if c.mask == nil {
		return v
	}
	result := c.load(splat(fill))
	if c.wide() {
		asm.VMOVAPS(v, c.mask, result)
	} else {
		asm.VBLENDVPS(c.mask, v, result, result)
	}
	return result
}

// returnFolded combines a vector's lanes by halves into the routine's result.
func (s isa) returnFolded(combine func(...op.Op), v vector) {
	other := asm.YMM()
	if s.wide() {
		asm.VEXTRACTF64X4(op.U8(1), v, other)
		combine(other, v.AsY(), v.AsY())
	}
	asm.VEXTRACTF128(op.U8(1), v.AsY(), other.AsX())
	combine(other.AsX(), v.AsX(), v.AsX())
	for _, order := range []op.U8{0b01_00_11_10, 0b10_11_00_01} {
		asm.VPERMILPS(order, v.AsX(), other.AsX())
		combine(other.AsX(), v.AsX(), v.AsX())
	}
	asm.VZEROUPPER() // before Store's SSE move
	asm.Store(v.AsX(), asm.ReturnIndex(0))
}
