package main

import "fmt"

const (
	cacheLine = 64
	tileRows  = 6
	quarters  = 4 // registers across a tile's 16 columns
)

// A source is how a product finds each row of w.
type source int

const (
	f32Panel source = iota
	bf16Panel
	f16Panel
	int8Panel
	mxfp4Panel
	int4Panel
	scattered
	int8Quads // and x is in blocks of int8
	int4Quads
)

func (s source) rowBytes() int { return [...]int{64, 32, 32, 16, 8, 8, 64, 64, 32}[s] }

// Registers 0 to 3 hold a row of w, 4 and 5 elements of x in turn, 6 the bf16 mask, and those from 8 the sums.
const (
	firstX vector = 4
	mask   vector = 6
)

func sum(row int, quarter vector) vector { return 8 + quarters*vector(row) + quarter }

func products() {
	for from, name := range []string{"productF32", "productBF16", "productF16", "productI8", "productMXFP4", "productI4", "scatteredProduct"} {
		routine(name, "t:8", func() { heights(source(from)) })
	}
	routine("laneProducts", "dst:8 keys:24 table:24 tableStride:8", laneProducts)
}

// A product is the code for a tile of one height.
type product struct {
	from source
	rows int
	tile register

	x         []register
	w, second register
	scales    register // of a block
	widened   register // the tile's own register, 0, unless this version keeps w as f32
}

// heights emits a version for each height, and a branch to the right one.
func heights(from source) {
	tile := word("t")
	if f16Panel <= from && from <= int4Panel {
		p := &product{from: from, rows: tileRows, tile: tile}
		p.widened = p.field("Widened")
		when(p.widened, p.emit)
	}
	for rows := tileRows; rows > 0; rows-- {
		taken = tile + 1
		p, shorter := &product{from: from, rows: rows, tile: tile}, newLabel("shorter")
		emit("CMP $%d, %v", rows, p.field("Rows"))
		emit("BNE %s", shorter)
		p.emit()
		mark(shorter)
	}
}

func (p *product) field(name string) register { return fetch("Tile_%s(%v)", name, p.tile) }

func (p *product) emit() {
	emit("// %d × 16", p.rows)
	afterTile, stride := taken, p.field("XStride")
	p.x = []register{p.field("X")}
	for row := range p.rows {
		if row > 0 {
			p.x = append(p.x, take())
			emit("ADD %v, %v, %v", stride, p.x[row-1], p.x[row])
		}
		for q := range vector(quarters) {
			emit("VMOVI $0, V%d.B16", sum(row, q))
		}
	}
	before, from := taken, p.field("From")
	when(from, func() {
		stride := p.field("FromStride")
		for row := range p.rows {
			emit("VLD1.P (%v)(%v), %s", from, stride, four(sum(row, 0)))
		}
	})
	taken = before
	if p.from == bf16Panel {
		splatBits(mask, 0xffff0000)
	}
	switch p.from {
	case scattered:
		p.scatteredLoop()
	case mxfp4Panel, int4Panel:
		p.codesLoop()
	case int8Quads, int4Quads:
		p.integerLoop()
	default:
		p.panelLoop()
	}
	taken = afterTile
	p.finish()
	emit("RET")
}

// step emits the multiply-adds for one input.
func (p *product) step() {
	switch p.from {
	case f32Panel:
		emit("VLD1.P 64(%v), [V0.S4, V1.S4, V2.S4, V3.S4]", p.w)
	case bf16Panel:
		emit("FLDPQ.P 32(%v), (F2, F3)", p.w)
		for q := range 2 {
			emit("VSHL $16, V%d.S4, V%d.S4", 2+q, q)
			emit("VAND V%d.B16, V%d.B16, V%[2]d.B16", mask, 2+q)
		}
	case f16Panel:
		emit("FLDPQ.P 32(%v), (F1, F3)", p.w)
		for q := range vector(quarters) {
			fcvtl.half(q%2).on(q, q|1)
		}
	case int8Panel:
		emit("FMOVQ.P 16(%v), F3", p.w)
		sxtlBytes.half(0).on(1, 3)
		sxtlBytes.half(1).on(3, 3)
		for q := range vector(quarters) {
			sxtlHalves.half(q%2).on(q, q|1)
			scvtf.on(q, q)
		}
	case mxfp4Panel, int4Panel:
		p.codesRow()
	case scattered:
		emit("FLDPQ (%v), (F0, F1)", p.w)
		emit("FLDPQ (%v), (F2, F3)", p.second)
	}
	if p.widened != p.tile {
		emit("VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(%v)", p.widened)
	}
	p.multiply(fmlaLane)
}

// multiply adds to the sums the products of w with the next word of each row of x.
func (p *product) multiply(with instruction) {
	for row, at := range p.x {
		x := firstX + vector(row%2)
		emit("FMOVS.P 4(%v), F%d", at, x)
		for q := range vector(quarters) {
			with.on(sum(row, q), q, x)
		}
	}
}

func (p *product) panelLoop() {
	p.w = p.field("W")
	left, ahead, aheadStep := p.field("Depth"), p.field("Ahead"), p.field("AheadStep")
	for _, steps := range []int{cacheLine / p.from.rowBytes(), 1} {
		loop, end := newLabel("loop"), newLabel("end")
		emit("SUBS $%d, %v", steps, left)
		emit("BLT %s", end)
		mark(loop)
		for range steps {
			p.step()
		}
		if steps*p.from.rowBytes() == cacheLine {
			emit("PRFM (%v), PLDL2KEEP", ahead)
			emit("ADD %v, %v", aheadStep, ahead)
		}
		emit("SUBS $%d, %v", steps, left)
		emit("BGE %s", loop)
		mark(end)
		if steps == 1 {
			break
		}
		emit("ADD $%d, %v", steps, left)
	}
}

func (p *product) scatteredLoop() {
	runs, left, wStride := p.field("Runs"), p.field("Depth"), p.field("WStride")
	nextRun, loop := newLabel("run"), newLabel("loop")
	mark(nextRun)
	p.w, p.second = p.field("W"), p.field("Second")
	ahead, steps := p.field("Ahead"), take()
	for _, to := range []register{p.w, ahead} {
		emit("MOVD.P 8(%v), %v", runs, steps)
		emit("ADD %v, %v", steps, to)
	}
	emit("ADD %v, %v", p.w, p.second)
	emit("MOVD Tile_RunLength(%v), %v", p.tile, steps)
	emit("CMP %v, %v", steps, left)
	emit("CSEL LT, %v, %v, %[2]v", left, steps)
	emit("SUB %v, %v", steps, left)
	mark(loop)
	p.step()
	emit("PRFM (%v), PLDL2KEEP", ahead)
	emit("ADD $%d, %v", cacheLine, ahead)
	emit("ADD %v, %v", wStride, p.w)
	emit("ADD %v, %v", wStride, p.second)
	emit("SUBS $1, %v", steps)
	emit("BGT %s", loop)
	emit("CBNZ %v, %s", left, nextRun)
}

func four(first vector) string {
	return fmt.Sprintf("[V%d.S4, V%d.S4, V%d.S4, V%d.S4]", first, first+1, first+2, first+3)
}

// finish scales the sums, adds the bias and the old output, in that order, and stores them.
func (p *product) finish() {
	stride := p.field("OutStride")
	combine := func(with instruction, at register, eachRow bool) {
		for row := range p.rows {
			if row == 0 || eachRow {
				emit("VLD1.P (%v)(%v), %s", at, stride, four(0))
			}
			for q := range vector(quarters) {
				with.on(sum(row, q), sum(row, q), q)
			}
		}
	}
	if p.from != scattered {
		scales, bias, accumulate := p.field("Scales"), p.field("Bias"), take()
		when(scales, func() { combine(fmul, scales, false) })
		when(bias, func() { combine(fadd, bias, false) })
		emit("MOVBU Tile_Accumulate(%v), %v", p.tile, accumulate)
		when(accumulate, func() { combine(fadd, p.field("Out"), true) })
	}
	out := p.field("Out")
	for row := range p.rows {
		emit("VST1.P %s, (%v)(%v)", four(sum(row, 0)), out, stride)
	}
}

func laneProducts() {
	const keysAt, tableAt, sums vector = 0, 4, 8
	dst, keys, left, table, stride := word("dst"), base("keys"), length("keys"), base("table"), word("tableStride")
	emit("LSL $2, %v", stride)
	for q := range vector(quarters) {
		emit("VMOVI $0, V%d.B16", sums+q)
	}
	mark("loop")
	emit("VLD1.P 64(%v), %s", keys, four(keysAt))
	emit("VLD1.P (%v)(%v), %s", table, stride, four(tableAt))
	for q := range vector(quarters) {
		fmla.on(sums+q, keysAt+q, tableAt+q)
	}
	emit("SUBS $16, %v", left)
	emit("BGT loop")
	emit("VLD1 (%v), %s", dst, four(0))
	for q := range vector(quarters) {
		fadd.on(q, q, sums+q)
	}
	emit("VST1 %s, (%v)", four(0), dst)
}
