package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"lmx/internal/progress"
)

const (
	firstPoll, longestPoll = 250 * time.Millisecond, 15 * time.Second
	statusInterval         = time.Minute
	// longestOutage is how long the controller may fail to answer.
	longestOutage = 10 * time.Minute
	logBytes      = 1500
)

// An Array is some tasks that differ only in their number.
type Array struct {
	// Name tells these jobs from the user's others, and Title is for people.
	Name, Title string
	// Dir is absolute. A task has succeeded once it has written its ResultFile there.
	Dir   string
	Tasks int
	// Command runs a task, whose number is added as the last argument.
	Command []string
	// Options are sbatch's, and Retries is how often a task may be submitted again.
	Options []string
	Retries int
	// Prepare is called before each submission, and must create Dir.
	Prepare func() error
	Display *progress.Display
}

// ResultFile is where a task of an array in dir leaves its result.
func ResultFile(dir string, task int) string { return filepath.Join(dir, strconv.Itoa(task)+".json") }

func (a *Array) file(name string) string { return filepath.Join(a.Dir, name) }

func (a *Array) logFile(task int) string { return a.file(strconv.Itoa(task) + ".log") }

// Run returns each task's result. If it fails or ctx ends, it cancels the jobs that remain.
func (a *Array) Run(ctx context.Context) ([][]byte, error) {
	w := &watch{Array: a, results: make([][]byte, a.Tasks), tries: make([]int, a.Tasks), lastStatus: time.Now()}
	w.bar = a.Display.Start(a.Title, int64(a.Tasks), "shards")
	defer w.bar.Done()
	err := w.untilDone(ctx)
	if err != nil && slices.Max(w.tries) > 0 {
		if _, cancelErr := call(context.WithoutCancel(ctx), "scancel", a.mine()...); cancelErr != nil {
			a.Display.Printf("Warning: the jobs named %s may still be running: %v", a.Name, cancelErr)
		}
	}
	return w.results, err
}

type watch struct {
	*Array
	results    [][]byte
	tries      []int
	bar        *progress.Task
	lastStatus time.Time
}

func (w *watch) untilDone(ctx context.Context) error {
	var answered time.Time
	for pause := firstPoll; ; pause = min(pause*11/10, longestPoll) {
		live, err := w.live(ctx)
		if err == nil {
			answered = time.Now()
			if done, err := w.advance(ctx, live); done || err != nil {
				return err
			}
		} else if time.Since(answered) > longestOutage {
			return errors.Join(ctx.Err(), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// advance reads results after the queue, so that a task that ends in between is not taken for lost.
func (w *watch) advance(ctx context.Context, live map[int]string) (done bool, err error) {
	if len(live) > 0 && slices.Max(w.tries) == 0 {
		w.Display.Printf("%s: taking over the Slurm jobs named %s", w.Title, w.Name)
	}
	var wanted []int
	for task := range w.Tasks {
		if w.results[task] != nil {
			continue
		}
		result, err := os.ReadFile(ResultFile(w.Dir, task))
		switch {
		case err == nil:
			w.results[task] = result
			w.bar.Add(1)
		case live[task] != "":
			w.tries[task] = max(w.tries[task], 1)
		case w.tries[task] > w.Retries:
			return false, fmt.Errorf("shard %d failed %d times. Its log, %s, ends:\n%s", task, w.tries[task], w.logFile(task), w.logEnd(task))
		default:
			if w.tries[task]++; w.tries[task] > 1 {
				w.Display.Printf("%s: shard %d ended before it had finished, and is submitted again", w.Title, task)
			}
			wanted = append(wanted, task)
		}
	}
	if wanted != nil {
		id, err := w.submit(ctx, wanted)
		if err == nil {
			w.Display.Printf("%s: submitted Slurm job %s", w.Title, id)
		}
		return false, err
	}
	w.showStatus(live)
	return !slices.ContainsFunc(w.results, func(result []byte) bool { return result == nil }), nil
}

// showStatus passes on, now and then, the last thing that each running task said.
func (w *watch) showStatus(live map[int]string) {
	if time.Since(w.lastStatus) < statusInterval {
		return
	}
	w.lastStatus = time.Now()
	waiting := len(live)
	for task := range w.Tasks {
		if live[task] == "RUNNING" {
			log := w.logEnd(task)
			w.Display.Printf("  shard %d: %s", task, log[strings.LastIndex(log, "\n")+1:])
			waiting--
		}
	}
	if waiting > 0 {
		w.Display.Printf("  %s in the queue", progress.Unit("shards").Amount(float64(waiting)))
	}
}

func (w *watch) logEnd(task int) string {
	file, err := os.Open(w.logFile(task))
	if err != nil {
		return "(There is none. Do the compute nodes see this folder?)"
	}
	defer file.Close()
	end := make([]byte, logBytes)
	size, _ := file.Seek(0, io.SeekEnd)
	count, _ := file.ReadAt(end, max(0, size-logBytes))
	return strings.TrimSpace(string(end[:count]))
}
