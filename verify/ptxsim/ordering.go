package ptxsim

// A moment is a reading of a cluster's clock.
type moment uint64

// An access records who touched shared memory, when and how: moment<<16 | flags | warp<<6 | lane.
type access uint64

const (
	wholeWarp         = warpSize                   // the lane of an access that a warp makes as one, such as ldmatrix
	copyEngine        = maxBlockThreads / warpSize // the warp of what bulk copies write
	isAtomic   access = 1 << 12
	inFlight   access = 1 << 13 // an asynchronous write that has not been waited for
)

func (a access) moment() moment { return moment(a >> 16) }
func (a access) thread() access { return a & (1<<12 - 1) }
func (a access) warp() int      { return int(a >> 6 & 63) }
func (a access) lane() int      { return int(a & 63) }

func (w *warp) accessBy(lane int) access {
	return access(w.block.cluster.clock)<<16 | access(w.id<<6|lane)
}

// ordering is a warp's vector clock: what happened before what it does now.
type ordering struct {
	seenWarp release                     // accesses by that warp before this moment
	seenLane *[warpSize][warpSize]moment // the same between its own lanes, once only some have synchronised
}

// follows reports whether an access that this warp makes now cannot race with an earlier one.
func (w *warp) follows(now, earlier access) bool {
	return earlier&inFlight == 0 && earlier.moment() < w.seenWarp[earlier.warp()] || w.followsWithoutBarrier(now, earlier)
}

func (w *warp) followsWithoutBarrier(now, earlier access) bool {
	switch {
	case earlier&inFlight != 0:
		return false
	case now.thread() == earlier.thread(), now&earlier&isAtomic != 0:
		return true
	}
	return w.seenLane != nil && earlier.warp() == w.id && now.lane() != wholeWarp && earlier.lane() != wholeWarp &&
		earlier.moment() < w.seenLane[now.lane()][earlier.lane()]
}

// synchroniseLanes orders the earlier accesses of some lanes before their later ones.
func (w *warp) synchroniseLanes(members laneMask) {
	now := w.block.tick()
	if members == w.live {
		w.seenWarp[w.id] = now
		return
	}
	if w.seenLane == nil {
		w.seenLane = new([warpSize][warpSize]moment)
	}
	var seen [warpSize]moment
	for lane := range members.lanes {
		for other, when := range w.seenLane[lane] {
			seen[other] = max(seen[other], when)
		}
		seen[lane] = now
	}
	for lane := range members.lanes {
		w.seenLane[lane] = seen
	}
}

// A release carries what some warps have seen to the warps that wait for them.
type release [copyEngine + 1]moment

func (r *release) merge(other *release) {
	for id, when := range other {
		r[id] = max(r[id], when)
	}
}

func (w *warp) releaseTo(r *release) {
	w.seenWarp[w.id] = w.block.tick()
	r.merge(&w.seenWarp)
}

func (w *warp) acquire(r *release) { w.seenWarp.merge(r) }
