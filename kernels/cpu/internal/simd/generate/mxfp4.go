package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lmx/kernels"
)

// An mxfp4Reader turns the rows of a panel in MXFP4 into pairs of vectors.
type mxfp4Reader struct {
	isa
	values reg.Register // what codeValues gives
	scales [2]op.Op     // of the current block, in registers or in memory
}

// codeValues is the table that a permutation looks codes up in. AVX2's sees only three bits of a code, so there
// the whole code is then added to the top bits, by exclusive or, and the table cancels all of it but the sign.
func (s isa) codeValues() op.Mem {
	return table("mxfp4"+s.name, func(code int) uint32 {
		bits := math.Float32bits(kernels.MXFP4Values[code])
		if !s.wide() {
			bits ^= uint32(code) << 28
		}
		return bits
	})
}

// eachLine emits a loop over a block at w, which calls read with the number of rows in a cache line, and moves w on.
func (r *mxfp4Reader) eachLine(w, spare reg.Register, read func(rows int)) {
	for half, scale := range r.scales {
		asm.VPMOVZXBD(op.Mem{Base: w, Disp: half * r.lanes}, spare)
		asm.VPSLLD(op.U8(23), spare, spare)
		asm.VMOVUPS(spare, scale)
	}
	asm.ADDQ(op.U8(2*r.lanes), w)
	lines, loop := asm.GP64(), newLabel("line")
	asm.MOVQ(op.U32(kernels.MXFP4Block*r.lanes/cacheLine), lines)
	mark(loop)
	read(cacheLine / r.lanes)
	asm.ADDQ(op.U8(cacheLine), w)
	asm.DECQ(lines)
	asm.JG(loop)
}

func (r *mxfp4Reader) row(at op.Mem, first, second, spare reg.Register) {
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

func (p *product) mxfp4Loop() {
	p.codes = mxfp4Reader{isa: p.isa, values: p.register(3)}
	asm.VMOVUPS(p.codeValues(), p.codes.values)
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
	asm.SUBQ(op.U8(kernels.MXFP4Block), left)
	asm.JG(loop)
}

func (s isa) widenMXFP4() {
	dst, src, left, loop := base("dst"), base("src"), length("dst"), newLabel("block")
	codes := mxfp4Reader{s, s.load(s.codeValues()), [2]op.Op{s.vector(), s.vector()}}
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
	asm.SUBQ(op.U32(2*s.lanes*kernels.MXFP4Block), left)
	asm.JG(loop)
}
