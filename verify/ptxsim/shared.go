package ptxsim

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"

	"lmx/verify/ptxsim/internal/syntax"
)

// Shared variables lie apart, so that an overrun of one does not land in the next. Address 0 is in none.
const (
	sharedGap    = 1024
	dynamicStart = 128 << 10
)

type sharedVariable struct {
	name       string
	start, end uint64
	offset     int // in sharedMemory.data
}

// sharedAddress places a variable when it is first used. Every dynamic variable starts at the same address.
func (d *decoder) sharedAddress(s *syntax.Symbol, name string) uint64 {
	if s.Count == 0 {
		return dynamicStart
	}
	if address, ok := d.placed[s]; ok {
		return address
	}
	k := d.kernel
	var last sharedVariable
	if n := len(k.sharedVariables); n > 0 {
		last = k.sharedVariables[n-1]
	}
	// The address is aligned as declared and no better, since nothing better is promised.
	start := roundUp(int(last.end)+sharedGap, 2*s.Align) + s.Align
	k.staticShared = roundUp(k.staticShared, s.Align) + s.Count
	if k.staticShared > syntax.MaxStaticShared || start+s.Count+sharedGap > dynamicStart {
		d.refuse("%d bytes of static shared memory in %d variables, and the limit is %d bytes",
			k.staticShared, len(k.sharedVariables)+1, syntax.MaxStaticShared)
	}
	k.sharedVariables = append(k.sharedVariables, sharedVariable{name, uint64(start), uint64(start + s.Count), last.nextOffset()})
	d.placed[s] = uint64(start)
	return uint64(start)
}

func (v sharedVariable) nextOffset() int { return roundUp(v.offset+int(v.end-v.start), 16) }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// sharedMemory is a block's shared memory, with the history of each cell. A cell is as wide as the kernel's
// narrowest access, so that no access covers part of one.
type sharedMemory struct {
	variables []sharedVariable
	recent    sharedVariable
	data      []byte
	cells     []cell
	cellBits  uint
	born      moment // earlier writes were made by another block
}

type cell struct {
	write     access
	read      access // the latest
	otherRead access // an earlier one by another thread, of another warp if there is one
}

// same spares the checks for all but the first cell of a wide access, which mostly have one history.
func (c *cell) same(other cell) bool {
	return (c.write^other.write)|(c.read^other.read)|(c.otherRead^other.otherRead) == 0
}

func (s *sharedMemory) resize(k *Kernel, dynamic int) {
	var last sharedVariable
	if n := len(k.sharedVariables); n > 0 {
		last = k.sharedVariables[n-1]
	}
	last = sharedVariable{"dynamic shared memory", dynamicStart, dynamicStart + uint64(dynamic), last.nextOffset()}
	s.variables = append(append(s.variables[:0], k.sharedVariables...), last)
	s.recent = last
	s.cellBits = uint(bits.TrailingZeros(uint(k.smallestShared)))
	if size := last.nextOffset(); size > len(s.data) {
		s.data, s.cells = make([]byte, size), make([]cell, size>>s.cellBits)
	}
}

// locateShared checks bounds and alignment, and returns the bytes and their cells.
func (w *warp) locateShared(lane int, s *sharedMemory, address uint64, size int) ([]byte, []cell) {
	if address < s.recent.start || address >= s.recent.end || address+uint64(size) > s.recent.end {
		w.findSharedVariable(lane, s, address, size)
	}
	if address&uint64(size-1) != 0 {
		w.trap(lane, Misaligned, "%s is not aligned to %d bytes", s.describe(address), size)
	}
	offset := s.recent.offset + int(address-s.recent.start)
	return s.data[offset : offset+size], s.cells[offset>>s.cellBits : (offset+size)>>s.cellBits]
}

func (w *warp) findSharedVariable(lane int, s *sharedMemory, address uint64, size int) {
	i := slices.IndexFunc(s.variables, func(v sharedVariable) bool {
		return address >= v.start && address < v.end && address+uint64(size) <= v.end
	})
	if i < 0 {
		w.trap(lane, OutOfBounds, "%d bytes at %s", size, s.describe(address))
	}
	s.recent = s.variables[i]
}

func (s *sharedMemory) describe(address uint64) string {
	nearest := s.variables[0]
	for _, v := range s.variables {
		if address+sharedGap/2 >= v.start {
			nearest = v
		}
	}
	return fmt.Sprintf("offset %d of %s (%d bytes)", int64(address-nearest.start), nearest.name, nearest.end-nearest.start)
}

// readShared returns the bytes that a lane reads, as the access by.
func (w *warp) readShared(lane int, by access, address uint64, size int) []byte {
	data, cells := w.locateShared(lane, &w.block.shared, address, size)
	w.readCells(lane, by, address, cells)
	w.block.counts.SharedBytesRead += int64(size)
	return data
}

func (w *warp) readCells(lane int, by access, address uint64, cells []cell) {
	born := w.block.shared.born
	for i := 0; i < len(cells); {
		before := cells[i]
		if before.write.moment() < born {
			w.trap(lane, Uninitialised, "nothing has been written to %s", w.block.shared.describe(address))
		}
		if !w.allFollow(before.write) && !w.followsWithoutBarrier(by, before.write) {
			w.trapRace(lane, address, "reads", before.write, "wrote")
		}
		other := before.otherRead
		if before.read.thread() != by.thread() && (before.read.warp() != w.id || other.warp() == w.id || w.allFollow(other) || w.followsWithoutBarrier(by, other)) {
			other = before.read
		}
		for ; i < len(cells) && cells[i].same(before); i++ {
			cells[i].read, cells[i].otherRead = by, other
		}
	}
}

// writeShared stores value and returns its cells. Threads may store the same value to the same place in any order.
func (w *warp) writeShared(lane int, s *sharedMemory, by access, address uint64, value []byte) []cell {
	data, cells := w.locateShared(lane, s, address, len(value))
	for i := 0; i < len(cells); {
		before := cells[i]
		if !w.allFollow(before.write) && before.write.moment() >= s.born && !w.followsWithoutBarrier(by, before.write) &&
			(before.write&inFlight != by&inFlight || !bytes.Equal(data, value)) {
			w.trapRace(lane, address, "writes", before.write, "wrote")
		}
		for _, read := range [...]access{before.read, before.otherRead} {
			if !w.allFollow(read) && !w.followsWithoutBarrier(by, read) {
				w.trapRace(lane, address, "writes", read, "read")
			}
		}
		for ; i < len(cells) && cells[i].same(before); i++ {
			cells[i].write = by
		}
	}
	copy(data, value)
	w.block.counts.SharedBytesWritten += int64(len(value))
	return cells
}

func (w *warp) trapRace(lane int, address uint64, verb string, earlier access, earlierVerb string) {
	place := w.block.shared.describe(address)
	who := fmt.Sprintf("lane %d of warp %d", earlier.lane(), earlier.warp())
	if earlier.lane() == wholeWarp {
		who = fmt.Sprintf("warp %d", earlier.warp())
	} else if earlier.warp() == copyEngine {
		who = "a bulk copy"
	}
	switch {
	case earlier&inFlight != 0:
		w.trap(lane, Race, "%s %s before %s has waited for its cp.async to there", verb, place, who)
	case earlier.warp() == w.id:
		w.trap(lane, Race, "%s %s, which %s %s with no bar.warp.sync or barrier since", verb, place, who, earlierVerb)
	}
	w.trap(lane, Race, "%s %s, which %s %s with no barrier since", verb, place, who, earlierVerb)
}
