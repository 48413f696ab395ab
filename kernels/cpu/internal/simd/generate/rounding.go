package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lmx/kernels"
)

// A block of x in int8 ends with its scale, and with what takes the weights' offset of 128 out of a sum again.
const (
	scaleAt      = kernels.BlockSize
	correctionAt = scaleAt + 4
	xBlockBytes  = correctionAt + 4
)

func (s isa) roundings() {
	if s.wide() {
		s.routine("roundBF16", s.roundBF16)
		s.routine("pairProduct", func() { s.product(bf16Pairs) })
	} else {
		s.routine("roundI8", s.roundI8)
		s.routine("integerProductI8", func() { s.product(int8Quads) })
		s.routine("integerProductI4", func() { s.product(int4Quads) })
	}
	s.vnni, s.tileRows = true, 6 // which leaves AVX-512 the registers for its totals
	s.routine("dotProductI8", func() { s.product(int8Quads) })
	s.routine("dotProductI4", func() { s.product(int4Quads) })
}

// encoded emits an instruction that Go's assembler lacks.
func encoded(name string, registers [3]reg.Register, bytes ...uint8) {
	asm.Comment(fmt.Sprint(name, " ", registers[0].Asm(), ", ", registers[1].Asm(), ", ", registers[2].Asm()))
	var first uint32
	for i, b := range bytes[:4] {
		first |= uint32(b) << (8 * i)
	}
	asm.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []op.Op{op.U32(first)}})
	for _, b := range bytes[4:] {
		asm.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []op.Op{op.U8(b)}})
	}
}

func number(r reg.Register) uint8 { return uint8(r.(reg.Physical).PhysicalIndex()) }

// vpdpbusd in 256 bits is AVX-VNNI's, VEX.256.66.0F38.W0 50. Go knows only the encoding that needs AVX-512.
func (s isa) vpdpbusd(signed, unsigned, sum reg.Register) {
	if s.wide() {
		asm.VPDPBUSD(signed, unsigned, sum)
		return
	}
	rm, v, r := number(signed), number(unsigned), number(sum)
	encoded("VPDPBUSD", [3]reg.Register{signed, unsigned, sum}, 0xc4, ^r&8<<4|0x40|^rm&8<<2|0x02, ^v&15<<3|0x05, 0x50, 0xc0|r&7<<3|rm&7)
}

// vdpbf16ps is EVEX.512.F3.0F38.W0 52.
func vdpbf16ps(a, b, sum reg.Register) {
	rm, v, r := number(a), number(b), number(sum)
	encoded("VDPBF16PS", [3]reg.Register{a, b, sum},
		0x62, ^r&8<<4|^rm&24<<2|^r&16|0x02, ^v&15<<3|0x06, 0x40|^v&16>>1, 0x52, 0xc0|r&7<<3|rm&7)
}

// integerLoop sums a block at a time in whole numbers, and adds it to the totals.
func (p *product) integerLoop() {
	p.w = p.field("W")
	totals, left, ahead, loop := p.field("Totals"), p.field("Depth"), p.field("Ahead"), newLabel("block")
	inRegisters := p.wide() || 2*p.rows <= p.tileRows
	total := func(row, half int) op.Op {
		if inRegisters {
			return p.sum(p.rows+row, half)
		}
		return op.Mem{Base: totals, Disp: (2*row + half) * p.bytes()}
	}
	// A tall tile is short of loads, and shares its prefetching with others.
	aheadStep, prefetchBytes := p.field("AheadStep"), cacheLine
	if p.rows == p.tileRows {
		asm.ADDQ(aheadStep, aheadStep)
		prefetchBytes *= 2
	}
	prefetch := func() {
		asm.PREFETCHT1(op.Mem{Base: ahead})
		asm.ADDQ(aheadStep, ahead)
	}
	each := func(emit func(sum reg.Register, total op.Op)) {
		for i := range 2 * p.rows {
			emit(p.sum(i/2, i%2), total(i/2, i%2))
		}
	}
	each(func(sum reg.Register, total op.Op) { asm.VMOVUPS(sum, total) })
	scaleBytes, quadBytes := 2*p.lanes, 2*p.bytes()
	if p.from == int4Quads {
		quadBytes = p.bytes()
		asm.VMOVUPS(p.byteValues(), p.register(3))
	}
	if p.from == int4Quads && p.wide() {
		asm.VMOVUPS(splatBits(lowNibbles), p.sum(2*p.tileRows, 0))
	}
	mark(loop)
	prefetch()
	for row := range p.rows {
		for half := range 2 {
			switch sum := p.sum(row, half); {
			case !p.vnni:
				asm.VPXOR(sum, sum, sum)
			case half == 0:
				asm.VPBROADCASTD(p.xAt(row).Offset(correctionAt), sum)
			default:
				asm.VMOVAPS(p.sum(row, 0), sum)
			}
		}
	}
	for quad := range kernels.BlockSize / 4 {
		p.quad(op.Mem{Base: p.w, Disp: scaleBytes + quad*quadBytes}, 4*quad)
		for range (quad+1)*quadBytes/prefetchBytes - quad*quadBytes/prefetchBytes {
			prefetch()
		}
	}
	for half := range 2 {
		readScales(p.from, op.Mem{Base: p.w, Disp: half * p.lanes}, p.register(half))
	}
	for row := range p.rows {
		asm.VBROADCASTSS(p.xAt(row).Offset(scaleAt), p.register(2))
		for half := range 2 {
			sum := p.sum(row, half)
			asm.VCVTDQ2PS(sum, sum)
			asm.VMULPS(p.register(2), sum, sum)
			if inRegisters {
				asm.VFMADD231PS(p.register(half), sum, total(row, half))
			} else {
				asm.VFMADD213PS(total(row, half), p.register(half), sum)
				asm.VMOVUPS(sum, total(row, half))
			}
		}
	}
	p.advanceX(xBlockBytes / 4)
	asm.ADDQ(op.U32(scaleBytes+kernels.BlockSize/4*quadBytes), p.w)
	asm.SUBQ(op.U8(kernels.BlockSize), left)
	asm.JG(loop)
	each(func(sum reg.Register, total op.Op) { asm.VMOVUPS(total, sum) })
}

// quad emits the products with four inputs. Without VNNI, each weight's sign goes over to its input, so that no pair's sum overflows 16 bits.
func (p *product) quad(at op.Mem, input int) {
	x := p.register(2)
	if p.vnni {
		p.readQuads(at)
		for row := range p.rows {
			asm.VPBROADCASTD(p.xAt(row).Offset(input), x)
			for half := range 2 {
				p.vpdpbusd(x, p.register(half), p.sum(row, half))
			}
		}
		return
	}
	w, magnitudes, spare := p.register(0), p.register(1), p.register(3)
	for half := range 2 {
		if p.from == int8Quads {
			asm.VMOVUPS(at.Offset(half*p.bytes()), w)
			asm.VPXOR(splatBits(0x80808080), w, w)
		} else {
			if asm.VMOVUPS(at, w); half == 1 {
				asm.VPSRLD(op.U8(4), w, w)
			}
			asm.VMOVUPS(p.byteValues(), spare)
			p.lookUp(w)
		}
		asm.VPABSB(w, magnitudes)
		asm.VMOVUPS(splatBits(0x00010001), spare)
		for row := range p.rows {
			asm.VPBROADCASTD(p.xAt(row).Offset(input), x)
			asm.VPSIGNB(w, x, x)
			asm.VPMADDUBSW(x, magnitudes, x)
			asm.VPMADDWD(spare, x, x)
			asm.VPADDD(x, p.sum(row, half), p.sum(row, half))
		}
	}
}

// readQuads leaves the weights, plus 128, in registers 0 and 1.
func (p *product) readQuads(at op.Mem) {
	first, second := p.register(0), p.register(1)
	if asm.VMOVUPS(at, first); p.from == int8Quads {
		asm.VMOVUPS(at.Offset(p.bytes()), second)
		return
	}
	asm.VPSRLD(op.U8(4), first, second)
	p.lookUp(first)
	p.lookUp(second)
}

const lowNibbles = 0x0f0f0f0f

// lookUp turns the low half of each byte into its value, by the table in register 3.
func (p *product) lookUp(codes reg.Register) {
	var mask op.Op = splatBits(lowNibbles)
	if p.wide() {
		mask = p.sum(2*p.tileRows, 0)
	}
	asm.VANDPS(mask, codes, codes)
	asm.VPSHUFB(codes, p.register(3), codes)
}

// byteValues has I4's, plus 128 for VNNI.
func (p *product) byteValues() op.Mem {
	name, offset := "int4Bytes", 0
	if p.vnni {
		name, offset = "int4BytesUnsigned", 128
	}
	return table(name, func(word int) (bytes uint32) {
		for i, value := range kernels.I4Values[word%4*4:][:4] {
			bytes |= uint32(uint8(int(value)+offset)) << (8 * i)
		}
		return bytes
	})
}

// spread leaves in every lane what combine makes of them all.
func (s isa) spread(combine func(...op.Op), v vector) {
	other := s.vector()
	asm.VPERM2F128(op.U8(1), v, v, other)
	combine(other, v, v)
	for _, order := range []op.U8{0b01_00_11_10, 0b10_11_00_01} {
		asm.VPERMILPS(order, v, other)
		combine(other, v, v)
	}
}

// roundI8 compares magnitudes as integers, so that a NaN reaches its block's scale.
func (s isa) roundI8() {
	dst, x, left, loop := base("dst"), base("x"), length("x"), newLabel("block")
	mark(loop)
	var values [kernels.BlockSize / 8]vector
	largest, sum := s.load(splat(kernels.LeastInputRange)), s.load(splat(0))
	for i := range values {
		values[i] = s.load(op.Mem{Base: x, Disp: i * s.bytes()})
		asm.VPMAXSD(s.apply(asm.VANDPS, values[i], splatBits(0x7fffffff)), largest, largest)
	}
	s.spread(asm.VPMAXSD, largest)
	asm.VMOVSS(s.div(largest, splat(127)).AsX(), op.Mem{Base: dst, Disp: scaleAt})
	steps := s.div(s.load(splat(127)), largest)
	for _, v := range values {
		asm.VMULPS(steps, v, v)
		asm.VCVTPS2DQ(v, v)
		asm.VPSUBD(v, sum, sum)
	}
	s.spread(asm.VPADDD, sum)
	asm.VPSLLD(op.U8(7), sum, sum)
	asm.VMOVSS(sum.AsX(), op.Mem{Base: dst, Disp: correctionAt})

	// Packing works within each half of a register, which leaves the words out of order.
	bytes := s.apply(asm.VPACKSSWB, s.apply(asm.VPACKSSDW, values[0], values[1]), s.apply(asm.VPACKSSDW, values[2], values[3]))
	asm.VPERMD(bytes, s.load(table("unpacking", func(i int) uint32 { return uint32(i/2 + i%2*4) })), bytes)
	asm.VMOVUPS(bytes, op.Mem{Base: dst})
	asm.ADDQ(op.U8(xBlockBytes), dst)
	asm.ADDQ(op.U32(4*kernels.BlockSize), x)
	asm.SUBQ(op.U8(kernels.BlockSize), left)
	asm.JG(loop)
}

// roundBF16 is kernels.BF16.Put.
func (s isa) roundBF16() {
	const unordered = op.U8(3)
	dst, x, left, loop := base("dst"), base("x"), length("x"), newLabel("loop")
	mark(loop)
	v, odd, isNaN := s.load(op.Mem{Base: x}), s.vector(), asm.K()
	asm.VCMPPS(unordered, v, v, isNaN)
	asm.VMOVUPS(splatBits(0x7fc00000), isNaN, v)
	asm.VPSRLD(op.U8(16), v, odd)
	v = s.apply(asm.VPADDD, s.apply(asm.VPADDD, v, splatBits(0x7fff)), s.apply(asm.VANDPS, odd, splatBits(1)))
	asm.VPSRLD(op.U8(16), v, v)
	asm.VPMOVDW(v, op.Mem{Base: dst})
	asm.ADDQ(op.U8(s.bytes()/2), dst)
	asm.ADDQ(op.U8(s.bytes()), x)
	asm.SUBQ(op.U8(s.lanes), left)
	asm.JG(loop)
}
