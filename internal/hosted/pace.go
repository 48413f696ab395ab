package hosted

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"lmx/internal/download"
)

// A pacer spaces out the requests to one model, and holds them all back when the server asks for a wait.
type pacer struct {
	interval time.Duration

	mu   sync.Mutex
	next time.Time
}

// wait returns when it is a request's turn.
func (p *pacer) wait(ctx context.Context) error {
	for {
		p.mu.Lock()
		left := time.Until(p.next)
		if left <= 0 {
			p.next = time.Now().Add(p.interval)
		}
		p.mu.Unlock()
		if err := sleep(ctx, left); err != nil || left <= 0 {
			return err
		}
	}
}

// hold lets no request start for a while. It reports whether they were free to until now.
func (p *pacer) hold(d time.Duration) (wasFree bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := time.Until(p.next)
	if d > left {
		p.next = time.Now().Add(d)
	}
	return left <= p.interval
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// requestedWait reads how long a server wants no request: because it says so, or because an allowance is used up.
func requestedWait(response *http.Response) time.Duration {
	header := response.Header
	if ms, err := strconv.ParseUint(header.Get("Retry-After-Ms"), 10, 32); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	wait := download.RequestedWait(response)
	for _, allowance := range []string{"Requests", "Tokens"} {
		if reset, err := time.ParseDuration(header.Get("X-Ratelimit-Reset-" + allowance)); err == nil && wait == 0 && header.Get("X-Ratelimit-Remaining-"+allowance) == "0" {
			wait = min(reset, time.Minute) // it is full again at the reset, but has some room long before
		}
	}
	return wait
}
