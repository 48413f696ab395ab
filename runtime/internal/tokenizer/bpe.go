package tokenizer

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// bpe starts from a word's characters and keeps merging the adjacent pair of best rank, leftmost first.
type bpe struct {
	ids          map[string]int32
	merges       map[uint64]int32 // a pair of ids to its rank
	rules        []mergeRule      // by rank
	byteIDs      *[256]int32      // nil without byte fallback
	unknown      int32            // -1 if unknown characters are dropped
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
		ids: m.Vocab.ids, merges: make(map[uint64]int32, len(m.Merges)), rules: make([]mergeRule, len(m.Merges)),
		unknown: -1, fuseUnknown: m.FuseUnk, ignoreMerges: m.IgnoreMerges,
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
		b.merges[pairKey(left, right)] = int32(rank)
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
		chain = b.characters(word, chain[:0])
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
		_, size := utf8.DecodeRune(word)
		char := word[:size]
		word = word[size:]
		id, known := b.ids[string(char)]
		switch {
		case known:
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
		if rank, ok := b.merges[pairKey(chain[at].id, chain[chain[at].next].id)]; ok {
			queue.push(rank, at)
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
