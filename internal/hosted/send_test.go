package hosted_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lmx/internal/download"
	"lmx/internal/hosted"
	mock "lmx/internal/hosted/hostedtest"
)

func TestMain(m *testing.M) {
	download.FirstPause = 100 * time.Microsecond
	os.Exit(m.Run())
}

func chats(n int) []hosted.Request {
	requests := make([]hosted.Request, n)
	for i := range requests {
		requests[i] = hosted.Request{Messages: []hosted.Message{{Role: "user", Content: strconv.Itoa(i)}}, MaxTokens: 5}
	}
	return requests
}

func send(ctx context.Context, settings hosted.Settings, requests ...hosted.Request) (map[int]hosted.Reply, error) {
	model, err := hosted.Open(settings)
	if err != nil {
		return nil, err
	}
	replies := map[int]hosted.Reply{}
	return replies, model.Send(ctx, requests, func(i int, r hosted.Reply) error { replies[i] = r; return nil })
}

func mustSend(t *testing.T, settings hosted.Settings, requests ...hosted.Request) map[int]hosted.Reply {
	t.Helper()
	replies, err := send(t.Context(), settings, requests...)
	if err != nil || len(replies) != len(requests) {
		t.Fatalf("%d replies to %d requests: %v", len(replies), len(requests), err)
	}
	return replies
}

func echo(r mock.Request) mock.Answer { return mock.Answer{Text: r.Prompt} }

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestWhatIsSent(t *testing.T) {
	s := mock.Start(t, echo)
	t.Setenv("OPENAI_API_KEY", "for another endpoint")
	mustSend(t, hosted.Settings{Source: s.Base + "#o1-mini"}, hosted.Request{Messages: []hosted.Message{{Role: "user"}}, MaxTokens: 5, Seed: 1 << 40})
	t.Setenv(s.KeyVariable, "for this one")
	replies := mustSend(t, hosted.Settings{Source: s.Source, Parameters: map[string]any{"min_p": 0, "top_k": 0, "seed": nil}},
		hosted.Request{Prompt: "abcde", MaxTokens: 9, Temperature: 0.7, TopK: 3, Stop: []string{"1", "2", "3", "4", "d"}})
	greedy, sampled := s.Requests()[0], s.Requests()[1]
	equal(t, "paths and keys", []string{greedy.Path, greedy.Key, sampled.Path, sampled.Key}, []string{"/v1/chat/completions", "", "/v1/completions", "for this one"})
	equal(t, "a greedy request", greedy.Body, map[string]any{
		"model": "o1-mini", "max_tokens": 5.0, "temperature": 0.0, "messages": []any{map[string]any{"role": "user", "content": ""}},
	})
	equal(t, "a sampled one", sampled.Body, map[string]any{
		"model": "mock", "max_tokens": 9.0, "temperature": 0.7, "top_p": 1.0, "top_k": 3.0, "min_p": 0.0, "prompt": "abcde", "stop": []any{"1", "2", "3", "4"},
	})
	equal(t, "its reply", replies[0].Until([]string{"e", "d"}), hosted.Reply{Text: "abc", Finish: "stop", ServedBy: "mock-1", PromptTokens: 7, Tokens: 3})
}

func TestHowAReplyEnds(t *testing.T) {
	cases := []struct {
		answer mock.Answer
		want   string
	}{
		{mock.Answer{Text: "yes", Finish: "eos"}, "stop yes"},
		{mock.Answer{Text: "yes", Finish: "length"}, "length yes"},
		{mock.Answer{Text: "yes", Finish: "content_filter"}, "filter yes"},
		{mock.Answer{Refusal: "No."}, "refusal No."},
		{mock.Answer{Text: "yes", Finish: "tool_calls"}, "other yes"},
		{mock.Failure(400, "content_filter", "Filtered."), "filter Filtered."},
		{mock.Answer{Raw: `{"choices": [{"finish_reason": null, "message": {"content": "yes"}}]}`}, "other yes"},
		{mock.Answer{Raw: `{"choices": [{"finish_reason": "stop", "message": {"content": [{"type": "text", "text": "yes"}]}}]}`}, "stop yes"},
	}
	s := mock.Start(t, func(r mock.Request) mock.Answer { return cases[r.Prompt[0]-'0'].answer })
	for i, r := range mustSend(t, hosted.Settings{Source: s.Source}, chats(len(cases))...) {
		equal(t, fmt.Sprint("case ", i), r.Finish+" "+r.Text+r.Refusal, cases[i].want)
	}
}

func TestFailures(t *testing.T) {
	elsewhere := mock.Start(t, echo)
	for _, c := range []struct {
		answer   mock.Answer
		attempts int
		want     string
	}{
		{mock.Failure(401, "invalid_api_key", "Wrong key: pw1 \u202e"), 1, "401 Unauthorized: Wrong key: xxxxx \\u202e\n\nThe key came from the environment variable LMX_API_KEY_127_0_0_1_"},
		{mock.Failure(429, "insufficient_quota", "Pay up."), 1, "Pay up."},
		{mock.Failure(429, "rate_limit_exceeded", "Slow down."), 10, "after 10 attempts"},
		{mock.Answer{Status: 429, Header: map[string]string{"Retry-After": "7200"}}, 1, "a wait of 2h"},
		{mock.Answer{Status: 502, Raw: "<h1>Bad\ngateway</h1>"}, 6, "502 Bad Gateway: <h1>Bad gateway</h1>"},
		{mock.Answer{Text: "ye", Finish: "error"}, 6, "broke off"},
		{mock.Answer{Raw: "{", Header: map[string]string{"Content-Length": "99"}}, 6, "no reply"},
		{mock.Answer{Raw: "<html>"}, 1, "no completion, but: <html>"},
		{mock.Answer{Raw: `{"error": "no such model"}`}, 1, "no such model"},
		{mock.Answer{Status: 400, Raw: `{"error": {"message": "", "param": "temperature", "code": "unsupported_value"}}`}, 1, "{ temperature = null }"},
		{mock.Answer{Status: 307, Header: map[string]string{"Location": elsewhere.Base + "/chat/completions"}}, 1, "follows no redirect"},
	} {
		s := mock.Start(t, func(mock.Request) mock.Answer { return c.answer })
		t.Setenv(s.KeyVariable, "pw1")
		if _, err := send(t.Context(), hosted.Settings{Source: s.Source}, chats(1)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		equal(t, "attempts before "+c.want, len(s.Requests()), c.attempts)
	}
	equal(t, "redirected requests", len(elsewhere.Requests()), 0)
}

func TestAServerThatRenamesTheLimit(t *testing.T) {
	s := mock.Start(t, func(r mock.Request) mock.Answer {
		if r.Body["max_tokens"] != nil {
			return mock.Failure(400, "unsupported_parameter", "Use 'max_completion_tokens' instead.")
		}
		return mock.Answer{Text: fmt.Sprint(r.Body["max_completion_tokens"])}
	})
	replies := mustSend(t, hosted.Settings{Source: s.Source, Concurrency: 1}, chats(3)...)
	equal(t, "the limit, and the requests", []any{replies[2].Text, len(s.Requests())}, []any{"5", 4})
}

func TestRequestsRunInParallelUpToALimit(t *testing.T) {
	const limit = 4
	var open atomic.Int64
	full := make(chan bool)
	s := mock.Start(t, func(r mock.Request) mock.Answer {
		if now := open.Add(1); now > limit {
			t.Errorf("%d requests at once", now)
		}
		defer open.Add(-1)
		if r.Number == limit {
			time.Sleep(20 * time.Millisecond) // for any further one to arrive
			close(full)
		}
		select {
		case <-full:
		case <-time.After(20 * time.Second):
			t.Error("the first requests did not overlap")
		}
		return echo(r)
	})
	for i, reply := range mustSend(t, hosted.Settings{Source: s.Source, Concurrency: limit}, chats(20)...) {
		equal(t, "a reply", reply.Text, strconv.Itoa(i))
	}
}

func TestRequestedWaitsAreKept(t *testing.T) {
	for name, c := range map[string]struct {
		first mock.Answer
		wait  time.Duration
	}{
		"seconds":      {mock.Answer{Status: 429, Header: map[string]string{"Retry-After": "1"}}, time.Second},
		"milliseconds": {mock.Answer{Status: 503, Header: map[string]string{"Retry-After-Ms": "200"}}, 200 * time.Millisecond},
		"allowance":    {mock.Answer{Header: map[string]string{"X-Ratelimit-Remaining-Tokens": "0", "X-Ratelimit-Reset-Tokens": "200ms"}}, 200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := mock.Start(t, func(r mock.Request) mock.Answer { return map[int]mock.Answer{1: c.first}[r.Number] })
			mustSend(t, hosted.Settings{Source: s.Source, Concurrency: 1}, chats(2)...)
			if gap := s.Requests()[1].ReceivedAt.Sub(s.Requests()[0].ReceivedAt); gap < c.wait {
				t.Errorf("the next request came after %v", gap)
			}
		})
	}
}

func TestARateLimitHoldsBackEveryRequest(t *testing.T) {
	t.Parallel()
	held := make(chan bool)
	s := mock.Start(t, func(r mock.Request) mock.Answer {
		if r.Number == 1 {
			return mock.Answer{Status: 429, Header: map[string]string{"Retry-After": "1"}}
		}
		<-held
		return echo(r)
	})
	model, _ := hosted.Open(hosted.Settings{Source: s.Source, Concurrency: 2})
	model.Warn = func(string) { close(held) }
	if err := model.Send(t.Context(), chats(4), func(int, hosted.Reply) error { return nil }); err != nil {
		t.Fatal(err)
	}
	if gap := s.Requests()[2].ReceivedAt.Sub(s.Requests()[0].ReceivedAt); gap < time.Second {
		t.Errorf("a third request came after %v", gap)
	}
}

func TestRequestsPerMinute(t *testing.T) {
	s, start := mock.Start(t, echo), time.Now()
	mustSend(t, hosted.Settings{Source: s.Source, RequestsPerMinute: 1200}, chats(5)...)
	if took := time.Since(start); took < 4*50*time.Millisecond {
		t.Errorf("five requests took %v", took)
	}
}

func TestRepliesUnderWayOutlastAnInterruption(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	s := mock.Start(t, func(r mock.Request) mock.Answer {
		if r.Number == 3 {
			interrupt()
		}
		<-ctx.Done()
		time.Sleep(20 * time.Millisecond)
		return echo(r)
	})
	replies, err := send(ctx, hosted.Settings{Source: s.Source, Concurrency: 3}, chats(9)...)
	equal(t, "interrupted, sent and kept", []any{errors.Is(err, context.Canceled), len(s.Requests()), len(replies)}, []any{true, 3, 3})
}

func TestRepliesUnderWayOutlastAFailure(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	s := mock.Start(t, func(r mock.Request) mock.Answer {
		arrived.Done()
		if arrived.Wait(); r.Prompt == "1" {
			return mock.Failure(400, "context_length_exceeded", "Too long.")
		}
		time.Sleep(50 * time.Millisecond)
		return echo(r)
	})
	replies, err := send(t.Context(), hosted.Settings{Source: s.Source}, chats(3)...)
	if failed, ok := errors.AsType[*hosted.RequestError](err); !ok || failed.Index != 1 || len(replies) != 2 {
		t.Errorf("got %d replies, and %#v", len(replies), err)
	}
}

func TestOnlyAKeyThatIsNoWordIsHiddenInReplies(t *testing.T) {
	s := mock.Start(t, func(r mock.Request) mock.Answer { return mock.Answer{Text: "Say " + r.Key} })
	for key, want := range map[string]string{"anything": "Say anything", "k3yk3yk3y": "Say xxxxx", "correcthorsebattery": "Say xxxxx"} {
		t.Setenv(s.KeyVariable, key)
		equal(t, key, mustSend(t, hosted.Settings{Source: s.Source}, chats(1)...)[0].Text, want)
	}
}
