package hosted

import (
	"cmp"
	"strings"

	"github.com/sashabaranov/go-openai"
)

// The ways in which a reply ends. Only the first makes it whole.
const (
	Stopped  = "stop"
	CutOff   = "length"
	Refused  = "refusal"
	Filtered = "filter"
	Other    = "other"
)

// A Reply is what a model said. Its JSON form is kept in users' caches.
type Reply struct {
	Text     string `json:"text"`
	Thinking string `json:"thinking,omitempty"`
	Finish   string `json:"finish"`
	// Refusal has the server's words, if it refused or filtered and gave any.
	Refusal string `json:"refusal,omitempty"`
	// ServedBy is the server's own name for the model, which often has its version.
	ServedBy     string `json:"served_by,omitempty"`
	PromptTokens int    `json:"prompt_tokens,omitempty"`
	Tokens       int    `json:"tokens,omitempty"`
}

// IsWithheld reports whether the reply is no answer at all.
func (r Reply) IsWithheld() bool { return r.Finish == Refused || r.Finish == Filtered }

// Until ends a reply at the first of the stops, which a server may have missed.
func (r Reply) Until(stops []string) Reply {
	end := len(r.Text)
	for _, stop := range stops {
		if at := strings.Index(r.Text, stop); at >= 0 {
			end = min(end, at)
		}
	}
	if end < len(r.Text) && !r.IsWithheld() {
		r.Text, r.Finish = r.Text[:end], Stopped
	}
	return r
}

// brokenOff is the end of a reply that the server could not finish, and that is asked for again.
const brokenOff = "broken off"

// finishes has OpenAI's reasons, and those of servers that imitate it.
var finishes = map[string]string{
	"stop": Stopped, "eos": Stopped, "eos_token": Stopped, "stop_sequence": Stopped, "end_turn": Stopped,
	"length": CutOff, "max_tokens": CutOff, "model_length": CutOff,
	"refusal": Refused, "content_filter": Filtered,
	"error": brokenOff, "abort": brokenOff, "insufficient_system_resource": brokenOff,
}

func finishOf(reason string) string { return cmp.Or(finishes[strings.ToLower(reason)], Other) }

func chatReply(response openai.ChatCompletionResponse) *Reply {
	if len(response.Choices) == 0 {
		return nil
	}
	choice := response.Choices[0]
	r := &Reply{
		Text: choice.Message.Content, Thinking: choice.Message.ReasoningContent, Refusal: choice.Message.Refusal,
		Finish: finishOf(string(choice.FinishReason)), ServedBy: response.Model,
		PromptTokens: response.Usage.PromptTokens, Tokens: response.Usage.CompletionTokens,
	}
	for _, part := range choice.Message.MultiContent {
		if r.Text += part.Text; part.Type == "refusal" {
			r.Finish = Refused
		}
	}
	if r.Refusal != "" {
		r.Finish = Refused
	}
	return r
}

func textReply(response openai.CompletionResponse) *Reply {
	if len(response.Choices) == 0 {
		return nil
	}
	r := &Reply{Text: response.Choices[0].Text, Finish: finishOf(response.Choices[0].FinishReason), ServedBy: response.Model}
	if usage := response.Usage; usage != nil {
		r.PromptTokens, r.Tokens = usage.PromptTokens, usage.CompletionTokens
	}
	return r
}
