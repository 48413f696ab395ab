package tokenizer

import (
	"fmt"
	"unicode/utf8"
)

// wordPiece keeps taking the longest token that fits. A word that cannot be finished so is unknown as a whole.
type wordPiece struct {
	ids      map[string]int32
	prefix   string // starts every token but a word's first
	unknown  int32
	maxChars int // of a word
	maxBytes int // of a token
}

func newWordPiece(m *modelSpec) (*wordPiece, error) {
	name := valueOr(m.UnkToken, "[UNK]")
	unknown, ok := m.Vocab.ids[name]
	if !ok {
		return nil, fmt.Errorf("the unknown token %q is not in the vocabulary", name)
	}
	w := &wordPiece{ids: m.Vocab.ids, prefix: m.Prefix, unknown: unknown, maxChars: valueOr(m.MaxWordChars, 100)}
	for _, token := range m.Vocab.tokens {
		w.maxBytes = max(w.maxBytes, len(token))
	}
	return w, nil
}

func (w *wordPiece) segmenter() segmenter {
	var candidate []byte
	return func(word []byte, out []piece) []piece {
		first, unknown := len(out), piece{w.unknown, 0, int32(len(word))}
		if utf8.RuneCount(word) > w.maxChars {
			return append(out, unknown)
		}
		for start, prefix := 0, ""; start < len(word); prefix = w.prefix {
			candidate = append(append(candidate[:0], prefix...), word[start:min(start+w.maxBytes, len(word))]...)
			id, size := w.longest(candidate, len(prefix))
			if size == 0 {
				return append(out[:first], unknown)
			}
			out = append(out, piece{id, int32(start), int32(start + size)})
			start += size
		}
		return out
	}
}

// longest finds the longest token that candidate starts with, and how far it goes past the prefix.
func (w *wordPiece) longest(candidate []byte, prefix int) (id int32, size int) {
	for end := len(candidate); end > prefix; end-- {
		if id, ok := w.ids[string(candidate[:end])]; ok {
			return id, end - prefix
		}
	}
	return 0, 0
}
