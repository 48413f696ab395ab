package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"
)

// templateItem is an entry of a TemplateProcessing list. One of its fields is set.
type templateItem struct{ Sequence, SpecialToken *templateName }

type templateName struct {
	ID     string `json:"id"`
	TypeID int32  `json:"type_id"`
}

type templateIDs struct {
	IDs []int32 `json:"ids"`
}

// slot is a place in an encoding, for one of the input texts or for a special token.
type slot struct {
	input  int // 0 or 1, or -1 for the special token id
	id     int32
	typeID int32
}

func specialSlot(id namedID, typeID int32) slot { return slot{-1, int32(id), typeID} }

// postProcessor lays out an encoding, and says how offsets are trimmed.
type postProcessor struct {
	single, pair []slot
	trims        []offsetTrim
}

func newPostProcessor(spec *component, t *Tokenizer) (p postProcessor, err error) {
	a, b := slot{input: 0}, slot{input: 1, typeID: 1}
	p.single, p.pair = []slot{a}, []slot{a, b}
	layouts := 0
	for _, c := range spec.flatten() {
		if c.TrimOffsets {
			p.trims = append(p.trims, offsetTrim{keepPrefix: valueOr(c.AddPrefixSpace, true)})
		}
		cls, sep := specialSlot(c.Cls, 0), specialSlot(c.Sep, 0)
		switch c.Type {
		case "ByteLevel":
			continue
		case "BertProcessing":
			p.single, p.pair = []slot{cls, a, sep}, []slot{cls, a, sep, b, specialSlot(c.Sep, 1)}
		case "RobertaProcessing":
			p.single, p.pair = []slot{cls, a, sep}, []slot{cls, a, sep, sep, {input: 1}, sep}
		case "TemplateProcessing":
			if p.single, err = templateSlots(c.Single, c.SpecialTokens, 1, t); err != nil {
				return p, err
			}
			if p.pair, err = templateSlots(c.Pair, c.SpecialTokens, 2, t); err != nil {
				return p, err
			}
		default:
			return p, unsupported("post-processor", c.Type)
		}
		if layouts++; layouts > 1 {
			return p, fmt.Errorf("post-processor %q is not supported after another that adds tokens", c.Type)
		}
	}
	for _, s := range slices.Concat(p.single, p.pair) {
		if s.id < 0 || int(s.id) >= t.size() {
			return p, fmt.Errorf("the post-processor's token %d is outside the vocabulary", s.id)
		}
	}
	return p, nil
}

// templateSlots looks special tokens up in specials, or in t's vocabulary if they are not there.
func templateSlots(items []templateItem, specials map[string]templateIDs, inputs int, t *Tokenizer) ([]slot, error) {
	var slots []slot
	hasText := false
	for _, item := range items {
		switch {
		case item.SpecialToken != nil:
			special, ok := specials[item.SpecialToken.ID]
			if !ok {
				id, known := t.tokenID(item.SpecialToken.ID)
				if !known {
					return nil, fmt.Errorf("the post-processor does not define %q", item.SpecialToken.ID)
				}
				special.IDs = []int32{id}
			}
			for _, id := range special.IDs {
				slots = append(slots, slot{-1, id, item.SpecialToken.TypeID})
			}
		case item.Sequence != nil && (item.Sequence.ID == "A" || item.Sequence.ID == "B" && inputs == 2):
			slots = append(slots, slot{input: int(item.Sequence.ID[0] - 'A'), typeID: item.Sequence.TypeID})
			hasText = true
		default:
			return nil, errors.New("the post-processor's template has an invalid entry")
		}
	}
	if !hasText {
		return nil, errors.New("the post-processor's template has no place for the text")
	}
	return slots, nil
}

// offsetTrim takes a token's outer spaces out of its offsets.
type offsetTrim struct {
	keepPrefix bool // but not a single space at the start of the text, which the pre-tokenizer may have added
}

func (o offsetTrim) apply(offsets [2]int, token string, first bool) [2]int {
	isSpace := func(r rune) bool { return r == byteRunes[' '] || unicode.IsSpace(r) }
	leading, trailing := 0, 0
	for _, r := range token {
		if !isSpace(r) {
			break
		}
		leading++
	}
	for r, size := utf8.DecodeLastRuneInString(token); isSpace(r); r, size = utf8.DecodeLastRuneInString(token) {
		token = token[:len(token)-size]
		trailing++
	}
	if o.keepPrefix && leading == 1 && (first || offsets[0] == 0) {
		leading = 0
	}
	offsets[0] = min(offsets[0]+leading, offsets[1])
	if offsets[1] >= trailing {
		offsets[1] = max(offsets[1]-trailing, offsets[0])
	}
	return offsets
}
