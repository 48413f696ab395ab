package tokenizer

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const replacementChar = "\uFFFD"

// Decode gives the text of ids. Ids outside the vocabulary have none, and broken characters become U+FFFD.
func (t *Tokenizer) Decode(ids []int32, skipSpecial bool) string {
	var out, token []byte
	run, first := 0, true // out[run:] came from byte fallback
	endRun := func() {
		if !utf8.Valid(out[run:]) { // the tokenizers library gives up on the whole run
			out = append(out[:run], strings.Repeat(replacementChar, len(out)-run)...)
		}
	}
	for _, id := range ids {
		if !t.hasText(id, skipSpecial) {
			continue
		}
		var fallback bool
		token, fallback = t.decoder.appendToken(token[:0], t.tokens[id], first)
		first = false
		if fallback {
			out = append(out, token...)
			continue
		}
		endRun()
		out = append(out, token...)
		run = len(out)
	}
	endRun()
	s, _ := t.decoder.stripStart(string(t.decoder.appendValid(nil, out)), t.decoder.stripCount)
	return s
}

func (t *Tokenizer) hasText(id int32, skipSpecial bool) bool {
	return t.token(id) != "" && (!skipSpecial || !t.special[id])
}

// appendValid replaces each broken character by one U+FFFD, or with byte fallback by one for each byte.
func (d *decoder) appendValid(out, b []byte) []byte {
	if utf8.Valid(b) {
		return append(out, b...)
	}
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		for !d.byteFallback && size < len(b) && !utf8.FullRune(b[:size+1]) {
			size++
		}
		out, b = utf8.AppendRune(out, r), b[size:]
	}
	return out
}

// Stream gives the text of generated tokens as they come, without special tokens. It is for one goroutine.
type Stream struct {
	tokenizer *Tokenizer
	pending   []byte // the start of a character
	started   bool   // a token has been decoded
	stripLeft int
	spells    bool // special tokens have text too
}

// NewStream starts the text that continues prompt, so a space at its start is kept.
func (t *Tokenizer) NewStream(prompt []int32) *Stream {
	s := &Stream{tokenizer: t, stripLeft: t.decoder.stripCount}
	var ignored []byte
	for _, id := range prompt {
		ignored = s.Push(ignored[:0], id)
	}
	return s
}

// Spell gives the text of ids with their special tokens, and each one's range of code points in it.
func (t *Tokenizer) Spell(ids []int32) (string, [][2]int) {
	s := &Stream{tokenizer: t, stripLeft: t.decoder.stripCount, spells: true}
	var text []byte
	offsets, end := make([][2]int, len(ids)), 0
	for i, id := range ids {
		start, before := end, len(text)
		text = s.Push(text, id)
		end += utf8.RuneCount(text[before:])
		offsets[i] = [2]int{start, end + min(len(s.pending), 1)}
	}
	return string(s.Flush(text)), offsets
}

// Push adds a token and appends the text that it completes. The start of a character is held back until it ends.
func (s *Stream) Push(text []byte, id int32) []byte {
	t := s.tokenizer
	if !t.hasText(id, !s.spells) {
		return text
	}
	if s.started {
		s.pending, _ = t.decoder.appendRewritten(s.pending, t.rewritten()[id])
	} else {
		s.pending, _ = t.decoder.appendToken(s.pending, t.tokens[id], true)
	}
	s.started = true
	for start := max(0, len(s.pending)-utf8.UTFMax+1); start < len(s.pending); start++ {
		if !utf8.FullRune(s.pending[start:]) {
			return s.release(text, start)
		}
	}
	return s.Flush(text)
}

// rewritten is the vocabulary as it reads after the first token, so that a stream need not rewrite each token that it meets.
func (t *Tokenizer) rewritten() []string {
	t.rewriting.Do(func() {
		if t.rewrittenTokens = t.tokens; len(t.decoder.rewrites) > 0 {
			t.rewrittenTokens = make([]string, len(t.tokens))
			for id, token := range t.tokens {
				t.rewrittenTokens[id] = t.decoder.rewrite(token, false)
			}
		}
	})
	return t.rewrittenTokens
}

// Flush appends what Push held back, as U+FFFD.
func (s *Stream) Flush(text []byte) []byte { return s.release(text, len(s.pending)) }

func (s *Stream) release(text []byte, n int) []byte {
	d, start := &s.tokenizer.decoder, len(text)
	text = d.appendValid(text, s.pending[:n])
	if s.stripLeft > 0 {
		var stripped string
		stripped, s.stripLeft = d.stripStart(string(text[start:]), s.stripLeft)
		text = append(text[:start], stripped...)
	}
	s.pending = append(s.pending[:0], s.pending[n:]...)
	return text
}

// Clone returns a stream that goes on from the same point, independently.
func (s *Stream) Clone() *Stream {
	clone := *s
	clone.pending = slices.Clone(s.pending)
	return &clone
}
