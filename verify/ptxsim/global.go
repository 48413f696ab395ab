package ptxsim

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
)

// Blocks run side by side, so races in global memory cannot be judged as they happen. Each worker logs what its
// blocks touch, and the logs are compared when the launch ends.

// A span is the contiguous bytes that neighbouring lanes touch in one instruction.
type span struct {
	start       uint64
	block       int64
	barriers    int32 // how many the block had completed
	pc          int32
	thread      int16 // the first
	lanes, size int8
}

func (s *span) end() uint64 { return s.start + uint64(s.lanes)*uint64(s.size) }

// unordered reports whether nothing orders two spans. Lanes of one warp are not told apart.
func (s *span) unordered(other *span) bool {
	return s.block != other.block || s.thread/warpSize != other.thread/warpSize && s.barriers == other.barriers
}

func compareSpans(a, b span) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.barriers, b.barriers), cmp.Compare(a.pc, b.pc),
		cmp.Compare(a.thread, b.thread), cmp.Compare(a.end(), b.end()))
}

type accessLog struct {
	reads, writes []span
}

// record adds one access to a log.
func (w *warp) record(log *[]span, lane int, at uint64, size int) {
	b, thread := w.block, int16(w.index*warpSize+lane)
	if n := len(*log); n > 0 && lane > 0 {
		last := &(*log)[n-1]
		if last.end() == at && last.thread+int16(last.lanes) == thread && last.size == int8(size) &&
			last.pc == int32(w.pc) && last.block == b.number && last.barriers == b.barriersDone {
			last.lanes++
			return
		}
	}
	*log = append(*log, span{at, b.number, b.barriersDone, int32(w.pc), thread, 1, int8(size)})
}

func (w *warp) locateGlobal(lane int, at uint64, size, alignment int) (memory *allocation, offset int) {
	memory = w.block.launch.gpu.allocationNear(at)
	if !memory.holds(at, size) {
		w.trap(lane, OutOfBounds, "%s", memory.describeOverrun(at, size))
	}
	if at&uint64(alignment-1) != 0 {
		w.trap(lane, Misaligned, "offset %d of a global allocation is not aligned to %d bytes", at-memory.base, alignment)
	}
	return memory, int(at - memory.base)
}

func (w *warp) readGlobal(lane int, at uint64, size, alignment int) []byte {
	memory, offset := w.locateGlobal(lane, at, size, alignment)
	w.checkEarlyAccess(lane, memory, false)
	if unwritten := memory.firstUnwritten(offset, size); unwritten >= 0 {
		w.trap(lane, Uninitialised, "nothing has been written to byte %d of a global allocation of %d bytes",
			unwritten, len(memory.data))
	}
	w.record(&w.block.log.reads, lane, at, size)
	w.block.counts.GlobalBytesRead += int64(size)
	return memory.data[offset : offset+size]
}

func (w *warp) writeGlobal(lane int, at uint64, value []byte) {
	memory, offset := w.locateGlobal(lane, at, len(value), len(value))
	w.checkEarlyAccess(lane, memory, true)
	copy(memory.data[offset:], value)
	memory.markWritten(offset, len(value))
	w.record(&w.block.log.writes, lane, at, len(value))
	w.block.counts.GlobalBytesWritten += int64(len(value))
}

// findGlobalRace returns the race at the lowest address between a write and an access that nothing orders with it.
func (l *launch) findGlobalRace(logs []accessLog) *Trap {
	var writes []span
	for _, log := range logs {
		writes = append(writes, log.writes...)
	}
	if len(writes) == 0 {
		return nil
	}
	slices.SortFunc(writes, compareSpans)
	writes = slices.Compact(writes)
	reach := make([]uint64, len(writes)) // the furthest end among the writes so far
	for i := range writes {
		reach[i] = max(writes[i].end(), reach[max(i-1, 0)])
	}
	rival := func(s *span) *span {
		if s.end() <= writes[0].start || s.start >= reach[len(reach)-1] {
			return nil
		}
		after := sort.Search(len(writes), func(i int) bool { return writes[i].start >= s.end() })
		for i := after - 1; i >= 0 && reach[i] > s.start; i-- {
			if writes[i].end() > s.start && s.unordered(&writes[i]) {
				return &writes[i]
			}
		}
		return nil
	}

	for i := range writes {
		if other := rival(&writes[i]); other != nil {
			return l.globalRace(&writes[i], "writes", other)
		}
	}
	var first *span
	for _, log := range logs {
		for i := range log.reads {
			if read := &log.reads[i]; rival(read) != nil && (first == nil || compareSpans(*read, *first) < 0) {
				first = read
			}
		}
	}
	if first == nil {
		return nil
	}
	return l.globalRace(first, "reads", rival(first))
}

func (l *launch) globalRace(s *span, verb string, write *span) *Trap {
	at := max(s.start, write.start)
	threadOf := func(s *span) [3]int { return coordinates(int(s.thread)+int(at-s.start)/int(s.size), l.Block) }
	in := &l.kernel.code[s.pc]
	return &Trap{
		Kind: Race, Kernel: l.kernel.name, Line: in.line, Instruction: in.text,
		Block: coordinates(int(s.block), l.Grid), Thread: threadOf(s),
		Detail: fmt.Sprintf("%s byte %d of a global allocation, which thread %v of block %v writes on line %d with no barrier between",
			verb, at-l.gpu.allocationNear(at).base, threadOf(write), coordinates(int(write.block), l.Grid), l.kernel.code[write.pc].line),
	}
}
