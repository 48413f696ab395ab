package cuda

import (
	"encoding/binary"
	"hash/maphash"

	"lmx/kernels/cuda/driver"
)

const (
	// Fewer launches than this are quicker made than looked up.
	shortestGraph = 16
	mostGraphs    = 64
	mostSightings = 4096
)

// A queue collects the launches of one Run. Steps of decoding differ in what their tables hold and
// not in their launches, so a list that comes a second time is recorded, and from then on replayed as one graph.
type queue struct {
	launches  []driver.Launch
	words     []uint64
	maps      []driver.TensorMap
	signature []byte // all that the launches say, so that equal signatures may share a graph

	noGraphs  bool // they failed the self-test
	seed      maphash.Seed
	sightings map[uint64]bool
	graphs    map[string]*graph
	clock     int
}

type graph struct {
	handle   driver.Graph
	lastUsed int
}

func newQueue() queue {
	return queue{seed: maphash.MakeSeed(), sightings: map[uint64]bool{}, graphs: map[string]*graph{}}
}

func (q *queue) reset() {
	q.launches, q.words, q.maps, q.signature = q.launches[:0], q.words[:0], q.maps[:0], q.signature[:0]
}

func (q *queue) add(kernelNumber int, l driver.Launch) {
	q.launches = append(q.launches, l)
	q.sign(kernelNumber, l.Grid[0], l.Grid[1], l.Grid[2])
	for _, m := range l.Maps {
		q.sign(int(m.Address), m.Rows, m.Cols, m.Stride)
	}
	for _, word := range l.Args {
		q.sign(int(word))
	}
}

func (q *queue) sign(values ...int) {
	for _, value := range values {
		q.signature = binary.LittleEndian.AppendUint64(q.signature, uint64(value))
	}
}

func (q *queue) flush(gpu driver.Driver) error {
	if q.noGraphs || len(q.launches) < shortestGraph {
		return gpu.Launch(q.launches)
	}
	q.clock++
	if g := q.graphs[string(q.signature)]; g != nil {
		g.lastUsed = q.clock
		return gpu.Replay(g.handle)
	}
	// Launch first, so that the card works while the host records.
	if err := gpu.Launch(q.launches); err != nil || q.firstSighting() {
		return err
	}
	handle, err := gpu.Record(q.launches)
	if err != nil {
		return err
	}
	q.graphs[string(q.signature)] = &graph{handle, q.clock}
	return q.trim(gpu)
}

func (q *queue) firstSighting() bool {
	if len(q.sightings) == mostSightings {
		clear(q.sightings)
	}
	hash := maphash.Bytes(q.seed, q.signature)
	seen := q.sightings[hash]
	q.sightings[hash] = true
	return !seen
}

// trim forgets the graph that has been idle longest, if there are too many.
func (q *queue) trim(gpu driver.Driver) error {
	if len(q.graphs) <= mostGraphs {
		return nil
	}
	var oldest string
	for signature, g := range q.graphs {
		if oldest == "" || g.lastUsed < q.graphs[oldest].lastUsed {
			oldest = signature
		}
	}
	defer delete(q.graphs, oldest)
	return gpu.Forget(q.graphs[oldest].handle)
}
