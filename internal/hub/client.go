package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxAttempts  = 5
	maxRedirects = 10
	maxPause     = time.Minute
)

// An ETag becomes a file name.
var etagPattern = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_.-]{0,127}$`)

// client speaks to the Hub about one repository.
type client struct {
	settings
	kind string // "model" or "dataset"
	repo string
}

// page is the repository's path on the Hub.
func (c *client) page() string {
	if c.kind == "model" {
		return c.repo
	}
	return c.kind + "s/" + c.repo
}

// metadata is the Hub's answer about one file.
type metadata struct {
	found  bool
	commit string // a mirror may leave it out for a file that it did not find
	etag   string
	size   int64 // negative if unknown
}

// transient is a failure that another attempt may not meet.
type transient struct {
	error
	retryAfter time.Duration // what the server asked for, if anything
}

func (t transient) Unwrap() error { return t.error }

// retry repeats attempt while it fails transiently. Attempts that make headway are not counted.
func (c *client) retry(ctx context.Context, attempt func() (advanced bool, err error)) error {
	for failures := 1; ; failures++ {
		advanced, err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if advanced {
			failures = 1
		}
		var failure transient
		var lookup *net.DNSError
		if !errors.As(err, &failure) || failures == maxAttempts || errors.As(err, &lookup) && lookup.IsNotFound {
			return err
		}
		select {
		case <-time.After(min(max(c.firstPause<<(failures-1), failure.retryAfter), maxPause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// stat asks about a file without fetching it.
func (c *client) stat(ctx context.Context, revision, file string) (m metadata, err error) {
	err = c.retry(ctx, func() (bool, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, c.replyTimeout, fmt.Errorf("no reply in %v", c.replyTimeout))
		defer cancel()
		reply, err := c.request(ctx, http.MethodHead, revision, file, 0)
		if err != nil {
			return false, err
		}
		defer reply.Body.Close()
		m, err = c.readMetadata(reply, revision)
		return false, err
	})
	return m, err
}

func (c *client) readMetadata(reply *http.Response, revision string) (metadata, error) {
	header := reply.Header
	m := metadata{commit: commitPattern.FindString(header.Get("X-Repo-Commit")), size: -1}
	if code := header.Get("X-Error-Code"); reply.StatusCode == http.StatusNotFound && (code == "" || code == "EntryNotFound") {
		return m, nil
	}
	if reply.StatusCode >= 400 {
		return m, c.refusal(reply, revision)
	}
	m.found = true
	m.etag = strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("ETag")), "W/"), `"`)
	if m.commit == "" || !etagPattern.MatchString(m.etag) {
		return m, fmt.Errorf("%s does not answer as the Hugging Face Hub does (no valid X-Repo-Commit and ETag): "+
			"check HF_ENDPOINT and any proxy", c.endpoint.Host)
	}
	if size, err := strconv.ParseInt(header.Get("X-Linked-Size"), 10, 64); err == nil {
		m.size = size
	} else if reply.StatusCode == http.StatusOK {
		m.size = reply.ContentLength
	}
	return m, nil
}

// request asks for a file from the byte at offset on.
func (c *client) request(ctx context.Context, method, revision, file string, offset int64) (*http.Response, error) {
	path := fmt.Sprintf("%s/resolve/%s/%s", c.page(), url.PathEscape(revision), strings.ReplaceAll(url.PathEscape(file), "%2F", "/"))
	return c.send(ctx, method, path, offset)
}

func (c *client) send(ctx context.Context, method, path string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.endpoint.String()+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "lmx")
	request.Header.Set("Accept-Encoding", "identity") // sizes and ranges must be the file's own
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	reply, err := (&http.Client{Transport: c, CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		// A url.Error quotes the address, and a storage address carries a signature.
		return nil, transient{error: cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)}
	}
	return reply, nil
}

// RoundTrip adds the token hop by hop, for the endpoint alone. net/http would forward it to subdomains and other ports.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.token != "" && request.URL.Scheme == c.endpoint.Scheme && request.URL.Host == c.endpoint.Host {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer") // it may have a storage address's signature
	if next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "" {
		return http.ErrUseLastResponse // the Hub describes the file here; the storage behind it does not
	}
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

// refusal explains a reply that is not the file.
func (c *client) refusal(reply *http.Response, revision string) error {
	code, message := reply.Header.Get("X-Error-Code"), reply.Header.Get("X-Error-Message")
	status := fmt.Sprintf("HTTP %d", reply.StatusCode)
	if message != "" {
		status += " " + c.quote(message)
	}
	switch {
	case code == "GatedRepo":
		return fmt.Errorf("the %s is gated: ask for access at https://huggingface.co/%s, and %s", c.kind, c.page(), c.tokenAdvice())
	case code == "RevisionNotFound":
		return fmt.Errorf("the %s has no branch, tag or commit %q", c.kind, revision)
	case strings.HasPrefix(message, "Invalid credentials"):
		return fmt.Errorf("%s rejected the access token: set HF_TOKEN to a valid one", c.endpoint.Host)
	case code == "RepoNotFound" || reply.StatusCode == http.StatusUnauthorized:
		return c.noSuchRepo()
	case reply.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s refused access (%s): check the %s's name, and %s", c.endpoint.Host, status, c.kind, c.tokenAdvice())
	}
	err := fmt.Errorf("%s answered %s", c.endpoint.Host, status)
	if reply.StatusCode >= 500 || reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode == http.StatusRequestTimeout {
		wait, _ := time.ParseDuration(reply.Header.Get("Retry-After") + "s")
		return transient{err, wait}
	}
	return err
}

func (c *client) noSuchRepo() error {
	return fmt.Errorf("%s has no such %s: check the spelling or, if it is private, %s", c.endpoint.Host, c.kind, c.tokenAdvice())
}

func (c *client) tokenAdvice() string {
	if c.token == "" {
		return "set HF_TOKEN to an access token"
	}
	return "check that the token in use (HF_TOKEN, or the saved login) may read it"
}
