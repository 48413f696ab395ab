package tokenizer

import (
	"errors"
	"slices"
	"sync"

	"lmx/runtime/internal/tokenizer/aligned"
)

// Tokenizer encodes and decodes text for one model. It is safe for concurrent use.
type Tokenizer struct {
	tokens   []string         // by id, with the added ones
	modelIDs map[string]int32 // without them
	addedIDs map[string]int32
	special  map[int32]bool
	amended  bool

	rawAdded, normalizedAdded addedSet
	normalizer                normalizer
	preTokenizers             []preTokenizer
	model                     model
	post                      postProcessor
	decoder                   decoder

	encoders sync.Pool

	rewriting       sync.Once
	rewrittenTokens []string
}

func newTokenizer(s *spec) (t *Tokenizer, err error) {
	t = &Tokenizer{
		tokens: slices.Clone(s.Model.Vocab.tokens), modelIDs: s.Model.Vocab.ids,
		addedIDs: map[string]int32{}, special: map[int32]bool{}, amended: s.amended,
	}
	t.encoders.New = t.newEncoder
	if t.model, err = newModel(&s.Model); err != nil {
		return nil, err
	}
	if t.normalizer, err = newNormalizer(s.Normalizer); err != nil {
		return nil, err
	}
	if t.preTokenizers, err = newPreTokenizers(s.PreTokenizer); err != nil {
		return nil, err
	}
	for _, token := range s.AddedTokens {
		t.addToken(token)
	}
	if t.post, err = newPostProcessor(s.PostProcessor, t); err != nil {
		return nil, err
	}
	if t.decoder, err = newDecoder(s.Decoder); err != nil {
		return nil, err
	}
	return t, nil
}

func newModel(m *modelSpec) (model, error) {
	if len(m.Vocab.tokens) == 0 {
		return nil, errors.New("the vocabulary is missing")
	}
	switch m.kind() {
	case "BPE":
		return newBPE(m)
	case "Unigram":
		return newUnigram(m)
	case "WordPiece":
		return newWordPiece(m)
	}
	return nil, unsupported("tokenizer model", m.kind())
}

// addToken gives a new token the next id. Like the tokenizers library, it goes by order and not by the file's ids.
func (t *Tokenizer) addToken(token addedToken) {
	if token.Content == "" {
		return
	}
	var known bool
	token.id, known = t.tokenID(token.Content)
	if !known {
		token.id = int32(len(t.tokens))
		t.tokens = append(t.tokens, token.Content)
	}
	t.addedIDs[token.Content] = token.id
	if token.Special {
		t.special[token.id] = true
	}
	if !token.Normalized {
		t.rawAdded.add(token.Content, token)
	} else if form := string(t.normalizer.apply(aligned.New(token.Content)).Runes); form != "" {
		t.normalizedAdded.add(form, token)
		t.tokens[token.id] = form // it decodes to what it matched
	}
}

// size is one more than the highest id. A model's embedding may have more rows.
func (t *Tokenizer) size() int { return len(t.tokens) }

// tokenID looks a token up as the vocabulary spells it, such as "Ġthe" or "</s>".
func (t *Tokenizer) tokenID(token string) (int32, bool) {
	if id, ok := t.addedIDs[token]; ok {
		return id, true
	}
	id, ok := t.modelIDs[token]
	return id, ok
}

// token spells id as the vocabulary does, or returns "" if there is no such token.
func (t *Tokenizer) token(id int32) string {
	if id < 0 || int(id) >= len(t.tokens) {
		return ""
	}
	return t.tokens[id]
}
