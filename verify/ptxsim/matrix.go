package ptxsim

import (
	"encoding/binary"

	"lmx/verify/ptxsim/internal/syntax"
)

// A fragment is an 8×8 matrix of 16-bit elements spread over a warp: lane l holds, in one register, columns
// 2(l%4) and 2(l%4)+1 of row l/4. Larger operands are several fragments.

var matrixOpcodes = map[string]func(*decoder) execution{
	"ldmatrix": decodeLoadMatrix, "movmatrix": decodeMoveMatrix, "mma": decodeMatrixMultiply, "wgmma": decodeWarpgroup,
}

func (d *decoder) wholeWarp() {
	d.required("sync")
	d.required("aligned")
	d.in.participants = func(*warp, laneMask) laneMask { return allLanes }
}

func transposeFragment(fragment *vector) (transposed vector) {
	for lane := range transposed {
		from, shift := lane%4*8+lane/8, lane/4%2*16
		transposed[lane] = fragment[from]>>shift&0xffff | fragment[from+4]>>shift&0xffff<<16
	}
	return transposed
}

// decodeLoadMatrix loads fragment i from the eight rows whose addresses lanes 8i to 8i+7 give.
func decodeLoadMatrix(d *decoder) execution {
	d.wholeWarp()
	d.required("m8n8")
	d.required("b16")
	n, transpose := int(d.required("x1 x2 x4")[1]-'0'), d.flag("trans")
	fragments, rows := d.destinations(n, syntax.B32Type), d.address(spaces[d.optional("shared shared::cta")], 16)
	d.in.reads = nil // only the lanes that give a row need an address
	giving := firstLanes(8 * n)
	return func(w *warp, _ laneMask) {
		w.requireWritten(rows.base, giving)
		rows.profile(w, giving)
		var loaded [4]vector
		for lane := range 8 * n {
			at, shared := rows.resolve(w, lane)
			if !shared {
				w.trap(lane, OutOfBounds, "the generic address %#x is not in shared memory", at)
			}
			row := w.readShared(lane, w.accessBy(wholeWarp), at, 16)
			for pair := range 4 {
				loaded[lane/8][lane%8*4+pair] = uint64(binary.LittleEndian.Uint32(row[4*pair:]))
			}
		}
		for i, r := range fragments {
			if transpose {
				w.values[r] = transposeFragment(&loaded[i])
			} else {
				w.values[r] = loaded[i]
			}
		}
	}
}

func decodeMoveMatrix(d *decoder) execution {
	d.wholeWarp()
	d.required("m8n8")
	d.required("trans")
	d.required("b16")
	dst, src := d.destination(syntax.B32Type), d.source(syntax.B32Type)
	return func(w *warp, _ laneMask) { w.values[dst] = transposeFragment(&w.values[src]) }
}

// decodeMatrixMultiply decodes D = A·B + C for 16×k A and k×8 B. A's fragments run down and then across, B's hold
// its transpose, and a lane's four f32s of C and D are its two columns of rows l/4 and l/4+8.
func decodeMatrixMultiply(d *decoder) execution {
	d.wholeWarp()
	depth := map[string]int{"m16n8k8": 1, "m16n8k16": 2}[d.required("m16n8k8 m16n8k16")]
	if len(d.modifiers) != 6 || d.modifiers[0] != "row" || d.modifiers[2] != "f32" || d.modifiers[5] != "f32" {
		d.refuse("unsupported form: expected .row.col.f32, two input types and .f32")
	}
	input := d.dataType("f16 bf16")
	for _, modifier := range []string{"row", "col", "f32", input.Name, "f32"} {
		d.required(modifier)
	}
	out, left, right, addend := d.destinations(4, syntax.F32Type), d.sources(2*depth, syntax.B32Type), d.sources(depth, syntax.B32Type), d.sources(4, syntax.F32Type)
	core, factors := d.kernel.tensorCore(), factorTables[input.Format]()
	return func(w *warp, _ laneMask) {
		t := &w.block.tile
		for i, r := range left {
			for lane, pair := range &w.values[r] {
				row, k := &t.a[(i%2*8+lane/4)&15], i/2*8+lane%4*2
				row[k&15], row[(k+1)&15] = factors[uint16(pair)], factors[uint16(pair>>16)]
			}
		}
		for i, r := range right {
			for lane, pair := range &w.values[r] {
				k := i*8 + lane%4*2
				t.b[k&15].set(lane/4, factors[uint16(pair)])
				t.b[(k+1)&15].set(lane/4, factors[uint16(pair>>16)])
			}
		}
		core.multiply(t, 8*depth, w.fourVectors(out), w.fourVectors(addend))
		w.block.counts.MatrixInstructions++
	}
}

func (w *warp) fourVectors(r []register) [4]*vector {
	return [4]*vector{&w.values[r[0]], &w.values[r[1]], &w.values[r[2]], &w.values[r[3]]}
}
