package ptxsim

import (
	"fmt"

	"lmx/verify/ptxsim/internal/syntax"
)

// boxRowBytes is the width of a box, and of the one swizzle that is modelled.
const boxRowBytes = 128

// A TensorMap describes a matrix of 16-bit elements to bulk tensor copies. They move boxes of BoxRows rows by 64
// elements, with the 128-byte swizzle and with zeros for what lies outside the matrix.
type TensorMap struct {
	Address    uint64
	Rows, Cols int
	Stride     int // in bytes
	BoxRows    int
}

// check applies the driver's rules for a map.
func (m TensorMap) check() error {
	if m.Address%16 != 0 || m.Stride%16 != 0 || m.Stride < 2*m.Cols || min(m.Rows, m.Cols, m.BoxRows) < 1 || m.BoxRows > 256 {
		return fmt.Errorf("the tensor map %+v needs rows aligned to 16 bytes, and a box of 1 to 256 of them", m)
	}
	return nil
}

// A tensor map's address is its number among the parameters from mapBase on. cvta.param adds parameterWindow.
const (
	mapBase         = 0x100
	parameterWindow = 2 << 32
)

// swizzled moves a 16-byte chunk within its row, by the row's place among eight.
func swizzled(address uint64) uint64 { return address ^ address>>7&7<<4 }

// boxOperand decodes [map, {column, row}].
func (d *decoder) boxOperand() func(w *warp, lane int) (m TensorMap, col, row int) {
	o := d.next()
	if o.Kind != syntax.AddressOperand || len(o.Elements) != 2 {
		d.refuse("expected a tensor map and two coordinates, in brackets")
	}
	at, col, row := d.sourceOf(syntax.Operand{Name: o.Name}, syntax.B64Type), d.sourceOf(o.Elements[0], syntax.B32Type), d.sourceOf(o.Elements[1], syntax.B32Type)
	return func(w *warp, lane int) (TensorMap, int, int) {
		maps, offset := w.block.launch.Maps, w.values[at][lane]-parameterWindow-mapBase
		if offset%syntax.MapBytes != 0 || offset/syntax.MapBytes >= uint64(len(maps)) {
			w.trap(lane, OutOfBounds, "%#x is not the generic address of a tensor map", w.values[at][lane])
		}
		return maps[offset/syntax.MapBytes], int(int32(w.values[col][lane])), int(int32(w.values[row][lane]))
	}
}

func decodeBulk(d *decoder) execution {
	d.needsHopper()
	d.required("global")
	if d.flag("prefetch") {
		return decodeBulkPrefetch(d)
	}
	for _, modifier := range []string{"tensor", "2d", "shared::cta shared::cluster", "mbarrier::complete_tx::bytes"} {
		d.required(modifier)
	}
	to, box, barrier, receivers := d.address(sharedSpace, 16), d.boxOperand(), d.mbarrierAddress(), noRegister
	if d.flag("multicast::cluster") {
		receivers = d.source(syntax.DataTypes["b16"])
	}
	return func(w *warp, mask laneMask) {
		for lane := range mask.lanes {
			target, _ := to.resolve(w, lane)
			if target%(8*boxRowBytes) != 0 {
				w.trap(lane, Misaligned, "%s is not aligned to the swizzle's 1024 bytes", w.block.shared.describe(target))
			}
			m, col, row := box(w, lane)
			data, ranks := w.readBox(lane, m, col, row), laneMask(1)<<w.block.rank
			if receivers != noRegister {
				ranks = laneMask(w.values[receivers][lane])
			}
			address, _ := barrier.resolve(w, lane)
			for rank := range ranks.lanes {
				w.deliver(lane, w.peer(lane, rank), target, address, data)
			}
		}
	}
}

func (w *warp) readBox(lane int, m TensorMap, col, row int) []byte {
	if col < 0 || col%8 != 0 {
		w.trap(lane, Misaligned, "a box starts at column %d, which is not on 16 bytes of its row", col)
	}
	data, rowBytes := make([]byte, m.BoxRows*boxRowBytes), min(boxRowBytes, 2*(m.Cols-col))
	for r := max(0, -row); r < min(m.BoxRows, m.Rows-row); r++ {
		source := m.Address + uint64((row+r)*m.Stride+2*col)
		for offset, length := range pieces(source, rowBytes) {
			copy(data[r*boxRowBytes+offset:], w.readGlobal(oneLane(lane, source+uint64(offset), length), 16, 0))
		}
	}
	return data
}

// deliver writes a box, which stays in flight until someone has waited for the mbarrier.
func (w *warp) deliver(lane int, receiver *block, target, barrier uint64, data []byte) {
	m := w.mbarrierAt(lane, receiver, barrier)
	if receiver != w.block && !m.fenced {
		w.trap(lane, Race, "no fence.mbarrier_init has followed the making of the mbarrier at %s of block %d", receiver.shared.describe(barrier), receiver.rank)
	}
	for row := 0; row < len(data); row += boxRowBytes {
		var moved [boxRowBytes]byte
		at := target + uint64(row)
		for chunk := 0; chunk < boxRowBytes; chunk += 16 {
			copy(moved[swizzled(at+uint64(chunk))-at:], data[row+chunk:][:16])
		}
		_, cells := w.locateShared(lane, &receiver.shared, at, boxRowBytes)
		w.requireProxyFence(lane, &receiver.shared, at, cells)
		m.copying = append(m.copying, w.writeShared(lane, &receiver.shared, w.accessBy(lane)|inFlight, at, moved[:]))
	}
	m.bytes -= len(data)
	w.advance(m)
}

func decodeBulkPrefetch(d *decoder) execution {
	d.required("L2")
	if d.flag("tensor") {
		d.required("2d")
		box := d.boxOperand()
		return func(w *warp, mask laneMask) { box(w, mask.first()) }
	}
	from, size := d.address(globalSpace, 16), d.source(syntax.B32Type)
	return func(w *warp, mask laneMask) {
		for lane := range mask.lanes {
			at, _ := from.resolve(w, lane)
			if w.values[size][lane]%16 != 0 {
				w.trap(lane, Misaligned, "%d bytes are not a multiple of 16", w.values[size][lane])
			}
			memory, bytes := w.locateGlobal(oneLane(lane, at, 0), 16), int(w.values[size][lane])
			if !memory.holds(at, bytes) {
				w.trap(lane, OutOfBounds, "%s", memory.describeOverrun(at, bytes))
			}
		}
	}
}
