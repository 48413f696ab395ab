package tokenizer

import (
	"slices"
	"unicode/utf8"

	"lmx/runtime/internal/tokenizer/aligned"
)

// Encoding is a tokenized text, or pair of texts. Its slices have one entry for each token.
type Encoding struct {
	IDs, TypeIDs []int32
	// Offsets are ranges of code points in the text that the token came from, and {0, 0} for the special tokens
	// that are put around it.
	Offsets [][2]int
}

// Encode tokenizes text. With addSpecial it adds the model's special tokens, such as BOS.
// An invalid byte counts as U+FFFD.
func (t *Tokenizer) Encode(text string, addSpecial bool) Encoding {
	return t.encode(t.post.single, addSpecial, nil, text)
}

// EncodeChat tokenizes text that a chat template rendered, which has its special tokens already.
func (t *Tokenizer) EncodeChat(text string, literals Literals) Encoding {
	return t.encode(t.post.single, false, literals, text)
}

// Opening returns the special tokens that Encode puts before a text.
func (t *Tokenizer) Opening() (ids []int32) {
	for _, s := range t.post.single {
		if s.input >= 0 {
			break
		}
		ids = append(ids, s.id)
	}
	return ids
}

// EncodePair tokenizes two texts as one input, with special tokens.
func (t *Tokenizer) EncodePair(a, b string) Encoding {
	return t.encode(t.post.pair, true, nil, a, b)
}

func (t *Tokenizer) encode(layout []slot, addSpecial bool, literals Literals, inputs ...string) Encoding {
	e := t.encoders.Get().(*encoder)
	defer t.encoders.Put(e)
	e.literals = literals
	expected := len(layout)
	for _, input := range inputs {
		expected += len(input) / 3
	}
	e.out = Encoding{make([]int32, 0, expected), make([]int32, 0, expected), make([][2]int, 0, expected)}
	for _, s := range layout {
		e.typeID, e.first = s.typeID, true
		if s.input >= 0 {
			t.rawAdded.split(aligned.New(inputs[s.input]), literals, e.addedToken, e.stretch)
		} else if addSpecial {
			e.append(s.id, [2]int{})
		}
	}
	out := e.out
	e.out = Encoding{}
	return out
}

// piece is a token and its range of bytes in a word.
type piece struct{ id, start, end int32 }

// segmenter appends a word's tokens to out. It may own buffers, so each goroutine makes its own.
type segmenter func(word []byte, out []piece) []piece

type model interface{ segmenter() segmenter }

// Words repeat, so an encoder remembers the short ones, and starts afresh when it has too many.
const (
	maxCachedWords     = 1 << 15
	maxCachedWordBytes = 64
)

// encoder is one goroutine's instance of the pipeline.
type encoder struct {
	*Tokenizer
	words   sink
	segment segmenter
	cache   map[string][]piece

	bytes   []byte         // the word in hand
	origins []aligned.Span // of each of its bytes
	pieces  []piece

	literals Literals
	out      Encoding
	typeID   int32
	first    bool // the input in hand has no token yet
}

func (t *Tokenizer) newEncoder() any {
	e := &encoder{Tokenizer: t, segment: t.model.segmenter(), cache: map[string][]piece{}}
	e.words = e.word
	for _, step := range slices.Backward(t.preTokenizers) {
		e.words = step(e.words)
	}
	return e
}

func (e *encoder) stretch(t aligned.Text) {
	e.normalizedAdded.split(e.normalizer.apply(t), e.literals, e.addedToken, e.words)
}

func (e *encoder) addedToken(id int32, match aligned.Text) {
	e.emit(id, string(match.Runes), match.Spans[0], match.Spans[match.Len()-1])
}

func (e *encoder) word(w aligned.Text) {
	e.bytes, e.origins = e.bytes[:0], slices.Grow(e.origins[:0], w.Len())
	for i, r := range w.Runes {
		e.bytes = utf8.AppendRune(e.bytes, r)
		for len(e.origins) < len(e.bytes) {
			e.origins = append(e.origins, w.Spans[i])
		}
	}
	pieces, cached := e.cache[string(e.bytes)]
	if !cached {
		e.pieces = e.segment(e.bytes, e.pieces[:0])
		pieces = e.pieces
		if len(e.cache) == maxCachedWords {
			clear(e.cache)
		}
		if len(e.bytes) <= maxCachedWordBytes {
			e.cache[string(e.bytes)] = slices.Clone(pieces)
		}
	}
	for _, p := range pieces {
		if len(e.literals) > 0 && e.isLiteral(p) {
			e.spellOut(p)
			continue
		}
		e.emit(p.id, e.tokens[p.id], e.origins[p.start], e.origins[p.end-1])
	}
}

func (e *encoder) emit(id int32, token string, from, to aligned.Span) {
	offsets := [2]int{int(from.Start), int(to.End)}
	for _, trim := range e.post.trims {
		offsets = trim.apply(offsets, token, e.first)
	}
	e.first = false
	e.append(id, offsets)
}

func (e *encoder) append(id int32, offsets [2]int) {
	e.out.IDs = append(e.out.IDs, id)
	e.out.TypeIDs = append(e.out.TypeIDs, e.typeID)
	e.out.Offsets = append(e.out.Offsets, offsets)
}
