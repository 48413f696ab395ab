package cpu

import (
	"fmt"
	"unsafe"

	"lmx/kernels/cpu/internal/host"
	"lmx/kernels/cpu/internal/simd"
)

const (
	// slack follows every buffer, because tiles read whole vectors past a ragged edge.
	slack = 2 * 4 * simd.MaxWidth
	// heapLimit is the size from which a buffer is mapped. The garbage collector would let the
	// heap grow in proportion to it, and would touch pages that may never be needed.
	heapLimit = 64 << 10
	hugePage  = 2 << 20
	// slabSize is how much is mapped at a time for weights, so that small matrices share huge pages.
	slabSize = 64 << 20
	// maxBytes is beyond any machine, and keeps sizes from overflowing.
	maxBytes = 1 << 46
)

// A buffer is one allocation, zeroed and aligned to a cache line.
type buffer struct {
	data    []byte   // nil once freed
	mapping *mapping // nil on the Go heap
}

// A mapping is memory from the system, shared by one or more buffers.
type mapping struct {
	data  []byte
	users int
}

// An allocator owns a device's mappings.
type allocator struct {
	live   map[*buffer]struct{}
	slab   *mapping // where the next weight goes
	unused []byte   // the rest of slab
}

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }

func ceilDiv(n, d int) int { return (n + d - 1) / d }

func aligned(data []byte, alignment int) []byte {
	return data[-uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(alignment):]
}

func (a *allocator) allocate(rows, rowBytes int, forWeights bool) (*buffer, error) {
	if rows < 0 || rowBytes < 0 || rowBytes > 0 && rows > maxBytes/rowBytes {
		return nil, fmt.Errorf("cpu: cannot allocate %d rows of %d bytes", rows, rowBytes)
	}
	size := rows * rowBytes
	padded := roundUp(size+slack, simd.CacheLine)
	b := &buffer{}
	var err error
	switch {
	case size < heapLimit:
		b.data = aligned(make([]byte, padded+simd.CacheLine), simd.CacheLine)
	case forWeights:
		b.data, err = a.fromSlab(padded)
		b.mapping = a.slab
	default:
		b.data, err = host.Map(padded)
		b.mapping = &mapping{data: b.data}
		if err == nil && rows == 1 { // a pass's scratch, in which each row of a tile would take a page of its own
			host.PreferHugePages(b.data)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cpu: cannot allocate %d MiB: %w", size>>20, err)
	}
	if b.mapping != nil {
		b.mapping.users++
	}
	b.data = b.data[:size:padded]
	a.live[b] = struct{}{}
	return b, nil
}

func (a *allocator) fromSlab(size int) ([]byte, error) {
	if size > len(a.unused) {
		data, err := host.Map(roundUp(max(size, slabSize), hugePage) + hugePage)
		if err != nil {
			return nil, err
		}
		host.PreferHugePages(data)
		a.slab, a.unused = &mapping{data: data}, aligned(data, hugePage)
	}
	data := a.unused[:size]
	a.unused = a.unused[size:]
	return data, nil
}

func (a *allocator) free(b *buffer) error {
	if _, ok := a.live[b]; !ok {
		return nil
	}
	delete(a.live, b)
	m := b.mapping
	*b = buffer{}
	if m == nil {
		return nil
	}
	if m.users--; m.users > 0 {
		return nil
	}
	if m == a.slab {
		a.slab, a.unused = nil, nil
	}
	return host.Unmap(m.data)
}

func view[E float32 | int32](data []byte) []E {
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/4)
}
