package download

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"
)

const (
	// Attempts is how often a request is made.
	Attempts = 6
	// CheckTimeout is how long a [Client.Check] should usually wait for a reply.
	CheckTimeout = 5 * time.Second
	// LongestWait is the most that a server may ask for.
	LongestWait = 10 * time.Minute

	checkAttempts = 3
	// silenceMemory keeps a run with many sources from waiting for each.
	silenceMemory = time.Minute
)

// FirstPause comes before the first retry, and then doubles. Tests shorten it.
var FirstPause = 250 * time.Millisecond

var (
	// As in RateLimit: "resolvers";r=0;t=55, where no request remains for 55 seconds.
	spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)
	// silentSince has the time at which each host last let a check time out.
	silentSince sync.Map
)

// A Transient is a failure that another attempt may not meet.
type Transient struct {
	Cause error

	answered bool          // by a server in trouble, as against a network that is
	wait     time.Duration // what the server asked for, if anything
}

func (t *Transient) Error() string { return t.Cause.Error() }

// Retry repeats attempt while it fails with a [Transient].
func (c *Client) Retry(ctx context.Context, attempt func() error) error {
	return c.retry(ctx, func(failures int, _ *Transient) bool { return failures < Attempts }, func() (bool, error) { return false, attempt() })
}

// Check is Retry for a request that can be done without, because its answer is cached. Each attempt has timeout to finish,
// and only a server that answers is asked again.
func (c *Client) Check(ctx context.Context, timeout time.Duration, attempt func(context.Context) error) error {
	silent := &Transient{Cause: fmt.Errorf("no reply in %v", timeout.Round(time.Millisecond))}
	if since, ok := silentSince.Load(c.Origin.Host); ok && time.Since(since.(time.Time)) < silenceMemory {
		return silent
	}
	again := func(failures int, last *Transient) bool { return failures < checkAttempts && last.answered }
	return c.retry(ctx, again, func() (bool, error) {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := attempt(limited)
		if err != nil && limited.Err() != nil && ctx.Err() == nil {
			silentSince.Store(c.Origin.Host, time.Now())
			return false, silent
		}
		return false, err
	})
}

// retry does not count the attempts that make headway.
func (c *Client) retry(ctx context.Context, again func(failures int, last *Transient) bool, attempt func() (advanced bool, err error)) error {
	for failures := 1; ; failures++ {
		advanced, err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if advanced {
			failures = 1
		}
		failure, isTransient := errors.AsType[*Transient](err)
		if !isTransient || !again(failures, failure) || IsUnknownHost(failure.Cause) {
			return err
		}
		if failure.wait > LongestWait {
			return fmt.Errorf("%w, and asks for a wait of %v", err, failure.wait)
		}
		if failure.wait > 0 {
			c.Warnf("%s is busy (%v), and asks for a wait of %v", c.Origin.Host, err, failure.wait)
		}
		select {
		case <-time.After(failure.wait + FirstPause<<(failures-1)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// IsUnknownHost reports whether a request failed because its host has no address.
func IsUnknownHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

// RequestedWait reads RateLimit, as the Hugging Face Hub sends it, or else Retry-After.
func RequestedWait(reply *http.Response) time.Duration {
	after := reply.Header.Get("Retry-After")
	if quota := spentQuota.FindStringSubmatch(reply.Header.Get("RateLimit")); quota != nil && reply.StatusCode == http.StatusTooManyRequests {
		after = quota[1]
	}
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(after); err == nil {
		return max(0, time.Until(date).Round(time.Second))
	}
	return 0
}
