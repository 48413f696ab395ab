package tokenizer

// trie finds the keys that a sequence of runes starts with. Node 0 is the root.
type trie struct {
	children map[uint64]int32
	values   []int32 // by node; -1 where no key ends
}

func newTrie(nodes int) *trie {
	return &trie{children: make(map[uint64]int32, nodes), values: append(make([]int32, 0, nodes+1), -1)}
}

func pairKey(a, b int32) uint64 { return uint64(uint32(a))<<32 | uint64(uint32(b)) }

func (t *trie) insert(key string, value int32) {
	node := int32(0)
	for _, r := range key {
		child := t.child(node, r)
		if child == 0 {
			child = int32(len(t.values))
			t.children[pairKey(node, r)] = child
			t.values = append(t.values, -1)
		}
		node = child
	}
	t.values[node] = value
}

// child gives 0 if no key goes on with r.
func (t *trie) child(node int32, r rune) int32 { return t.children[pairKey(node, r)] }

// longest gives the length and value of the longest key that runes starts with, or a length of 0.
func (t *trie) longest(runes []rune) (length int, value int32) {
	node := int32(0)
	for i, r := range runes {
		if node = t.child(node, r); node == 0 {
			break
		}
		if t.values[node] >= 0 {
			length, value = i+1, t.values[node]
		}
	}
	return length, value
}
