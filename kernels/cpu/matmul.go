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
	minBlockRows = 96
	// streamAhead is how far ahead a lone tile prefetches its weights, in bytes.
	streamAhead = 8 << 10
	// busyRows is the least height at which a tile has enough sums to hide their latency.
	busyRows = 4
	// maxWidenedCols keeps a panel that is widened to f32 within the second-level cache.
	maxWidenedCols = 4096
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
	*j = productJob{opNumber: opNumber, out: out, x: x, accumulate: accumulate, blocks: j.blocks[:0]}
}

// add cuts some rows into blocks of nearly equal size.
func (j *productJob) add(w *weight, bias []float32, firstRow, rows, tileRows int) {
	if rows == 0 {
		return
	}
	blockRows := roundUp(ceilDiv(rows, ceilDiv(rows, max(minBlockRows, blockBytes/(4*w.cols)))), tileRows)
	for done := 0; done < rows; done += blockRows {
		j.blocks = append(j.blocks, productBlock{w, bias, firstRow + done, min(blockRows, rows-done)})
	}
	j.panels = ceilDiv(w.rows, w.width)
	// Reading a weight from memory takes about as long as multiplying it by four rows.
	j.cost += (rows + 4) * j.panels * 2 * w.cols
}

func (j *productJob) finish(p *pool) {
	p.run(j, len(j.blocks)*j.panels, j.cost)
	clear(j.blocks)
	j.begin(0, nil, nil, false)
}

func (j *productJob) run(w *worker, task int) {
	block, panel := &j.blocks[task/j.panels], task%j.panels
	weight, rows, firstCol := block.weight, block.rows, panel*block.weight.width
	cols := min(weight.width, weight.rows-firstCol)
	x, xStride := j.input(w, block.firstRow, rows)
	out := elements[float32](j.out, block.firstRow)[firstCol:]

	t := &w.tile
	*t = simd.Tile{
		Depth: weight.cols, XStride: 4 * xStride, W: unsafe.Pointer(&weight.panels.data[panel*weight.panelBytes()]),
		OutStride: 4 * j.out.Stride, Accumulate: j.accumulate,
	}
	if weight.scales != nil {
		t.Scales = &weight.scales[firstCol]
	}
	if block.bias != nil {
		t.Bias = &block.bias[firstCol]
	}

	// The tiles share the fetching of the next panel, so that memory is busy while they compute.
	tiles := ceilDiv(rows, w.TileRows)
	t.Ahead, t.AheadStep = uintptr(t.W)+uintptr(weight.panelBytes()), ceilDiv(simd.CacheLine, tiles)
	if tiles == 1 {
		t.Ahead = uintptr(t.W) + streamAhead
	}
	// Converting any other type competes with the arithmetic, so the first tile does it for all.
	if weight.dtype != kernels.F32 && weight.dtype != kernels.BF16 && rows >= w.TileRows+busyRows && weight.cols <= maxWidenedCols {
		t.Widened = &grow(&w.widened, weight.cols*weight.width)[0]
	}
	product := w.PanelProduct[weight.dtype]
	for row := 0; row < rows; row += t.Rows {
		t.Rows, t.X = rows-row, &x[row*xStride]
		if t.Rows > w.TileRows {
			t.Rows = min(w.TileRows, t.Rows-busyRows)
		}
		if cols == weight.width {
			t.Out = &out[row*j.out.Stride]
			product(t)
		} else {
			w.narrowProduct(product, out[row*j.out.Stride:], j.out.Stride, cols)
		}
		t.Ahead += uintptr(weight.panelBytes() / tiles)
		if t.Widened != nil {
			product, t.AheadStep = w.PanelProduct[kernels.F32], ceilDiv(t.AheadStep*weight.panelBytes(), 4*weight.cols*weight.width)
			t.W, t.Widened = unsafe.Pointer(t.Widened), nil
		}
	}
}

// input returns a block of X, which it first copies if its rows are scattered, or would crowd the same cache sets.
func (j *productJob) input(w *worker, firstRow, rows int) (x []float32, stride int) {
	from := j.x
	if j.sources == nil && (rows <= 4 || from.Stride%512 != 0) {
		return elements[float32](from, firstRow), from.Stride
	}
	stride = spreadStride(from.Cols)
	x = grow(&w.floats, rows*stride)
	if w.stage(j.opNumber, firstRow) {
		for row := range rows {
			source := firstRow + row
			if j.sources != nil {
				source = indexAt(j.sources, source)
			}
			copy(x[row*stride:], floatRow(from, source))
		}
	}
	return x, stride
}

// narrowProduct runs the worker's tile for the last panel, of which only some columns exist.
func (w *worker) narrowProduct(product func(*simd.Tile), out []float32, stride, cols int) {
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
