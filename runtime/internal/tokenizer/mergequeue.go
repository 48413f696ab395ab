package tokenizer

import "slices"

// mergeQueue orders candidate merges by rank, then position.
//
// A short word's candidates sit in a binary heap. For a long word that would cost a cache miss at each of the heap's
// levels, so its candidates wait in one bucket for each rank, and the buckets are drained in turn. A merge almost
// always leads to merges of later rank; the few others go to the heap, which keeps the order exact.
type mergeQueue struct {
	heap    []uint64
	buckets [][]int32 // positions, by rank; empty for a short word
	rank    int32     // the bucket that is being drained
	current []int32   // what is left of it, sorted
}

func (q *mergeQueue) reset(symbols, ranks int) {
	q.buckets, q.rank = nil, -1
	if symbols > ranks/8 { // enough work to pay for visiting every bucket
		q.buckets = make([][]int32, ranks)
	}
}

func (q *mergeQueue) push(rank, at int32) {
	if q.buckets != nil && rank > q.rank {
		q.buckets[rank] = append(q.buckets[rank], at)
		return
	}
	key, i := pairKey(rank, at), len(q.heap)
	q.heap = append(q.heap, key)
	for ; i > 0 && q.heap[(i-1)/2] > key; i = (i - 1) / 2 {
		q.heap[i] = q.heap[(i-1)/2]
	}
	q.heap[i] = key
}

func (q *mergeQueue) pop() (rank, at int32, ok bool) {
	for len(q.heap) == 0 && len(q.current) == 0 {
		if q.rank++; int(q.rank) >= len(q.buckets) {
			return 0, 0, false
		}
		q.current, q.buckets[q.rank] = q.buckets[q.rank], nil
		slices.Sort(q.current)
	}
	if len(q.current) > 0 && (len(q.heap) == 0 || pairKey(q.rank, q.current[0]) < q.heap[0]) {
		at, q.current = q.current[0], q.current[1:]
		return q.rank, at, true
	}
	top, size := q.heap[0], len(q.heap)-1
	key, i := q.heap[size], 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && q.heap[child+1] < q.heap[child] {
			child++
		}
		if key <= q.heap[child] {
			break
		}
		q.heap[i], i = q.heap[child], child
	}
	q.heap[i] = key
	q.heap = q.heap[:size]
	return int32(top >> 32), int32(top), true
}
