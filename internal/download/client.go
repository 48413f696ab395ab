package download

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"
)

const maxRedirects = 10

// Options are what the downloads of one run share. Any may be nil.
type Options struct {
	// Progress hears of each download as it advances. total is 0 while the size is unknown, and the last call for a
	// file has done equal to total.
	Progress func(file string, done, total int64)
	// Warn hears of a long wait, and of a source that has changed or could not be checked.
	Warn func(text string)
	// Versions holds what each source that can change stood for when it was first read. It is not checked again.
	Versions map[string]string
	// Offline forbids every request. Whatever is cached is used as it is.
	Offline bool
}

// ErrOffline matches the error for what Offline keeps from being fetched.
var ErrOffline = errors.New("it has not been downloaded")

// Warnf calls Warn, if there is one.
func (o Options) Warnf(format string, args ...any) {
	if o.Warn != nil {
		o.Warn(fmt.Sprintf(format, args...))
	}
}

// Pin notes a source's version for the rest of the run.
func (o Options) Pin(source, version string) {
	if o.Versions != nil {
		o.Versions[source] = version
	}
}

// A Client speaks to one server, and follows its redirects.
type Client struct {
	Options
	Origin *url.URL
	// Token is sent to Origin's scheme, host and port alone.
	Token string
	// Silence is how long the server may send nothing.
	Silence time.Duration
	// IsFinal, if set, reports whether a redirect is itself the reply that is wanted.
	IsFinal func(redirect *http.Response) bool
}

// Send makes one request. A failure that another attempt may not meet, such as a status of 503, is a [Transient].
func (c *Client) Send(ctx context.Context, method, address string, header http.Header) (*http.Response, error) {
	if c.Offline {
		return nil, ErrOffline
	}
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		cancel(nil)
		return nil, errors.Unwrap(err) // without the address
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "lmx")
	request.Header.Set("Accept-Encoding", "identity") // sizes, ranges and checksums must be the file's own
	watchdog := time.AfterFunc(c.Silence, func() { cancel(fmt.Errorf("nothing arrived for %v", c.Silence)) })
	defer watchdog.Stop()

	reply, err := (&http.Client{Transport: c, CheckRedirect: c.checkRedirect}).Do(request)
	if err != nil {
		// A url.Error quotes the address, which may carry a password or a signature.
		err = cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
		cancel(nil)
		if isRedirect := reply != nil; isRedirect || errors.As(err, new(*tls.CertificateVerificationError)) {
			return nil, err
		}
		return nil, &Transient{Cause: err}
	}
	reply.Body = &watchedBody{reply.Body, ctx, cancel, watchdog, c.Silence}
	if status := reply.StatusCode; status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		reply.Body.Close()
		return nil, &Transient{Cause: StatusError(reply), answered: true, wait: RequestedWait(reply)}
	}
	return reply, nil
}

// StatusError describes a reply that is not what was asked for.
func StatusError(reply *http.Response) error {
	return fmt.Errorf("the server answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}

// RoundTrip adds the token hop by hop. net/http would forward it to subdomains and other ports.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.Token != "" && request.URL.Scheme == c.Origin.Scheme && request.URL.Host == c.Origin.Host {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer") // it has the last address's query
	switch {
	case c.IsFinal != nil && c.IsFinal(next.Response):
		return http.ErrUseLastResponse
	case c.Origin.Scheme == "https" && next.URL.Scheme != "https":
		return fmt.Errorf("it leads to %s://%s, which is not https", next.URL.Scheme, next.URL.Host)
	case len(via) >= maxRedirects:
		return fmt.Errorf("it is redirected %d times", len(via))
	}
	return nil
}

// A watchedBody ends its request when one read takes too long.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	silence  time.Duration
}

func (b *watchedBody) Read(data []byte) (int, error) {
	b.watchdog.Reset(b.silence)
	defer b.watchdog.Stop()
	n, err := b.ReadCloser.Read(data)
	if err != nil && err != io.EOF {
		err = &Transient{Cause: fmt.Errorf("the download broke off: %w", cmp.Or(context.Cause(b.ctx), err))}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
