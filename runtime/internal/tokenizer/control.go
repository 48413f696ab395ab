package tokenizer

import (
	"maps"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"lmx/runtime/internal/tokenizer/aligned"
)

// Controls is a set of the added tokens that give a chat its structure.
type Controls map[int32]bool

// An added token may also be a word or white space, which a template writes as any other text.
var markup = regexp.MustCompile(`^\s*(<.+>|\[.+\])\s*$`)

// reasoning tags lie inside an assistant's turn, where the model writes them itself.
var reasoning = []string{"<think>", "</think>"}

// Controls returns the special tokens, and the other added tokens with which a template set out some chats.
// DeepSeek's <｜User｜>, for one, is not special.
func (t *Tokenizer) Controls(chats []string) Controls {
	controls := Controls{}
	maps.Copy(controls, t.special)
	for _, chat := range chats {
		t.eachAdded(chat, func(id int32, _ aligned.Text) {
			if markup.MatchString(t.tokens[id]) && !slices.Contains(reasoning, t.tokens[id]) {
				controls[id] = true
			}
		})
	}
	return controls
}

// AddedID looks up an added token, such as "</think>". It is -1 if there is none.
func (t *Tokenizer) AddedID(token string) int32 {
	if id, ok := t.addedIDs[token]; ok {
		return id
	}
	return -1
}

// MarksTurn reports whether a token could be one of a chat's controls, whatever its template.
func (t *Tokenizer) MarksTurn(id int32) bool {
	token := t.token(id)
	return !slices.Contains(reasoning, token) && (t.special[id] || t.AddedID(token) == id && markup.MatchString(token))
}

// Find returns where each of the controls begins in s, in code points and in order.
func (t *Tokenizer) Find(controls Controls, s string) (starts []int) {
	t.eachAdded(s, func(id int32, match aligned.Text) {
		if controls[id] { // the match may have swallowed white space
			first := slices.IndexFunc(match.Runes, func(r rune) bool { return !unicode.IsSpace(r) })
			starts = append(starts, int(match.Spans[max(first, 0)].Start))
		}
	})
	return starts
}

func (t *Tokenizer) eachAdded(s string, found func(id int32, match aligned.Text)) {
	t.rawAdded.split(aligned.New(s), nil, found, func(rest aligned.Text) {
		t.normalizedAdded.split(t.normalizer.apply(rest), nil, found, func(aligned.Text) {})
	})
}

// Literals are code points of a text, in order. An added token that covers one is tokenized as ordinary text.
type Literals []int

func (l Literals) within(from, to aligned.Span) bool {
	i, _ := slices.BinarySearch(l, int(from.Start))
	return i < len(l) && l[i] < int(to.End)
}

// spellOut tokenizes in two parts a piece that must not be one token. A Unigram vocabulary has its special tokens
// as pieces too, so the model finds them again in ordinary text.
func (e *encoder) spellOut(whole piece) {
	_, size := utf8.DecodeRune(e.bytes[whole.start:])
	for _, part := range [][2]int32{{whole.start, whole.start + int32(size)}, {whole.start + int32(size), whole.end}} {
		if part[0] == part[1] {
			continue
		}
		for _, p := range e.segment(e.bytes[part[0]:part[1]], nil) {
			e.emit(p.id, e.tokens[p.id], e.origins[part[0]+p.start], e.origins[part[0]+p.end-1])
		}
	}
}

// isLiteral reports whether a piece of the word in hand is an added token that has to stay text.
func (e *encoder) isLiteral(p piece) bool {
	if !e.literals.within(e.origins[p.start], e.origins[p.end-1]) {
		return false
	}
	id, isAdded := e.addedIDs[string(e.bytes[p.start:p.end])]
	return isAdded && id == p.id
}
