package ptxsim

import "lmx/verify/ptxsim/internal/syntax"

// A moment is a reading of a cluster's clock.
type moment uint64

// An access records who touched shared memory, when and how: moment<<16 | flags | warp<<6 | lane.
type access uint64

const (
	wholeWarp         = warpSize                          // the lane of an access that a warp makes as one, such as ldmatrix
	copyEngine        = syntax.MaxBlockThreads / warpSize // the warp of what bulk copies write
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

// A vectorClock has a moment for each warp of a cluster, and stands for that warp's accesses before it.
type vectorClock [copyEngine + 1]moment

func (c *vectorClock) merge(other *vectorClock) {
	for id, when := range other {
		c[id] = max(c[id], when)
	}
}

// A release carries what some warps have seen to the warps that wait for them.
type release struct {
	accesses vectorClock
	proxied  vectorClock // those that a proxy fence has followed
}

func (r *release) merge(other *release) {
	r.accesses.merge(&other.accesses)
	r.proxied.merge(&other.proxied)
}

// ordering is what happened before what a warp does now.
type ordering struct {
	seen     release
	seenLane *[warpSize][warpSize]moment // between its own lanes, once only some have synchronised
	fenced   release                     // what it had seen at its last fence for the cluster

	// What holds until its lanes next synchronise.
	touched    laneMask // the lanes that have used shared memory
	waiters    laneMask // the lanes that have waited for an mbarrier without the rest
	waitersSaw release

	syncs uint16 // counts those times, for races in global memory
}

func (o *ordering) reset(born moment) {
	for other := range o.seen.accesses {
		o.seen.accesses[other] = born
	}
	o.touched, o.waiters = 0, 0
}

// follows reports whether an access that this warp makes now cannot race with an earlier one.
func (w *warp) follows(now, earlier access) bool {
	return w.allFollow(earlier) || w.followsWithoutBarrier(now, earlier)
}

func (w *warp) allFollow(earlier access) bool {
	return earlier&inFlight == 0 && earlier.moment() < w.seen.accesses[earlier.warp()]
}

func (w *warp) followsWithoutBarrier(now, earlier access) bool {
	switch {
	case earlier&inFlight != 0:
		return false
	case now.thread() == earlier.thread(), now&earlier&isAtomic != 0:
		return true
	case now.lane() == wholeWarp:
		return false
	case w.waiters.has(now.lane()) && earlier.moment() < w.waitersSaw.accesses[earlier.warp()]:
		return true
	}
	return w.seenLane != nil && earlier.warp() == w.id && earlier.lane() != wholeWarp && earlier.moment() < w.seenLane[now.lane()][earlier.lane()]
}

// proxiedFor returns the moment before which a lane knows that a proxy fence has followed another warp's accesses.
func (w *warp) proxiedFor(lane, other int) moment {
	if w.waiters.has(lane) {
		return max(w.seen.proxied[other], w.waitersSaw.proxied[other])
	}
	return w.seen.proxied[other]
}

// synchroniseLanes orders the earlier accesses of some lanes before their later ones.
func (w *warp) synchroniseLanes(members laneMask) {
	now := w.block.tick()
	w.syncs++
	if members == w.live {
		if w.waiters != 0 {
			w.seen.merge(&w.waitersSaw)
		}
		w.seen.accesses[w.id], w.touched, w.waiters = now, 0, 0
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

// releaseTo passes on what some lanes have seen. They speak for the rest of the warp only up to its last synchronisation.
func (w *warp) releaseTo(r *release, lanes laneMask) {
	r.merge(&w.seen)
	if w.waiters&lanes != 0 {
		r.merge(&w.waitersSaw)
	}
	if w.touched&^lanes == 0 {
		r.accesses[w.id] = w.block.tick()
	}
}

func (w *warp) acquire(r *release, lanes laneMask) {
	w.syncs++
	if w.live&^lanes == 0 {
		w.seen.merge(r)
		return
	}
	if w.waiters == 0 {
		w.waitersSaw = release{}
	}
	w.waiters |= lanes
	w.waitersSaw.merge(r)
}
