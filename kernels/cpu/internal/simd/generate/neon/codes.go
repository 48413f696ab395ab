package main

import (
	"encoding/binary"

	"lmx/kernels"
)

const codeValues, codeMask vector = 6, 7

// loadCodeValues makes the table in which one lookup finds a code's value: a whole number in I4, and the upper byte of an f16 in MXFP4.
func (p *product) loadCodeValues() {
	var table [16]byte
	for code := range table {
		table[code] = byte(int8(kernels.I4Values[code]))
		if p.from == mxfp4Panel {
			var half [2]byte
			kernels.F16.Put(half[:], 0, kernels.MXFP4Values[code])
			table[code] = half[1]
		}
	}
	emit("VMOVQ $0x%x, $0x%x, V%d", binary.LittleEndian.Uint64(table[:]), binary.LittleEndian.Uint64(table[8:]), codeValues)
	emit("VMOVI $15, V%d.B16", codeMask)
}

// widenScales turns a block's bytes of scale, in register 3, into registers 0 to 3.
func (p *product) widenScales() {
	shllBytes.half(0).on(1, 3)
	shllBytes.half(1).on(3, 3)
	if p.from != mxfp4Panel {
		splatBits(firstX, kernels.BlockScaleBias)
	}
	for q := range vector(quarters) {
		if shllHalves.half(q%2).on(q, q|1); p.from == mxfp4Panel {
			emit("VUSHR $1, V%d.S4, V%[1]d.S4", q)
		} else {
			emit("VUSHR $%d, V%d.S4, V%[2]d.S4", 24-kernels.BlockScaleShift, q)
			emit("VADD V%d.S4, V%d.S4, V%[2]d.S4", firstX, q)
		}
	}
}

func (p *product) codesLoop() {
	p.loadCodeValues()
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
	p.widenScales()
	emit("VST1 %s, (%v)", four(0), p.scales)
	emit("MOVD $%d, %v", kernels.BlockSize/steps, lines)
	mark(line)
	for range steps {
		p.step()
	}
	prefetch()
	emit("SUBS $1, %v", lines)
	emit("BGT %s", line)
	emit("SUBS $%d, %v", kernels.BlockSize, left)
	emit("BGT %s", block)
}

func (p *product) codesRow() {
	emit("FMOVD.P 8(%v), F3", p.w)
	emit("VAND V%d.B8, V3.B8, V1.B8", codeMask)
	emit("VUSHR $4, V3.B8, V3.B8")
	for _, first := range []vector{0, 2} {
		emit("FLDPQ %d(%v), (F%d, F%d)", 16*first, p.scales, firstX, firstX+1)
		emit("VTBL V%d.B8, [V%d.B16], V%[1]d.B8", first+1, codeValues)
		map[source]instruction{mxfp4Panel: shllBytes, int4Panel: sxtlBytes}[p.from].on(first+1, first+1)
		for half := range vector(2) {
			if p.from == mxfp4Panel {
				fcvtl.half(half).on(first+half, first+1)
			} else {
				sxtlHalves.half(half).on(first+half, first+1)
				scvtf.on(first+half, first+half)
			}
			fmul.on(first+half, first+half, firstX+half)
		}
	}
}
