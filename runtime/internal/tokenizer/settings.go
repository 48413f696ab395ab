package tokenizer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// settings is what tokenizer_config.json and its side files say about a tokenizer that has no tokenizer.json.
type settings struct {
	specialTokens
	Class       string              `json:"tokenizer_class"`
	AddedTokens map[int]configToken `json:"added_tokens_decoder"`

	AddBOS         bool  `json:"add_bos_token"`
	AddEOS         bool  `json:"add_eos_token"`
	AddPrefixSpace *bool `json:"add_prefix_space"`
	Legacy         bool  `json:"legacy"`
	TrimOffsets    *bool `json:"trim_offsets"`
	Lowercase      *bool `json:"do_lower_case"`
	StripAccents   *bool `json:"strip_accents"`
	ChineseChars   *bool `json:"tokenize_chinese_chars"`
	SplitByPunct   bool  `json:"split_by_punct"`
	SplitSpecial   bool  `json:"split_special_tokens"`
	ExtraIDs       *int  `json:"extra_ids"`

	plainAdded map[string]int // added_tokens.json
}

type specialTokens struct {
	BOS        configToken `json:"bos_token"`
	EOS        configToken `json:"eos_token"`
	Unk        configToken `json:"unk_token"`
	Sep        configToken `json:"sep_token"`
	Pad        configToken `json:"pad_token"`
	Cls        configToken `json:"cls_token"`
	Mask       configToken `json:"mask_token"`
	Additional tokenList   `json:"additional_special_tokens"`
	Extra      tokenList   `json:"extra_special_tokens"`
}

// named lists the tokens that have a role, in the order in which transformers adds them.
func (s *specialTokens) named() [7]*configToken {
	return [...]*configToken{&s.BOS, &s.EOS, &s.Unk, &s.Sep, &s.Pad, &s.Cls, &s.Mask}
}

// configToken is a token written as a string, as an object with flags, or as null for none.
type configToken struct {
	addedToken
	stated bool // the file mentions it, so the family's default does not apply
	// normalized is the flag as written. Its default depends on whether the token turns out to be special.
	normalized *bool
}

func specialToken(content string) configToken {
	return configToken{addedToken: addedToken{Content: content, Special: true}, stated: true}
}

func (c *configToken) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		*c = specialToken("")
		return json.Unmarshal(data, &c.Content)
	}
	var object struct {
		addedToken
		Normalized *bool `json:"normalized"`
	}
	err := json.Unmarshal(data, &object)
	*c = configToken{object.addedToken, true, object.Normalized}
	return err
}

// tokenList is a list of tokens, or an object that gives each a name.
type tokenList []configToken

func (l *tokenList) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*[]configToken)(l))
	}
	var byName map[string]configToken
	err := json.Unmarshal(data, &byName)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		*l = append(*l, byName[name])
	}
	return err
}

func readSettings(source *checkpoint) (*settings, error) {
	s := new(settings)
	if err := source.readJSONIfPresent("tokenizer_config.json", s); err != nil {
		return nil, err
	}
	if s.AddedTokens != nil { // which makes the side files redundant
		return s, nil
	}
	if err := source.readJSONIfPresent("special_tokens_map.json", &s.specialTokens); err != nil {
		return nil, err
	}
	return s, source.readJSONIfPresent("added_tokens.json", &s.plainAdded)
}

// addedTokens lists the tokens that the files number, by id, and then the other special tokens. The fallback extras
// count only if the files list none.
func (s *settings) addedTokens(fallback tokenList) []addedToken {
	extras := slices.Concat(s.Extra, s.Additional)
	if len(extras) == 0 {
		extras = fallback
	}
	var specials tokenList
	for _, token := range s.named() {
		token.Special = true
		specials = append(specials, *token)
	}
	hasRole := map[string]bool{}
	for _, token := range specials {
		hasRole[token.Content] = true
	}
	specials = append(specials, extras...)
	listed := map[string]bool{}
	for _, token := range specials {
		listed[token.Content] = true
	}

	var numbered tokenList
	for _, id := range slices.Sorted(maps.Keys(s.AddedTokens)) {
		numbered = append(numbered, s.AddedTokens[id])
	}
	byID := func(a, b string) int {
		return cmp.Or(cmp.Compare(s.plainAdded[a], s.plainAdded[b]), cmp.Compare(a, b))
	}
	for _, content := range slices.SortedFunc(maps.Keys(s.plainAdded), byID) {
		numbered = append(numbered, configToken{addedToken: addedToken{Content: content, Special: listed[content]}})
	}

	var tokens []addedToken
	seen := map[string]bool{"": true}
	for _, token := range append(numbered, specials...) {
		if !seen[token.Content] {
			seen[token.Content] = true
			token.Special = token.Special || hasRole[token.Content]
			token.Normalized = valueOr(token.normalized, !token.Special)
			tokens = append(tokens, token.addedToken)
		}
	}
	return tokens
}
