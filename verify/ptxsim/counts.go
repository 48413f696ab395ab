package ptxsim

import (
	"cmp"
	"slices"
)

// Counts totals the work of every launch that has succeeded on a GPU.
type Counts struct {
	Launches, Blocks                    int64
	Instructions                        int64 // one for each instruction that a warp issues
	MatrixInstructions                  int64
	GlobalBytesRead, GlobalBytesWritten int64
	SharedBytesRead, SharedBytesWritten int64
}

func (c *Counts) add(other Counts) {
	c.Launches += other.Launches
	c.Blocks += other.Blocks
	c.Instructions += other.Instructions
	c.MatrixInstructions += other.MatrixInstructions
	c.GlobalBytesRead += other.GlobalBytesRead
	c.GlobalBytesWritten += other.GlobalBytesWritten
	c.SharedBytesRead += other.SharedBytesRead
	c.SharedBytesWritten += other.SharedBytesWritten
}

// Counts returns the totals so far.
func (g *GPU) Counts() Counts {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.counts
}

// Traffic describes how well the requests of one instruction use a memory. A request is one execution by one warp.
// Its transactions are 32-byte sectors in global memory and passes over the 32 banks in shared memory. Ideal is the
// fewest transactions that could have moved the same bytes, so any excess is poor coalescing or bank conflicts.
type Traffic struct {
	Requests, Transactions, Ideal int64
}

func (t *Traffic) add(other Traffic) {
	t.Requests += other.Requests
	t.Transactions += other.Transactions
	t.Ideal += other.Ideal
}

// A LineProfile is the memory traffic of one instruction.
type LineProfile struct {
	Kernel         string
	Line           int
	Instruction    string
	Global, Shared Traffic
}

type lineKey struct {
	kernel *Kernel
	pc     int
}

type lineTraffic struct{ global, shared Traffic }

// StartProfile discards any earlier profile and makes later launches record one, which slows them.
func (g *GPU) StartProfile() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.profile = map[lineKey]*LineProfile{}
}

// Profile returns the traffic since StartProfile, ordered by kernel and line.
func (g *GPU) Profile() []LineProfile {
	g.mu.Lock()
	defer g.mu.Unlock()
	var lines []LineProfile
	for _, line := range g.profile {
		lines = append(lines, *line)
	}
	slices.SortFunc(lines, func(a, b LineProfile) int {
		return cmp.Or(cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Instruction, b.Instruction))
	})
	return lines
}

func (g *GPU) addProfile(k *Kernel, traffic []lineTraffic) {
	for pc, t := range traffic {
		if t == (lineTraffic{}) {
			continue
		}
		line := g.profile[lineKey{k, pc}]
		if line == nil {
			line = &LineProfile{Kernel: k.name, Line: k.code[pc].line, Instruction: k.code[pc].text}
			g.profile[lineKey{k, pc}] = line
		}
		line.Global.add(t.global)
		line.Shared.add(t.shared)
	}
}

// distinctUnits lists, in order, the units of memory that the lanes' accesses touch.
func distinctUnits(addresses *vector, mask laneMask, bytes int, unit uint64) []uint64 {
	var units []uint64
	for lane := range mask.lanes {
		start := addresses[lane]
		for u := start / unit; u <= (start+uint64(bytes)-1)/unit; u++ {
			units = append(units, u)
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}

func (w *warp) profileGlobal(addresses *vector, mask laneMask, bytes int) {
	if mask == 0 {
		return
	}
	const sector = 32
	sectors := len(distinctUnits(addresses, mask, bytes, sector))
	useful := bytes * len(distinctUnits(addresses, mask, bytes, uint64(bytes)))
	w.block.traffic[w.pc].global.add(Traffic{1, int64(sectors), int64((useful + sector - 1) / sector)})
}

// profileShared serves a request 128 bytes at a time: all lanes at once for words, eight at a time for 16 bytes each.
func (w *warp) profileShared(addresses *vector, mask laneMask, bytes int) {
	if mask == 0 {
		return
	}
	const banks, word = 32, 4
	traffic := Traffic{Requests: 1}
	group := min(warpSize, banks*word/bytes)
	for first := 0; first < warpSize; first += group {
		var depth [banks]int64
		for _, u := range distinctUnits(addresses, mask&(firstLanes(group)<<first), bytes, word) {
			depth[u%banks]++
		}
		passes := slices.Max(depth[:])
		traffic.Transactions += passes
		traffic.Ideal += min(passes, 1)
	}
	w.block.traffic[w.pc].shared.add(traffic)
}
