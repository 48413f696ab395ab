package cpu

import (
	"math/rand/v2"
	"testing"
	"time"

	"lmx/kernels/cpu/internal/simd"
)

func TestPoolRunsEachTaskOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, threads := range []int{1, 2, 3, 32} {
		p := newPool(threads, &simd.GoLevel)
		for round := range 2000 {
			runs, slow := make([]int, random.IntN(70)), random.IntN(3000)
			p.run(taskFunc(func(_ *worker, task int) {
				if task == slow { // long enough that the others go to sleep
					time.Sleep(2 * spinTime)
				}
				runs[task]++
			}), len(runs), random.IntN(40)*minShare)
			for task, count := range runs {
				if count != 1 {
					t.Fatalf("%d threads, round %d: task %d ran %d times", threads, round, task, count)
				}
			}
		}
		p.close()
	}
}

func TestIdleWorkersSleepAndWake(t *testing.T) {
	p := newPool(3, &simd.GoLevel)
	defer p.close()
	for deadline := time.Now().Add(20 * time.Second); !p.workers[1].asleep.Load() || !p.workers[2].asleep.Load(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the workers are still spinning")
		}
	}
	// The two tasks can finish only if they run at once.
	meet := make(chan struct{})
	p.run(taskFunc(func(*worker, int) {
		select {
		case meet <- struct{}{}:
		case <-meet:
		case <-time.After(20 * time.Second):
			t.Error("no worker woke")
		}
	}), 2, 2*minShare)
}
