package tokenizer

import (
	"cmp"
	"fmt"
	"unicode"
	"unicode/utf8"

	"lmx/runtime/internal/tokenizer/aligned"
)

// sink takes words, which are never empty and are valid only during the call.
type sink func(word aligned.Text)

// preTokenizer makes a sink that splits or rewrites words on their way to next. The sink may own buffers, so each
// goroutine makes its own.
type preTokenizer func(next sink) sink

func newPreTokenizers(spec *component) ([]preTokenizer, error) {
	var all []preTokenizer
	for _, c := range spec.flatten() {
		steps, err := preTokenizerSteps(c)
		if err != nil {
			return nil, err
		}
		all = append(all, steps...)
	}
	return all, nil
}

func preTokenizerSteps(c *component) ([]preTokenizer, error) {
	atSpaces := splitter{find: aligned.MatchEach(unicode.IsSpace), behavior: removed}.bind
	switch c.Type {
	case "ByteLevel":
		var steps []preTokenizer
		if valueOr(c.AddPrefixSpace, true) {
			steps = append(steps, markSpaces(' ', "always"))
		}
		if valueOr(c.UseRegex, true) {
			steps = append(steps, splitter{find: aligned.Scanners[aligned.Gpt2Pattern].MatchAll}.bind)
		}
		return append(steps, spellBytes), nil
	case "Metaspace":
		return metaspace(c)
	case "WhitespaceSplit":
		return []preTokenizer{atSpaces}, nil
	case "Whitespace":
		return []preTokenizer{atSpaces, splitter{find: aligned.MatchEach(aligned.IsWord), behavior: contiguous}.bind}, nil
	case "BertPreTokenizer":
		return []preTokenizer{atSpaces, splitter{find: aligned.MatchEach(aligned.IsPunctuation)}.bind}, nil
	case "Digits":
		if c.IndividualDigits {
			return []preTokenizer{splitter{find: aligned.MatchEach(unicode.IsNumber)}.bind}, nil
		}
		return []preTokenizer{splitter{find: aligned.MatchEach(unicode.IsNumber), behavior: contiguous}.bind}, nil
	case "Punctuation":
		return splitAs(c, aligned.MatchEach(aligned.IsPunctuation))
	case "Split":
		find, err := c.Pattern.Compile()
		if err != nil {
			return nil, err
		}
		return splitAs(c, find)
	}
	return nil, unsupported("pre-tokenizer", c.Type)
}

func splitAs(c *component, find aligned.Matcher) ([]preTokenizer, error) {
	behavior, ok := behaviors[cmp.Or(c.Behavior, "Isolated")]
	if !ok {
		return nil, unsupported("split behavior", c.Behavior)
	}
	return []preTokenizer{splitter{find, behavior, c.Invert}.bind}, nil
}

func metaspace(c *component) ([]preTokenizer, error) {
	scheme, err := c.prependScheme()
	if err != nil {
		return nil, err
	}
	mark := []rune(c.Replacement)
	if len(mark) != 1 {
		return nil, fmt.Errorf("the Metaspace replacement %q is not one character", c.Replacement)
	}
	steps := []preTokenizer{markSpaces(mark[0], scheme)}
	if valueOr(c.Split, true) {
		steps = append(steps, splitter{find: aligned.MatchLiteral(mark), behavior: mergedWithNext}.bind)
	}
	return steps, nil
}

// markSpaces writes spaces as mark, and makes the words that the scheme picks start with one.
func markSpaces(mark rune, scheme string) preTokenizer {
	return func(next sink) sink {
		var out aligned.Text
		return func(word aligned.Text) {
			out.Reset(word.Len() + 1)
			wanted := scheme == "always" || scheme == "first" && word.Spans[0].Start == 0
			if wanted && word.Runes[0] != ' ' && word.Runes[0] != mark {
				out.Add(mark, word.Spans[0])
			}
			out.AddText(word)
			for i, r := range out.Runes {
				if r == ' ' {
					out.Runes[i] = mark
				}
			}
			next(out)
		}
	}
}

// byteRunes is GPT-2's alphabet: a visible Latin-1 byte stands for itself, and the rest are numbered from U+0100.
// runeBytes is its inverse, with -1 for a rune outside it.
var byteRunes, runeBytes = func() (forward [256]rune, inverse [256 + 68]int16) {
	spare := rune(256)
	for b := range rune(256) {
		forward[b], inverse[b] = b, -1
		if b <= ' ' || 0x7F <= b && b <= 0xA0 || b == 0xAD {
			forward[b] = spare
			spare++
		}
		inverse[forward[b]] = int16(b)
	}
	return forward, inverse
}()

// spellBytes writes each byte of a word as a rune of its own.
func spellBytes(next sink) sink {
	var out aligned.Text
	return func(word aligned.Text) {
		out.Reset(word.Len() + 1)
		var char [utf8.UTFMax]byte
		for i, r := range word.Runes {
			for _, b := range utf8.AppendRune(char[:0], r) {
				out.Add(byteRunes[b], word.Spans[i])
			}
		}
		next(out)
	}
}

// behavior is what becomes of a delimiter.
type behavior int

const (
	isolated behavior = iota
	removed
	contiguous
	mergedWithPrevious
	mergedWithNext
)

var behaviors = map[string]behavior{
	"Isolated": isolated, "Removed": removed, "Contiguous": contiguous,
	"MergedWithPrevious": mergedWithPrevious, "MergedWithNext": mergedWithNext,
}

// splitter cuts words at delimiters: the matches, or with invert the stretches between them.
type splitter struct {
	find     aligned.Matcher
	behavior behavior
	invert   bool
}

func (s splitter) joins(previousIsDelimiter, isDelimiter bool) bool {
	switch s.behavior {
	case contiguous:
		return previousIsDelimiter == isDelimiter
	case mergedWithPrevious:
		return isDelimiter && !previousIsDelimiter
	case mergedWithNext:
		return previousIsDelimiter && !isDelimiter
	}
	return false
}

func (s splitter) bind(next sink) sink {
	var (
		word         aligned.Text
		start, end   int // the part that is being gathered
		wasDelimiter bool
	)
	flush := func() {
		if start < end && (s.behavior != removed || !wasDelimiter) {
			next(word.Slice(start, end))
		}
		start = end
	}
	advance := func(to int, isDelimiter bool) {
		if !s.joins(wasDelimiter, isDelimiter) {
			flush()
		}
		end, wasDelimiter = to, isDelimiter
	}
	match := func(from, to int) {
		if end < from {
			advance(from, s.invert)
		}
		advance(to, !s.invert)
	}
	return func(w aligned.Text) {
		word, start, end = w, 0, 0
		s.find(word.Runes, match)
		if end < word.Len() {
			advance(word.Len(), s.invert)
		}
		flush()
	}
}
