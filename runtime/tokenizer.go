package runtime

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"lmx/internal/hub"
	"lmx/runtime/internal/chat"
	"lmx/runtime/internal/tokenizer"
)

// A Tokenizer turns text into a model's input. It is safe for concurrent use.
type Tokenizer struct {
	inner    *tokenizer.Tokenizer
	template func() (*chat.Template, error)
}

// An Input is tokens, with the text they came from. One made of IDs alone works too, but what is
// generated from it has no text.
type Input struct {
	Text    string
	IDs     []int32
	TypeIDs []int32  // which text of a pair each token is from; nil means all 0
	Offsets [][2]int // each token's start and end in its text, in code points

	tokenizer *tokenizer.Tokenizer
	templated bool // Text has its special tokens written out
}

// A Message is one turn of a chat. Role is usually "system", "user" or "assistant".
type Message struct{ Role, Content string }

// Tokenizer loads the checkpoint's tokenizer, once.
func (c *Checkpoint) Tokenizer(ctx context.Context) (_ *Tokenizer, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.tokenizer == nil {
		c.tokenizer, err = loadTokenizer(ctx, c.source, c.repo)
	}
	return c.tokenizer, err
}

// HasChatTemplate reports whether the checkpoint has a template for EncodeChat. It does not check the template.
func (c *Checkpoint) HasChatTemplate(ctx context.Context) (bool, error) {
	_, err := chat.Load(filesOf(ctx, c.repo))
	return !errors.Is(err, chat.ErrNoTemplate), ctx.Err()
}

// OpenTokenizer loads a tokenizer alone. Its model need not be one that lmx can run.
func OpenTokenizer(ctx context.Context, source string, options CheckpointOptions) (*Tokenizer, error) {
	repo, err := hub.Open(ctx, source, options.Progress)
	if err != nil {
		return nil, err
	}
	return loadTokenizer(ctx, source, repo)
}

func loadTokenizer(ctx context.Context, source string, repo *hub.Repo) (*Tokenizer, error) {
	inner, err := tokenizer.Load(filesOf(ctx, repo))
	if err != nil {
		return nil, err
	}
	return &Tokenizer{inner, sync.OnceValues(func() (*chat.Template, error) {
		template, err := chat.Load(filesOf(context.WithoutCancel(ctx), repo))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		return template, nil
	})}, nil
}

// Encode tokenizes text, with the model's special tokens added.
func (t *Tokenizer) Encode(text string) Input { return t.input(text, t.inner.Encode(text, true)) }

// EncodePair tokenizes two texts as one input, such as a premise and a hypothesis. The Input has no Text.
func (t *Tokenizer) EncodePair(first, second string) Input {
	return t.input("", t.inner.EncodePair(first, second))
}

// EncodeChat renders messages with the model's chat template, up to where the assistant replies.
func (t *Tokenizer) EncodeChat(messages []Message) (Input, error) {
	template, err := t.template()
	if err != nil {
		return Input{}, err
	}
	turns := make([]chat.Message, len(messages))
	for i, message := range messages {
		turns[i] = chat.Message(message)
	}
	text, err := template.Render(turns, true)
	if err != nil {
		return Input{}, err
	}
	// The template writes the special tokens itself.
	input := t.input(text, t.inner.Encode(text, false))
	input.templated = true
	return input, nil
}

// Decode returns the text of tokens, without the special ones.
func (t *Tokenizer) Decode(ids []int32) string { return t.inner.Decode(ids, true) }

// TokenText returns one token as it reads inside a text, with any space that it starts with. A special
// token is spelt out, and part of a character is U+FFFD.
func (t *Tokenizer) TokenText(id int32) string {
	alone := t.inner.Decode([]int32{id}, false)
	if second, ok := strings.CutPrefix(t.inner.Decode([]int32{id, id}, false), alone); ok {
		return second
	}
	return alone
}

func (t *Tokenizer) input(text string, e tokenizer.Encoding) Input {
	return Input{Text: text, IDs: e.IDs, TypeIDs: e.TypeIDs, Offsets: e.Offsets, tokenizer: t.inner}
}
