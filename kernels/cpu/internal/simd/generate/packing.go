package main

import (
	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// packing emits the routines that lay a product's factors out for its tiles.
func (s isa) packing() {
	s.routine("transpose", transpose)
	s.routine("packPanels", func() {
		dst, src, stride := base("dst"), base("src"), strideInBytes("panelStride")
		s.eachPair(length("src"), func() {
			for half := range 2 {
				asm.VMOVUPS(s.load(op.Mem{Base: src, Disp: half * s.bytes()}), op.Mem{Base: dst, Disp: half * s.bytes()})
			}
			asm.ADDQ(op.U32(2*s.bytes()), src)
			asm.ADDQ(stride, dst)
		})
	})
	s.widen("widenBF16", func(at op.Mem, first, second vector) {
		asm.VMOVUPS(at, second)
		asm.VPSLLD(op.U8(16), second, first)
		asm.VANDPS(splatBits(0xffff0000), second, second)
	})
	s.widen("widenF16", func(at op.Mem, first, second vector) {
		asm.VCVTPH2PS(at, first)
		asm.VCVTPH2PS(at.Offset(s.bytes()/2), second)
	})
	s.routine("widenMXFP4", s.widenMXFP4)
}

func strideInBytes(name string) reg.Register {
	stride := asm.Load(asm.Param(name), asm.GP64())
	asm.SHLQ(op.U8(2), stride)
	return stride
}

// eachPair emits a loop over n floats, which are a positive number of pairs of vectors.
func (s isa) eachPair(n reg.Register, body func()) {
	loop := newLabel("loop")
	mark(loop)
	body()
	asm.SUBQ(op.U8(2*s.lanes), n)
	asm.JG(loop)
}

func (s isa) widen(name string, read func(at op.Mem, first, second vector)) {
	s.routine(name, func() {
		dst, src := base("dst"), base("src")
		s.eachPair(length("dst"), func() {
			first, second := s.vector(), s.vector()
			read(op.Mem{Base: src}, first, second)
			asm.VMOVUPS(first, op.Mem{Base: dst})
			asm.VMOVUPS(second, op.Mem{Base: dst, Disp: s.bytes()})
			asm.ADDQ(op.U8(s.bytes()), src)
			asm.ADDQ(op.U32(2*s.bytes()), dst)
		})
	})
}

// fourRows addresses rows 0 to 3 from any base.
func fourRows(stride reg.Register) func(base reg.Register, row int) op.Mem {
	triple := asm.GP64()
	asm.LEAQ(op.Mem{Base: stride, Index: stride, Scale: 2}, triple)
	return func(base reg.Register, row int) op.Mem {
		return []op.Mem{{Base: base}, {Base: base, Index: stride, Scale: 1}, {Base: base, Index: stride, Scale: 2}, {Base: base, Index: triple, Scale: 1}}[row]
	}
}

// transpose takes four columns at a time. Its loads put rows i and i+4 in one register, which
// leaves only shuffles within halves.
func transpose() {
	dst, upper, lower := base("dst"), base("src"), asm.GP64()
	dstStride, srcStride := strideInBytes("dstStride"), strideInBytes("srcStride")
	dstRow, srcRow := fourRows(dstStride), fourRows(srcStride)
	asm.LEAQ(op.Mem{Base: upper, Index: srcStride, Scale: 4}, lower)
	blocks, loop := asm.Load(asm.Param("blocks"), asm.GP64()), newLabel("loop")
	narrow := isa{lanes: 8}
	mark(loop)
	for half := range 2 {
		var rows [4]vector
		for i := range rows {
			rows[i] = asm.YMM()
			asm.VMOVUPS(srcRow(upper, i).Offset(16*half), rows[i].AsX())
			asm.VINSERTF128(op.U8(1), srcRow(lower, i).Offset(16*half), rows[i], rows[i])
		}
		for pair, interleave := range []func(...op.Op){asm.VUNPCKLPS, asm.VUNPCKHPS} {
			top, bottom := narrow.apply(interleave, rows[0], rows[1]), narrow.apply(interleave, rows[2], rows[3])
			asm.VMOVUPS(narrow.apply(asm.VUNPCKLPD, top, bottom), dstRow(dst, 2*pair))
			asm.VMOVUPS(narrow.apply(asm.VUNPCKHPD, top, bottom), dstRow(dst, 2*pair+1))
		}
		asm.LEAQ(op.Mem{Base: dst, Index: dstStride, Scale: 4}, dst)
	}
	asm.ADDQ(op.U8(32), upper)
	asm.ADDQ(op.U8(32), lower)
	asm.DECQ(blocks)
	asm.JG(loop)
}
