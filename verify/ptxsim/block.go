package ptxsim

import "slices"

// A block runs one thread block at a time, and keeps its storage for the next.
type block struct {
	kernel       *Kernel
	launch       *launch
	number       int64
	warps        []*warp
	storage      []*warp // every warp ever made; warps is a prefix
	shared       sharedMemory
	barriers     [16]barrier
	clock        moment // advances at every synchronisation, and is never reset
	budget       int64  // instructions left
	barriersDone int32

	log     accessLog
	counts  Counts
	traffic []lineTraffic // by instruction; nil unless profiling
}

func (b *block) prepare(l *launch) {
	b.launch, b.counts, b.traffic = l, Counts{}, nil
	if l.gpu.profile != nil {
		b.traffic = make([]lineTraffic, len(b.kernel.code))
	}
	warps := (volume(l.block) + warpSize - 1) / warpSize
	for len(b.storage) < warps {
		b.storage = append(b.storage, newWarp(b, len(b.storage)))
	}
	b.warps = b.storage[:warps]
	for _, w := range b.warps {
		w.present = firstLanes(min(warpSize, volume(l.block)-w.index*warpSize))
		w.fillSpecials(b.kernel.launchSpecials)
	}
	b.shared.resize(b.kernel, l.dynamicShared)
}

// run gives each warp in turn the processor until it exits or has to wait.
func (b *block) run(number int64) (trap *Trap) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Trap:
			trap = cause
		default:
			panic(cause)
		}
	}()
	b.number, b.barriersDone = number, 0
	b.budget = b.launch.gpu.limit
	b.shared.born = b.tick()
	b.barriers = [16]barrier{}
	for _, w := range b.warps {
		w.reset()
	}
	for progress := true; progress; {
		progress = false
		for _, w := range b.warps {
			if w.live != 0 && !w.waiting {
				w.run()
				progress = true
			}
		}
	}
	if i := slices.IndexFunc(b.warps, func(w *warp) bool { return w.waiting }); i >= 0 {
		b.warps[i].trapDeadlock()
	}
	b.counts.Blocks++
	b.counts.Instructions += b.launch.gpu.limit - b.budget
	return nil
}

func (b *block) index() [3]int { return coordinates(int(b.number), b.launch.grid) }

// tick returns a moment later than every access so far.
func (b *block) tick() moment {
	b.clock++
	return b.clock
}
