package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"lmx/kernels/cpu/internal/simd"
)

// spinTime is how long a thread waits actively before it sleeps. It spans the gaps within a
// forward pass, which are shorter than waking a thread takes.
const spinTime = 100 * time.Microsecond

// A job is a number of tasks that may run in any order, on any workers.
type job interface {
	run(w *worker, task int)
}

// A pool runs one job at a time, on the caller's goroutine and its own.
//
// Each worker starts with a run of neighbouring tasks, so that it streams through memory, and
// then steals from the ends of the others'. The caller waits for tasks and never for workers:
// one that the system has not scheduled simply loses its share.
type pool struct {
	workers []*worker // the first is the caller
	job     job
	exited  sync.WaitGroup
	closed  atomic.Bool

	_       [2 * simd.CacheLine]byte
	started atomic.Int64 // jobs so far
	_       [2 * simd.CacheLine]byte
	pending atomic.Int64 // tasks not yet finished
	_       [2 * simd.CacheLine]byte
}

// A worker is one thread's share of the tasks and its private memory.
type worker struct {
	*simd.Level
	scratch

	_      [2 * simd.CacheLine]byte
	share  atomic.Uint64 // the next task, and above it the end
	asleep atomic.Bool
	alarm  chan struct{}
	_      [2 * simd.CacheLine]byte
}

func newPool(threads int, l *simd.Level) *pool {
	p := &pool{}
	for range threads {
		p.workers = append(p.workers, &worker{Level: l, alarm: make(chan struct{}, 1)})
	}
	for i := 1; i < threads; i++ {
		p.exited.Go(func() { p.serve(i) })
	}
	return p
}

func (p *pool) close() {
	p.closed.Store(true)
	p.announce(len(p.workers))
	p.exited.Wait()
}

// minShare is the least work, in vector operations, that pays for involving another thread.
const minShare = 4096

// run returns when every task is done. The job's cost is a rough count of vector operations.
func (p *pool) run(j job, tasks, cost int) {
	threads := min(len(p.workers), tasks, cost/minShare)
	caller := p.workers[0]
	if threads <= 1 {
		for task := range tasks {
			j.run(caller, task)
		}
		return
	}
	p.job = j
	p.pending.Store(int64(tasks))
	for i, w := range p.workers[:threads] {
		w.share.Store(uint64(tasks*(i+1)/threads)<<32 | uint64(tasks*i/threads))
	}
	p.announce(threads)
	p.work(0)
	caller.await(func() bool { return p.pending.Load() == 0 })
	p.job = nil
}

func (p *pool) announce(threads int) {
	p.started.Add(1)
	for _, w := range p.workers[1:threads] {
		w.wake()
	}
}

func (p *pool) serve(i int) {
	var seen int64
	for {
		p.workers[i].await(func() bool { return p.started.Load() != seen })
		seen = p.started.Load()
		if p.closed.Load() {
			return
		}
		if p.work(i) {
			p.workers[0].wake()
		}
	}
}

// work runs tasks until none is left to claim, and reports whether it finished the job.
// It reads p.job only while it holds a task, which keeps the job from ending.
func (p *pool) work(i int) bool {
	var done int64
	for offset := range p.workers {
		owner := p.workers[(i+offset)%len(p.workers)]
		for task, ok := owner.claim(offset > 0); ok; task, ok = owner.claim(offset > 0) {
			p.job.run(p.workers[i], task)
			done++
		}
	}
	return done > 0 && p.pending.Add(-done) == 0
}

func (w *worker) claim(fromEnd bool) (task int, ok bool) {
	for {
		share := w.share.Load()
		next, end := int(uint32(share)), int(share>>32)
		switch {
		case next == end:
			return 0, false
		case fromEnd && w.share.CompareAndSwap(share, share-1<<32):
			return end - 1, true
		case !fromEnd && w.share.CompareAndSwap(share, share+1):
			return next, true
		}
	}
}

// await spins, then sleeps, until ready. Whoever makes it so must then call wake.
func (w *worker) await(ready func() bool) {
	for start := time.Now(); time.Since(start) < spinTime; runtime.Gosched() {
		for range 512 {
			if ready() {
				return
			}
			simd.Relax()
		}
	}
	for !ready() {
		w.asleep.Store(true)
		if ready() && w.asleep.CompareAndSwap(true, false) {
			return
		}
		<-w.alarm
	}
}

func (w *worker) wake() {
	if w.asleep.Load() && w.asleep.CompareAndSwap(true, false) {
		w.alarm <- struct{}{}
	}
}
