package runtime

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"lmx/internal/hub"
	"lmx/runtime/internal/chat"
	"lmx/runtime/internal/tokenizer"
)

// A Tokenizer turns text into a model's input. It is safe for concurrent use.
type Tokenizer struct {
	inner                  *tokenizer.Tokenizer
	chatFormat, toolFormat func() (*chatFormat, error)
	modelStart             func() (int32, error) // the start token, where the tokenizer adds none
}

// An Input is tokens, with the text they came from. One made of IDs alone works too, but what is
// generated from it has no text: see [Tokenizer.FromIDs].
type Input struct {
	Text    string
	IDs     []int32
	TypeIDs []int32  // which text of a pair each token is from; nil means all 0
	Offsets [][2]int // each token's start and end in its text, in code points

	tokenizer *tokenizer.Tokenizer
	chat      *chatSource // nil unless a template wrote Text, with its special tokens
	start     startChoice
	isGiven   bool // Text was made from IDs, and may tokenize to others
}

// Tokenizer loads the checkpoint's tokenizer, once.
func (c *Checkpoint) Tokenizer(ctx context.Context) (_ *Tokenizer, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.tokenizer == nil {
		c.tokenizer, err = loadTokenizer(ctx, c.source, c.repo, c.readStartToken)
	}
	return c.tokenizer, err
}

// OpenTokenizer loads a tokenizer alone. Its model need not be one that lmx can run.
func OpenTokenizer(ctx context.Context, source string, options CheckpointOptions) (*Tokenizer, error) {
	r, err := openRepos(ctx, source, options)
	if err != nil {
		return nil, err
	}
	return loadTokenizer(ctx, source, r.repo, func(context.Context) (int32, error) {
		return 0, fmt.Errorf("the tokenizer of %s adds no start token; get it from the Checkpoint, which knows the model's", source)
	})
}

func loadTokenizer(ctx context.Context, source string, repo *hub.Repo, modelStart func(context.Context) (int32, error)) (*Tokenizer, error) {
	inner, err := tokenizer.Load(filesOf(ctx, repo))
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	return &Tokenizer{
		inner:      inner,
		chatFormat: lazyChatFormat(source, inner, func() (*chat.Template, error) { return chat.Load(filesOf(ctx, repo)) }),
		toolFormat: lazyChatFormat(source, inner, func() (*chat.Template, error) { return chat.LoadForTools(filesOf(ctx, repo)) }),
		modelStart: sync.OnceValues(func() (int32, error) { return modelStart(ctx) }),
	}, nil
}

// Amended reports whether the checkpoint's settings add or change tokens, beyond those of its vocabulary's file.
func (t *Tokenizer) Amended() bool { return t.inner.Amended() }

// Encode tokenizes text, with the model's special tokens added.
func (t *Tokenizer) Encode(text string) Input { return t.input(text, t.inner.Encode(text, true)) }

// TokenIDs returns the tokens of a text alone, with no start or end token.
func (t *Tokenizer) TokenIDs(text string) []int32 { return t.inner.Encode(text, false).IDs }

// FromIDs makes an input of just these tokens. Its Text spells them out, the special ones too.
func (t *Tokenizer) FromIDs(ids []int32) Input {
	text, offsets := t.inner.Spell(ids)
	return Input{Text: text, IDs: slices.Clone(ids), Offsets: offsets, tokenizer: t.inner, isGiven: true}
}

// EncodePair tokenizes two texts as one input, such as a premise and a hypothesis. The Input has no Text.
func (t *Tokenizer) EncodePair(first, second string) Input {
	return t.input("", t.inner.EncodePair(first, second))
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
