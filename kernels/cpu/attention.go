package cpu

import (
	"cmp"
	"math"
	"unsafe"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// Attention goes a band of rows at a time: all their scores, then each row's softmax, then the
// product with the values. A row's softmax sees exactly its own keys and a masked key weighs
// exactly 0, so the bits do not depend on how a sequence is cut into bands or steps.

// A band is one or more tiles of rows that read the same keys. A sequence has a row for each
// query and each head of a group, with heads varying fastest.
type band struct {
	sequence
	first, rows int
}

// An attentionJob has a task for each group of heads and each band.
type attentionJob struct {
	op       *kernels.Attention
	opNumber int
	group    int // heads that share a task
	bands    []band
	tasks    int

	maxKeys, reach int
	written        *kernels.Tensor // for AttentionScores, which has a band for each chosen query
}

func (d *device) attend(op *kernels.Attention) error {
	if op.Q.Rows == 0 || op.Sequences.Rows == 0 {
		return nil
	}
	var c checker
	j := d.newAttention(&c, op)
	c.floats("Out", &op.Out, op.Q.Rows, op.Q.Cols)
	c.floats("Values", &op.Values, op.Keys.Rows, op.Keys.Cols)
	c.optional("Sinks", &op.Sinks, 1, op.Heads)
	if c.err == nil && !op.Relative.Keys.Present() { // whose tables differ from head to head
		j.group = op.Heads / op.KVHeads
	}
	for i := 0; i < op.Sequences.Rows && c.err == nil; i++ {
		s := sequenceAt(op, i)
		for first, rows, height := 0, s.queries*j.group, d.bandRows(j, s); first < rows; first += height {
			j.bands = append(j.bands, band{s, first, min(height, rows-first)})
		}
	}
	return d.runAttention(c)
}

const (
	// cachedBytes of a head's keys and values stay in the second-level cache from one band to the next.
	cachedBytes = 512 << 10
	// Beyond that, a band is as tall as lets its scores stay there instead, and takes the values a chunk at a time.
	bandScoreBytes = 768 << 10
	maxBandTiles   = 8
	chunkPages     = 8
)

func (j *attentionJob) isLong(keys int) bool { return 8*keys*j.op.HeadDim > cachedBytes }

func (d *device) bandRows(j *attentionJob, s sequence) int {
	keys := min(s.keys, cmp.Or(j.op.Window, s.keys))
	if !j.isLong(keys) || j.op.Relative.Keys.Present() {
		return d.TileRows
	}
	const tasksEach = 4
	shared := s.queries * j.op.Heads / (tasksEach * len(d.pool.workers))
	return d.TileRows * max(1, min(maxBandTiles, min(bandScoreBytes/(4*keys), shared)/d.TileRows))
}

func (d *device) attentionScores(op *kernels.AttentionScores) error {
	chosen := op.Chosen.Rows
	if chosen == 0 {
		return nil
	}
	var c checker
	j := d.newAttention(&c, &op.Attention)
	j.written = &op.Scores
	c.chosen(j.op, &op.Chosen, &op.Scores, j.maxKeys)
	for i := 0; i < chosen && c.err == nil; i++ {
		entry := intRow(&op.Chosen, i)
		j.bands = append(j.bands, band{sequenceAt(j.op, int(entry[0])), int(entry[1]), 1})
	}
	return d.runAttention(c)
}

func (d *device) newAttention(c *checker, op *kernels.Attention) *attentionJob {
	j := &d.attention
	*j = attentionJob{op: op, opNumber: d.opNumber, group: 1, bands: j.bands[:0]}
	j.maxKeys, j.reach = c.attention(op)
	return j
}

func (d *device) runAttention(c checker) error {
	j := &d.attention
	if c.err == nil {
		groups, cost := j.op.Heads/j.group, 0
		for _, b := range j.bands {
			cost += (b.rows + 4) * b.keys
		}
		j.tasks = groups * len(j.bands)
		d.pool.run(j, j.tasks, groups*cost*2*j.op.HeadDim/d.Lanes)
	}
	j.op, j.written = nil, nil
	return c.err
}

// An attentionTask is one band of one group of heads.
type attentionTask struct {
	*attentionJob
	band
	w         *worker
	firstHead int

	// The keys that any row sees, from the start of a page. Column 0 of scores is key from.
	from, to int

	vectors []float32 // [rows, vectorStride]: the queries, and later the outputs
	scores  []float32 // [rows, stride]
	stride  int
	spare   []float32 // for relative positions
}

const vectorStride = kernels.MaxHeadDim + simd.CacheLine/4

func (j *attentionJob) task(w *worker, task int) attentionTask {
	a := attentionTask{attentionJob: j, band: j.bands[task%len(j.bands)], w: w, firstHead: task / len(j.bands) * j.group}
	a.from, _ = a.visible(0)
	a.from -= a.from % pageSize
	_, a.to = a.visible(a.rows - 1)
	return a
}

// appendPages appends the byte offset in the cache of each page of the task's KV head.
func (a *attentionTask) appendPages(offsets []int) []int {
	op := a.op
	pages, kvHead := elements[int32](&op.Pages, a.firstPage), a.firstHead/(op.Heads/op.KVHeads)
	for page := a.from / pageSize; page*pageSize < a.to; page++ {
		offsets = append(offsets, 4*(int(pages[page*op.Pages.Stride])*op.Keys.Stride+kvHead*op.HeadDim*pageSize))
	}
	return offsets
}

func (j *attentionJob) run(w *worker, task int) {
	op, a := j.op, j.task(w, task)
	a.stride = spreadStride(j.maxKeys + simd.MaxWidth)
	vectors, scores := max(a.rows, w.TileRows)*vectorStride, max(a.rows, w.TileRows)*a.stride
	memory := grow(&w.floats, vectors+scores+a.relativeFloats())
	a.vectors, a.scores, a.spare = memory[:vectors], memory[vectors:][:scores], memory[vectors+scores:]

	w.pages = a.appendPages(w.pages[:0])
	for row := range a.rows {
		w.Affine(a.vectors[row*vectorStride:][:op.HeadDim], a.headOf(&op.Q, row), 0, op.Scale)
	}
	a.score()
	if op.Relative.Keys.Present() {
		a.addRelative()
	}
	if j.written != nil {
		a.write(floatRow(j.written, task%len(j.bands))[a.firstHead*op.MaxKeys:][:op.MaxKeys])
		return
	}
	var totals [maxBandTiles * simd.MaxTileRows]float32
	for row := range a.rows {
		_, totals[row] = w.exponentials(a.finishScores(row), &op.Sinks, a.head(row))
	}
	next := j.task(w, min(task+1, j.tasks-1))
	w.nextPages = next.appendPages(w.nextPages[:0])
	a.mix()
	for row := range a.rows {
		w.Affine(a.headOf(&op.Out, row), a.vectors[row*vectorStride:], 0, 1/totals[row])
	}
}

func (a *attentionTask) query(row int) int { return (a.first + row) / a.group }

func (a *attentionTask) head(row int) int { return a.firstHead + (a.first+row)%a.group }

func (a *attentionTask) position(row int) int { return a.keys - a.queries + a.query(row) }

// headOf returns a row's part of Q or Out.
func (a *attentionTask) headOf(t *kernels.Tensor, row int) []float32 {
	return floatRow(t, a.firstRow+a.query(row))[a.head(row)*a.op.HeadDim:][:a.op.HeadDim]
}

// visible returns the keys that a row reads.
func (a *attentionTask) visible(row int) (from, to int) {
	return a.op.Visible(a.position(row), a.keys)
}

func start(t *kernels.Tensor) unsafe.Pointer { return unsafe.Pointer(&elements[float32](t, 0)[0]) }

// multiply runs the worker's tile on each of the band's, from one matrix of its rows to another.
func (a *attentionTask) multiply(out, x []float32, continues bool) {
	t := &a.w.tile
	for row := 0; row < a.rows; row += t.Rows {
		t.Rows, t.X, t.Out = min(a.w.TileRows, a.rows-row), &x[row*t.XStride/4], &out[row*t.OutStride/4]
		if continues {
			t.From, t.FromStride = t.Out, t.OutStride
		}
		a.w.ScatteredProduct(t)
	}
}

// pageAfter is the page that is so many after another, or else the last.
func pageAfter(pages []int, page, count int) int { return pages[min(page+count, len(pages)-1)] }

// score multiplies the queries by whole pages of keys. Meanwhile it prefetches their values, or if those would not stay, later keys.
func (a *attentionTask) score() {
	w, op := a.w, a.op
	pagesInTile := w.Width() / pageSize
	t := &w.tile
	*t = simd.Tile{
		Depth: op.HeadDim, XStride: 4 * vectorStride, OutStride: 4 * a.stride,
		W: start(&op.Keys), RunLength: op.HeadDim / pagesInTile, WStride: 4 * pageSize, Second: 4 * w.Lanes,
	}
	lead := 0
	if t.Ahead = uintptr(t.W); a.written != nil || a.isLong(a.to-a.from) {
		lead = 2 * pagesInTile
	} else {
		t.Ahead = uintptr(start(&op.Values))
	}
	for page := 0; page < len(w.pages); page += pagesInTile {
		first := w.pages[page]
		w.runs = append(w.runs[:0], simd.Run{Offset: first, Ahead: pageAfter(w.pages, page, lead)})
		if pagesInTile == 2 { // a vector for each page; the run is cut in two to prefetch both
			w.runs = append(w.runs, simd.Run{Offset: first + t.RunLength*t.WStride, Ahead: pageAfter(w.pages, page, lead+1)})
			t.Second = pageAfter(w.pages, page, 1) - first
		}
		t.Runs = &w.runs[0]
		a.multiply(a.scores[page*pageSize:], a.vectors, false)
	}
}

// finishScores biases, caps and returns the scores of the keys that a row reads. The others become 0, which is their weight.
func (a *attentionTask) finishScores(row int) []float32 {
	w, op := a.w, a.op
	from, to := a.visible(row)
	all := a.scores[row*a.stride:][:a.to-a.from]
	scores := all[from-a.from : to-a.from]
	if bias := &op.Relative.Bias; bias.Present() {
		w.AddScaled(scores, floatRow(bias, a.head(row))[bias.Cols/2+from-a.position(row):], 1)
	}
	if op.SoftCap != 0 {
		w.Activate[kernels.Tanh](scores, scores, nil, op.SoftCap)
	}
	clear(all[:from-a.from])
	clear(all[to-a.from:])
	return scores
}

// write gives the scores of a band of one row, with −Inf for the keys that it does not read.
func (a *attentionTask) write(scores []float32) {
	for key := range scores {
		scores[key] = float32(math.Inf(-1))
	}
	from, _ := a.visible(0)
	copy(scores[from:], a.finishScores(0))
}

// mix multiplies the weights by the values. Meanwhile it prefetches the next task's keys, or in a long sequence the next chunk of values.
func (a *attentionTask) mix() {
	w, op := a.w, a.op
	chunk, ahead, aheadPages, lead := len(w.pages), &op.Keys, w.nextPages, 0
	if a.isLong(a.to - a.from) {
		chunk, ahead, aheadPages, lead = chunkPages, &op.Values, w.pages, chunkPages
	}
	w.runs = w.runs[:0]
	for i, page := range w.pages {
		w.runs = append(w.runs, simd.Run{Offset: page, Ahead: pageAfter(aheadPages, i, lead)})
	}
	t := &w.tile
	*t = simd.Tile{XStride: 4 * a.stride, OutStride: 4 * vectorStride, RunLength: pageSize, WStride: 4 * op.HeadDim, Second: 4 * w.Lanes}
	for page := 0; page < len(w.pages); page += chunk {
		t.Runs, t.Depth = &w.runs[page], min(chunk*pageSize, a.to-a.from-page*pageSize)
		for col := 0; col < op.HeadDim; col += w.Width() {
			t.W, t.Ahead = unsafe.Add(start(&op.Values), 4*col), uintptr(start(ahead))+uintptr(4*col*pageSize)
			a.multiply(a.vectors[col:], a.scores[page*pageSize:], page > 0)
		}
	}
}
