package main

import (
	"encoding/binary"

	"lmx/kernels"
)

// A code's value fits the upper byte of an f16, so one lookup finds it.
const codeValues, codeMask vector = 6, 7

func (p *product) mxfp4Loop() {
	var table [16]byte
	for code, value := range kernels.MXFP4Values {
		var half [2]byte
		kernels.F16.Put(half[:], 0, value)
		table[code] = half[1]
	}
	emit("VMOVQ $0x%x, $0x%x, V%d", binary.LittleEndian.Uint64(table[:]), binary.LittleEndian.Uint64(table[8:]), codeValues)
	emit("VMOVI $15, V%d.B16", codeMask)
	p.w, p.scales = p.field("W"), take()
	emit("ADD $Tile_blockScales, %v, %v", p.tile, p.scales)
	left, ahead, aheadStep, lines := p.field("Depth"), p.field("Ahead"), p.field("AheadStep"), take()
	prefetch := func() {
		emit("PRFM (%v), PLDL2KEEP", ahead)
		emit("ADD %v, %v", aheadStep, ahead)
	}
	block, line, steps := newLabel("block"), newLabel("line"), cacheLine/p.from.rowBytes()
	mark(block)
	prefetch()
	emit("FMOVQ.P 16(%v), F3", p.w)
	shllBytes.half(0).on(1, 3)
	shllBytes.half(1).on(3, 3)
	for q := range vector(quarters) {
		shllHalves.half(q%2).on(q, q|1)
		emit("VUSHR $1, V%d.S4, V%[1]d.S4", q)
	}
	emit("VST1 %s, (%v)", four(0), p.scales)
	emit("MOVD $%d, %v", kernels.MXFP4Block/steps, lines)
	mark(line)
	for range steps {
		p.step()
	}
	prefetch()
	emit("SUBS $1, %v", lines)
	emit("BGT %s", line)
	emit("SUBS $%d, %v", kernels.MXFP4Block, left)
	emit("BGT %s", block)
}

func (p *product) mxfp4Row() {
	emit("FMOVD.P 8(%v), F3", p.w)
	emit("VAND V%d.B8, V3.B8, V1.B8", codeMask)
	emit("VUSHR $4, V3.B8, V3.B8")
	for _, first := range []vector{0, 2} {
		emit("FLDPQ %d(%v), (F%d, F%d)", 16*first, p.scales, firstX, firstX+1)
		emit("VTBL V%d.B8, [V%d.B16], V%[1]d.B8", first+1, codeValues)
		shllBytes.on(first+1, first+1)
		for half := range vector(2) {
			fcvtl.half(half).on(first+half, first+1)
			fmul.on(first+half, first+half, firstX+half)
		}
	}
}
