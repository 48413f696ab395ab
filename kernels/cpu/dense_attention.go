package cpu

import (
	"math"

	"lmx/kernels"
)

// denseRows is how many queries' scores are held at a time.
const denseRows = 2 * stripRows

// A denseJob has a task for each sequence and KV head. So one thread makes all of a key's
// gradient, in the order of the heads and queries that read it.
type denseJob struct {
	*kernels.DenseAttention
	gradient *kernels.DenseAttentionGradient // nil going forward
}

func (d *device) denseAttention(op *kernels.DenseAttention, gradient *kernels.DenseAttentionGradient) error {
	var c checker
	c.require(op.HeadDim > 0 && op.KVHeads > 0 && op.Heads > 0 && op.Heads%op.KVHeads == 0, "query heads in equal groups")
	likeQ, likeK := []*kernels.Tensor{&op.Q, &op.Out}, []*kernels.Tensor{&op.K, &op.V}
	if gradient != nil {
		likeQ, likeK = append(likeQ, &gradient.DQ, &gradient.DOut), append(likeK, &gradient.DK, &gradient.DV)
	}
	for i := range likeQ {
		c.floats("an operand shaped like Q", likeQ[i], op.Q.Rows, op.Heads*op.HeadDim)
		c.floats("an operand shaped like K", likeK[i], op.K.Rows, op.KVHeads*op.HeadDim)
	}
	c.floats("LogSums", &op.LogSums, op.Q.Rows, op.Heads)
	c.optional("Sinks", &op.Sinks, 1, op.Heads)
	if gradient != nil && gradient.SinkTerms.Present() {
		c.require(op.Sinks.Present(), "sinks, to have their gradient")
		c.floats("SinkTerms", &gradient.SinkTerms, op.Q.Rows, op.Heads)
	}
	c.tensor("Spans", &op.Spans, kernels.I32, op.Spans.Rows, kernels.SpanColumns)
	pairs := 0
	for i := 0; i < op.Spans.Rows && c.err == nil; i++ {
		span := intRow(&op.Spans, i)
		queries, keys := int(span[kernels.SpanQueries]), int(span[kernels.SpanKeys])
		c.require(queries >= 0 && keys > 0 && (!op.Causal && op.Window == 0 || queries == keys), "a key for every query to read")
		c.index("a span's first query", int(span[kernels.SpanFirstQuery]), 0, op.Q.Rows-queries+1)
		c.index("a span's first key", int(span[kernels.SpanFirstKey]), 0, op.K.Rows-keys+1)
		pairs += queries * keys
	}
	if c.err == nil {
		d.pool.run(&denseJob{op, gradient}, op.Spans.Rows*op.KVHeads, pairs*op.Q.Cols*4/d.Lanes)
	}
	return c.err
}

// A denseBlock is some queries of one head, and the keys that any of them reads.
type denseBlock struct {
	*denseJob
	w                   *worker
	head, kvHead        int
	firstQuery, queries int // within the sequence
	firstRow, firstKey  int // the rows at which the sequence starts
	keys, from, to      int
}

func (j *denseJob) run(w *worker, task int) {
	span, group := intRow(&j.Spans, task%j.Spans.Rows), j.Heads/j.KVHeads
	b := denseBlock{
		denseJob: j, w: w, kvHead: task / j.Spans.Rows,
		firstRow: int(span[kernels.SpanFirstQuery]), firstKey: int(span[kernels.SpanFirstKey]), keys: int(span[kernels.SpanKeys]),
	}
	if b.to = b.keys; j.gradient != nil {
		dK, dV := b.ofKeys(&j.gradient.DK), b.ofKeys(&j.gradient.DV)
		for key := range b.keys {
			clear(dK.row(key))
			clear(dV.row(key))
		}
	}
	queries := int(span[kernels.SpanQueries])
	for b.head = b.kvHead * group; b.head < (b.kvHead+1)*group; b.head++ {
		for b.firstQuery = 0; b.firstQuery < queries; b.firstQuery += denseRows {
			b.queries = min(denseRows, queries-b.firstQuery)
			b.from, _ = j.Visible(b.firstQuery, b.keys)
			_, b.to = j.Visible(b.firstQuery+b.queries-1, b.keys)
			if j.gradient == nil {
				b.forward()
			} else {
				b.backward()
			}
		}
	}
}

func (b *denseBlock) ofQueries(t *kernels.Tensor) matrix {
	return matrixOf(t, false).part(b.firstRow+b.firstQuery, b.queries, b.head*b.HeadDim, b.HeadDim)
}

func (b *denseBlock) ofKeys(t *kernels.Tensor) matrix {
	return matrixOf(t, false).part(b.firstKey+b.from, b.to-b.from, b.kvHead*b.HeadDim, b.HeadDim)
}

// pairs returns two matrices with an element for each query and key, and a spare row.
func (b *denseBlock) pairs() (first, second matrix, spare []float32) {
	first = matrix{rows: b.queries, cols: b.to - b.from, stride: spreadStride(b.to - b.from)}
	size := first.rows * first.stride
	second, first.data = first, grow(&b.w.floats, 2*size+max(first.cols, b.HeadDim))
	second.data = first.data[size:]
	return first, second, first.data[2*size:]
}

// visible clears a query's row outside the keys that it reads, and returns the rest with its first key.
func (b *denseBlock) visible(m matrix, query int) (row []float32, firstKey int) {
	from, to := b.Visible(b.firstQuery+query, b.keys)
	row = m.row(query)
	clear(row[:from-b.from])
	clear(row[to-b.from:])
	return row[from-b.from : to-b.from], from
}

func (b *denseBlock) drop(x []float32, query, firstKey int, scale float32) {
	if b.Mask.Rate > 0 {
		b.w.drop(x, x, b.Mask, (b.firstRow+b.firstQuery+query)*b.Heads+b.head, firstKey, scale)
	} else if scale != 1 {
		b.w.Affine(x, x, 0, scale)
	}
}

func (b *denseBlock) logSum(query int) *float32 {
	return &floatRow(&b.LogSums, b.firstRow+b.firstQuery+query)[b.head]
}

func (b *denseBlock) forward() {
	w := b.w
	weights, _, _ := b.pairs()
	w.multiply(weights, b.ofQueries(&b.Q), b.ofKeys(&b.K).transpose(), nil, false)
	for query := range b.queries {
		row, firstKey := b.visible(weights, query)
		if w.Affine(row, row, 0, b.Scale); b.SoftCap != 0 {
			w.Activate[kernels.Tanh](row, row, nil, b.SoftCap)
		}
		top, total := w.exponentials(row, &b.Sinks, b.head)
		*b.logSum(query) = float32(float64(top) + math.Log(float64(total)))
		b.drop(row, query, firstKey, 1/total)
	}
	w.multiply(b.ofQueries(&b.Out), weights, b.ofKeys(&b.V), nil, false)
}

func (b *denseBlock) backward() {
	w, q, k, out, dOut := b.w, b.ofQueries(&b.Q), b.ofKeys(&b.K), b.ofQueries(&b.Out), b.ofQueries(&b.gradient.DOut)
	weights, dScores, spare := b.pairs()
	w.multiply(weights, q, k.transpose(), nil, false)
	w.multiply(dScores, dOut, b.ofKeys(&b.V).transpose(), nil, false)
	for query := range b.queries {
		row, firstKey := b.visible(weights, query)
		dRow, _ := b.visible(dScores, query)
		w.times(spare[:b.HeadDim], out.row(query), dOut.row(query))
		b.drop(dRow, query, firstKey, 1)
		expected := w.Sum(spare[:b.HeadDim])
		if terms := &b.gradient.SinkTerms; terms.Present() {
			weight := math.Exp(float64(floatRow(&b.Sinks, 0)[b.head] - *b.logSum(query)))
			floatRow(terms, b.firstRow+b.firstQuery+query)[b.head] = -expected * float32(weight)
		}
		w.Affine(dRow, dRow, expected, b.Scale)
		if w.Affine(row, row, 0, b.Scale); b.SoftCap != 0 {
			w.Training.Slope[kernels.Tanh](dRow, row, dRow, b.SoftCap)
			w.Activate[kernels.Tanh](row, row, nil, b.SoftCap)
		}
		w.ExpSum(row, row, *b.logSum(query), 1)
		w.times(dRow, dRow, row)
		b.drop(row, query, firstKey, 1)
	}
	w.multiply(b.ofKeys(&b.gradient.DV), weights.transpose(), dOut, nil, true)
	w.multiply(b.ofKeys(&b.gradient.DK), dScores.transpose(), q, nil, true)
	w.multiply(b.ofQueries(&b.gradient.DQ), dScores, k, nil, false)
}
