package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// unigram picks the tokens whose scores sum highest, by Viterbi's algorithm.
type unigram struct {
	vocab        *vocabulary
	trie         *trie
	byteIDs      *[256]int32 // nil without byte fallback
	unknown      int32
	unknownScore float64
}

// unknownPenalty is how far below the rarest token SentencePiece scores an unknown character.
const unknownPenalty = 10

func newUnigram(m *modelSpec) (*unigram, error) {
	v := &m.Vocab
	switch {
	case len(v.scores) != len(v.tokens):
		return nil, errors.New("the Unigram vocabulary has no scores")
	case m.UnkID == nil:
		return nil, errors.New("a Unigram model without unk_id is not supported")
	case *m.UnkID < 0 || int(*m.UnkID) >= len(v.tokens):
		return nil, fmt.Errorf("unk_id %d is outside the vocabulary", *m.UnkID)
	}
	u := &unigram{vocab: v, trie: newTrie(2 * len(v.tokens)), unknown: *m.UnkID, unknownScore: slices.Min(v.scores) - unknownPenalty}
	for id, token := range v.tokens {
		u.trie.insert(token, int32(id))
	}
	if m.ByteFallback {
		u.byteIDs = v.byteIDs()
	}
	return u, nil
}

// path is the best way to reach a byte of the word: its total score, and its last token.
type path struct {
	score    float64
	id, size int32 // a size of 0 means that there is no way yet
}

func (u *unigram) segmenter() segmenter {
	var best []path
	return func(word []byte, out []piece) []piece {
		best = append(best[:0], make([]path, len(word)+1)...)
		u.search(word, best)
		first := len(out)
		for end := int32(len(word)); end > 0; {
			id, start := best[end].id, end-best[end].size
			if id == u.unknown {
				for start > 0 && best[start].id == u.unknown {
					start -= best[start].size
				}
				out = u.appendUnknown(out, word[start:end], start)
			} else {
				out = append(out, piece{id, start, end})
			}
			end = start
		}
		slices.Reverse(out[first:])
		return out
	}
}

func (u *unigram) search(word []byte, best []path) {
	offer := func(start, end int, id int32, score float64) {
		if score += best[start].score; best[end].size == 0 || score > best[end].score {
			best[end] = path{score, id, int32(end - start)}
		}
	}
	for start := 0; start < len(word); {
		_, width := utf8.DecodeRune(word[start:])
		known := false
		for node, end := int32(0), start; end < len(word); {
			r, size := utf8.DecodeRune(word[end:])
			var id int32
			if node, id = u.trie.step(node, r); node == 0 {
				break
			}
			if end += size; id >= 0 {
				offer(start, end, id, u.vocab.scores[id])
				known = known || end == start+width
			}
		}
		if !known {
			offer(start, start+width, u.unknown, u.unknownScore)
		}
		start += width
	}
}

// appendUnknown appends the tokens for a run of unknown characters, last first. Each covers the whole run.
func (u *unigram) appendUnknown(out []piece, run []byte, start int32) []piece {
	end := start + int32(len(run))
	if id, ok := u.vocab.ids[string(run)]; ok {
		return append(out, piece{id, start, end})
	}
	if !spellable(u.byteIDs, run) {
		return append(out, piece{u.unknown, start, end})
	}
	for _, b := range slices.Backward(run) {
		out = append(out, piece{u.byteIDs[b], start, end})
	}
	return out
}
