package cpu

import (
	"unsafe"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// A Product's factors change at every step, so they are packed as it goes. A slab of B stays in
// the second-level cache, while a tile's rows of A stay in the first and meet each of its panels.
// Sums are cut at multiples of slabDepth and nowhere else, so the bits do not depend on the tasks.
const (
	slabDepth  = 384 // a multiple of every level's width
	slabPanels = 12
	stripRows  = 48 // of A at a time: whole tiles, and whole cache lines if A is transposed
)

// A matrix is a view of floats, or of a weight, that may be transposed.
type matrix struct {
	data       []float32
	weight     *weight
	firstCol   int // of the weight
	rows, cols int
	stride     int
	transposed bool // element (r, c) is data[c*stride + r]
}

func matrixOf(t *kernels.Tensor, transposed bool) matrix {
	m := matrix{data: elements[float32](t, 0), rows: t.Rows, cols: t.Cols, stride: t.Stride}
	if transposed {
		return m.transpose()
	}
	return m
}

func (m matrix) transpose() matrix {
	m.rows, m.cols, m.transposed = m.cols, m.rows, !m.transposed
	return m
}

// part returns a block. That of a weight has all its rows.
func (m matrix) part(row, rows, col, cols int) matrix {
	switch m.rows, m.cols = rows, cols; {
	case m.weight != nil:
		m.firstCol += col
	case m.transposed:
		m.data = m.data[col*m.stride+row:]
	default:
		m.data = m.data[row*m.stride+col:]
	}
	return m
}

func (m matrix) row(i int) []float32 { return m.data[i*m.stride:][:m.cols] }

// A multiplyJob has a task for each block of Out.
type multiplyJob struct {
	out, a, b            matrix
	bias                 []float32
	accumulate           bool
	rowBlocks, colBlocks int
}

func (d *device) multiply(op *kernels.Product) error {
	var c checker
	rows, cols, depth := op.Out.Rows, op.Out.Cols, op.Depth()
	factor := func(name string, t *kernels.Tensor, rows, cols int, transposed bool) {
		if transposed {
			rows, cols = cols, rows
		}
		c.floats(name, t, rows, cols)
	}
	c.floats("Out", &op.Out, rows, cols)
	c.optional("Bias", &op.Bias, 1, cols)
	factor("A", &op.A, rows, depth, op.TransposeA)
	j := &multiplyJob{accumulate: op.Accumulate}
	if op.B.Present() {
		factor("B", &op.B, depth, cols, op.TransposeB)
	} else {
		j.b = matrix{weight: c.weight(op.W), rows: depth, cols: cols}
		c.require(c.err != nil || j.b.weight.multiplies(), "a weight that is not for lookups or experts only")
		c.require(c.err != nil || j.b.weight.format == kernels.Format{}, "an exact weight")
		c.require(op.W.Rows == depth && op.W.Cols == cols && !op.TransposeB, "a weight that fits A and Out as it stands")
	}
	if c.err != nil || rows == 0 || cols == 0 {
		return c.err
	}
	if c.require(depth > 0, "something to sum"); c.err != nil {
		return c.err
	}
	j.out, j.a, j.bias = matrixOf(&op.Out, false), matrixOf(&op.A, op.TransposeA), optionalRow(&op.Bias, 0)
	if op.B.Present() {
		j.b = matrixOf(&op.B, op.TransposeB)
	}
	j.divide(d.Width(), len(d.pool.workers))
	d.pool.run(j, j.rowBlocks*j.colBlocks, rows*depth*ceilDiv(cols, d.Lanes))
	return nil
}

// divide chooses the blocks that leave the busiest thread the least to multiply and to pack.
func (j *multiplyJob) divide(width, threads int) {
	const packRows, packPanels = 32, 0.5 // packing costs about as much as this many more of each
	panels, tiles := ceilDiv(j.out.cols, width), ceilDiv(j.out.rows, simd.MaxTileRows)
	least, fewest := 0.0, ceilDiv(panels, slabPanels)
	for colBlocks := fewest; colBlocks <= min(panels, fewest+threads); colBlocks++ {
		for rowBlocks := 1; rowBlocks <= min(tiles, threads); rowBlocks++ {
			task := (float64(ceilDiv(panels, colBlocks)) + packPanels) * float64(ceilDiv(tiles, rowBlocks)*simd.MaxTileRows+packRows)
			if cost := task * float64(ceilDiv(colBlocks*rowBlocks, threads)); least == 0 || cost < least {
				least, j.rowBlocks, j.colBlocks = cost, rowBlocks, colBlocks
			}
		}
	}
}

// share returns one of several nearly equal parts of a length, which begin at multiples of unit.
func share(length, unit, part, parts int) (first, count int) {
	units := ceilDiv(length, unit)
	first = units * part / parts * unit
	return first, min(length, units*(part+1)/parts*unit) - first
}

func (j *multiplyJob) run(w *worker, task int) {
	row, rows := share(j.out.rows, simd.MaxTileRows, task/j.colBlocks, j.rowBlocks)
	col, cols := share(j.out.cols, w.Width(), task%j.colBlocks, j.colBlocks)
	bias := j.bias
	if bias != nil {
		bias = bias[col:]
	}
	w.multiply(j.out.part(row, rows, col, cols), j.a.part(row, rows, 0, j.a.cols), j.b.part(0, j.b.rows, col, cols), bias, j.accumulate)
}

// multiply sets out to a·b + bias, or adds that, on this thread alone. The bias may be nil.
func (w *worker) multiply(out, a, b matrix, bias []float32, accumulate bool) {
	width, product, t := w.Width(), w.PanelProduct[kernels.F32], &w.tile
	for col := 0; col < out.cols; col += slabPanels * width {
		cols := min(slabPanels*width, out.cols-col)
		for k := 0; k < a.cols; k += slabDepth {
			depth := min(slabDepth, a.cols-k)
			slab := w.packSlab(b.part(0, b.rows, col, cols), k, depth)
			*t = simd.Tile{Depth: depth, Accumulate: accumulate || k > 0}
			for first := 0; first < out.rows; first += stripRows {
				strip := w.packStrip(a.part(first, min(stripRows, out.rows-first), k, depth))
				t.XStride = 4 * strip.stride
				for row := 0; row < strip.rows; row += w.TileRows {
					t.Rows, t.X = min(w.TileRows, strip.rows-row), &strip.data[row*strip.stride]
					for left := 0; left < cols; left += width {
						t.W, t.Bias = unsafe.Pointer(&slab[left*depth]), nil
						if bias != nil && k == 0 {
							t.Bias = &bias[col+left]
						}
						t.Ahead, t.AheadStep = uintptr(t.W), 0
						if next := first + row + left/width + stripRows; !a.transposed && next < a.rows {
							// Each panel's tile fetches one row of the next strip.
							t.Ahead, t.AheadStep = uintptr(unsafe.Pointer(&a.data[next*a.stride+k])), simd.CacheLine/width
						}
						if at := out.data[(first+row)*out.stride+col+left:]; left+width <= cols {
							t.Out, t.OutStride = &at[0], 4*out.stride
							product(t)
						} else {
							w.edgeProduct(product, at, out.stride, cols-left)
						}
					}
				}
			}
		}
	}
}

// packStrip copies a few rows of A to where they are contiguous and do not compete for the cache.
func (w *worker) packStrip(a matrix) matrix {
	strip := matrix{rows: a.rows, cols: a.cols, stride: spreadStride(a.cols)}
	strip.data = grow(&w.packedA, a.rows*strip.stride)
	if a.transposed {
		w.turn(strip.data, strip.stride, a.transpose())
		return strip
	}
	for row := range a.rows {
		copy(strip.row(row), a.row(row))
	}
	return strip
}

// packSlab lays some rows of B out in panels. What pads the last is of no account.
func (w *worker) packSlab(b matrix, first, depth int) []float32 {
	width := w.Width()
	padded := roundUp(b.cols, width)
	slab := grow(&w.packedB, padded*depth)
	switch {
	case b.weight != nil:
		for row := 0; row < depth; row += width {
			w.turnIntoPanels(slab[row*width:], depth, w.panelOf(b, first+row, min(width, depth-row)))
		}
	case b.transposed:
		w.turnIntoPanels(slab, depth, b.part(first, depth, 0, b.cols).transpose())
	default:
		for row := range depth {
			w.Training.PackPanels(slab[row*width:], b.data[(first+row)*b.stride:][:padded], depth*width)
		}
	}
	return slab
}

// panelOf returns in f32 the transpose of some of a weight's rows, which begin one of its panels.
func (w *worker) panelOf(b matrix, first, count int) matrix {
	weight, before, cols := b.weight, 0, b.cols
	if weight.dtype == kernels.MXFP4 { // whole blocks are widened
		before = b.firstCol % kernels.BlockSize
		cols = roundUp(before+cols, kernels.BlockSize)
	}
	stored := weight.panels.data[first/weight.width*weight.panelBytes()+weight.bytes(b.firstCol-before):]
	panel := matrix{data: view[float32](stored), rows: b.cols, cols: count, stride: weight.width}
	if weight.dtype != kernels.F32 {
		widened := grow(&w.widened, cols*weight.width)
		w.Training.Widen[weight.dtype](widened, stored)
		panel.data = widened[before*weight.width:]
	}
	return panel
}

// turnIntoPanels makes each row of src a column of a slab.
func (w *worker) turnIntoPanels(slab []float32, depth int, src matrix) {
	for row, width := 0, w.Width(); row < src.rows; row += width {
		w.turn(slab[row*depth:], width, src.part(row, min(width, src.rows-row), 0, src.cols))
	}
}

// turn writes the transpose of src. At a ragged edge, its last blocks overlap those before.
func (w *worker) turn(dst []float32, stride int, src matrix) {
	const side = simd.TransposeSide
	if src.rows < side || src.cols < side {
		for row := range src.rows {
			for col, value := range src.row(row) {
				dst[col*stride+row] = value
			}
		}
		return
	}
	for next := 0; next < src.rows; next += side {
		row := min(next, src.rows-side)
		w.Training.Transpose(dst[row:], src.data[row*src.stride:], stride, src.stride, src.cols/side)
		if col := src.cols - side; col%side != 0 {
			w.Training.Transpose(dst[col*stride+row:], src.data[row*src.stride+col:], stride, src.stride, 1)
		}
	}
}
