package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// bpe starts from a word's characters and keeps merging the adjacent pair of best rank, leftmost first.
type bpe struct {
	ids          map[string]int32
	letters      *trie       // the tokens of one character
	merges       pairTable   // from two ids to their rank
	rules        []mergeRule // by rank
	byteIDs      *[256]int32 // nil without byte fallback
	unknown      int32       // -1 if unknown characters are dropped
	fuseUnknown  bool
	ignoreMerges bool // a word that is a token is taken whole
}

type mergeRule struct{ left, right, merged int32 }

func newBPE(m *modelSpec) (*bpe, error) {
	switch {
	case m.Dropout != 0:
		return nil, errors.New("BPE dropout is not supported")
	case m.Prefix != "":
		return nil, unsupported("BPE's continuing_subword_prefix", m.Prefix)
	case m.Suffix != "":
		return nil, unsupported("BPE's end_of_word_suffix", m.Suffix)
	}
	b := &bpe{
		ids: m.Vocab.ids, merges: newPairTable(len(m.Merges)), rules: make([]mergeRule, len(m.Merges)),
		unknown: -1, fuseUnknown: m.FuseUnk, ignoreMerges: m.IgnoreMerges,
	}
	b.letters = newTrie(256)
	for token, id := range b.ids {
		if _, size := utf8.DecodeRuneInString(token); size == len(token) {
			b.letters.insert(token, id)
		}
	}
	if m.ByteFallback {
		b.byteIDs = m.Vocab.byteIDs()
	}
	if m.UnkToken != nil {
		// Byte-level models name unknown tokens that they lack and never need.
		if id, ok := b.ids[*m.UnkToken]; ok {
			b.unknown = id
		}
	}
	for rank, pair := range m.Merges {
		left, hasLeft := b.ids[pair[0]]
		right, hasRight := b.ids[pair[1]]
		merged, hasMerged := b.ids[pair[0]+pair[1]]
		if !hasLeft || !hasRight || !hasMerged {
			return nil, fmt.Errorf("the merge of %q and %q needs a token that is not in the vocabulary", pair[0], pair[1])
		}
		entry, _ := b.merges.claim(left, right)
		entry.first = int32(rank)
		b.rules[rank] = mergeRule{left, right, merged}
	}
	return b, nil
}

// link is a token in a doubly linked list. One that was merged into its left neighbour has the id -1.
type link struct{ id, size, previous, next int32 }

func (b *bpe) segmenter() segmenter {
	var (
		chain []link
		queue mergeQueue
	)
	return func(word []byte, out []piece) []piece {
		if b.ignoreMerges {
			if id, ok := b.ids[string(word)]; ok {
				return append(out, piece{id, 0, int32(len(word))})
			}
		}
		chain = b.characters(word, slices.Grow(chain[:0], len(word)))
		b.merge(chain, &queue)
		at := int32(0)
		for _, l := range chain {
			if l.id >= 0 {
				out = append(out, piece{l.id, at, at + l.size})
				at += l.size
			}
		}
		return out
	}
}

func (b *bpe) characters(word []byte, chain []link) []link {
	add := func(id int32, size int) {
		chain = append(chain, link{id, int32(size), int32(len(chain) - 1), int32(len(chain) + 1)})
	}
	unknownBytes := 0
	flushUnknown := func() {
		if unknownBytes > 0 && b.unknown >= 0 {
			add(b.unknown, unknownBytes)
		}
		unknownBytes = 0
	}
	for len(word) > 0 {
		r, size := utf8.DecodeRune(word)
		char := word[:size]
		word = word[size:]
		_, id := b.letters.step(0, r)
		switch {
		case id >= 0:
			flushUnknown()
			add(id, size)
		case spellable(b.byteIDs, char):
			for _, c := range char {
				add(b.byteIDs[c], 1)
			}
		default:
			if !b.fuseUnknown {
				flushUnknown()
			}
			unknownBytes += size
		}
	}
	flushUnknown()
	return chain
}

func (b *bpe) merge(chain []link, queue *mergeQueue) {
	end := int32(len(chain))
	offer := func(at int32) {
		if at < 0 || chain[at].next == end {
			return
		}
		if entry := b.merges.find(chain[at].id, chain[chain[at].next].id); entry != nil {
			queue.push(entry.first, at)
		}
	}
	queue.reset(len(chain), len(b.rules))
	for at := range end {
		offer(at)
	}
	for rank, at, ok := queue.pop(); ok; rank, at, ok = queue.pop() {
		rule, left := b.rules[rank], &chain[at]
		if left.id != rule.left || left.next == end || chain[left.next].id != rule.right {
			continue // an earlier merge took one of the two
		}
		right := &chain[left.next]
		left.id, left.size, left.next = rule.merged, left.size+right.size, right.next
		right.id = -1
		if left.next != end {
			chain[left.next].previous = at
		}
		offer(left.previous)
		offer(at)
	}
}
