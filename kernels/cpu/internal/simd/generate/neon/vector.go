package main

import (
	"math"
	"slices"
)

// A vector is a register of four floats.
type vector uint32

// An instruction is one that Go's assembler lacks, so it is written as a word, with its registers added in.
type instruction struct {
	name string
	bits uint32
}

var (
	fadd, fsub, fmul, fdiv = instruction{"fadd", 0x4e20d400}, instruction{"fsub", 0x4ea0d400}, instruction{"fmul", 0x6e20dc00}, instruction{"fdiv", 0x6e20fc00}
	fmla, fmls, fmlaLane   = instruction{"fmla", 0x4e20cc00}, instruction{"fmls", 0x4ea0cc00}, instruction{"fmla by lane 0", 0x4f801000}
	fmax, fmin, fcmgt      = instruction{"fmax", 0x4e20f400}, instruction{"fmin", 0x4ea0f400}, instruction{"fcmgt", 0x6ea0e400}
	fabs, fneg, scvtf      = instruction{"fabs", 0x4ea0f800}, instruction{"fneg", 0x6ea0f800}, instruction{"scvtf", 0x4e21d800}
	// fmaxnm passes over NaN, where fmax keeps it.
	fmaxnm, fmaxnmp, faddp = instruction{"fmaxnm", 0x4e20c400}, instruction{"fmaxnmp", 0x6e20c400}, instruction{"faddp", 0x6e20d400}
	// These widen the lower half of a register.
	fcvtl, sxtlBytes, sxtlHalves = instruction{"fcvtl", 0x0e217800}, instruction{"sxtl.8h", 0x0f08a400}, instruction{"sxtl.4s", 0x0f10a400}
	// These widen it into the upper bits.
	shllBytes, shllHalves = instruction{"shll.8h", 0x2e213800}, instruction{"shll.4s", 0x2e613800}
	// These address by the sum of two registers.
	ldrQ, strQ, ldrS, strS = instruction{"ldr q", 0x3ce06800}, instruction{"str q", 0x3ca06800}, instruction{"ldr s", 0xbc606800}, instruction{"str s", 0xbc206800}
)

// half is a widening instruction for the lower half, 0, or the upper.
func (i instruction) half(which vector) instruction {
	return instruction{i.name + []string{"", " (upper)"}[which], i.bits | uint32(which)<<30}
}

// on emits the instruction on a destination and one or two sources.
func (i instruction) on(registers ...vector) {
	bits := i.bits
	for place, r := range registers {
		bits |= uint32(r) << []int{0, 5, 16}[place]
	}
	emit("WORD $0x%08x // %s %v", bits, i.name, registers)
}

var free [32]bool

func newVector() vector {
	v := slices.Index(free[:], true)
	free[v] = false
	return vector(v)
}

// scope frees the vectors that work takes, but for its result.
func scope(work func() vector) vector {
	before := free
	result := work()
	free = before
	free[result] = false
	return result
}

func (i instruction) of(sources ...vector) vector {
	v := newVector()
	i.on(append([]vector{v}, sources...)...)
	return v
}

var constants []uint32

func splatBits(v vector, bits uint32) vector {
	if !slices.Contains(constants, bits) {
		constants = append(constants, bits)
	}
	emit("FMOVQ %d(%v), F%d", 16*slices.Index(constants, bits), constantsAt, v)
	return v
}

func splat(value float64) vector { return splatBits(newVector(), math.Float32bits(float32(value))) }

// scalar broadcasts a float32 argument.
func scalar(name string) vector {
	v := newVector()
	emit("FMOVS %s+%d(FP), F%d", name, arguments[name], v)
	emit("VDUP V%d.S[0], V%[1]d.S4", v)
	return v
}

// A cursor is one step of a loop over slices. The last few elements go one at a time, in lane 0 of the same arithmetic.
type cursor struct {
	offset register
	single bool
}

// each emits a loop over n elements. A body that jumps to slow goes on from there one element at a time.
func each(n register, body func(c cursor, slow string)) (offset register) {
	offset, left := fetch("ZR"), fetch("%v", n)
	slow, done := newLabel("single"), newLabel("done")
	for _, loop := range []struct {
		top, exit string
		step      int
	}{{newLabel("loop"), slow, 4}, {slow, done, 1}} {
		mark(loop.top)
		emit("CMP $%d, %v", loop.step, left)
		emit("BLT %s", loop.exit)
		before := free
		body(cursor{offset, loop.step == 1}, loop.exit)
		free = before
		emit("ADD $%d, %v", 4*loop.step, offset)
		emit("SUB $%d, %v", loop.step, left)
		emit("B %s", loop.top)
	}
	mark(done)
	return offset
}

func (c cursor) read(slice register) vector {
	if !c.single {
		return ldrQ.of(vector(slice), vector(c.offset))
	}
	v := ldrS.of(vector(slice), vector(c.offset))
	emit("VDUP V%d.S[0], V%[1]d.S4", v)
	return v
}

func (c cursor) write(slice register, v vector) {
	map[bool]instruction{false: strQ, true: strS}[c.single].on(v, vector(slice), vector(c.offset))
}

// once clears the lanes of v that only repeat the first, so that a sum counts it once.
func (c cursor) once(v vector) vector {
	if c.single {
		emit("FMOVS F%d, F%[1]d", v)
	}
	return v
}

// returnFolded combines a vector's lanes in pairs into the routine's result.
func returnFolded(pairwise instruction, v vector) {
	pairwise.on(v, v, v)
	pairwise.on(v, v, v)
	emit("FMOVS F%d, ret+%d(FP)", v, arguments["ret"])
}
