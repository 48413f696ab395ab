package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lmx/kernels"
)

// A codeReader turns the rows of a panel in MXFP4 or I4 into pairs of vectors.
type codeReader struct {
	isa
	from   source
	values reg.Register // what codeValues gives
	scales [2]op.Op     // of the current block, in registers or in memory
}

// codeValues is the table that a permutation looks codes up in. AVX2's sees only three bits of a code, so there
// the whole code is then added to the top bits, by exclusive or, and the table cancels all of it but the sign.
func (s isa) codeValues(from source) op.Mem {
	name, values := "mxfp4", kernels.MXFP4Values
	if from == int4Panel {
		name, values = "int4", kernels.I4Values
	}
	return table(name+s.name, func(code int) uint32 {
		bits := math.Float32bits(values[code])
		if !s.wide() {
			bits ^= uint32(code) << 28
		}
		return bits
	})
}

// readScales widens a vector of blocks' scales.
func readScales(from source, at op.Mem, to reg.Register) {
	asm.VPMOVZXBD(at, to)
	if from == mxfp4Panel {
		asm.VPSLLD(op.U8(23), to, to)
		return
	}
	asm.VPSLLD(op.U8(kernels.BlockScaleShift), to, to)
	asm.VPADDD(splatBits(kernels.BlockScaleBias), to, to)
}

// eachLine emits a loop over a block at w, which calls read with the number of rows in a cache line, and moves w on.
func (r *codeReader) eachLine(w, spare reg.Register, read func(rows int)) {
	for half, scale := range r.scales {
		readScales(r.from, op.Mem{Base: w, Disp: half * r.lanes}, spare)
		asm.VMOVUPS(spare, scale)
	}
	asm.ADDQ(op.U8(2*r.lanes), w)
	lines, loop := asm.GP64(), newLabel("line")
	asm.MOVQ(op.U32(kernels.BlockSize*r.lanes/cacheLine), lines)
	mark(loop)
	read(cacheLine / r.lanes)
	asm.ADDQ(op.U8(cacheLine), w)
	asm.DECQ(lines)
	asm.JG(loop)
}

func (r *codeReader) row(at op.Mem, first, second, spare reg.Register) {
	codes := second
	asm.VPMOVZXBD(at, codes)
	for half, to := range []reg.Register{first, second} {
		if half == 1 {
			asm.VPSRLD(op.U8(4), codes, codes)
		}
		if r.wide() {
			asm.VPERMPS(r.values, codes, to)
		} else {
			asm.VPSLLD(op.U8(28), codes, spare)
			asm.VPERMPS(r.values, codes, to)
			asm.VXORPS(spare, to, to)
		}
		asm.VMULPS(r.scales[half], to, to)
	}
}

func (p *product) codesLoop() {
	p.codes = codeReader{isa: p.isa, from: p.from, values: p.register(3)}
	asm.VMOVUPS(p.codeValues(p.from), p.codes.values)
	for half := range 2 {
		if p.wide() || p.rows < p.tileRows {
			p.codes.scales[half] = p.sum(p.rows, half) // the registers that one more row would take
		} else {
			p.codes.scales[half] = addressOf(p.tile.Field("blockScales").Index(half * p.lanes))
		}
	}
	p.w = p.field("W")
	left, ahead, loop := p.field("Depth"), p.field("Ahead"), newLabel("block")
	prefetch := func() {
		asm.PREFETCHT1(op.Mem{Base: ahead})
		asm.ADDQ(p.address("AheadStep"), ahead)
	}
	mark(loop)
	prefetch()
	p.codes.eachLine(p.w, p.register(0), func(steps int) {
		p.steps(steps)
		prefetch()
	})
	asm.SUBQ(op.U8(kernels.BlockSize), left)
	asm.JG(loop)
}

func (s isa) widenMXFP4() {
	dst, src, left, loop := base("dst"), base("src"), length("dst"), newLabel("block")
	codes := codeReader{s, mxfp4Panel, s.load(s.codeValues(mxfp4Panel)), [2]op.Op{s.vector(), s.vector()}}
	mark(loop)
	codes.eachLine(src, s.vector(), func(rows int) {
		for row := range rows {
			first, second := s.vector(), s.vector()
			codes.row(op.Mem{Base: src, Disp: row * s.lanes}, first, second, s.vector())
			asm.VMOVUPS(first, op.Mem{Base: dst, Disp: 2 * row * s.bytes()})
			asm.VMOVUPS(second, op.Mem{Base: dst, Disp: (2*row + 1) * s.bytes()})
		}
		asm.ADDQ(op.U32(2*rows*s.bytes()), dst)
	})
	asm.SUBQ(op.U32(2*s.lanes*kernels.BlockSize), left)
	asm.JG(loop)
}
