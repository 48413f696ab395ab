package ptxsim

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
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
}

func decodeWarpgroup(d *decoder) execution {
	d.needsHopper()
	d.wholeWarp()
	switch d.required("fence commit_group wait_group mma_async") {
	case "fence":
		return func(w *warp, _ laneMask) { w.products.fenced = true }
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
	d.required(input.name)
	var sums []register
	for _, o := range d.list(n / 2) {
		sums = append(sums, d.variable(o, f32Type))
	}
	left, right, accumulate := d.source(b64Type), d.source(b64Type), d.condition()
	for _, plain := range []uint64{1, 1, 0, 0} {
		if d.immediate() != plain {
			d.refuse("unsupported form: a negated or transposed operand")
		}
	}
	return func(w *warp, _ laneMask) {
		if !w.products.fenced {
			w.trap(0, Race, "there has been no wgmma.fence since the sums were last the warp's own")
		}
		p := pendingProduct{sums: sums, group: w.products.committed, issued: w.block.tick()}
		a, b := w.readOperand(&p, left, w.index%4*16, 16, input.format), w.readOperand(&p, right, 0, n, input.format)
		adds := w.test(accumulate) != 0
		chained := len(w.products.pending) > 0 && slices.Equal(w.products.pending[len(w.products.pending)-1].sums, sums)
		for i, r := range sums {
			if adds && !chained {
				w.requireWritten(r, allLanes)
			}
			for lane := range warpSize {
				row, col, sum := &a[i/2%2*8+lane/4], &b[i/4*8+lane%4*2+i%2], 0.0
				if adds {
					sum = float64(toFloat32(w.values[r][lane]))
				}
				for k := range row {
					sum += row[k] * col[k]
				}
				w.values[r][lane] = fromFloat32(float32(sum))
			}
			w.written[r] = 0
		}
		w.products.pending = append(w.products.pending, p)
		w.block.counts.MatrixInstructions++
	}
}

// readOperand reads rows of the matrix that a descriptor gives: its address and the distance between groups of eight
// rows, both in units of 16 bytes, and its swizzle.
func (w *warp) readOperand(p *pendingProduct, descriptor register, first, count int, format *floatFormat) [][16]float64 {
	const field, swizzle128 = 1<<14 - 1, 1
	bits := w.values[descriptor][0]
	if slices.ContainsFunc(w.values[descriptor][:], func(other uint64) bool { return other != bits }) {
		w.trap(0, Divergence, "the lanes' descriptors differ")
	}
	if bits>>62 != swizzle128 || bits>>49&7 != 0 {
		w.trap(0, Undefined, "the descriptor %#x: only the 128-byte swizzle with no base offset is modelled", bits)
	}
	// The field holds 18 bits of an address, and dynamic shared memory may lie across a multiple of that here.
	start, groupBytes := dynamicStart+(bits&field<<4-dynamicStart)&(field<<4), bits>>32&field<<4
	rows := make([][16]float64, count)
	for i := range rows {
		row := uint64(first + i)
		for half := range 2 {
			at := swizzled(start + row/8*groupBytes + row%8*boxRowBytes + uint64(16*half))
			data := w.readShared(0, w.accessBy(wholeWarp), at, 16)
			for k := range 8 {
				rows[i][8*half+k] = format.value(uint64(binary.LittleEndian.Uint16(data[2*k:])))
			}
			p.chunks = append(p.chunks, at)
		}
	}
	return rows
}

// awaitProducts completes every committed group but the most recent few.
func (w *warp) awaitProducts(recent int) {
	q := &w.products
	for len(q.pending) > 0 && q.pending[0].group < q.committed-recent {
		for _, at := range q.pending[0].chunks {
			if _, cells := w.locateShared(0, &w.block.shared, at, 16); cells[0].write.moment() >= q.pending[0].issued {
				w.trap(0, Race, "%s was written while a wgmma could still be reading it", w.block.shared.describe(at))
			}
			w.readShared(0, w.accessBy(wholeWarp), at, 16)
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
