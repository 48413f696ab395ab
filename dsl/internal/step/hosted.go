package step

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"lmx/internal/hosted"
	"lmx/internal/store"
)

const hostedVersion = "hosted 1"

// Hosted is a model behind an endpoint. It is no [Model], so a block takes one only if its schema says so.
type Hosted struct {
	*hosted.Model
	Usage Usage
}

// Usage is what a run has asked of a hosted model, for the manifest.
type Usage struct {
	Requests     int `json:"requests"`
	PromptTokens int `json:"prompt_tokens"`
	ReplyTokens  int `json:"reply_tokens"`
	// ServedBy has the server's names for the model, in cached replies too.
	ServedBy []string `json:"served_by,omitempty"`
}

// Lacks says why a hosted model cannot do what a block or function wants of it.
func (h *Hosted) Lacks() string {
	return fmt.Sprintf("%s is hosted, so lmx has neither its weights nor its tokenizer", h.Source)
}

// OpenHosted sends nothing. Blocks with the same settings share one model, and so one pace.
func (s *Session) OpenHosted(settings hosted.Settings) (*Hosted, error) {
	for _, h := range s.hosted {
		if reflect.DeepEqual(h.Settings, settings) {
			return h, nil
		}
	}
	model, err := hosted.Open(settings)
	if err != nil {
		return nil, err
	}
	model.Warn = s.Display.Warn
	model.HideKeyIn(s.Secrets)
	s.hosted = append(s.hosted, &Hosted{Model: model})
	return s.hosted[len(s.hosted)-1], nil
}

// HostedModels returns the hosted models that the spec names.
func (s *Session) HostedModels() []*Hosted { return s.hosted }

// A Reply is a hosted model's, or else one that a rehearsal has made up.
type Reply struct {
	hosted.Reply
	IsMadeUp bool `json:"made_up,omitempty"`
}

// Ask returns a reply to each request, and sends only those that the cache lacks. title labels the progress bar.
// The failure of a request is a [hosted.RequestError].
func (c *Call) Ask(h *Hosted, title string, requests []hosted.Request) ([]Reply, error) {
	work := Work{Bucket: store.KeyOf(hostedVersion, h.String()), Name: title, Unit: "requests", Paid: true}
	for _, r := range requests {
		work.Keys = append(work.Keys, store.KeyOf(h.Body(r), r.Seed)) // samples differ even if the server takes no seed
	}
	work.Compute = func(items []int, put func(int, store.Record) error) error {
		keep := func(i int, reply Reply) error {
			record, err := Pack(reply, nil)
			if err != nil {
				return err
			}
			return put(items[i], record)
		}
		missing := make([]hosted.Request, len(items))
		for i, item := range items {
			missing[i] = requests[item]
		}
		if c.Session.Rehearsing() {
			var errs []error
			for i, r := range missing {
				errs = append(errs, keep(i, madeUpReply(r, work.Keys[items[i]])))
			}
			c.Session.spending.Requests += len(items)
			return errors.Join(errs...)
		}
		err := h.Send(c.Context, missing, func(i int, reply hosted.Reply) error {
			h.Usage.Requests++
			h.Usage.PromptTokens += reply.PromptTokens
			h.Usage.ReplyTokens += reply.Tokens
			return keep(i, Reply{Reply: reply})
		})
		if failed, ok := errors.AsType[*hosted.RequestError](err); ok {
			failed.Index = items[failed.Index]
		}
		return err
	}
	records, err := c.Fill(work)
	if err != nil {
		return nil, err
	}
	stored, err := UnpackAll[Reply](records, nil)
	replies := make([]Reply, len(stored))
	for i, reply := range stored {
		replies[i] = Reply{reply.Until(requests[i].Stop), reply.IsMadeUp}
		c.noteServer(h, reply.ServedBy)
	}
	return replies, err
}

// madeUpReply is as long as it may be, and like no other.
func madeUpReply(r hosted.Request, key store.Key) Reply {
	text := key.String()[:8] + strings.Repeat(" word", r.MaxTokens-1)
	return Reply{hosted.Reply{Text: text, Finish: hosted.Stopped, Tokens: r.MaxTokens}, true}
}

func (c *Call) noteServer(h *Hosted, name string) {
	if name == "" || slices.Contains(h.Usage.ServedBy, name) {
		return
	}
	if h.Usage.ServedBy = append(h.Usage.ServedBy, name); len(h.Usage.ServedBy) == 2 {
		c.Session.Display.Warn(fmt.Sprintf("the replies of %s, cached ones included, come from both %q and %q; to keep models apart, name each exactly",
			h.Source, h.Usage.ServedBy[0], name))
	}
}
