package ptxsim

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"lmx/verify/ptxsim/internal/syntax"
)

// Each warp of a warpgroup computes its own 16 rows of a wgmma. Until it has waited, the sums have no value and the
// operands count as being read.

type pendingProduct struct {
	sums   []register
	chunks []uint64 // the addresses of the operands' 16-byte pieces
	group  int
	issued moment
}

type productQueue struct {
	pending   []pendingProduct
	committed int
	fenced    bool
	touched   []bool // by register: another instruction has used these sums since the last fence
}

func (q *productQueue) reset(k *Kernel) {
	if q.touched == nil && len(k.sums) > 0 {
		q.touched = make([]bool, len(k.registers))
	}
	*q = productQueue{touched: q.touched}
}

func (w *warp) touchSums(sums []register) {
	for _, r := range sums {
		w.products.touched[r] = true
		for _, p := range w.products.pending {
			if slices.Contains(p.sums, r) {
				w.trap(w.active.first(), Race, "a wgmma could still be adding to %s", w.block.kernel.registers[r])
			}
		}
	}
}

func decodeWarpgroup(d *decoder) execution {
	d.needsHopper()
	d.wholeWarp()
	switch d.required("fence commit_group wait_group mma_async") {
	case "fence":
		return func(w *warp, _ laneMask) {
			w.products.fenced = true
			clear(w.products.touched)
		}
	case "commit_group":
		return func(w *warp, _ laneMask) { w.products.committed++ }
	case "wait_group":
		recent := int(uint16(d.immediate()))
		return func(w *warp, _ laneMask) { w.awaitProducts(recent) }
	}
	return decodeWarpgroupProduct(d)
}

// decodeWarpgroupProduct decodes D = A·Bᵀ + D for A of 64 × 16 and B of n × 16, both in shared memory. The sums lie as
// in mma's results, one after another along n.
func decodeWarpgroupProduct(d *decoder) execution {
	var n int
	if _, err := fmt.Sscanf(strings.Join(d.modifiers, "."), "m64n%dk16.f32", &n); err != nil || n < 8 || n > 256 || n%8 != 0 {
		d.refuse("unsupported form: expected .m64nNk16.f32, with N a multiple of 8 up to 256")
	}
	d.modifiers = d.modifiers[2:]
	input := d.dataType("f16 bf16")
	d.required(input.Name)
	var sums []register
	for _, o := range d.list(n / 2) {
		r := d.variable(o, syntax.F32Type)
		sums, d.kernel.sums[r] = append(sums, r), true
	}
	left, right, accumulate := d.source(syntax.B64Type), d.source(syntax.B64Type), d.condition()
	for _, plain := range []uint64{1, 1, 0, 0} {
		if d.immediate() != plain {
			d.refuse("unsupported form: a negated or transposed operand")
		}
	}
	factors := factorTables[input.Format]()
	return func(w *warp, _ laneMask) {
		if !w.products.fenced || slices.ContainsFunc(sums, func(r register) bool { return w.products.touched[r] }) {
			w.trap(0, Race, "there has been no wgmma.fence since the sums were last the warp's own")
		}
		adds, chained := w.test(accumulate) != 0, w.products.addsTo(sums)
		for _, r := range sums {
			if !adds {
				w.values[r] = vector{}
			} else if !chained {
				w.requireWritten(r, allLanes)
			}
			w.written[r] = 0
		}
		p := pendingProduct{sums: sums, chunks: make([]uint64, 0, 2*(16+n)), group: w.products.committed, issued: w.block.tick()}
		t, a, b := &w.block.tile, w.describedMatrix(left), w.describedMatrix(right)
		for row := range t.a {
			for k, element := range w.readRow(&p, a, w.index%4*16+row) {
				t.a[row][k] = factors[element]
			}
		}
		for first := 0; first < n; first += 8 {
			for column := range 8 {
				for k, element := range w.readRow(&p, b, first+column) {
					t.b[k].set(column, factors[element])
				}
			}
			four := w.fourVectors(sums[first/2:])
			hopperCore.multiply(t, 16, four, four)
		}
		w.products.pending = append(w.products.pending, p)
		w.block.counts.MatrixInstructions++
	}
}

// addsTo reports whether an unfinished wgmma has the same sums, in which case the next may follow on from it.
func (q *productQueue) addsTo(sums []register) bool {
	return slices.ContainsFunc(q.pending, func(p pendingProduct) bool { return slices.Equal(p.sums, sums) })
}

type sharedMatrix struct{ start, groupBytes uint64 }

// describedMatrix decodes a descriptor: an address and the distance between groups of eight rows, both in units of 16
// bytes, and a swizzle.
func (w *warp) describedMatrix(descriptor register) sharedMatrix {
	const field, swizzle128 = 1<<14 - 1, 1
	bits := w.values[descriptor][0]
	if slices.ContainsFunc(w.values[descriptor][:], func(other uint64) bool { return other != bits }) {
		w.trap(0, Divergence, "the lanes' descriptors differ")
	}
	if bits>>62 != swizzle128 || bits>>49&7 != 0 {
		w.trap(0, Undefined, "the descriptor %#x: only the 128-byte swizzle with no base offset is modelled", bits)
	}
	// The field holds 18 bits of an address, and dynamic shared memory may lie across a multiple of that here.
	return sharedMatrix{dynamicStart + (bits&field<<4-dynamicStart)&(field<<4), bits >> 32 & field << 4}
}

func (w *warp) readRow(p *pendingProduct, m sharedMatrix, row int) (elements [16]uint16) {
	for half := range 2 {
		at := swizzled(m.start + uint64(row/8)*m.groupBytes + uint64(row%8*boxRowBytes+16*half))
		data, cells := w.locateShared(0, &w.block.shared, at, 16)
		w.readCells(0, w.accessBy(wholeWarp), at, cells)
		if cells[0].write.warp() != copyEngine || len(cells) > 1 {
			w.requireProxyFence(0, &w.block.shared, at, cells)
		}
		for k := range 8 {
			elements[8*half+k] = binary.LittleEndian.Uint16(data[2*k:])
		}
		p.chunks = append(p.chunks, at)
	}
	w.block.counts.SharedBytesRead += 32
	return elements
}

// awaitProducts completes every committed group but the most recent few.
func (w *warp) awaitProducts(recent int) {
	q := &w.products
	for len(q.pending) > 0 && q.pending[0].group < q.committed-recent {
		for _, at := range q.pending[0].chunks {
			_, cells := w.locateShared(0, &w.block.shared, at, 16)
			if cells[0].write.moment() >= q.pending[0].issued {
				w.trap(0, Race, "%s was written while a wgmma could still be reading it", w.block.shared.describe(at))
			}
			w.readCells(0, w.accessBy(wholeWarp), at, cells)
		}
		for _, r := range q.pending[0].sums {
			w.written[r] = allLanes
		}
		q.pending = q.pending[1:]
	}
	for _, p := range q.pending {
		for _, r := range p.sums {
			w.written[r] = 0
		}
	}
	q.fenced = q.fenced && len(q.pending) > 0
}
