package ptxsim

import (
	"math/bits"
	"slices"

	"lmx/verify/ptxsim/internal/syntax"
)

const warpSize = syntax.WarpSize

// A vector is one register in each lane of a warp, zero-extended from the register's width.
type vector [warpSize]uint64

func (v *vector) fill(value uint64) {
	for lane := range v {
		v[lane] = value
	}
}

// A laneMask is a set of lanes.
type laneMask uint32

const allLanes = ^laneMask(0)

func firstLanes(n int) laneMask { return allLanes >> (warpSize - n) }

func (m laneMask) has(lane int) bool { return m>>(lane&31)&1 != 0 }
func (m laneMask) first() int        { return bits.TrailingZeros32(uint32(m)) & 31 }
func (m laneMask) lowestOrAll() int  { return bits.TrailingZeros32(uint32(m)) }
func (m laneMask) count() int        { return bits.OnesCount32(uint32(m)) }

func (m laneMask) lanes(yield func(int) bool) {
	for ; m != 0 && yield(m.first()); m &= m - 1 {
	}
}

// A path is a set of lanes that are at the same instruction.
type path struct {
	pc      int
	active  laneMask
	stalled bool // at a .sync instruction, until the other lanes it names arrive
}

type warp struct {
	block *block
	index int // in its block
	id    int // in its cluster

	path           // the one being run
	parked  []path // the others, after a divergent branch
	next    int    // where the current path goes after this instruction
	present laneMask
	live    laneMask // present and not exited
	waiting bool     // for other warps, at the instruction before pc
	awaited any      // what it waits for instead, at pc
	early   laneMask // lanes of an overlapping launch that have not waited for those before it

	onRelease func(*barrier) // what the barrier it waits at has still to do

	values     []vector   // by register
	predicates []laneMask // by register
	written    []laneMask // by register
	scratch    vector
	gathered   [2]vector // the sixteen bytes that each lane has just read

	ordering
	copies          copyQueue
	products        productQueue
	clusterArrivals int
	clusterWaits    int
}

func newWarp(b *block, index int) *warp {
	k := b.kernel
	w := &warp{
		block: b, index: index,
		values:     make([]vector, len(k.registers)),
		predicates: make([]laneMask, len(k.registers)),
		written:    make([]laneMask, len(k.registers)),
	}
	for value, r := range k.constants {
		w.values[r].fill(value)
		if value != 0 {
			w.predicates[r] = allLanes
		}
	}
	return w
}

func (w *warp) reset() {
	w.path, w.parked = path{active: w.present}, w.parked[:0]
	w.live, w.waiting, w.onRelease = w.present, false, nil
	w.awaited, w.clusterArrivals, w.clusterWaits = nil, 0, 0
	w.products.reset(w.block.kernel)
	w.early = -bit(w.block.launch.Overlaps)
	w.copies.reset()
	w.ordering.reset(w.block.shared.born)
	copy(w.written, w.block.kernel.writtenAtStart)
	for _, s := range w.block.kernel.blockSpecials {
		w.values[s.register].fill(uint64(s.value(w, 0)))
	}
}

// run executes instructions until the warp exits, waits for other warps, frees them from a barrier, or has had its turn.
func (w *warp) run(turn int) {
	b, written := w.block, w.written
	code := b.kernel.code
	for barriers := b.barriersDone; w.live != 0 && !w.waiting && b.barriersDone == barriers && turn > 0; turn-- {
		if len(w.parked) > 0 || w.stalled {
			w.choosePath()
		}
		in := &code[w.pc]
		mask := w.active
		if in.guard.register != noRegister {
			w.requireWritten(in.guard.register, mask)
			mask &= w.test(in.guard)
		}
		if in.participants != nil && mask != 0 && !w.converged(in, mask) {
			continue
		}
		if b.budget--; b.budget < 0 {
			w.trap(w.active.first(), Runaway, "the block has issued %d instructions", b.launch.gpu.limit)
		}
		w.next = w.pc + 1
		if mask != 0 {
			for _, r := range in.reads {
				if mask&^written[r] != 0 {
					w.requireWritten(r, mask)
				}
			}
			in.execute(w, mask)
			for _, r := range in.writes {
				written[r] |= mask
			}
		}
		w.pc = w.next
	}
}

// choosePath merges paths that have met and runs the one furthest behind, so that the two sides of a branch
// reconverge where they join.
func (w *warp) choosePath() {
	paths := w.parked
	if w.active != 0 {
		paths = addPath(paths, w.path)
	}
	best := -1
	for i, p := range paths {
		if !p.stalled && (best < 0 || p.pc < paths[best].pc) {
			best = i
		}
	}
	if best < 0 {
		w.path = paths[0]
		missing := w.block.kernel.code[w.pc].participants(w, w.active) &^ w.active
		w.trap(w.active.first(), Divergence, "lanes %#08x never reach this instruction", uint32(missing))
	}
	w.path = paths[best]
	w.parked = slices.Delete(paths, best, best+1)
}

func addPath(paths []path, p path) []path {
	for i := range paths {
		if paths[i].pc == p.pc {
			paths[i].active |= p.active
			paths[i].stalled = false
			return paths
		}
	}
	return append(paths, p)
}

// converged reports whether every lane that an instruction needs is executing it, and otherwise stalls the path.
func (w *warp) converged(in *instruction, mask laneMask) bool {
	missing := in.participants(w, mask) &^ mask
	switch {
	case missing&^w.live != 0:
		w.trap(mask.first(), Divergence, "lanes %#08x have exited or were never launched", uint32(missing&^w.live))
	case missing&w.active != 0:
		w.trap(mask.first(), Divergence, "the guard turns off lanes %#08x", uint32(missing&w.active))
	}
	w.stalled = missing != 0
	return missing == 0
}

func (w *warp) requireWritten(r register, mask laneMask) {
	if unwritten := mask &^ w.written[r]; unwritten != 0 {
		w.trap(unwritten.first(), Uninitialised, "register %s has no value", w.block.kernel.registers[r])
	}
}

// result returns where to compute all 32 lanes of a register, of which commit then keeps those in the mask.
func (w *warp) result(r register, mask laneMask) *vector {
	if mask == allLanes {
		return &w.values[r]
	}
	return &w.scratch
}

func (w *warp) commit(r register, mask laneMask) {
	if mask != allLanes {
		w.assign(r, mask, &w.scratch)
	}
}

func (w *warp) assign(r register, mask laneMask, from *vector) {
	to := &w.values[r]
	if mask == allLanes {
		*to = *from
		return
	}
	for lane := range mask.lanes {
		to[lane] = from[lane]
	}
}

// A condition is a predicate register, perhaps negated.
type condition struct {
	register register
	invert   laneMask
}

func (w *warp) test(c condition) laneMask { return w.predicates[c.register] ^ c.invert }

func (w *warp) setPredicate(r register, mask, value laneMask) {
	w.predicates[r] = w.predicates[r]&^mask | value&mask
}
