package hosted

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"lmx/internal/secret"
)

const (
	// DefaultConcurrency is how many requests are under way at once, unless the settings say otherwise.
	DefaultConcurrency = 8

	timeout = 10 * time.Minute
	longKey = 16
	// maxStops is the most that OpenAI takes. Any more are applied to the reply.
	maxStops = 4
)

// Settings describe a hosted model.
type Settings struct {
	// Source is the endpoint's base URL, then # and the model's name.
	Source            string
	Concurrency       int
	RequestsPerMinute float64 // 0 for no limit but the server's
	// Parameters are further fields of every request. One that is nil is left out.
	Parameters map[string]any
}

// A Model is a name at an endpoint.
type Model struct {
	Settings
	// Warn, if set, hears of waits. It may be called from several goroutines.
	Warn func(text string)

	base             *url.URL
	name             string
	key, keyVariable string
	secrets          secret.Set
	http             *http.Client
	pacer            pacer
	// renamesLimit is set once the server has asked for max_completion_tokens. Others ignore that name, and would not stop.
	renamesLimit atomic.Bool
}

// Open reads a source, and finds its key. It sends nothing.
func Open(settings Settings) (_ *Model, err error) {
	m := &Model{Settings: settings}
	if m.base, m.name, err = parseSource(settings.Source); err != nil {
		return nil, err
	}
	if m.key, m.keyVariable, err = findKey(m.base); err != nil {
		return nil, err
	}
	m.HideKeyIn(&m.secrets)
	if settings.RequestsPerMinute > 0 {
		m.pacer.interval = time.Duration(float64(time.Minute) / settings.RequestsPerMinute)
	}
	// A redirect would take the key and the prompts to a place that the user did not name.
	m.http = &http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return m, nil
}

// String is the source in the one form that all its spellings share.
func (m *Model) String() string { return m.base.String() + "#" + m.name }

// HideKeyIn adds the model's key to a set of secrets, unless it is a mere word. A local server's is often one such as "anything",
// which must stay in the model's answers.
func (m *Model) HideKeyIn(secrets *secret.Set) {
	if secrets.FindInSetting("token", m.key); len(m.key) >= longKey {
		secrets.Add(m.key)
	}
}

func (m *Model) warnf(format string, args ...any) {
	if m.Warn != nil {
		m.Warn(fmt.Sprintf(format, args...))
	}
}

// A Message is one turn of a chat.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// A Request asks for one reply: to Messages if there are any, and otherwise a continuation of Prompt.
type Request struct {
	Messages          []Message
	Prompt            string
	MaxTokens, TopK   int
	Temperature, TopP float64
	Stop              []string
	// Seed tells one sample from another. It counts only if Temperature is above 0.
	Seed uint64
}

// CheckParameters refuses those that would change what a request asks, or the form of its reply.
func CheckParameters(parameters map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch name {
		case "model", "messages", "prompt", "stream", "n", "echo", "tools", "functions":
			return fmt.Errorf("%q cannot be changed", name)
		case "max_tokens", "max_completion_tokens", "temperature", "top_p", "seed", "stop":
			if parameters[name] != nil {
				return fmt.Errorf("%q is for the step to set, and can only be null, for a server that refuses it", name)
			}
		}
	}
	return nil
}

// Body returns the JSON object that is sent for a request.
func (m *Model) Body(r Request) map[string]any {
	body := map[string]any{}
	maps.Copy(body, m.Parameters)
	maps.Copy(body, map[string]any{"model": m.name, "max_tokens": r.MaxTokens, "temperature": r.Temperature})
	if r.Messages != nil {
		body["messages"] = r.Messages
	} else {
		body["prompt"] = r.Prompt
	}
	if len(r.Stop) > 0 {
		body["stop"] = r.Stop[:min(len(r.Stop), maxStops)]
	}
	if r.Temperature > 0 {
		// Some servers keep a seed in 32 bits, and some cut off the tail unless top_p says not to.
		body["seed"], body["top_p"] = r.Seed>>33, cmp.Or(r.TopP, 1)
		if r.TopK > 0 {
			body["top_k"] = r.TopK
		}
	}
	for name, value := range m.Parameters {
		if value == nil {
			delete(body, name)
		}
	}
	return body
}
