package tokenizer

import (
	"unicode"
	"unicode/utf8"

	"lmx/runtime/internal/tokenizer/aligned"
)

// addedToken is a token that is found in the text as it stands, before any splitting.
type addedToken struct {
	Content    string `json:"content"`
	Special    bool   `json:"special"`     // left out of decoded text on request
	Normalized bool   `json:"normalized"`  // looked for after normalising, not before
	SingleWord bool   `json:"single_word"` // not found inside a word
	LStrip     bool   `json:"lstrip"`      // swallows the white space before it
	RStrip     bool   `json:"rstrip"`      // swallows the white space after it

	id int32
}

// addedSet finds added tokens: the leftmost first, and the longest of those that start together.
type addedSet struct {
	tokens []addedToken
	trie   *trie
	starts [256]bool // by a first rune's low byte, to pass over most positions without a look-up
}

func (a *addedSet) add(form string, token addedToken) {
	if a.trie == nil {
		a.trie = newTrie(0)
	}
	first, _ := utf8.DecodeRuneInString(form)
	a.starts[byte(first)] = true
	a.trie.insert(form, int32(len(a.tokens)))
	a.tokens = append(a.tokens, token)
}

// split hands each added token in t that is not literal to found, and each stretch between them to rest, in order.
func (a *addedSet) split(t aligned.Text, literals Literals, found func(id int32, match aligned.Text), rest func(aligned.Text)) {
	done := 0
	for i := 0; i < t.Len(); i++ {
		if !a.starts[byte(t.Runes[i])] {
			continue
		}
		length, index := a.trie.longest(t.Runes[i:])
		if length == 0 {
			continue
		}
		token, start, end := &a.tokens[index], i, i+length
		i = end - 1
		if literals.within(t.Spans[start], t.Spans[end-1]) {
			continue
		}
		if token.SingleWord && (start > 0 && aligned.IsWord(t.Runes[start-1]) || end < t.Len() && aligned.IsWord(t.Runes[end])) {
			continue
		}
		if token.LStrip {
			start = max(start, done)
			for start > done && unicode.IsSpace(t.Runes[start-1]) {
				start--
			}
		}
		if token.RStrip {
			end = max(end, done)
			for end < t.Len() && unicode.IsSpace(t.Runes[end]) {
				end++
			}
		}
		if done < start {
			rest(t.Slice(done, start))
		}
		if start < end {
			found(token.id, t.Slice(start, end))
		}
		done = end
	}
	if done < t.Len() {
		rest(t.Slice(done, t.Len()))
	}
}
