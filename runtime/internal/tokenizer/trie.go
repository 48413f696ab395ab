package tokenizer

// trie finds the keys that a sequence of runes starts with. Node 0 is the root.
type trie struct {
	edges pairTable // from a node and a rune, to the child and its value
}

func newTrie(nodes int) *trie { return &trie{newPairTable(nodes)} }

func (t *trie) insert(key string, value int32) {
	var edge *pairEntry
	node := int32(0)
	for _, r := range key {
		var isNew bool
		if edge, isNew = t.edges.claim(node, r); isNew {
			edge.first, edge.second = int32(t.edges.used), -1
		}
		node = edge.first
	}
	if edge != nil {
		edge.second = value
	}
}

// step follows r from node. The child is 0 if no key goes on that way, and the value is -1 if none ends there.
func (t *trie) step(node int32, r rune) (child, value int32) {
	if edge := t.edges.find(node, r); edge != nil {
		return edge.first, edge.second
	}
	return 0, -1
}

// longest gives the length and value of the longest key that runes starts with, or a length of 0.
func (t *trie) longest(runes []rune) (length int, value int32) {
	var node, found int32
	for i, r := range runes {
		if node, found = t.step(node, r); node == 0 {
			break
		}
		if found >= 0 {
			length, value = i+1, found
		}
	}
	return length, value
}
