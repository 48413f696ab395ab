package aligned

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// charsmap is SentencePiece's precompiled normaliser: a double-array trie over bytes, whose leaves point into a
// block of zero-terminated replacements.
type charsmap struct {
	units        []uint32
	replacements string
}

func NewCharsmap(data []byte) (*charsmap, error) {
	damaged := errors.New("precompiled_charsmap is damaged")
	if len(data) < 8 {
		return nil, damaged
	}
	size, data := binary.LittleEndian.Uint32(data), data[4:]
	if size < 4 || size%4 != 0 || uint64(size) > uint64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, damaged
	}
	c := &charsmap{units: make([]uint32, size/4), replacements: string(data[size:])}
	for i := range c.units {
		c.units[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	return c, nil
}

// lookup gives the replacement for the shortest key that s starts with.
func (c *charsmap) lookup(s string) (string, bool) {
	const valueFlag, leafFlag, wideOffsetFlag = 1 << 31, 1 << 8, 1 << 9
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & wideOffsetFlag >> 6) }
	size := uint32(len(c.units))
	node := offset(c.units[0])
	for i := 0; i < len(s) && s[i] != 0; i++ {
		if node ^= uint32(s[i]); node >= size || c.units[node]&(valueFlag|0xFF) != uint32(s[i]) {
			break
		}
		unit := c.units[node]
		if node ^= offset(unit); unit&leafFlag != 0 && node < size {
			start := min(int(c.units[node]&^valueFlag), len(c.replacements))
			replacement, _, _ := strings.Cut(c.replacements[start:], "\x00")
			return replacement, true
		}
	}
	return "", false
}

// Normalize follows the tokenizers library, not SentencePiece: it tries each short grapheme whole, then rune by rune.
func (c *charsmap) Normalize(t Text) Text {
	const longestWhole = 5 // bytes
	edits := make([]edit, 0, t.Len())
	rewrite := func(old string) bool {
		replacement, ok := c.lookup(old)
		if !ok {
			return false
		}
		left := int32(utf8.RuneCountInString(old))
		for _, r := range replacement {
			if left == 0 {
				edits = append(edits, edit{r, 1})
			} else {
				edits = append(edits, edit{r, 0})
				left--
			}
		}
		if len(edits) > 0 {
			edits[len(edits)-1].growth -= left
		}
		return true
	}
	for clusters := graphemes.FromString(string(t.Runes)); clusters.Next(); {
		cluster := clusters.Value()
		if len(cluster) <= longestWhole && rewrite(cluster) {
			continue
		}
		for i, r := range cluster {
			if !rewrite(cluster[i : i+utf8.RuneLen(r)]) {
				edits = append(edits, edit{r, 0})
			}
		}
	}
	return t.apply(edits)
}
