package ptxsim

import "lmx/verify/ptxsim/internal/syntax"

var collectiveOpcodes = map[string]func(*decoder) execution{
	"shfl": decodeShuffle, "vote": decodeVote, "redux": decodeReduce, "match": decodeMatch, "activemask": decodeActiveMask,
	"elect": decodeElect,
}

// memberMask decodes the operand that names, for each lane, the lanes that it waits for. Exited lanes do not count.
func (d *decoder) memberMask() register {
	constant := len(d.operands) > 0 && d.operands[0].Kind == syntax.IntegerOperand
	members := d.source(syntax.B32Type)
	d.in.participants = func(w *warp, mask laneMask) (all laneMask) {
		values := &w.values[members]
		if named := laneMask(values[0]); constant && mask&^named == 0 {
			return named & w.live
		}
		w.requireWritten(members, mask)
		for lane := range mask.lanes {
			named := laneMask(values[lane])
			if !named.has(lane) {
				w.trap(lane, Undefined, "the lane is not in its own member mask %#08x", uint32(named))
			}
			if leader := (named & mask).first(); values[leader] != values[lane] {
				w.trap(lane, Divergence, "the member mask is %#08x here and %#08x in lane %d", uint32(named), values[leader], leader)
			}
			all |= named
		}
		return all & w.live
	}
	return members
}

// decodeShuffle leaves the result without a value in a lane that reads from outside the member mask, or from a
// register that has none. Using that result traps.
func decodeShuffle(d *decoder) execution {
	d.required("sync")
	mode, t := d.required("up down bfly idx")[0], d.dataType("b32")
	out, inRange := d.next(), noRegister
	if out.Kind == syntax.PairOperand {
		out, inRange = out.Elements[0], d.destinationOf(out.Elements[1], syntax.PredType)
	}
	dst, src := d.variable(out, t), d.uncheckedSource(d.next(), t)
	selector, clamp, members := d.source(t), d.source(t), d.memberMask()
	plainButterfly := mode == 'b' && inRange == noRegister && d.kernel.isConstant(clamp, 31) && d.kernel.isConstant(members, uint64(allLanes))
	return func(w *warp, mask laneMask) {
		var valid, defined laneMask
		values, selectors, clamps, groups := &w.values[src], &w.values[selector], &w.values[clamp], &w.values[members]
		available := mask & w.written[src]
		if available == allLanes && plainButterfly {
			for lane := range w.scratch {
				w.scratch[lane] = values[(lane^int(selectors[lane]))&31]
			}
			w.values[dst], w.written[dst] = w.scratch, allLanes
			return
		}
		for lane := range warpSize {
			from, ok := shuffleSource(mode, lane, int(selectors[lane]&31), int(clamps[lane]))
			valid |= bit(ok) << lane
			defined |= bit((available & laneMask(groups[lane])).has(from)) << lane
			w.scratch[lane] = values[from&31]
		}
		w.assign(dst, mask, &w.scratch)
		w.written[dst] = w.written[dst]&^mask | defined&mask
		if inRange != noRegister {
			w.setPredicate(inRange, mask, valid)
		}
	}
}

// shuffleSource returns the lane to read from, which is the lane itself if the chosen one is out of range.
func shuffleSource(mode byte, lane, selector, clamp int) (from int, inRange bool) {
	segment := clamp >> 8 & 31
	limit := lane&segment | clamp&31&^segment
	switch mode {
	case 'u':
		from = lane - selector
	case 'd':
		from = lane + selector
	case 'b':
		from = lane ^ selector
	default:
		from = lane&segment | selector&^segment
	}
	if mode == 'u' && from < limit || mode != 'u' && from > limit {
		return lane, false
	}
	return from, true
}

// groups yields each set of lanes that share a member mask.
func (w *warp) groups(members register, mask laneMask) func(yield func(laneMask) bool) {
	return func(yield func(laneMask) bool) {
		for left := mask; left != 0; {
			group := laneMask(w.values[members][left.first()]) & left
			if left &^= group; !yield(group) {
				return
			}
		}
	}
}

func decodeVote(d *decoder) execution {
	d.required("sync")
	mode, types := d.required("all any uni ballot"), "pred"
	if mode == "ballot" {
		types = "b32"
	}
	dst, vote, members := d.destination(d.dataType(types)), d.condition(), d.memberMask()
	return func(w *warp, mask laneMask) {
		for group := range w.groups(members, mask) {
			switch ayes := w.test(vote) & group; mode {
			case "ballot":
				w.broadcast(dst, group, uint64(ayes))
			case "all":
				w.setPredicate(dst, group, -bit(ayes == group))
			case "any":
				w.setPredicate(dst, group, -bit(ayes != 0))
			default:
				w.setPredicate(dst, group, -bit(ayes == group || ayes == 0))
			}
		}
	}
}

func (w *warp) broadcast(dst register, mask laneMask, value uint64) {
	w.result(dst, mask).fill(value)
	w.commit(dst, mask)
}

func decodeReduce(d *decoder) execution {
	d.required("sync")
	operator, t := d.required("add min max and or xor"), d.dataType("u32 s32 b32")
	combine := combination(d, operator, t)
	dst, src, members := d.destination(t), d.source(t), d.memberMask()
	return func(w *warp, mask laneMask) {
		for group := range w.groups(members, mask) {
			total := w.values[src][group.first()]
			for lane := range (group & (group - 1)).lanes {
				total = combine(total, w.values[src][lane], 0)
			}
			w.broadcast(dst, group, total&t.Mask())
		}
	}
}

func decodeMatch(d *decoder) execution {
	d.required("any")
	d.required("sync")
	dst, src, members := d.destination(syntax.B32Type), d.source(d.dataType("b32 b64")), d.memberMask()
	return func(w *warp, mask laneMask) {
		w.scratch = vector{}
		for group := range w.groups(members, mask) {
			for lane := range group.lanes {
				for other := range group.lanes {
					w.scratch[lane] |= uint64(bit(w.values[src][lane] == w.values[src][other])) << other
				}
			}
		}
		w.assign(dst, mask, &w.scratch)
	}
}

func decodeActiveMask(d *decoder) execution {
	dst := d.destination(d.dataType("b32"))
	return func(w *warp, mask laneMask) { w.broadcast(dst, mask, uint64(mask)) }
}

func decodeElect(d *decoder) execution {
	d.needsHopper()
	d.required("sync")
	out := d.next()
	if out.Kind != syntax.PairOperand {
		d.refuse("expected a register and a predicate")
	}
	leader, elected, members := d.destinationOf(out.Elements[0], syntax.B32Type), d.destinationOf(out.Elements[1], syntax.PredType), d.memberMask()
	return func(w *warp, mask laneMask) {
		for group := range w.groups(members, mask) {
			w.broadcast(leader, group, uint64(group.first()))
			w.setPredicate(elected, group, 1<<group.first())
		}
	}
}
