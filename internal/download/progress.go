package download

import (
	"sync"

	"lmx/internal/progress"
)

// Progress returns a runtime.CheckpointOptions.Progress that draws a bar for
// each file. Closing the display ends the bar of a download that failed.
func Progress(display *progress.Display) func(file string, done, total int64) {
	type bar struct {
		task *progress.Task
		done int64
	}
	var lock sync.Mutex
	bars := map[string]*bar{}
	return func(file string, done, total int64) {
		lock.Lock()
		defer lock.Unlock()
		b := bars[file]
		if b == nil {
			b = &bar{display.Start("Downloading "+file, total, progress.Bytes), done}
			b.task.Reuse(done)
			bars[file] = b
		}
		// A retry may start over; the bar waits for it to catch up.
		if done > b.done {
			b.task.Add(done - b.done)
			b.done = done
		}
		if done == total {
			b.task.Done()
		}
	}
}
