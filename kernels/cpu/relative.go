package cpu

import (
	"unsafe"

	"lmx/kernels/cpu/internal/simd"
)

// relativeStride is the stride of the rows that cover every distance in the op, with room for a
// tile to overrun the last.
func (a *attentionTask) relativeStride() int { return spreadStride(2*a.reach + 1 + simd.MaxWidth) }

// relativeFloats is the room that addRelative needs: one head's two tables, and a band of products.
func (a *attentionTask) relativeFloats() int {
	if !a.op.Relative.Keys.Present() {
		return 0
	}
	return (2*a.op.HeadDim + a.w.TileRows) * a.relativeStride()
}

// atStart is the list of runs for a tile whose w is in one piece.
var atStart simd.Run

// addRelative adds DeBERTa's two terms to the scores of one head's consecutive queries.
func (a *attentionTask) addRelative() {
	w, op, stride := a.w, a.op, a.relativeStride()
	size := op.HeadDim * stride
	keyTable, queryTable, products := a.spare[:size], a.spare[size:2*size], a.spare[2*size:]

	// The op's tables may be far wider than its sequences are long. Copy the middle, once a head.
	if w.stage(a.opNumber, a.firstHead) {
		first, count := op.Relative.Keys.Cols/2-a.reach, 2*a.reach+1
		for i := range op.HeadDim {
			row := a.firstHead*op.HeadDim + i
			copy(keyTable[i*stride:][:count], floatRow(&op.Relative.Keys, row)[first:])
			w.Affine(queryTable[i*stride:][:count], floatRow(&op.Relative.Queries, row)[first:], 0, op.Scale)
		}
	}

	// q·Keys[d] is one product over all the band's distances, of which each row takes a window.
	keys, last := a.to-a.from, a.rows-1
	lowest := a.reach + a.from - a.position(last)
	t := &w.tile
	*t = simd.Tile{
		Rows: a.rows, Depth: op.HeadDim, X: &a.vectors[0], XStride: 4 * vectorStride, OutStride: 4 * stride,
		Runs: &atStart, RunLength: op.HeadDim, WStride: 4 * stride, Second: 4 * w.Lanes,
		Ahead: uintptr(start(&op.Keys)) + uintptr(w.pages[0]),
	}
	for col := 0; col < keys+last; col += w.Width() {
		t.W, t.Out = unsafe.Pointer(&keyTable[lowest+col]), &products[col]
		w.ScatteredProduct(t)
	}
	for row := range a.rows {
		w.AddScaled(a.scores[row*a.stride:][:keys], products[row*stride+last-row:], 1)
	}

	// In k·Queries[d], both factors move with the key, so a page's lanes meet a window of the table.
	cache := elements[float32](&op.Keys, 0)
	for page, offset := range w.pages {
		pageKeys := cache[offset/4:][:op.HeadDim*pageSize]
		for row := range a.rows {
			scores := (*[pageSize]float32)(a.scores[row*a.stride+page*pageSize:])
			w.LaneProducts(scores, pageKeys, queryTable[lowest+last-row+page*pageSize:], stride)
		}
	}
}
