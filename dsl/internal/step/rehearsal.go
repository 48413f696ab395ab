package step

import (
	"time"

	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/runtime"
)

// Spending is what the steps of a rehearsal would have cost.
type Spending struct {
	Missing, Total         int // of the items that they keep in the cache
	Unit                   progress.Unit
	Requests               int // to hosted models
	Tokens                 int64
	Time                   time.Duration // beyond what the rehearsal itself took
	Overhead               time.Duration // of the rehearsal, which the run would not take
	MemoryBytes, DiskBytes int64
}

// Rehearse makes models give made-up results, which never reach the disk, and other costly work fail as [Uncached].
func (s *Session) Rehearse() { s.spending = &Spending{} }

// Rehearsing reports whether Rehearse has been called.
func (s *Session) Rehearsing() bool { return s.spending != nil }

// TakeSpending returns what has been spent since it was last called.
func (s *Session) TakeSpending() Spending {
	spent := *s.spending
	*s.spending = Spending{}
	if s.store != nil {
		spent.DiskBytes, s.store.Rehearsed = s.store.Rehearsed, 0
	}
	if s.device != nil {
		stats := s.device.Stats()
		spent.Tokens, spent.Time = stats.TokensComputed-s.counted.TokensComputed, spent.Time+stats.Rehearsed.Time-s.counted.Rehearsed.Time
		spent.Overhead = stats.Rehearsed.Overhead - s.counted.Rehearsed.Overhead
		if s.counted = stats; spent.Tokens > 0 {
			spent.MemoryBytes = stats.Rehearsed.PeakBytes
		}
	}
	return spent
}

// WorkingDevice is OpenDevice for work that is about to run. In a rehearsal, the device then computes nothing.
func (s *Session) WorkingDevice() (*runtime.Device, error) {
	device, err := s.OpenDevice()
	if err != nil || !s.Rehearsing() || s.standingIn {
		return device, err
	}
	s.standingIn = true
	return device, device.Rehearse()
}

// StartTask shows a progress bar, unless the session is brief or only rehearses.
func (s *Session) StartTask(name string, total int64, unit progress.Unit) *progress.Task {
	if s.Brief || s.Rehearsing() {
		return nil
	}
	return s.Display.Start(name, total, unit)
}

// computeOneOfEach rehearses work by computing one item of each kind. Its record and its time count for the others.
func (s *Session) computeOneOfEach(work Work) func([]int, func(int, store.Record) error) error {
	return func(items []int, put func(int, store.Record) error) error {
		var firsts []int
		alike := map[any][]int{}
		for _, item := range items {
			kind := work.Kind(item)
			if alike[kind] = append(alike[kind], item); len(alike[kind]) == 1 {
				firsts = append(firsts, item)
			}
		}
		started := time.Now()
		err := work.Compute(firsts, func(first int, record store.Record) error {
			for _, item := range alike[work.Kind(first)] {
				if err := put(item, record); err != nil {
					return err
				}
			}
			return nil
		})
		rounds := func(items []int) int { return (len(items)-1)/s.Threads() + 1 }
		s.spending.Time += time.Since(started) / time.Duration(rounds(firsts)) * time.Duration(rounds(items)-rounds(firsts))
		return err
	}
}
