package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// vocabulary is a model's tokens, without the added ones.
type vocabulary struct {
	ids    map[string]int32
	tokens []string  // by id; empty where an id is unused
	scores []float64 // by id, for Unigram
}

// maxUnusedIDs bounds the gaps in a vocabulary, so that one damaged id cannot ask for gigabytes.
const maxUnusedIDs = 1 << 18

func (v *vocabulary) add(token string) {
	if v.ids == nil {
		v.ids = map[string]int32{}
	}
	v.ids[token] = int32(len(v.tokens))
	v.tokens = append(v.tokens, token)
}

// UnmarshalJSON reads {"token": id, ...} or [["token", score], ...].
func (v *vocabulary) UnmarshalJSON(data []byte) error {
	estimate := len(data) / 24
	*v = vocabulary{ids: make(map[string]int32, estimate), tokens: make([]string, 0, estimate)}
	token, count := "", 0
	for value, quoted := range scalars(data) {
		count++
		switch {
		case quoted != (count%2 == 1):
			return fmt.Errorf("vocabulary entry %d is not a token and a number", (count+1)/2)
		case quoted:
			token = value
		case data[0] == '[':
			score, err := strconv.ParseFloat(value, 64)
			if err != nil {
				return fmt.Errorf("token %q has the invalid score %s", token, value)
			}
			v.add(token)
			v.scores = append(v.scores, score)
		default:
			id, err := strconv.Atoi(value)
			if err != nil || id < 0 || id > len(data)/4+maxUnusedIDs {
				return fmt.Errorf("token %q has the invalid id %s", token, value)
			}
			if id >= len(v.tokens) {
				v.tokens = append(v.tokens, make([]string, id+1-len(v.tokens))...)
			}
			v.ids[token], v.tokens[id] = int32(id), token
		}
	}
	if count%2 == 1 {
		return fmt.Errorf("token %q has no number", token)
	}
	return nil
}

// byteIDs gives the ids of the tokens <0x00> to <0xFF>, and -1 for any that is missing.
func (v *vocabulary) byteIDs() *[256]int32 {
	var ids [256]int32
	for b := range ids {
		id, ok := v.ids[fmt.Sprintf("<0x%02X>", b)]
		if !ok {
			id = -1
		}
		ids[b] = id
	}
	return &ids
}

// spellable reports whether there are byte tokens for all of s.
func spellable(byteIDs *[256]int32, s []byte) bool {
	if byteIDs == nil {
		return false
	}
	for _, b := range s {
		if byteIDs[b] < 0 {
			return false
		}
	}
	return true
}

// mergeList is BPE's merges, best first.
type mergeList [][2]string

// UnmarshalJSON reads ["a b", ...] or [["a", "b"], ...].
func (m *mergeList) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return errors.New("merges is not a list")
	}
	*m = make(mergeList, 0, len(data)/16)
	paired := bytes.TrimSpace(data[1:])[0] == '['
	left, haveLeft := "", false
	for value := range scalars(data) {
		switch {
		case !paired:
			if err := m.addLine(value); err != nil {
				return err
			}
		case haveLeft:
			*m, haveLeft = append(*m, [2]string{left, value}), false
		default:
			left, haveLeft = value, true
		}
	}
	if haveLeft {
		return errors.New("a merge is not two tokens")
	}
	return nil
}

func (m *mergeList) addLine(line string) error {
	if strings.HasPrefix(line, "#version") {
		return nil
	}
	left, right, ok := strings.Cut(line, " ")
	if !ok {
		return fmt.Errorf("merge %q is not two tokens", line)
	}
	*m = append(*m, [2]string{left, right})
	return nil
}

// scalars yields the strings (with true) and other leaves of JSON that is known to be valid. Vocabularies and merges
// are most of the load time, and this reads them several times faster than reflection does.
func scalars(data []byte) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		s := string(data)
		for i := 0; i < len(s); i++ {
			start := i
			switch s[i] {
			case ' ', '\t', '\r', '\n', ',', ':', '[', ']', '{', '}':
			case '"':
				escaped := false
				for i++; s[i] != '"'; i++ {
					if s[i] == '\\' {
						escaped = true
						i++
					}
				}
				value := s[start+1 : i]
				if escaped {
					value = unquote(data[start : i+1])
				}
				if !yield(value, true) {
					return
				}
			default:
				for i+1 < len(s) && strings.IndexByte(",]} \t\r\n", s[i+1]) < 0 {
					i++
				}
				if !yield(s[start:i+1], false) {
					return
				}
			}
		}
	}
}

func unquote(valid []byte) (s string) {
	_ = json.Unmarshal(valid, &s)
	return s
}
