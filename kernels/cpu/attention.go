package cpu

import (
	"math"
	"unsafe"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// Attention goes a band of rows at a time: all their scores, then each row's softmax, then the
// product with the values. A row's softmax sees exactly its own keys and a masked key weighs
// exactly 0, so the bits do not depend on how a sequence is cut into bands or steps.

// A band is up to a tile's height of rows that read the same keys. A sequence has a row for each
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
		for first, rows := 0, s.queries*j.group; first < rows; first += d.TileRows {
			j.bands = append(j.bands, band{s, first, min(d.TileRows, rows-first)})
		}
	}
	return d.runAttention(c)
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
	vectors, scores := w.TileRows*vectorStride, w.TileRows*a.stride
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
	var totals [simd.MaxTileRows]float32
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

// score multiplies the queries by whole pages of keys, and meanwhile prefetches their values.
func (a *attentionTask) score() {
	w, op := a.w, a.op
	pagesInTile := w.Width() / pageSize
	t := &w.tile
	*t = simd.Tile{
		Rows: a.rows, Depth: op.HeadDim, X: &a.vectors[0], XStride: 4 * vectorStride, OutStride: 4 * a.stride,
		W: start(&op.Keys), RunLength: op.HeadDim / pagesInTile, WStride: 4 * pageSize, Second: 4 * w.Lanes,
	}
	t.Ahead = uintptr(t.W)
	if a.written == nil {
		t.Ahead = uintptr(start(&op.Values))
	}
	for page := 0; page < len(w.pages); page += pagesInTile {
		first := w.pages[page]
		w.runs = append(w.runs[:0], simd.Run{Offset: first, Ahead: first})
		if pagesInTile == 2 { // a vector for each page; the run is cut in two to prefetch both
			second := w.pages[min(page+1, len(w.pages)-1)]
			w.runs, t.Second = append(w.runs, simd.Run{Offset: first + t.RunLength*t.WStride, Ahead: second}), second-first
		}
		t.Runs, t.Out = &w.runs[0], &a.scores[page*pageSize]
		w.ScatteredProduct(t)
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

// mix multiplies the weights by the values, and meanwhile prefetches the next task's keys.
func (a *attentionTask) mix() {
	w, op := a.w, a.op
	w.runs = w.runs[:0]
	for i, page := range w.pages {
		w.runs = append(w.runs, simd.Run{Offset: page, Ahead: w.nextPages[min(i, len(w.nextPages)-1)]})
	}
	t := &w.tile
	*t = simd.Tile{
		Rows: a.rows, Depth: a.to - a.from, X: &a.scores[0], XStride: 4 * a.stride, OutStride: 4 * vectorStride,
		Runs: &w.runs[0], RunLength: pageSize, WStride: 4 * op.HeadDim, Second: 4 * w.Lanes,
	}
	for col := 0; col < op.HeadDim; col += w.Width() {
		t.W, t.Out = unsafe.Add(start(&op.Values), 4*col), &a.vectors[col]
		t.Ahead = uintptr(start(&op.Keys)) + uintptr(4*col*pageSize)
		w.ScatteredProduct(t)
	}
}
