package hosted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lmx/internal/download"
)

const (
	// limitedAttempts is how often a rate limit may refuse a request while no other gets through. The pauses add up to two minutes.
	limitedAttempts = 10
	// grace is how long an interrupted run waits for the replies that it has already paid for.
	grace = 10 * time.Second
)

// A RequestError is the failure of one of the requests given to [Model.Send].
type RequestError struct {
	Index int
	Err   error
}

func (e *RequestError) Error() string { return e.Err.Error() }
func (e *RequestError) Unwrap() error { return e.Err }

// Send calls put with each request's reply, in any order but not concurrently. After a failure, or once ctx ends,
// it starts no more requests, but put still gets the replies to those that are under way.
func (m *Model) Send(ctx context.Context, requests []Request, put func(index int, reply Reply) error) error {
	underWay, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	go func() {
		select {
		case <-ctx.Done():
			m.warnf("waiting up to %v for the replies that are under way", grace)
			_ = sleep(underWay, grace)
			abandon()
		case <-underWay.Done():
		}
	}()

	group, starting := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(m.Concurrency, DefaultConcurrency))
	b := &batch{Model: m, starting: starting, underWay: underWay}
	var putting sync.Mutex
	for i := 0; i < len(requests) && starting.Err() == nil; i++ {
		group.Go(func() error {
			reply, err := b.ask(requests[i])
			if err != nil {
				return &RequestError{i, err}
			}
			putting.Lock()
			defer putting.Unlock()
			return put(i, reply)
		})
	}
	err := group.Wait()
	return cmp.Or(ctx.Err(), err)
}

// A batch is the requests of one call to Send.
type batch struct {
	*Model
	starting, underWay context.Context
	answered           atomic.Int64
}

// ask repeats a request until it has a reply, or there is no hope of one.
func (b *batch) ask(r Request) (Reply, error) {
	answered := b.answered.Load()
	for failures := 1; ; failures++ {
		if err := b.pacer.wait(b.starting); err != nil {
			return Reply{}, err
		}
		e := &exchange{Model: b.Model}
		reply, err := e.run(b.underWay, r)
		var wait time.Duration
		attempts := download.Attempts
		if e.response != nil {
			wait = requestedWait(e.response)
		}
		isLimited := e.response != nil && e.response.StatusCode == http.StatusTooManyRequests
		if now := b.answered.Load(); isLimited && now > answered {
			answered, failures = now, 1
		}
		if isLimited {
			attempts = limitedAttempts
		}
		pause := download.FirstPause << (failures - 1)

		switch {
		case err == nil:
			b.answered.Add(1)
			b.pacer.hold(min(wait, download.LongestWait))
			return reply, nil
		case !errors.As(err, new(*download.Transient)):
			return Reply{}, err
		case wait > download.LongestWait:
			return Reply{}, fmt.Errorf("%w; it asks for a wait of %v", err, wait)
		case failures >= attempts:
			return Reply{}, fmt.Errorf("after %d attempts, %w", failures, err)
		case isLimited || wait > 0:
			if wait = max(wait, pause); b.pacer.hold(wait) && wait >= time.Second {
				b.warnf("waiting %v, since %v", wait, err)
			}
		default:
			_ = sleep(b.starting, pause) // the pacer reports an end
		}
	}
}
