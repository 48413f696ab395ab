package ptxsim

import "lmx/verify/ptxsim/internal/syntax"

// An mbarrier completes a phase when it has had all its arrivals and all the bytes that they told it to expect.
type mbarrier struct {
	made           access
	count, pending int // arrivals
	bytes          int // expected, less those that have come; negative if a copy is ahead of its announcement
	phase          uint64

	fenced       bool // by the thread that made it
	announcement int  // the use of the cluster's barrier that follows that fence

	seen, completed release  // by this phase's arrivals, and by earlier phases'
	copying, copied [][]cell // what this phase's copies write, and what earlier ones did that nobody has waited for
}

func decodeMbarrier(d *decoder) execution {
	d.needsHopper()
	action := d.required("init inval arrive try_wait")
	remote := d.required("shared shared::cta shared::cluster") == "shared::cluster"
	d.required("b64")
	if remote && action != "arrive" {
		d.refuse("only an arrival can be at another block's mbarrier")
	}
	switch action {
	case "init":
		at, count := d.mbarrierAddress(), d.source(syntax.B32Type)
		return func(w *warp, mask laneMask) {
			for lane := range mask.lanes {
				address, _ := at.resolve(w, lane)
				w.locateShared(lane, &w.block.shared, address, at.size)
				w.touched |= 1 << lane
				n := int(w.values[count][lane])
				w.block.mbarriers[address] = &mbarrier{made: w.accessBy(lane), count: n, pending: n}
			}
		}
	case "inval":
		at := d.mbarrierAddress()
		return func(w *warp, mask laneMask) {
			for lane := range mask.lanes {
				address, _ := at.resolve(w, lane)
				w.mbarrierAt(lane, w.block, address)
				delete(w.block.mbarriers, address)
			}
		}
	case "arrive":
		return decodeArrival(d, remote)
	}
	return decodePhaseWait(d)
}

// mbarrierAddress leaves the size of shared memory's cells alone, since an mbarrier's state is kept apart.
func (d *decoder) mbarrierAddress() address {
	at := d.address(sharedSpace, 16)
	at.size = 8
	return at
}

func decodeArrival(d *decoder, remote bool) execution {
	if d.next().Name != "_" {
		d.refuse("unsupported form: the state that an arrival returns must be _")
	}
	at, bytes := d.mbarrierAddress(), d.kernel.constant(0)
	if d.flag("expect_tx") {
		bytes = d.source(syntax.B32Type)
	}
	return func(w *warp, mask laneMask) {
		for lane := range mask.lanes {
			owner := w.block
			address, _ := at.resolve(w, lane)
			if rank := int(address >> rankShift); remote && rank > 0 {
				owner, address = w.peer(lane, rank-1), address&(1<<rankShift-1)
			}
			m := w.mbarrierAt(lane, owner, address)
			if m.pending == 0 {
				w.trap(lane, Undefined, "the phase has had all of its %d arrivals", m.count)
			}
			w.releaseTo(&m.seen, mask)
			m.pending, m.bytes = m.pending-1, m.bytes+int(w.values[bytes][lane])
			w.advance(m)
		}
	}
}

// decodePhaseWait suspends the warp for as long as it takes, as try_wait is allowed to.
func decodePhaseWait(d *decoder) execution {
	d.required("parity")
	done, at, parity := d.destination(syntax.PredType), d.mbarrierAddress(), d.source(syntax.B32Type)
	return func(w *warp, mask laneMask) {
		for left := mask; left != 0; {
			lane := left.first()
			address, _ := at.resolve(w, lane)
			m := w.mbarrierAt(lane, w.block, address)
			if m.phase&1 == w.values[parity][lane] {
				w.retryAfter(m)
				return
			}
			together := left & w.alike(at.base, lane) & w.alike(parity, lane)
			if !w.allFollow(m.made) {
				for other := range together.lanes {
					w.mbarrierAt(other, w.block, address)
				}
			}
			w.land(m)
			w.acquire(&m.completed, together)
			left &^= together
		}
		w.setPredicate(done, mask, allLanes)
	}
}

// alike returns the lanes in which a register has the same value as in one of them.
func (w *warp) alike(r register, lane int) (same laneMask) {
	for other, value := range &w.values[r] {
		same |= bit(value == w.values[r][lane]) << other
	}
	return same
}

// land turns finished copies into ordinary writes, which only those who wait for the mbarrier have seen.
func (w *warp) land(m *mbarrier) {
	if len(m.copied) == 0 {
		return
	}
	written := access(w.block.cluster.clock)<<16 | copyEngine<<6
	for _, cells := range m.copied {
		for i := range cells {
			cells[i].write = written
		}
	}
	m.copied, m.completed.accesses[copyEngine] = m.copied[:0], w.block.tick()
}

func (w *warp) mbarrierAt(lane int, owner *block, address uint64) *mbarrier {
	m := owner.mbarriers[address]
	if m == nil {
		w.trap(lane, Uninitialised, "there is no mbarrier at %s", owner.shared.describe(address))
	}
	if announced := m.fenced && w.clusterWaits >= m.announcement; !announced && !w.follows(w.accessBy(lane), m.made) {
		w.trapRace(lane, address, "uses the mbarrier at", m.made, "made")
	}
	return m
}

func (w *warp) advance(m *mbarrier) {
	if m.pending == 0 && m.bytes == 0 {
		m.phase, m.pending = m.phase+1, m.count
		m.completed.merge(&m.seen)
		m.copied, m.copying = append(m.copied, m.copying...), m.copying[:0]
		w.block.cluster.wake(m)
	}
}
