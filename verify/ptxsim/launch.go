package ptxsim

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"lmx/verify/ptxsim/internal/syntax"
)

// The limits of compute capability 8.0, and of 9.0 where that is higher.
const (
	maxShared       = 163 << 10
	maxHopperShared = 227 << 10
)

var (
	maxBlock = [3]int{1024, 1024, 64}
	maxGrid  = [3]int{1<<31 - 1, 65535, 65535}
)

// A Call is how a kernel is launched.
type Call struct {
	Grid, Block [3]int
	SharedBytes int         // dynamic
	Maps        []TensorMap // one for each parameter that is a tensor map
	Args        []uint64    // one for each of the others, which takes its low bits
	Overlaps    bool        // it may start before the launch ahead of it has finished
}

type launch struct {
	Call
	gpu    *GPU
	kernel *Kernel

	next atomic.Int64 // the first block that no worker has taken

	waited atomic.Bool     // some thread has executed griddepcontrol.wait
	fences map[int64]int32 // by block, if blocks communicate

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

// Launch runs a kernel to its end. If threads break a rule, the error is the [*Trap] of the lowest-numbered cluster
// of blocks that has one, and memory is left partly written.
func (g *GPU) Launch(k *Kernel, call Call) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := &launch{Call: call, gpu: g, kernel: k}
	if err := l.checkLimits(); err != nil {
		return fmt.Errorf("ptxsim: cannot launch %s: %w", k.name, err)
	}
	g.launches++
	if !call.Overlaps {
		g.chain++
	}
	workers := min(runtime.GOMAXPROCS(0), syntax.Volume(call.Grid)/k.clusterBlocks)
	if k.blocksCommunicate {
		workers, l.fences = 1, map[int64]int32{}
	}
	logs := make([]*accessLog, workers)
	for i := range logs {
		logs[i] = idleLogs.Get().(*accessLog)
	}
	defer func() {
		for _, log := range logs {
			idleLogs.Put(log)
		}
	}()
	var group sync.WaitGroup
	for i := 1; i < workers; i++ {
		group.Go(func() { l.work(logs[i]) })
	}
	l.work(logs[0])
	group.Wait()
	if l.trap == nil {
		l.trap = cmp.Or(l.findGlobalRace(logs), l.checkWaited())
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
		if n := l.Grid[axis]; n < 1 || n > maxGrid[axis] {
			return fmt.Errorf("the grid's %c is %d, and must be from 1 to %d", name, n, maxGrid[axis])
		}
		if n := l.Block[axis]; n < 1 || n > maxBlock[axis] {
			return fmt.Errorf("the block's %c is %d, and must be from 1 to %d", name, n, maxBlock[axis])
		}
	}
	for _, m := range l.Maps {
		if err := m.check(); err != nil {
			return err
		}
	}
	sharedLimit := maxShared
	if k.hopper {
		sharedLimit = maxHopperShared
	}
	switch {
	case l.Grid[0]%k.clusterBlocks != 0 || k.clusterBlocks > 1 && k.clusterBlocks*l.blockWarps() > copyEngine:
		return fmt.Errorf("a cluster of %d blocks must divide the grid's x, and have at most %d warps here", k.clusterBlocks, copyEngine)
	case len(l.Maps) != k.maps:
		return fmt.Errorf("it has %d tensor maps, and was given %d", k.maps, len(l.Maps))
	case syntax.Volume(l.Block) > k.maxThreads:
		return fmt.Errorf("the block has %d threads, and the limit is %d", syntax.Volume(l.Block), k.maxThreads)
	case k.requiredBlock != [3]int{} && l.Block != k.requiredBlock:
		return fmt.Errorf("the block is %v, and .reqntid asks for %v", l.Block, k.requiredBlock)
	case l.SharedBytes < 0 || l.SharedBytes > sharedLimit-k.staticShared:
		return fmt.Errorf("%d static and %d dynamic bytes of shared memory, and the limit is %d in all",
			k.staticShared, l.SharedBytes, sharedLimit)
	case len(l.Args) != k.parameters:
		return fmt.Errorf("it has %d parameters, and was given %d arguments", k.parameters, len(l.Args))
	}
	return nil
}

// work runs blocks in rising order until none is left. Every block below one that traps has been taken by then and
// runs to its end, so the trap reported does not depend on timing.
func (l *launch) work(log *accessLog) {
	c := l.kernel.idle.Get().(*cluster)
	*log = accessLog{log.reads[:0], log.writes[:0]}
	c.prepare(l, log)
	var trap *Trap
	var number int64
	for total, size := int64(syntax.Volume(l.Grid)), int64(len(c.blocks)); trap == nil; {
		if number = l.next.Add(size) - size; number >= total {
			break
		}
		if trap = c.run(number); trap != nil {
			l.next.Store(total)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if trap != nil && (l.trap == nil || number < l.trappedBlock) {
		l.trap, l.trappedBlock = trap, number
	}
	for _, b := range c.blocks {
		l.counts.add(b.counts)
		l.gpu.addProfile(l.kernel, b.traffic)
		b.log, b.launch = nil, nil
	}
	l.kernel.idle.Put(c)
}

func (l *launch) blockWarps() int {
	return (syntax.Volume(l.Block) + warpSize - 1) / warpSize
}

func coordinates(number int, size [3]int) [3]int {
	return [3]int{number % size[0], number / size[0] % size[1], number / (size[0] * size[1])}
}
