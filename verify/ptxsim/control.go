package ptxsim

import (
	"math/bits"

	"lmx/verify/ptxsim/internal/syntax"
)

var controlOpcodes = map[string]func(*decoder) execution{
	"bra": decodeBranch, "ret": decodeExit, "exit": decodeExit, "trap": decodeTrap,
	"bar": decodeBarrier, "barrier": decodeBarrier, "membar": decodeFence, "fence": decodeFence,
	"griddepcontrol": decodeGridDependency,
}

func decodeBranch(d *decoder) execution {
	uniform, name := d.flag("uni"), d.next().Name
	label := d.symbol(name, syntax.LabelSymbol)
	if label == nil {
		d.refuse("there is no label %s", name)
	}
	target := label.Index
	return func(w *warp, mask laneMask) {
		switch {
		case mask == w.active:
			w.next = target
		case uniform:
			w.trap(mask.first(), Divergence, "only lanes %#08x take a branch marked .uni", uint32(mask))
		default:
			w.active &^= mask
			w.parked = addPath(w.parked, path{pc: target, active: mask})
		}
	}
}

func decodeExit(d *decoder) execution {
	d.flag("uni")
	return func(w *warp, mask laneMask) {
		w.live &^= mask
		w.active &^= mask
		for i := range w.parked { // they may have been waiting for these lanes
			w.parked[i].stalled = false
		}
	}
}

func decodeTrap(*decoder) execution {
	return func(w *warp, mask laneMask) { w.trap(mask.first(), Requested, "the kernel stopped itself") }
}

// A barrier is one of a block's sixteen, between its first arrival and its last.
type barrier struct {
	arrived, expected int    // threads, in whole warps
	waiting           uint32 // a bit for each warp
	votes, voters     int    // of bar.red
	seen              release
}

func decodeBarrier(d *decoder) execution {
	if d.flag("warp") {
		d.required("sync")
		members := d.memberMask()
		return func(w *warp, mask laneMask) {
			for group := range w.groups(members, mask) {
				w.synchroniseLanes(group)
			}
		}
	}
	if d.flag("cluster") {
		return decodeClusterBarrier(d)
	}
	d.flag("cta")
	d.flag("aligned")
	d.in.participants = func(w *warp, _ laneMask) laneMask { return w.present }
	kind := d.required("sync arrive red")
	if kind == "red" {
		return decodeBarrierReduction(d)
	}
	id, threads := d.source(syntax.B32Type), noRegister
	if kind == "arrive" || len(d.operands) > 0 {
		threads = d.source(syntax.B32Type)
	}
	return func(w *warp, _ laneMask) { w.arrive(id, threads, kind == "sync", 0) }
}

func decodeBarrierReduction(d *decoder) execution {
	operator, t := d.required("popc and or"), d.dataType("u32 pred")
	dst, id, threads := d.destination(t), d.source(syntax.B32Type), noRegister
	if len(d.operands) > 1 {
		threads = d.source(syntax.B32Type)
	}
	vote := d.condition()
	return func(w *warp, mask laneMask) {
		w.onRelease = func(b *barrier) {
			w.values[dst].fill(uint64(b.votes))
			w.predicates[dst] = -bit(operator == "or" && b.votes > 0 || b.votes == b.voters)
		}
		w.arrive(id, threads, true, (w.test(vote) & mask).count())
	}
}

func (w *warp) arrive(id, threads register, wait bool, votes int) {
	number, expected := w.values[id][0], len(w.block.warps)*warpSize
	if threads != noRegister {
		expected = int(w.values[threads][0])
	}
	if number >= uint64(len(w.block.barriers)) || expected == 0 || expected%warpSize != 0 {
		w.trap(0, Undefined, "barrier %d for %d threads: barriers are 0 to 15, and count whole warps", number, expected)
	}
	b := &w.block.barriers[number]
	if b.arrived > 0 && b.expected != expected {
		w.trap(0, Undefined, "barrier %d is for %d threads here, and for %d in another warp", number, expected, b.expected)
	}
	b.expected, b.arrived = expected, b.arrived+warpSize
	b.votes, b.voters = b.votes+votes, b.voters+w.present.count()
	w.releaseTo(&b.seen, allLanes)
	if wait {
		w.waiting = true
		b.waiting |= 1 << w.index
	}
	if b.arrived < b.expected {
		return
	}
	for ; b.waiting != 0; b.waiting &= b.waiting - 1 {
		other := w.block.warps[bits.TrailingZeros32(b.waiting)]
		other.synchroniseLanes(other.live)
		other.acquire(&b.seen, allLanes)
		other.waiting = false
		if other.onRelease != nil {
			other.onRelease(b)
			other.onRelease = nil
		}
	}
	*b = barrier{}
	w.block.barriersDone++
}

func (w *warp) trapDeadlock() {
	if w.awaited != nil {
		w.trap(w.active.first(), Divergence, "what it waits for never happens")
	}
	w.pc--
	for number, b := range w.block.barriers {
		if b.waiting>>w.index&1 != 0 {
			w.trap(0, Divergence, "only %d of %d threads reach barrier %d", b.arrived, b.expected, number)
		}
	}
}
