package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	cacheLine       = 64
	pageSize        = 16
	scatteredUnroll = 4
)

// A source is how a product finds the two vectors of each row of w.
type source int

const (
	f32Panel  source = iota
	bf16Panel        // each 32-bit word holds a lane of both vectors, so widening is a shift and a mask
	f16Panel
	int8Panel
	mxfp4Panel
	int4Panel
	scattered
	bf16Pairs // and x is in pairs of bf16 too
	int8Quads // and x is in blocks of int8
	int4Quads
)

// widens reports whether reading a panel costs enough for a tile to keep it as f32 for the others.
func (s source) widens() bool { return f16Panel <= s && s <= int4Panel }

func (s isa) products() {
	for from, name := range []string{"productF32", "productBF16", "productF16", "productI8", "productMXFP4", "productI4", "scatteredProduct"} {
		s.routine(name, func() { s.product(source(from)) })
	}
	s.routine("laneProducts", s.laneProducts)
}

// register names a vector register outright: a tile needs nearly all of them.
func (s isa) register(i int) reg.Register {
	if s.wide() {
		return reg.Vector.Lookup(reg.Index(i), reg.S512)
	}
	return reg.Vector.Lookup(reg.Index(i), reg.S256)
}

// A product is the code for a tile of one height. Registers 0 and 1 hold a row of w, 2 an element
// of x, 3 the bf16 mask or the codes' values, and the rest the sums.
type product struct {
	isa
	from source
	rows int
	tile gotypes.Component

	x                []reg.Register // every sixth row
	xStride          [6]reg.Register
	w                reg.Register
	wStride, wSecond reg.Register
	widened          reg.Register // nil unless this version keeps w as f32
	codes            codeReader
}

// product emits a version for each height, and a branch to the right one.
func (s isa) product(from source) {
	tile, done := asm.Dereference(asm.Param("t")), newLabel("done")
	if from.widens() {
		p := &product{isa: s, from: from, rows: s.tileRows, tile: tile}
		p.widened = p.field("Widened")
		when(p.widened, func() { p.emit(done) })
	}
	for rows := s.tileRows; rows > 0; rows-- {
		p := &product{isa: s, from: from, rows: rows, tile: tile}
		shorter := newLabel("shorter")
		asm.CMPQ(p.address("Rows"), op.U8(rows))
		asm.JNE(shorter)
		p.emit(done)
		mark(shorter)
	}
	mark(done)
}

func (p *product) emit(done op.LabelRef) {
	asm.Comment(fmt.Sprintf("%d × %d", p.rows, 2*p.lanes))
	p.begin()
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
	p.finish()
	asm.JMP(done)
}

func (p *product) field(name string) reg.Register {
	r := asm.GP64()
	asm.MOVQ(p.address(name), r)
	return r
}

func (p *product) address(name string) op.Mem { return addressOf(p.tile.Field(name)) }

func addressOf(component gotypes.Component) op.Mem {
	field, err := component.Resolve()
	if err != nil {
		panic(err)
	}
	return field.Addr
}

func (p *product) sum(row, half int) reg.Register { return p.register(4 + 2*row + half) }

func (p *product) begin() {
	for row := range p.rows {
		for half := range 2 {
			asm.VXORPS(p.sum(row, half), p.sum(row, half), p.sum(row, half))
		}
	}
	if from := p.field("From"); p.from < bf16Pairs {
		when(from, func() {
			p.eachSum(from, p.field("FromStride"), func(sum reg.Register, at op.Mem) { asm.VMOVUPS(at, sum) })
		})
	}
	p.eachSum(p.field("Out"), p.field("OutStride"), func(_ reg.Register, at op.Mem) {
		if at.Disp%cacheLine == 0 {
			asm.PREFETCHT0(at)
		}
	})
	if p.from == bf16Panel {
		asm.VMOVUPS(splatBits(0xffff0000), p.register(3))
	}
	p.x = []reg.Register{p.field("X")}
	p.xStride[1] = p.field("XStride")
	for _, times := range []int{3, 5} {
		if p.rows > times {
			p.xStride[times] = asm.GP64()
			asm.LEAQ(op.Mem{Base: p.xStride[1], Index: p.xStride[1], Scale: uint8(times - 1)}, p.xStride[times])
		}
	}
	if p.rows > 6 {
		p.x = append(p.x, asm.GP64())
		asm.LEAQ(op.Mem{Base: p.x[0], Index: p.xStride[3], Scale: 2}, p.x[1])
	}
}

// xAt addresses a row of x, from a base and one, three or five strides.
func (p *product) xAt(row int) op.Mem {
	at := op.Mem{Base: p.x[row/6]}
	switch row %= 6; row {
	case 1, 2, 4:
		at.Index, at.Scale = p.xStride[1], uint8(row)
	case 3, 5:
		at.Index, at.Scale = p.xStride[row], 1
	}
	return at
}

func (p *product) rowBytes() int {
	switch p.from {
	case f32Panel, bf16Pairs:
		return 2 * p.bytes()
	case int8Panel:
		return p.bytes() / 2
	case mxfp4Panel, int4Panel:
		return p.lanes
	default:
		return p.bytes()
	}
}

// step emits the multiply-adds for the kth input from the current one.
func (p *product) step(k int) {
	at, first, second, x := op.Mem{Base: p.w, Disp: k * p.rowBytes()}, p.register(0), p.register(1), p.register(2)
	switch p.from {
	case f32Panel, bf16Pairs:
		asm.VMOVUPS(at, first)
		asm.VMOVUPS(at.Offset(p.bytes()), second)
	case bf16Panel:
		asm.VMOVUPS(at, second)
		asm.VPSLLD(op.U8(16), second, first)
		asm.VANDPS(p.register(3), second, second)
	case f16Panel:
		asm.VCVTPH2PS(at, first)
		asm.VCVTPH2PS(at.Offset(p.bytes()/2), second)
	case int8Panel:
		for half, to := range []reg.Register{first, second} {
			asm.VPMOVSXBD(at.Offset(half*p.lanes), to)
			asm.VCVTDQ2PS(to, to)
		}
	case mxfp4Panel, int4Panel:
		p.codes.row(at, first, second, x)
	case scattered:
		at.Disp = 0 // the loop moves w
		asm.VMOVUPS(at, first)
		asm.VMOVUPS(at.Idx(p.wSecond, 1), second)
	}
	if p.widened != nil {
		asm.VMOVUPS(first, op.Mem{Base: p.widened, Disp: 2 * k * p.bytes()})
		asm.VMOVUPS(second, op.Mem{Base: p.widened, Disp: (2*k + 1) * p.bytes()})
	}
	for row := range p.rows {
		asm.VBROADCASTSS(p.xAt(row).Offset(4*k), x)
		for half, w := range []reg.Register{first, second} {
			if p.from == bf16Pairs {
				vdpbf16ps(w, x, p.sum(row, half))
			} else {
				asm.VFMADD231PS(w, x, p.sum(row, half))
			}
		}
	}
}

// steps emits so many, and moves on in all but w.
func (p *product) steps(count int) {
	for k := range count {
		p.step(k)
	}
	p.advanceX(count)
	if p.widened != nil {
		asm.ADDQ(op.U32(2*count*p.bytes()), p.widened)
	}
}

func (p *product) advanceX(steps int) {
	for _, x := range p.x {
		asm.ADDQ(op.U8(4*steps), x)
	}
}

func (p *product) panelLoop() {
	unroll := max(1, cacheLine/p.rowBytes())
	if p.rows == p.tileRows {
		unroll *= 2
	}
	p.w = p.field("W")
	left, ahead, aheadStep := p.field("Depth"), p.field("Ahead"), p.field("AheadStep")
	if p.from == bf16Pairs {
		asm.SHRQ(op.U8(1), left)
	}
	for _, steps := range []int{unroll, 1} {
		loop, end := newLabel("loop"), newLabel("end")
		asm.SUBQ(op.U8(steps), left)
		asm.JL(end)
		mark(loop)
		p.steps(steps)
		for line := range steps * p.rowBytes() / cacheLine {
			asm.PREFETCHT1(op.Mem{Base: ahead})
			asm.ADDQ(aheadStep, ahead)
			if p.wide() && p.rows == p.tileRows {
				asm.PREFETCHT0(op.Mem{Base: p.w, Disp: (16 + line) * cacheLine})
			}
		}
		asm.ADDQ(op.U32(steps*p.rowBytes()), p.w)
		asm.SUBQ(op.U8(steps), left)
		asm.JGE(loop)
		mark(end)
		if steps == 1 {
			break
		}
		asm.ADDQ(op.U8(steps), left)
	}
}

func (p *product) scatteredLoop() {
	p.w, p.wStride, p.wSecond = asm.GP64(), p.field("WStride"), p.field("Second")
	runs, left := p.field("Runs"), p.field("Depth")
	nextRun := newLabel("run")
	mark(nextRun)
	asm.MOVQ(op.Mem{Base: runs}, p.w)
	asm.ADDQ(p.address("W"), p.w)
	ahead := p.field("Ahead")
	asm.ADDQ(op.Mem{Base: runs, Disp: 8}, ahead)
	asm.ADDQ(op.U8(16), runs)
	steps := p.field("RunLength")
	asm.CMPQ(left, steps)
	asm.CMOVQLT(left, steps)
	asm.SUBQ(steps, left)
	for _, count := range []int{scatteredUnroll, 1} {
		if count > 1 && p.rows < p.tileRows {
			continue
		}
		loop, end := newLabel("loop"), newLabel("end")
		mark(loop)
		asm.CMPQ(steps, op.U8(count))
		asm.JL(end)
		for k := range count {
			p.step(k)
			for line := range 2 * p.bytes() / cacheLine {
				asm.PREFETCHT1(op.Mem{Base: ahead, Disp: 2*k*p.bytes() + line*cacheLine})
			}
			asm.ADDQ(p.wStride, p.w)
		}
		asm.ADDQ(op.U32(2*count*p.bytes()), ahead)
		p.advanceX(count)
		asm.SUBQ(op.U8(count), steps)
		asm.JMP(loop)
		mark(end)
	}
	asm.TESTQ(left, left)
	asm.JG(nextRun)
}

// eachSum goes through the sums and their places from at on. With no stride, all rows have the same.
func (p *product) eachSum(at, stride reg.Register, emit func(sum reg.Register, at op.Mem)) {
	for row := range p.rows {
		if row > 0 && stride != nil {
			asm.ADDQ(stride, at)
		}
		for half := range 2 {
			emit(p.sum(row, half), op.Mem{Base: at, Disp: half * p.bytes()})
		}
	}
}

// finish scales the sums, adds the bias and the old output, in that order, and stores them.
func (p *product) finish() {
	add := func(sum reg.Register, at op.Mem) { asm.VADDPS(at, sum, sum) }
	stride := p.field("OutStride")
	if p.from != scattered {
		scales := p.field("Scales")
		when(scales, func() { p.eachSum(scales, nil, func(sum reg.Register, at op.Mem) { asm.VMULPS(at, sum, sum) }) })
		bias, accumulate := p.field("Bias"), asm.GP64()
		when(bias, func() { p.eachSum(bias, nil, add) })
		asm.MOVBQZX(p.address("Accumulate"), accumulate)
		when(accumulate, func() { p.eachSum(p.field("Out"), stride, add) })
	}
	p.eachSum(p.field("Out"), stride, func(sum reg.Register, at op.Mem) { asm.VMOVUPS(sum, at) })
}

// laneProducts keeps four chains for each vector, to hide the multiply-add's latency.
func (s isa) laneProducts() {
	const chains = 4
	vectors := pageSize / s.lanes
	keys, left, table := base("keys"), length("keys"), base("table")
	stride, loop := asm.Load(asm.Param("tableStride"), asm.GP64()), newLabel("loop")
	sums := make([][chains]vector, vectors)
	for v := range sums {
		for chain := range chains {
			sums[v][chain] = s.load(splat(0))
		}
	}
	mark(loop)
	for chain := range chains {
		for v := range sums {
			key := s.load(op.Mem{Base: keys, Disp: (chain*vectors + v) * s.bytes()})
			asm.VFMADD231PS(op.Mem{Base: table, Disp: v * s.bytes()}, key, sums[v][chain])
		}
		asm.LEAQ(op.Mem{Base: table, Index: stride, Scale: 4}, table)
	}
	asm.ADDQ(op.U32(4*chains*pageSize), keys)
	asm.SUBQ(op.U8(chains*pageSize), left)
	asm.JG(loop)
	dst := asm.Load(asm.Param("dst"), asm.GP64())
	for v, sum := range sums {
		at := op.Mem{Base: dst, Disp: v * s.bytes()}
		asm.VMOVUPS(s.add(s.add(s.add(sum[0], sum[1]), s.add(sum[2], sum[3])), at), at)
	}
}
