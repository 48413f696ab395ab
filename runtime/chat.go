package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unicode"
	"unicode/utf8"

	"lmx/runtime/internal/chat"
	"lmx/runtime/internal/tokenizer"
)

// A Message is one turn of a chat. Role is usually "system", "user", "assistant" or "tool".
type Message struct {
	Role, Content string
	// Fields are the message's other keys, as in transformers: "reasoning_content", "tool_calls", "tool_call_id" and so on.
	// A nil value removes its key, even "content". A final message with reasoning and no content goes on thinking.
	Fields map[string]any
	// ParseControlTokens lets the text of a special token, or of another that marks turns, be that token. Otherwise
	// it stays text, so Content cannot end its turn or make another. The last message's also holds for a continuation.
	ParseControlTokens bool
	// Closed ends a final assistant message and opens a new turn. Otherwise the model continues that message.
	Closed bool
}

// ChatOptions are what a chat template reads beside the messages. Their values, like a Message's Fields, reach it
// in their JSON form, so a struct or a json.RawMessage keeps the order of its keys, and a map's are sorted.
type ChatOptions struct {
	// Tools are the JSON schemas of the functions that the model may call.
	Tools []any
	// Variables are such as "enable_thinking", "reasoning_effort" and "documents".
	Variables map[string]any
}

// HasChatTemplate reports whether the checkpoint has a template for EncodeChat. It does not check the template.
func (c *Checkpoint) HasChatTemplate(ctx context.Context) (bool, error) {
	_, err := chat.Load(filesOf(ctx, c.repo))
	return !errors.Is(err, chat.ErrNoTemplate), ctx.Err()
}

// A chatFormat is a chat template, and the tokens that only it may write.
type chatFormat struct {
	*chat.Template
	controls tokenizer.Controls
}

// lazyChatFormat loads a template when it is first needed.
func lazyChatFormat(source string, t *tokenizer.Tokenizer, load func() (*chat.Template, error)) func() (*chatFormat, error) {
	return sync.OnceValues(func() (*chatFormat, error) {
		template, err := load()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		return &chatFormat{template, t.Controls(template.Samples())}, nil
	})
}

// A chatSource is what it takes to tokenize a chat's text again, with more after it.
type chatSource struct {
	literals tokenizer.Literals // where the messages spell control tokens
	controls tokenizer.Controls // those that stay text in what follows
	gap      func() string      // the template's white space before a new reply; nil if a message is continued
}

// asReply starts a new reply as the template would, and so as the model learnt to. One that has its own white space is left alone.
func (c *chatSource) asReply(text string) string {
	if first, _ := utf8.DecodeRuneInString(text); c == nil || c.gap == nil || unicode.IsSpace(first) {
		return text
	}
	return c.gap() + text
}

// EncodeChat renders messages with the model's chat template, up to where the assistant writes: the start of its
// reply, or the end of the last message if that is its own.
func (t *Tokenizer) EncodeChat(messages []Message) (Input, error) {
	return t.EncodeChatWith(messages, ChatOptions{})
}

// EncodeChatWith is EncodeChat with tools and template variables. It refuses any that the template would ignore.
func (t *Tokenizer) EncodeChatWith(messages []Message, options ChatOptions) (Input, error) {
	load := t.chatFormat
	if len(options.Tools) > 0 {
		load = t.toolFormat
	}
	format, err := load()
	if err != nil {
		return Input{}, err
	}
	if len(messages) == 0 {
		return Input{}, errors.New("the chat has no messages; give it at least one")
	}
	turns := make([]chat.Message, len(messages))
	for i, message := range messages {
		turns[i] = chat.Message{Role: message.Role, Content: message.Content, Fields: message.Fields}
	}
	conversation, err := chat.NewConversation(turns, options.Tools, options.Variables)
	if err == nil {
		err = format.CheckRead(conversation)
	}
	if err != nil {
		return Input{}, err
	}
	controls := func(message int) tokenizer.Controls {
		if messages[message].ParseControlTokens {
			return nil
		}
		return format.controls
	}
	marker := conversation.Mark(func(message int, text string) []int { return t.inner.Find(controls(message), text) })

	var text string
	last := len(messages) - 1
	source := &chatSource{controls: controls(last)}
	if messages[last].Role == "assistant" && !messages[last].Closed {
		text, err = format.Continue(conversation)
	} else {
		text, err = format.Render(conversation, true)
		marked := text
		source.gap = sync.OnceValue(func() string { return format.Gap(conversation, marked) })
	}
	if err != nil {
		return Input{}, err
	}
	text, source.literals = marker.Unmark(text)
	input := t.input(text, t.inner.EncodeChat(text, source.literals))
	input.chat = source
	return input, nil
}
