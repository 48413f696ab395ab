package ptxsim

import (
	"fmt"
	"sync"
)

// Each allocation has a 16 GiB slot of the address space to itself, so an address names its allocation and a stray
// one lands in a gap. Slot 0 holds the null pointer and the generic window on shared memory. No slot is used twice.
const (
	slotBits      = 34
	slotStart     = 1<<32 + 256 // aligned to 256 bytes and to nothing larger
	maxAllocation = 1<<31 - 1
	sharedWindow  = 1 << 32
)

// A GPU is the global memory of one simulated device. Its methods may be called from any goroutine, and run one at a time.
type GPU struct {
	mu      sync.Mutex
	slots   []*allocation
	counts  Counts
	logs    []accessLog // kept between launches for their storage
	limit   int64
	chain   int64                    // counts the launches that overlapped nothing, from 1
	profile map[lineKey]*LineProfile // nil unless profiling
}

// New returns a device with nothing allocated.
func New() *GPU {
	return &GPU{slots: make([]*allocation, 1), limit: 1 << 27, chain: 1}
}

type allocation struct {
	base      uint64
	data      []byte
	written   []byte // 1 for each byte that has a value; a byte each, so that blocks can store side by side
	complete  bool   // every byte has a value
	lastChain int64  // the GPU's chain when a kernel last wrote here
}

// Alloc reserves uninitialised memory, aligned to 256 bytes.
func (g *GPU) Alloc(bytes int) (uint64, error) {
	if bytes <= 0 || bytes > maxAllocation {
		return 0, fmt.Errorf("ptxsim: cannot allocate %d bytes: the size must be from 1 to %d", bytes, maxAllocation)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	base := uint64(len(g.slots))<<slotBits + slotStart
	g.slots = append(g.slots, &allocation{base: base, data: make([]byte, bytes), written: make([]byte, bytes)})
	return base, nil
}

// Free releases the allocation that starts at address.
func (g *GPU) Free(address uint64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if a := g.allocationNear(address); a == nil || a.base != address {
		return fmt.Errorf("ptxsim: cannot free %#x: no live allocation starts there", address)
	}
	g.slots[address>>slotBits] = nil
	return nil
}

// Zero clears a range of memory.
func (g *GPU) Zero(address uint64, bytes int) error {
	return g.withRange("zero", address, bytes, func(a *allocation, offset int) error {
		clear(a.data[offset : offset+bytes])
		a.markWritten(offset, bytes)
		a.complete = a.complete || bytes == len(a.data)
		return nil
	})
}

// Upload copies src to the device.
func (g *GPU) Upload(address uint64, src []byte) error {
	return g.withRange("upload", address, len(src), func(a *allocation, offset int) error {
		copy(a.data[offset:], src)
		a.markWritten(offset, len(src))
		a.complete = a.complete || len(src) == len(a.data)
		return nil
	})
}

// Download fills dst from the device. It fails if any of the bytes has never been written.
func (g *GPU) Download(dst []byte, address uint64) error {
	return g.withRange("download", address, len(dst), func(a *allocation, offset int) error {
		if at := a.firstUnwritten(offset, len(dst)); at >= 0 {
			return fmt.Errorf("ptxsim: download: byte %d of an allocation of %d bytes is uninitialised", at, len(a.data))
		}
		copy(dst, a.data[offset:])
		return nil
	})
}

func (g *GPU) withRange(verb string, address uint64, bytes int, use func(a *allocation, offset int) error) error {
	if bytes == 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.allocationNear(address)
	if !a.holds(address, bytes) {
		return fmt.Errorf("ptxsim: %s: %s", verb, a.describeOverrun(address, bytes))
	}
	return use(a, int(address-a.base))
}

// allocationNear returns the allocation in whose slot the address lies, or nil.
func (g *GPU) allocationNear(address uint64) *allocation {
	if slot := address >> slotBits; slot < uint64(len(g.slots)) {
		return g.slots[slot]
	}
	return nil
}

func (a *allocation) holds(address uint64, bytes int) bool {
	return a != nil && uint(bytes) <= uint(len(a.data)) && address-a.base <= uint64(len(a.data)-bytes)
}

func (a *allocation) describeOverrun(address uint64, bytes int) string {
	if a == nil {
		return fmt.Sprintf("global address %#x is in no live allocation", address)
	}
	return fmt.Sprintf("%d bytes at offset %d are outside a global allocation of %d bytes",
		bytes, int64(address-a.base), len(a.data))
}

func (a *allocation) markWritten(offset, bytes int) {
	if !a.complete {
		written := a.written[offset : offset+bytes]
		for i := range written {
			written[i] = 1
		}
	}
}

func (a *allocation) firstUnwritten(offset, bytes int) int {
	if !a.complete {
		for i, written := range a.written[offset : offset+bytes] {
			if written == 0 {
				return offset + i
			}
		}
	}
	return -1
}
