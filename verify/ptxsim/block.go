package ptxsim

import "lmx/verify/ptxsim/internal/syntax"

// A block runs one thread block at a time, and keeps its storage for the next.
type block struct {
	kernel       *Kernel
	launch       *launch
	cluster      *cluster
	rank         int // in the cluster
	number       int64
	warps        []*warp
	storage      []*warp // every warp ever made; warps is a prefix
	shared       sharedMemory
	barriers     [16]barrier
	mbarriers    map[uint64]*mbarrier // by address
	budget       int64                // instructions left
	barriersDone int32
	fences       int32 // that reach other blocks
	tile         tile  // for the product being worked out

	log     *accessLog
	counts  Counts
	traffic []lineTraffic // by instruction; nil unless profiling
}

func (b *block) prepare(l *launch, log *accessLog) {
	b.launch, b.log, b.counts, b.traffic = l, log, Counts{}, nil
	if l.gpu.profile != nil {
		b.traffic = make([]lineTraffic, len(b.kernel.code))
	}
	warps := l.blockWarps()
	for len(b.storage) < warps {
		b.storage = append(b.storage, newWarp(b, len(b.storage)))
	}
	b.warps = b.storage[:warps]
	for _, w := range b.warps {
		w.id, w.present = b.rank*warps+w.index, firstLanes(min(warpSize, syntax.Volume(l.Block)-w.index*warpSize))
		w.fillSpecials(b.kernel.launchSpecials)
	}
	b.shared.resize(b.kernel, l.SharedBytes)
}

func (b *block) start(number int64) {
	b.number, b.barriersDone, b.fences = number, 0, 0
	b.budget = b.launch.gpu.limit
	b.shared.born = b.cluster.born
	b.barriers = [16]barrier{}
	clear(b.mbarriers)
	for _, w := range b.warps {
		w.reset()
	}
}

func (b *block) index() [3]int { return coordinates(int(b.number), b.launch.Grid) }

// tick returns a moment later than every access so far.
func (b *block) tick() moment {
	b.cluster.clock++
	return b.cluster.clock
}
