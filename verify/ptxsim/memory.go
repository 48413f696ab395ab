package ptxsim

import (
	"encoding/binary"
	"math/bits"

	"lmx/verify/ptxsim/internal/syntax"
)

var memoryOpcodes = map[string]func(*decoder) execution{
	"ld": decodeLoad, "st": decodeStore, "atom": decodeAtomic, "red": decodeAtomic, "cp": decodeCopy, "prefetch": decodePrefetch,
	"mbarrier": decodeMbarrier, "mapa": decodeMapAddress,
}

type space int

const (
	genericSpace space = iota
	globalSpace
	sharedSpace
)

var spaces = map[string]space{"": genericSpace, "global": globalSpace, "shared": sharedSpace, "shared::cta": sharedSpace}

func (d *decoder) space() space { return spaces[d.optional("global shared shared::cta")] }

// An address is the operand [base+offset] of an access of some size.
type address struct {
	space  space
	base   register
	offset uint64
	keep   uint64 // the mask of the base register, at whose width the sum wraps
	size   int
}

func (d *decoder) address(in space, size int) address {
	o := d.next()
	if o.Kind != syntax.AddressOperand || len(o.Elements) > 0 {
		d.refuse("expected an address in brackets")
	}
	base, t := syntax.Operand{Name: o.Name}, syntax.B64Type
	if o.Name == "" {
		base.Kind = syntax.IntegerOperand
	}
	if s := d.symbol(o.Name, syntax.RegisterSymbol); s != nil && s.Type.Bits == 32 && in == sharedSpace {
		t = syntax.B32Type
	}
	if in == genericSpace && d.symbol(o.Name, syntax.SharedSymbol) != nil {
		o.Value += sharedWindow
	}
	if in != globalSpace {
		d.kernel.smallestShared = min(d.kernel.smallestShared, size)
	}
	return address{in, d.sourceOf(base, t), o.Value, t.Mask(), size}
}

// resolve returns a lane's address within the space that it points to.
func (a *address) resolve(w *warp, lane int) (at uint64, shared bool) {
	at = (w.values[a.base][lane&31] + a.offset) & a.keep
	if a.space == genericSpace && at>>32 == sharedWindow>>32 {
		return at - sharedWindow, true
	}
	return at, a.space == sharedSpace
}

func (a *address) profile(w *warp, mask laneMask) {
	if w.block.traffic == nil {
		return
	}
	var addresses vector
	var inShared laneMask
	for lane := range mask.lanes {
		at, shared := a.resolve(w, lane)
		addresses[lane], inShared = at, inShared|bit(shared)<<lane
	}
	w.profileShared(&addresses, inShared, a.size)
	w.profileGlobal(&addresses, mask&^inShared, a.size)
}

// splitWords returns the first and second eight of up to sixteen bytes.
func splitWords(data []byte) (low, high uint64) {
	switch len(data) {
	case 16:
		return binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])
	case 8:
		return binary.LittleEndian.Uint64(data), 0
	case 4:
		return uint64(binary.LittleEndian.Uint32(data)), 0
	case 2:
		return uint64(binary.LittleEndian.Uint16(data)), 0
	}
	return uint64(data[0]), 0
}

// cacheHints takes the modifiers that affect only speed.
func (d *decoder) cacheHints() {
	d.optional("ca cg cs lu cv wb wt")
	d.optional("L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate")
	d.optional("L2::64B L2::128B L2::256B")
}

// consistency takes the modifiers with which threads communicate through memory, and returns their flags.
func (d *decoder) consistency(in space) access {
	d.flag("weak")
	semantics := d.optional("volatile relaxed acquire release acq_rel")
	if semantics == "" {
		return 0
	}
	d.fences = d.optional("cta gpu sys") != "cta" && semantics != "volatile" && semantics != "relaxed"
	d.kernel.blocksCommunicate = d.kernel.blocksCommunicate || in != sharedSpace
	return isAtomic
}

func (d *decoder) vectorType() (t syntax.DataType, n int) {
	t, n = d.dataType(syntax.MemoryTypes), map[string]int{"": 1, "v2": 2, "v4": 4}[d.optional("v2 v4")]
	if n*t.Bits > 128 {
		d.refuse("a vector is at most 128 bits")
	}
	return t, n
}

func decodeLoad(d *decoder) execution {
	if d.optional("param param::entry") != "" {
		return decodeLoadParameter(d)
	}
	in := d.space()
	flags := d.consistency(in)
	d.cacheHints()
	if in == globalSpace {
		d.flag("nc")
	}
	t, n := d.vectorType()
	size, element, sign := t.Bytes(), t.Mask(), t.OrderBias()
	registers, keep := make([]register, n), make([]uint64, n)
	for i, o := range d.list(n) {
		held := d.widened(o, t)
		registers[i], keep[i] = d.destinationOf(o, held), held.Mask()
	}
	from := d.address(in, n*size)
	return func(w *warp, mask laneMask) {
		from.profile(w, mask)
		w.gather(&from, mask, flags)
		for i, r := range registers {
			to, offset, keep := w.result(r, mask), i*size, keep[i]
			word, shift := &w.gathered[offset/8], uint(offset%8*8)&63
			switch {
			case n == 1 && sign == 0:
				*to = *word
			case sign == 0:
				for lane := 0; lane < warpSize; lane += 2 {
					to[lane], to[lane+1] = word[lane]>>shift&element, word[lane+1]>>shift&element
				}
			default:
				for lane := range to {
					to[lane] = ((word[lane]>>shift&element ^ sign) - sign) & keep
				}
			}
			w.commit(r, mask)
		}
	}
}

// gather reads each lane's bytes into w.gathered.
func (w *warp) gather(from *address, mask laneMask, flags access) {
	if from.space == sharedSpace {
		w.gatherShared(from, mask, flags)
		return
	}
	low, high := &w.gathered[0], &w.gathered[1]
	for mask != 0 {
		lane := mask.first()
		at, shared := from.resolve(w, lane)
		if shared {
			w.gatherShared(from, 1<<lane, flags)
			mask &= mask - 1
			continue
		}
		r := from.firstRun(w, mask, at)
		data := w.readGlobal(r, from.size, flags)
		for i := range int(r.lanes) {
			low[(lane+i)&31], high[(lane+i)&31] = splitWords(r.share(data, i))
		}
		mask &^= r.mask()
	}
}

// gatherShared checks only two of the lanes that read the same bytes: what two may read, all may, and a later write
// races with one of them.
func (w *warp) gatherShared(from *address, mask laneMask, flags access) {
	var readers [warpSize]struct { // by a hash of the address
		at          uint64
		lane, count uint8
	}
	low, high, s := &w.gathered[0], &w.gathered[1], &w.block.shared
	by, sizeBits, alike := w.accessBy(0)|flags, uint(bits.TrailingZeros(uint(from.size)))&63, w.seenLane == nil && w.waiters == 0
	w.touched |= mask
	w.block.counts.SharedBytesRead += int64(mask.count() * from.size)
	for ; mask != 0; mask &= mask - 1 {
		lane := mask.first()
		at, _ := from.resolve(w, lane)
		seen := &readers[(at>>sizeBits^at>>sizeBits>>5)%warpSize]
		if seen.at != at {
			seen.at, seen.count = at, 0
		} else if seen.count >= 2 && alike {
			low[lane], high[lane] = low[seen.lane%warpSize], high[seen.lane%warpSize]
			continue
		}
		seen.lane, seen.count = uint8(lane), seen.count+1
		data, cells := w.locateShared(lane, s, at, from.size)
		w.readCells(lane, by|access(lane), at, cells)
		low[lane], high[lane] = splitWords(data)
	}
}

// scatter writes each lane's bytes.
func (w *warp) scatter(to *address, mask laneMask, flags access, values *laneBytes) {
	for mask != 0 {
		lane := mask.first()
		at, shared := to.resolve(w, lane)
		if shared {
			w.writeShared(lane, &w.block.shared, w.accessBy(lane)|flags, at, values[lane][:to.size])
			w.touched |= 1 << lane
			mask &= mask - 1
			continue
		}
		r := to.firstRun(w, mask, at)
		data := w.writeGlobal(r, flags)
		for i := range int(r.lanes) {
			copy(r.share(data, i), values[(lane+i)&31][:])
		}
		mask &^= r.mask()
	}
}

// laneBytes has room for sixteen bytes in each lane, and for the excess when an element is put as eight.
type laneBytes [warpSize][24]byte

func decodeLoadParameter(d *decoder) execution {
	t, out, in := d.dataType(syntax.MemoryTypes), d.list(1)[0], d.next()
	parameter := d.symbol(in.Name, syntax.ParameterSymbol)
	if in.Kind != syntax.AddressOperand || parameter == nil {
		d.refuse("expected a parameter in brackets")
	}
	if size := uint64(parameter.Type.Bytes()); in.Value >= size || in.Value+uint64(t.Bytes()) > size || in.Value%uint64(t.Bytes()) != 0 {
		d.refuse("parameter %s is a .%s", in.Name, parameter.Type.Name)
	}
	held := d.widened(out, t)
	dst := d.destinationOf(out, held)
	return func(w *warp, mask laneMask) {
		w.broadcast(dst, mask, t.Extend(w.block.launch.Args[parameter.Index]>>(8*in.Value))&held.Mask())
	}
}

func decodeStore(d *decoder) execution {
	in := d.space()
	flags := d.consistency(in)
	d.cacheHints()
	t, n := d.vectorType()
	size := t.Bytes()
	to := d.address(in, n*size)
	registers := make([]register, n)
	for i, o := range d.list(n) {
		registers[i] = d.sourceOf(o, d.widened(o, t))
	}
	return func(w *warp, mask laneMask) {
		to.profile(w, mask)
		var values laneBytes
		for i, r := range registers {
			for lane, value := range &w.values[r] {
				binary.LittleEndian.PutUint64(values[lane][i*size:], value)
			}
		}
		w.scatter(&to, mask, flags, &values)
	}
}

func decodePrefetch(d *decoder) execution {
	d.required("global")
	d.required("L1 L2 L2::evict_last L2::evict_normal")
	d.address(globalSpace, 1)
	return func(*warp, laneMask) {}
}
