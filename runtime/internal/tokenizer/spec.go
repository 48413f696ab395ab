package tokenizer

import (
	"encoding/json"
	"fmt"

	"lmx/runtime/internal/tokenizer/aligned"
)

// spec mirrors tokenizer.json. Padding and truncation are left out: they are the caller's business.
type spec struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *component   `json:"normalizer"`
	PreTokenizer  *component   `json:"pre_tokenizer"`
	Model         modelSpec    `json:"model"`
	PostProcessor *component   `json:"post_processor"`
	Decoder       *component   `json:"decoder"`

	path    string // of the vocabulary, which takes the blame for a faulty pipeline
	amended bool
}

type modelSpec struct {
	Type         string     `json:"type"`
	Vocab        vocabulary `json:"vocab"`
	Merges       mergeList  `json:"merges"`
	UnkToken     *string    `json:"unk_token"`
	UnkID        *int32     `json:"unk_id"`
	FuseUnk      bool       `json:"fuse_unk"`
	ByteFallback bool       `json:"byte_fallback"`
	IgnoreMerges bool       `json:"ignore_merges"`
	Dropout      float64    `json:"dropout"`
	Prefix       string     `json:"continuing_subword_prefix"`
	Suffix       string     `json:"end_of_word_suffix"`
	MaxWordChars *int       `json:"max_input_chars_per_word"`
}

// kind gives the model's type, which early files leave to be told from its fields.
func (m *modelSpec) kind() string {
	switch {
	case m.Type != "":
		return m.Type
	case m.Merges != nil:
		return "BPE"
	case m.Vocab.scores != nil:
		return "Unigram"
	case m.MaxWordChars != nil:
		return "WordPiece"
	}
	return "WordLevel"
}

// component holds the settings of any normaliser, pre-tokenizer, post-processor or decoder.
type component struct {
	Type string `json:"type"`

	// Sequence
	Normalizers   []*component `json:"normalizers"`
	PreTokenizers []*component `json:"pretokenizers"`
	Processors    []*component `json:"processors"`
	Decoders      []*component `json:"decoders"`

	// Replace, Split, Punctuation, Digits, Prepend, Precompiled
	Pattern          aligned.Pattern `json:"pattern"`
	Content          string          `json:"content"`
	Behavior         string          `json:"behavior"`
	Invert           bool            `json:"invert"`
	IndividualDigits bool            `json:"individual_digits"`
	Prepend          string          `json:"prepend"`
	Charsmap         []byte          `json:"precompiled_charsmap"`

	// Strip, as a normaliser and as a decoder
	StripLeft  bool `json:"strip_left"`
	StripRight bool `json:"strip_right"`
	Start      int  `json:"start"`
	Stop       int  `json:"stop"`

	// BertNormalizer, WordPiece
	CleanText    bool   `json:"clean_text"`
	ChineseChars bool   `json:"handle_chinese_chars"`
	StripAccents *bool  `json:"strip_accents"`
	Lowercase    bool   `json:"lowercase"`
	Prefix       string `json:"prefix"`
	Cleanup      bool   `json:"cleanup"`

	// ByteLevel, Metaspace
	AddPrefixSpace *bool  `json:"add_prefix_space"`
	TrimOffsets    bool   `json:"trim_offsets"`
	UseRegex       *bool  `json:"use_regex"`
	Replacement    string `json:"replacement"`
	PrependScheme  string `json:"prepend_scheme"`
	Split          *bool  `json:"split"`

	// BertProcessing, RobertaProcessing, TemplateProcessing
	Cls           namedID                `json:"cls"`
	Sep           namedID                `json:"sep"`
	Single        []templateItem         `json:"single"`
	Pair          []templateItem         `json:"pair"`
	SpecialTokens map[string]templateIDs `json:"special_tokens"`
}

// flatten lists the components that c stands for: none if it is absent, its members if it is a Sequence.
func (c *component) flatten() []*component {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*component{c}
	}
	var all []*component
	for _, members := range [][]*component{c.Normalizers, c.PreTokenizers, c.Processors, c.Decoders} {
		for _, member := range members {
			all = append(all, member.flatten()...)
		}
	}
	return all
}

// prependScheme says which parts of a text Metaspace starts with a space: "always", "first" or "never".
func (c *component) prependScheme() (string, error) {
	switch c.PrependScheme {
	case "always", "first", "never":
		return c.PrependScheme, nil
	case "":
		if valueOr(c.AddPrefixSpace, true) {
			return "always", nil
		}
		return "never", nil
	}
	return "", unsupported("prepend_scheme", c.PrependScheme)
}

// namedID is the id in a pair such as ["</s>", 2].
type namedID int32

func (n *namedID) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{new(string), (*int32)(n)})
}

func valueOr[T any](setting *T, fallback T) T {
	if setting == nil {
		return fallback
	}
	return *setting
}

func unsupported(what, name string) error {
	return fmt.Errorf("%s %q is not supported", what, name)
}
