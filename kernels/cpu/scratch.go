package cpu

import "lmx/kernels/cpu/internal/simd"

// scratch is a worker's private memory. It grows to the largest op's needs and then stays.
type scratch struct {
	tile simd.Tile                                // here because a tile on the stack would escape through the table of routines
	edge [simd.MaxTileRows][simd.MaxWidth]float32 // for a tile whose output is narrower than it

	floats []float32
	// staged says what floats holds that later tasks of the same op can use again.
	staged staging

	// The factors of a Product, as its tiles read them.
	packedA, packedB []float32

	totals           []float32
	widened          []float32
	pages, nextPages []int // byte offsets in the cache
	runs             []simd.Run
	sums             []float64
	bytes            []byte
	tokens           []int32
}

// A staging names a part of an op's input. Ops are numbered from 1.
type staging struct{ op, part int }

// grow returns count aligned floats from store, whose contents last until a larger count is asked for.
func grow(store *[]float32, count int) []float32 {
	if len(*store) < count {
		*store = view[float32](aligned(make([]byte, 4*(count+count/4)+simd.CacheLine), simd.CacheLine))
	}
	return (*store)[:count]
}

// stage reports whether the worker has yet to copy a part of an op's input, and notes that it will.
func (s *scratch) stage(op, part int) bool {
	before := s.staged
	s.staged = staging{op, part}
	return before != s.staged
}

// spreadStride is a stride for rows of n floats that is an odd number of cache lines. Rows a
// power of two apart would compete for one set of the cache.
func spreadStride(n int) int { return (ceilDiv(n, simd.CacheLine/4) | 1) * (simd.CacheLine / 4) }
