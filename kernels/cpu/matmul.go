package cpu

import (
	"unsafe"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

const (
	// blockBytes is how much of X a block of rows aims to hold: it stays in the second-level
	// cache while the panels stream past.
	blockBytes = 384 << 10
	// minBlockRows keeps the weights from being read too often where rows are long.
	minBlockRows = 48
	// streamAhead is how far ahead a lone tile prefetches its weights, in bytes.
	streamAhead = 8 << 10
	// busyRows is the least height at which a tile has enough sums to hide their latency.
	busyRows = 4
	// maxSliceDepth keeps a panel, the next one and a block of rows in the second-level cache together.
	maxSliceDepth = 2048
)

// A productJob has a task for each block of rows and each panel, with panels varying fastest.
type productJob struct {
	opNumber   int
	out, x     *kernels.Tensor
	sources    *kernels.Tensor // if not nil, the row of x for each row of out
	accumulate bool
	blocks     []productBlock // their weights have one shape
	panels     int
	cost       int

	// A deep product of many rows goes a slice of the depth at a time. The sums wait in between, [rows, panels × width].
	first, depth int
	sums         []float32

	// The rows of x as a weight's Rounding leaves them, in the order of out's.
	rounded       []float32
	roundedStride int
}

// A productBlock is some rows, and what they are multiplied by.
type productBlock struct {
	weight         *weight
	bias           []float32
	firstRow, rows int
}

func (d *device) matMul(op *kernels.MatMul) error {
	var c checker
	rows, w := op.X.Rows, c.weight(op.W)
	c.floats("X", &op.X, rows, op.W.Cols)
	c.floats("Out", &op.Out, rows, op.W.Rows)
	c.optional("Bias", &op.Bias, 1, op.W.Rows)
	c.require(c.err != nil || w.multiplies(), "a weight that is not for lookups or experts only")
	if c.err != nil {
		return c.err
	}
	d.product.begin(d.opNumber, &op.Out, &op.X, op.Accumulate)
	d.product.add(w, optionalRow(&op.Bias, 0), 0, rows, d.TileRows)
	d.product.finish(d.pool)
	return nil
}

func (j *productJob) begin(opNumber int, out, x *kernels.Tensor, accumulate bool) {
	*j = productJob{opNumber: opNumber, out: out, x: x, accumulate: accumulate, blocks: j.blocks[:0], rounded: j.rounded, sums: j.sums}
}

// add cuts some rows into blocks of nearly equal size.
func (j *productJob) add(w *weight, bias []float32, firstRow, rows, tileRows int) {
	if rows == 0 {
		return
	}
	if j.depth == 0 {
		j.depth = w.depth
	}
	if w.rounding == nil && rows > tileRows {
		j.depth = min(w.depth, roundUp(ceilDiv(w.depth, ceilDiv(w.depth, maxSliceDepth)), kernels.BlockSize))
	}
	rowBytes := 4 * j.depth
	if r := w.rounding; r != nil {
		rowBytes, tileRows = w.depth/kernels.BlockSize*r.BlockBytes, r.TileRows
		j.roundedStride = spreadStride(rowBytes / 4)
	}
	blockRows := roundUp(ceilDiv(rows, ceilDiv(rows, max(minBlockRows, blockBytes/rowBytes))), tileRows)
	for done := 0; done < rows; done += blockRows {
		j.blocks = append(j.blocks, productBlock{w, bias, firstRow + done, min(blockRows, rows-done)})
	}
	j.panels = ceilDiv(w.rows, w.width)
	// Reading a weight from memory takes about as long as multiplying it by four rows.
	j.cost += (rows + 4) * j.panels * 2 * w.cols
}

func (j *productJob) finish(p *pool) {
	if len(j.blocks) > 0 {
		last := &j.blocks[len(j.blocks)-1]
		rows, whole := last.firstRow+last.rows, last.weight.depth
		if j.roundedStride > 0 {
			grow(&j.rounded, rows*j.roundedStride)
			p.run((*roundingJob)(j), rows, rows*j.x.Cols)
		}
		if j.depth < whole {
			grow(&j.sums, rows*j.sumsStride())
		}
		for ; j.first < whole; j.first += j.depth {
			j.depth = min(j.depth, whole-j.first)
			p.run(j, len(j.blocks)*j.panels, j.cost)
		}
	}
	clear(j.blocks)
	j.begin(0, nil, nil, false)
}

func (j *productJob) sumsStride() int { return spreadStride(j.panels * j.blocks[0].weight.width) }

// A roundingJob has a task for each row of a productJob.
type roundingJob productJob

func (j *roundingJob) run(w *worker, row int) {
	weight, x := j.blocks[0].weight, (*productJob)(j).source(row)
	if len(x) < weight.depth {
		x = padded(grow(&w.floats, weight.depth), x)
	}
	weight.rounding.Round(kernels.Bytes(j.rounded[row*j.roundedStride:][:j.roundedStride]), x)
}

// source is the row of x for a row of out.
func (j *productJob) source(row int) []float32 {
	if j.sources != nil {
		row = indexAt(j.sources, row)
	}
	return floatRow(j.x, row)
}

func padded(dst, x []float32) []float32 {
	clear(dst[copy(dst, x):])
	return dst
}

func (j *productJob) run(w *worker, task int) {
	block, panel := &j.blocks[task/j.panels], task%j.panels
	weight, rows, firstCol := block.weight, block.rows, panel*block.weight.width
	cols := min(weight.width, weight.rows-firstCol)
	x, xStride := j.input(w, block)
	out, outStride, sumsStride := elements[float32](j.out, block.firstRow)[firstCol:], j.out.Stride, j.sumsStride()
	var sums []float32
	if j.depth < weight.depth {
		sums = j.sums[block.firstRow*sumsStride+firstCol:]
	}

	t := &w.tile
	*t = simd.Tile{
		Depth: j.depth, XStride: 4 * xStride, FromStride: 4 * sumsStride,
		W: unsafe.Pointer(&weight.panels.data[panel*weight.panelBytes()+weight.bytes(j.first)]),
	}
	if j.first+j.depth < weight.depth {
		out, outStride, cols = sums, sumsStride, weight.width
	} else {
		t.Accumulate = j.accumulate
		if weight.scales != nil {
			t.Scales = &weight.scales[firstCol]
		}
		if block.bias != nil {
			t.Bias = &block.bias[firstCol]
		}
	}
	t.OutStride = 4 * outStride

	product, tileRows := w.PanelProduct[weight.dtype], w.TileRows
	switch r := weight.rounding; {
	case r != nil:
		product, tileRows, t.Totals = r.Product[weight.dtype], r.TileRows, &grow(&w.totals, simd.MaxTileRows*simd.MaxWidth)[0]
	case weight.dtype != kernels.F32 && weight.dtype != kernels.BF16 && rows >= tileRows+busyRows:
		// Converting any other type competes with the arithmetic, so the first tile does it for all.
		t.Widened = &grow(&w.widened, j.depth*weight.width)[0]
	}

	// The tiles share the fetching of the next panel, so that memory is busy while they compute.
	tiles := ceilDiv(rows, tileRows)
	t.Ahead, t.AheadStep = uintptr(t.W)+uintptr(weight.panelBytes()), ceilDiv(simd.CacheLine, tiles)
	if tiles == 1 {
		t.Ahead = uintptr(t.W) + streamAhead
	}
	for row := 0; row < rows; row += t.Rows {
		t.Rows, t.X = rows-row, &x[row*xStride]
		if t.Rows > tileRows {
			t.Rows = min(tileRows, t.Rows-busyRows)
		}
		if j.first > 0 {
			t.From = &sums[row*sumsStride]
		}
		if cols == weight.width {
			t.Out = &out[row*outStride]
			product(t)
		} else {
			w.edgeProduct(product, out[row*outStride:], outStride, cols)
		}
		t.Ahead += uintptr(weight.bytes(j.depth) / tiles)
		if t.Widened != nil {
			product, t.AheadStep = w.PanelProduct[kernels.F32], ceilDiv(t.AheadStep*weight.panelBytes(), 4*weight.depth*weight.width)
			t.W, t.Widened = unsafe.Pointer(t.Widened), nil
		}
	}
}

// input returns a block's rows of X. It first copies them if they are scattered, need padding, or would crowd the same cache sets.
func (j *productJob) input(w *worker, block *productBlock) (x []float32, stride int) {
	from, depth := j.x, j.depth
	if j.roundedStride > 0 {
		return j.rounded[block.firstRow*j.roundedStride:], j.roundedStride
	}
	if j.sources == nil && from.Cols == block.weight.depth && (block.rows <= 4 || from.Stride%512 != 0) {
		return elements[float32](from, block.firstRow)[j.first:], from.Stride
	}
	stride = spreadStride(depth)
	x = grow(&w.floats, block.rows*stride)
	if w.stage(j.opNumber, block.firstRow*block.weight.depth+j.first) {
		for row := range block.rows {
			padded(x[row*stride:][:depth], j.source(block.firstRow + row)[j.first:])
		}
	}
	return x, stride
}

// edgeProduct runs the worker's tile for the last panel, of which only some columns exist.
func (w *worker) edgeProduct(product func(*simd.Tile), out []float32, stride, cols int) {
	t := &w.tile
	for row := range t.Rows {
		copy(w.edge[row][:], out[row*stride:][:cols])
	}
	t.Out, t.OutStride = &w.edge[0][0], 4*simd.MaxWidth
	product(t)
	for row := range t.Rows {
		copy(out[row*stride:][:cols], w.edge[row][:])
	}
}
