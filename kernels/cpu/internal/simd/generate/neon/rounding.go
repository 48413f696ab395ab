package main

import "lmx/kernels"

var sdotLane, fcvtns, umaxv = instruction{"sdot by lane 0", 0x4f80e000}, instruction{"fcvtns", 0x4e21a800}, instruction{"umaxv", 0x6eb0a800}

// afterValues is the rest of a block of x: its scale, and a word that only x86 needs.
const afterValues = 8

func roundings() {
	routine("roundI8", "dst:24 x:24", roundI8)
	routine("dotProductI8", "t:8", func() { heights(int8Quads) })
	routine("dotProductI4", "t:8", func() { heights(int4Quads) })
}

// integerLoop sums a block at a time in whole numbers, and adds it to the totals.
func (p *product) integerLoop() {
	const signBits = codeValues
	if p.from == int4Quads {
		p.loadCodeValues()
	} else {
		emit("VMOVI $128, V%d.B16", signBits)
	}
	p.w, p.scales = p.field("W"), take()
	totals, left, ahead, aheadStep, quads := p.field("Totals"), p.field("Depth"), p.field("Ahead"), p.field("AheadStep"), take()
	eachTotal := func(move string) {
		for row := range p.rows {
			for q := range vector(quarters) {
				emit(move, sum(row, q), 16*(sum(row, q)-sum(0, 0)), totals)
			}
		}
	}
	eachTotal("FMOVQ F%d, %d(%v)")
	block, line, perLine := newLabel("block"), newLabel("line"), cacheLine/p.from.rowBytes()
	mark(block)
	emit("MOVD %v, %v", p.w, p.scales)
	emit("ADD $16, %v", p.w)
	emit("MOVD $%d, %v", kernels.BlockSize/4/perLine, quads)
	mark(line)
	for range perLine {
		if p.from == int4Quads {
			p.lookUpQuads()
		} else {
			emit("VLD1.P 64(%v), %s", p.w, four(0))
			for q := range quarters {
				emit("VEOR V%d.B16, V%d.B16, V%[2]d.B16", signBits, q)
			}
		}
		p.multiply(sdotLane)
	}
	emit("PRFM (%v), PLDL2KEEP", ahead)
	emit("ADD %v, %v", aheadStep, ahead)
	emit("SUBS $1, %v", quads)
	emit("BGT %s", line)

	emit("FMOVQ (%v), F3", p.scales)
	p.widenScales()
	for row, at := range p.x {
		const scale, total = firstX, firstX + 1
		emit("VLD1R (%v), [V%d.S4]", at, scale)
		emit("ADD $%d, %v", afterValues, at)
		for q := range vector(quarters) {
			own, offset := sum(row, q), 16*(sum(row, q)-sum(0, 0))
			scvtf.on(own, own)
			fmul.on(own, own, scale)
			emit("FMOVQ %d(%v), F%d", offset, totals, total)
			fmla.on(total, own, q)
			emit("FMOVQ F%d, %d(%v)", total, offset, totals)
			emit("VMOVI $0, V%d.B16", own)
		}
	}
	emit("SUBS $%d, %v", kernels.BlockSize, left)
	emit("BGT %s", block)
	eachTotal("FMOVQ %[2]d(%[3]v), F%[1]d")
}

func (p *product) lookUpQuads() {
	emit("FLDPQ.P 32(%v), (F2, F3)", p.w)
	for q := range 2 {
		emit("VAND V%d.B16, V%d.B16, V%d.B16", codeMask, 2+q, q)
		emit("VUSHR $4, V%d.B16, V%[1]d.B16", 2+q)
	}
	for q := range quarters {
		emit("VTBL V%d.B16, [V%d.B16], V%[1]d.B16", q, codeValues)
	}
}

// roundI8 compares magnitudes as integers, so that a NaN reaches its block's scale.
func roundI8() {
	dst, x, left := base("dst"), base("x"), length("x")
	var values [kernels.BlockSize / 4]vector
	for i := range values {
		values[i] = newVector()
	}
	steps := splat(127)
	mark("block")
	emit("VLD1.P 64(%v), %s", x, four(values[0]))
	emit("VLD1.P 64(%v), %s", x, four(values[4]))
	largest := splat(kernels.LeastInputRange)
	for _, v := range values {
		emit("VUMAX V%d.S4, V%d.S4, V%[2]d.S4", fabs.of(v), largest)
	}
	umaxv.on(largest, largest)
	emit("VDUP V%d.S[0], V%[1]d.S4", largest)
	inverse := fdiv.of(steps, largest)
	for _, v := range values {
		fmul.on(v, v, inverse)
		fcvtns.on(v, v)
	}
	for _, pass := range []struct {
		lanes string
		count int
	}{{"H8", 4}, {"B16", 2}} {
		for i := range pass.count {
			emit("VUZP1 V%d.%s, V%d.%[2]s, V%[4]d.%[2]s", values[2*i+1], pass.lanes, values[2*i], values[i])
		}
	}
	emit("FSTPQ.P (F%d, F%d), 32(%v)", values[0], values[1], dst)
	emit("FMOVS.P F%d, %d(%v)", fdiv.of(largest, steps), afterValues, dst)
	emit("SUBS $%d, %v", kernels.BlockSize, left)
	emit("BGT block")
}
