package probefile

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"lmx/runtime"
)

// A Form is a prompt with the question left out: the turns of a chat, or one turn with no role for plain text.
type Form []Turn

// A Turn's text is its Parts, with the question between each and the next.
type Turn struct {
	Role  string   `json:"role,omitempty"`
	Parts []string `json:"parts"`
	// Open marks a final assistant turn that the model continues. Without it, a new turn follows.
	Open               bool `json:"open,omitempty"`
	ParseControlTokens bool `json:"parse_control_tokens,omitempty"`
}

// An Example is a prompt and the question in it. Plain text is one message with no role.
type Example struct {
	Prompt   []runtime.Message
	Question string
}

// FindForm returns the form that gives every example's prompt. If there is none, failed is the index of an
// example that the likeliest form does not give; otherwise it is -1.
func FindForm(examples []Example) (form Form, failed int) {
	// A question may also occur in the fixed text by chance, and a long one is least likely to.
	const tries = 8
	longest := slices.SortedStableFunc(slices.Values(examples), func(a, b Example) int { return cmp.Compare(len(b.Question), len(a.Question)) })
	for _, example := range slices.Backward(longest[:min(tries, len(longest))]) {
		form = nil
		for i, message := range example.Prompt {
			open := i == len(example.Prompt)-1 && message.Role == "assistant" && !message.Closed
			form = append(form, Turn{message.Role, strings.Split(message.Content, example.Question), open, message.ParseControlTokens})
		}
		failed = slices.IndexFunc(examples, func(e Example) bool {
			return !form.hasQuestion() || !reflect.DeepEqual(form.fill(e.Question), e.Prompt)
		})
		if failed < 0 {
			break
		}
	}
	return form, failed
}

// IsChat reports whether the form goes through the model's chat template.
func (f Form) IsChat() bool { return len(f) != 1 || f[0].Role != "" }

func (f Form) hasQuestion() bool {
	return slices.ContainsFunc(f, func(t Turn) bool { return len(t.Parts) > 1 })
}

func (f Form) fill(question string) []runtime.Message {
	messages := make([]runtime.Message, len(f))
	for i, turn := range f {
		messages[i] = runtime.Message{Role: turn.Role, Content: strings.Join(turn.Parts, question)}
		messages[i].Closed = i == len(f)-1 && turn.Role == "assistant" && !turn.Open
		messages[i].ParseControlTokens = turn.ParseControlTokens
	}
	return messages
}

func (f Form) encode(tokenizer *runtime.Tokenizer, question string) (runtime.Input, error) {
	messages := f.fill(question)
	if !f.IsChat() {
		return tokenizer.Encode(messages[0].Content), nil
	}
	return tokenizer.EncodeChat(messages)
}
