package ptxsim

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// The limits of compute capability 8.0.
const (
	maxBlockThreads = 1024
	maxStaticShared = 48 << 10
	maxShared       = 163 << 10
)

var (
	maxBlock = [3]int{1024, 1024, 64}
	maxGrid  = [3]int{1<<31 - 1, 65535, 65535}
)

type launch struct {
	gpu           *GPU
	kernel        *Kernel
	grid, block   [3]int
	dynamicShared int
	args          []uint64

	next atomic.Int64 // the first block that no worker has taken

	mu           sync.Mutex
	counts       Counts
	trap         *Trap
	trappedBlock int64
}

// SetInstructionLimit sets how many instructions the warps of one block may issue before it traps as a runaway.
// The default is 2²⁷.
func (g *GPU) SetInstructionLimit(instructions int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit = instructions
}

// Launch runs a kernel to its end. Each parameter takes the low bits of one of args. If threads break a rule, the
// error is the [*Trap] of the lowest-numbered block that has one, and memory is left partly written.
func (g *GPU) Launch(k *Kernel, grid, block [3]int, dynamicSharedBytes int, args []uint64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := &launch{gpu: g, kernel: k, grid: grid, block: block, dynamicShared: dynamicSharedBytes, args: args}
	if err := l.checkLimits(); err != nil {
		return fmt.Errorf("ptxsim: cannot launch %s: %w", k.name, err)
	}
	workers := min(runtime.GOMAXPROCS(0), volume(grid))
	if k.blocksCommunicate {
		workers = 1
	}
	for len(g.logs) < workers {
		g.logs = append(g.logs, accessLog{})
	}
	var group sync.WaitGroup
	for i := 1; i < workers; i++ {
		group.Go(func() { l.work(&g.logs[i]) })
	}
	l.work(&g.logs[0])
	group.Wait()
	if l.trap == nil && !k.blocksCommunicate {
		l.trap = l.findGlobalRace(g.logs[:workers])
	}
	if l.trap != nil {
		return l.trap
	}
	g.counts.add(l.counts)
	g.counts.Launches++
	return nil
}

func (l *launch) checkLimits() error {
	k := l.kernel
	for axis, name := range "xyz" {
		if n := l.grid[axis]; n < 1 || n > maxGrid[axis] {
			return fmt.Errorf("the grid's %c is %d, and must be from 1 to %d", name, n, maxGrid[axis])
		}
		if n := l.block[axis]; n < 1 || n > maxBlock[axis] {
			return fmt.Errorf("the block's %c is %d, and must be from 1 to %d", name, n, maxBlock[axis])
		}
	}
	switch {
	case volume(l.block) > k.maxThreads:
		return fmt.Errorf("the block has %d threads, and the limit is %d", volume(l.block), k.maxThreads)
	case k.requiredBlock != [3]int{} && l.block != k.requiredBlock:
		return fmt.Errorf("the block is %v, and .reqntid asks for %v", l.block, k.requiredBlock)
	case l.dynamicShared < 0 || l.dynamicShared > maxShared-k.staticShared:
		return fmt.Errorf("%d static and %d dynamic bytes of shared memory, and the limit is %d in all",
			k.staticShared, l.dynamicShared, maxShared)
	case len(l.args) != k.parameters:
		return fmt.Errorf("it has %d parameters, and was given %d arguments", k.parameters, len(l.args))
	}
	return nil
}

// work runs blocks in rising order until none is left. Every block below one that traps has been taken by then and
// runs to its end, so the trap reported does not depend on timing.
func (l *launch) work(log *accessLog) {
	b := l.kernel.idle.Get().(*block)
	b.prepare(l)
	b.log = accessLog{log.reads[:0], log.writes[:0]}
	var trap *Trap
	var number int64
	for total := int64(volume(l.grid)); trap == nil; {
		if number = l.next.Add(1) - 1; number >= total {
			break
		}
		if trap = b.run(number); trap != nil {
			l.next.Store(total)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if trap != nil && (l.trap == nil || number < l.trappedBlock) {
		l.trap, l.trappedBlock = trap, number
	}
	l.counts.add(b.counts)
	l.gpu.addProfile(l.kernel, b.traffic)
	*log, b.log, b.launch = b.log, accessLog{}, nil
	l.kernel.idle.Put(b)
}

func volume(size [3]int) int { return size[0] * size[1] * size[2] }

func coordinates(number int, size [3]int) [3]int {
	return [3]int{number % size[0], number / size[0] % size[1], number / (size[0] * size[1])}
}
