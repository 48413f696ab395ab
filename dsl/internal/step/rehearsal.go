package step

import (
	"time"

	"lmx/internal/progress"
	"lmx/runtime"
)

// Spending is what the steps of a rehearsal would have cost.
type Spending struct {
	Missing, Total         int // of the items that they keep in the cache
	Unit                   progress.Unit
	Requests               int // to hosted models
	Tokens                 int64
	Time                   time.Duration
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
		spent.Tokens, spent.Time = stats.TokensComputed-s.counted.TokensComputed, stats.Rehearsed.Time-s.counted.Rehearsed.Time
		if s.counted = stats; spent.Tokens > 0 {
			spent.MemoryBytes = stats.Rehearsed.PeakBytes
		}
	}
	return spent
}

// standIn turns the device into one that computes nothing, when a rehearsal first needs a model.
func (s *Session) standIn(device *runtime.Device) error {
	if s.spending == nil || s.standingIn {
		return nil
	}
	s.standingIn = true
	return device.Rehearse()
}
