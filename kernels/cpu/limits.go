package cpu

import (
	"slices"
	"time"

	"lmx/kernels/cpu/internal/host"
	"lmx/kernels/cpu/internal/simd"
)

// A taskFunc is a job that needs no state of its own.
type taskFunc func(w *worker, task int)

func (f taskFunc) run(w *worker, task int) { f(w, task) }

// MeasureLimits measures what bounds any model on this machine, at the level that Open would
// choose: f32 multiply-adds in registers, and reads from main memory. It takes about half a
// second and 512 MiB. Threads is as in Options. Without that memory, bytesPerSecond is 0.
func MeasureLimits(threads int) (flopsPerSecond, bytesPerSecond float64) {
	const (
		rounds = 1 << 17
		size   = 512 << 20
		chunk  = hugePage / 4 // floats
	)
	levels, err := chosenLevels()
	if err != nil { // which Open reports
		levels = simd.SupportedLevels()
	}
	d := newDevice(Options{Threads: min(threads, maxThreads)}, levels[0])
	defer d.Close()
	fastest := func(tasks int, f taskFunc) float64 {
		var seconds [10]float64
		for i := range seconds {
			began := time.Now()
			d.pool.run(f, tasks, tasks*minShare)
			seconds[i] = time.Since(began).Seconds()
		}
		return slices.Min(seconds[:])
	}

	tasks := 16 * len(d.pool.workers)
	flopsPerSecond = float64(tasks*rounds*simd.SpinChains*d.Lanes*2) / fastest(tasks, func(w *worker, _ int) { w.Spin(rounds) })

	b, err := d.allocate(1, size, true)
	if err != nil {
		return flopsPerSecond, 0
	}
	x := view[float32](b.data)
	tasks = len(x) / chunk
	// Until they are written, all the pages are one page of zeros.
	d.pool.run(taskFunc(func(_ *worker, task int) { clear(x[task*chunk:][:chunk]) }), tasks, len(x))
	return flopsPerSecond, size / fastest(tasks, func(w *worker, task int) { w.Touch(x[task*chunk:][:chunk]) })
}

// AvailableMemory is how many bytes the process can still take.
func AvailableMemory() (int64, error) { return host.AvailableMemory() }
