package ptxsim

import "lmx/verify/ptxsim/internal/syntax"

// An asynchronous copy writes its bytes at once but marks them as in flight, so that any access before the issuing
// thread has waited is a race. The wait turns the mark into an ordinary write by that thread, which other threads
// still need a barrier to see.

type pendingCopy struct {
	cells []cell
	lane  int
	group int
}

type copyQueue struct {
	pending   []pendingCopy
	committed [warpSize]int // groups, by lane
}

func (q *copyQueue) reset() {
	q.pending, q.committed = q.pending[:0], [warpSize]int{}
}

func decodeCopy(d *decoder) execution {
	d.required("async")
	if d.flag("bulk") {
		return decodeBulk(d)
	}
	switch d.required("ca cg commit_group wait_group wait_all") {
	case "commit_group":
		return (*warp).commitCopies
	case "wait_group":
		recent := int(uint16(d.immediate()))
		return func(w *warp, mask laneMask) { w.awaitCopies(mask, recent) }
	case "wait_all":
		return func(w *warp, mask laneMask) {
			w.commitCopies(mask)
			w.awaitCopies(mask, 0)
		}
	case "cg":
		return decodeStartCopy(d, 16)
	}
	return decodeStartCopy(d, 4)
}

func decodeStartCopy(d *decoder, smallest uint64) execution {
	d.required("shared shared::cta")
	d.required("global")
	d.optional("L2::64B L2::128B L2::256B")
	if len(d.operands) < 3 {
		d.refuse("too few operands")
	}
	size := d.operands[2].Value
	if size != 4 && size != 8 && size != 16 || size < smallest {
		d.refuse("a copy is of 4, 8 or 16 bytes, and of 16 with .cg")
	}
	to, from := d.address(sharedSpace, int(size)), d.address(globalSpace, int(size))
	sourceSize, ignore := d.kernel.constant(d.immediate()), condition{register: d.kernel.constant(0)}
	if len(d.operands) > 0 {
		if s := d.symbol(d.operands[0].Name, syntax.RegisterSymbol); s != nil && s.Type == syntax.PredType {
			ignore = d.condition()
		} else {
			sourceSize = d.source(syntax.B32Type)
		}
	}
	return func(w *warp, mask laneMask) {
		var values [warpSize][16]byte
		var reading, whole laneMask
		for lane := range mask.lanes {
			n := w.values[sourceSize][lane]
			if n > size {
				w.trap(lane, Undefined, "a source of %d bytes for a copy of %d", n, size)
			}
			reading, whole = reading|bit(n > 0)<<lane, whole|bit(n == size)<<lane
		}
		reading &^= w.test(ignore)
		for left := reading; left != 0; {
			lane := left.first()
			source, _ := from.resolve(w, lane)
			r := oneLane(lane, source, int(w.values[sourceSize][lane]))
			if whole.has(lane) {
				r = from.firstRun(w, left&whole, source)
			}
			data := w.readGlobal(r, from.size, 0)
			for i := range int(r.lanes) {
				copy(values[lane+i][:], r.share(data, i))
			}
			left &^= r.mask()
		}
		for lane := range mask.lanes {
			target, _ := to.resolve(w, lane)
			cells := w.writeShared(lane, &w.block.shared, w.accessBy(lane)|inFlight, target, values[lane][:size])
			w.copies.pending = append(w.copies.pending, pendingCopy{cells, lane, w.copies.committed[lane]})
		}
		to.profile(w, mask)
		from.profile(w, reading)
	}
}

func (w *warp) commitCopies(mask laneMask) {
	for lane := range mask.lanes {
		w.copies.committed[lane]++
	}
}

// awaitCopies completes every committed group of the lanes but the most recent few.
func (w *warp) awaitCopies(mask laneMask, recent int) {
	q := &w.copies
	left := q.pending[:0]
	for _, c := range q.pending {
		if !mask.has(c.lane) || c.group >= q.committed[c.lane]-recent {
			left = append(left, c)
			continue
		}
		w.touched |= 1 << c.lane
		by := w.accessBy(c.lane)
		for i := range c.cells {
			c.cells[i].write = by
		}
	}
	q.pending = left
}
