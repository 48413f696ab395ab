package download

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestRequestedWait(t *testing.T) {
	for _, c := range []struct {
		status           int
		rateLimit, after string
		seconds          time.Duration
	}{
		{429, `"api";r=0;t=55`, "3", 55},
		{429, `"api" ; r = 0 ; t = 300`, "", 300},
		{429, `"api";r=10;t=55`, "3", 3},
		{503, `"api";r=0;t=55`, "", 0},
		{503, "", "120", 120},
		{503, "", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), 3600},
		{503, "", "Fri, 31 Dec 1999 23:59:59 GMT", 0},
		{503, "", "-1", 0},
	} {
		reply := &http.Response{StatusCode: c.status, Header: http.Header{"Ratelimit": {c.rateLimit}, "Retry-After": {c.after}}}
		got := RequestedWait(reply)
		if got.Round(time.Minute) == time.Hour { // the date is a little nearer by now
			got = time.Hour
		}
		if got != c.seconds*time.Second {
			t.Errorf("%v gives %v", c, got)
		}
	}
}

func TestAWaitOfHoursIsRefusedAtOnce(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7200")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	origin, _ := url.Parse(server.URL)
	c := &Client{Origin: origin, Silence: time.Minute}
	err := c.Retry(t.Context(), func() error {
		reply, err := c.Send(t.Context(), http.MethodGet, server.URL, nil)
		if err == nil {
			reply.Body.Close()
		}
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "429 Too Many Requests, and asks for a wait of 2h") {
		t.Error(err)
	}
}
