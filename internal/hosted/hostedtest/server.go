// Package hostedtest stands in for an OpenAI-compatible server, in tests.
package hostedtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Request is what the server was sent.
type Request struct {
	// Number counts from 1.
	Number     int
	Path, Key  string
	Body       map[string]any
	Prompt     string // or the last message
	ReceivedAt time.Time
}

// An Answer is a completion, unless it has a Status or a Raw body.
type Answer struct {
	Text, Finish, Refusal, Model string
	Status                       int
	Raw                          string
	Header                       map[string]string
}

// A Server listens on loopback until its test ends.
type Server struct {
	// Base is its URL, and Source that of a model on it. KeyVariable names the environment variable for its key.
	Base, Source, KeyVariable string

	mu       sync.Mutex
	requests []Request
}

// Start starts a server, whose answer may be called from several goroutines.
func Start(t testing.TB, answer func(Request) Answer) *Server {
	s := &Server{}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, sent *http.Request) {
		r := Request{Path: sent.URL.Path, Key: strings.TrimPrefix(sent.Header.Get("Authorization"), "Bearer "), ReceivedAt: time.Now()}
		if err := json.NewDecoder(sent.Body).Decode(&r.Body); err != nil {
			t.Errorf("a request is not JSON: %v", err)
		}
		r.Prompt, _ = r.Body["prompt"].(string)
		if messages, isChat := r.Body["messages"].([]any); isChat {
			r.Prompt, _ = messages[len(messages)-1].(map[string]any)["content"].(string)
		}
		s.mu.Lock()
		r.Number = len(s.requests) + 1
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		answer(r).write(w, r)
	}))
	t.Cleanup(listener.Close)
	s.Base = listener.URL + "/v1"
	s.Source, s.KeyVariable = s.Base+"#mock", "LMX_API_KEY_127_0_0_1_"+listener.URL[strings.LastIndex(listener.URL, ":")+1:]
	return s
}

func (a Answer) write(w http.ResponseWriter, r Request) {
	for name, value := range a.Header {
		w.Header().Set(name, value)
	}
	if a.Status != 0 || a.Raw != "" {
		w.WriteHeader(cmp.Or(a.Status, http.StatusOK))
		fmt.Fprint(w, a.Raw)
		return
	}
	choice := map[string]any{"finish_reason": cmp.Or(a.Finish, "stop"), "text": a.Text}
	if r.Path == "/v1/chat/completions" {
		choice["message"], choice["text"] = map[string]any{"role": "assistant", "content": a.Text, "refusal": a.Refusal}, nil
	}
	_ = json.NewEncoder(w).Encode(map[string]any{ // the client may have gone
		"model": cmp.Or(a.Model, "mock-1"), "choices": []any{choice}, "usage": map[string]int{"prompt_tokens": 7, "completion_tokens": 3},
	})
}

// Failure is an error in OpenAI's form.
func Failure(status int, code, message string) Answer {
	return Answer{Status: status, Raw: fmt.Sprintf(`{"error": {"code": %q, "message": %q}}`, code, message)}
}

// Requests returns what has been sent so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
