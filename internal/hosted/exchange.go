package hosted

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"lmx/internal/download"
	"lmx/internal/progress"
	"lmx/internal/secret"
)

const (
	maxReplyBytes  = 64 << 20
	maxQuotedRunes = 400
)

// An exchange is one attempt at a request. It stands between the client and the network.
type exchange struct {
	*Model
	sent     []byte
	response *http.Response // nil if none came whole
	received []byte
}

// Do sends the exchange's body in place of the client's. The client's types drop a temperature of 0, which makes a server
// sample, and drop an empty message, and they have no room for a server's own parameters.
func (e *exchange) Do(request *http.Request) (*http.Response, error) {
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(e.sent)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(e.sent)), int64(len(e.sent))
	request.Header.Set("User-Agent", "lmx")
	response, err := e.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if e.received, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return nil, fmt.Errorf("the reply broke off: %w", err)
	}
	e.response = &http.Response{StatusCode: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(e.received))}
	return e.response, nil
}

// run makes the attempt.
func (e *exchange) run(ctx context.Context, r Request) (Reply, error) {
	body, renamed := e.Body(r), e.renamesLimit.Load()
	if limit, ok := body["max_tokens"]; ok && renamed {
		body["max_completion_tokens"] = limit
		delete(body, "max_tokens")
	}
	var err error
	if e.sent, err = json.Marshal(body); err != nil {
		return Reply{}, err
	}
	reply, err := e.call(ctx, r.Messages != nil)
	refusal, isRefusal := errors.AsType[*openai.APIError](err)
	switch {
	case e.response == nil:
		return Reply{}, e.unanswered(err)
	case isRefusal && isOneOf(refusal.Code, "content_filter", "content_policy_violation", "invalid_prompt"):
		return Reply{Finish: Filtered, Refusal: e.quote(refusal.Message)}, nil
	case isRefusal && !renamed && refusal.HTTPStatusCode == http.StatusBadRequest && strings.Contains(refusal.Message, "max_completion_tokens"):
		e.renamesLimit.Store(true)
		return e.run(ctx, r)
	case e.response.StatusCode >= http.StatusMultipleChoices:
		return Reply{}, e.rejected(refusal)
	case err != nil || reply == nil:
		return Reply{}, fmt.Errorf("%s sent no completion, but: %s", e.base, e.quote(string(e.received)))
	case reply.Finish == brokenOff:
		return Reply{}, &download.Transient{Cause: fmt.Errorf("%s broke off its reply: %s", e.base, e.quote(string(e.received)))}
	}
	return *secret.Rewrite(reply, e.secrets.Hide), nil // a server may repeat the key
}

func (e *exchange) call(ctx context.Context, isChat bool) (*Reply, error) {
	e.response = nil
	config := openai.DefaultConfig(e.key)
	config.BaseURL, config.HTTPClient = e.base.String(), e
	client := openai.NewClientWithConfig(config)
	if isChat {
		response, err := client.CreateChatCompletion(ctx, openai.ChatCompletionRequest{})
		return chatReply(response), err
	}
	response, err := client.CreateCompletion(ctx, openai.CompletionRequest{Prompt: ""})
	return textReply(response), err
}

func (e *exchange) unanswered(cause error) error {
	err := fmt.Errorf("no reply from %s: %s", e.base, e.quote(cmp.Or(errors.Unwrap(cause), cause).Error()))
	if download.IsUnknownHost(cause) || errors.As(cause, new(*tls.CertificateVerificationError)) || errors.Is(cause, http.ErrSchemeMismatch) {
		return err
	}
	return &download.Transient{Cause: err}
}

// rejected explains a status that is no success. refusal is nil if the body is not in OpenAI's form.
func (e *exchange) rejected(refusal *openai.APIError) error {
	if refusal == nil {
		refusal = &openai.APIError{Message: string(e.received)}
	}
	status := e.response.StatusCode
	text := fmt.Sprintf("%s answered %d %s", e.base, status, http.StatusText(status))
	if said := e.quote(refusal.Message); said != "" {
		text += ": " + said
	}
	switch isDenied := status == http.StatusUnauthorized || status == http.StatusForbidden; {
	case isOneOf(refusal.Code, "insufficient_quota"): // it comes as 429, and no wait helps
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= 500 && status != http.StatusNotImplemented:
		return &download.Transient{Cause: errors.New(text)}
	case status < http.StatusBadRequest:
		text += fmt.Sprintf("\n\nlmx follows no redirect from a model. If you trust %s, put it in the source.", secret.HideURLs(e.quote(e.response.Header.Get("Location"))))
	case isDenied && e.key == "":
		text += fmt.Sprintf("\n\nNo key was sent. Put one in the environment variable %s.", e.keyVariable)
	case isDenied:
		text += fmt.Sprintf("\n\nThe key came from the environment variable %s.", e.keyVariable)
	case refusal.Param != nil && isOneOf(refusal.Code, "unsupported_parameter", "unsupported_value", "unknown_parameter"):
		text += fmt.Sprintf("\n\nTo leave it out, give the model parameters = { %s = null }.", e.quote(*refusal.Param))
	}
	return errors.New(text)
}

func isOneOf(code any, names ...string) bool {
	name, _ := code.(string)
	return slices.Contains(names, name)
}

// quote makes a server's words fit for a message: without the key, however short that is, and on one brief line.
func (e *exchange) quote(text string) string {
	var key secret.Set
	key.Add(e.key)
	return fmt.Sprintf("%.*s", maxQuotedRunes, progress.Printable(strings.Join(strings.Fields(key.Hide(text)), " ")))
}
