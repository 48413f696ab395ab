package tokenizer

import (
	"fmt"
	"slices"

	"lmx/runtime/internal/tokenizer/aligned"
)

// family is a tokenizer class of transformers 5: what it reads, and the pipeline it puts around that.
type family struct {
	classes  []string
	file     string
	specials [7]string // the default bos, eos, unk, sep, pad, cls and mask tokens
	build    func(*conversion) error
}

const endOfText, spaceMark = "<|endoftext|>", "▁"

var (
	robertaSpecials = [7]string{"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}
	debertaSpecials = [7]string{"[CLS]", "[SEP]", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}
)

var families = []family{
	{[]string{"GPT2"}, "vocab.json", [7]string{endOfText, endOfText, endOfText}, (*conversion).gpt2},
	{[]string{"GPTNeoX"}, "vocab.json", [7]string{endOfText, endOfText, endOfText, "", "<|padding|>"}, (*conversion).neoX},
	{[]string{"Qwen2"}, "vocab.json", [7]string{"", endOfText, endOfText, "", endOfText}, (*conversion).qwen2},
	{[]string{"Roberta", "Bart"}, "vocab.json", robertaSpecials, (*conversion).roberta},
	{[]string{"Deberta"}, "vocab.json", debertaSpecials, (*conversion).deberta},
	{[]string{"Bert", "DistilBert"}, "vocab.txt", [7]string{"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}, (*conversion).bert},
	{[]string{"Llama"}, "tokenizer.model", [7]string{"<s>", "</s>", "<unk>"}, (*conversion).llama},
	{[]string{"Gemma"}, "tokenizer.model", [7]string{"<bos>", "<eos>", "<unk>", "", "<pad>", "", "<mask>"}, (*conversion).gemma},
	{[]string{"T5"}, "spiece.model", [7]string{"", "</s>", "<unk>", "", "<pad>"}, (*conversion).t5},
	{[]string{"DebertaV2"}, "spm.model", debertaSpecials, (*conversion).debertaV2},
	{[]string{"XLMRoberta"}, "sentencepiece.bpe.model", robertaSpecials, (*conversion).xlmRoberta},
}

func sequence(members ...*component) *component {
	return &component{Type: "Sequence", Processors: members} // flatten reads every kind's list
}

func replacing(old aligned.Pattern, content string) *component {
	return &component{Type: "Replace", Pattern: old, Content: content}
}

func (c *conversion) gpt2() error {
	c.spec.PreTokenizer = &component{Type: "ByteLevel", AddPrefixSpace: new(valueOr(c.AddPrefixSpace, false))}
	c.spec.Decoder = &component{Type: "ByteLevel"}
	c.layOutAsConfigured()
	return nil
}

func (c *conversion) neoX() error {
	c.spec.Normalizer = &component{Type: "NFC"}
	return c.gpt2()
}

func (c *conversion) qwen2() error {
	err := c.neoX()
	c.spec.PreTokenizer.UseRegex = new(false)
	c.spec.PreTokenizer = sequence(&component{Type: "Split", Pattern: aligned.Pattern{Regex: aligned.Qwen2Pattern}}, c.spec.PreTokenizer)
	return err
}

func (c *conversion) roberta() error {
	err := c.gpt2()
	c.layOut("cls A sep", "cls A sep sep B sep")
	trim := &component{Type: "ByteLevel", TrimOffsets: valueOr(c.TrimOffsets, true), AddPrefixSpace: c.spec.PreTokenizer.AddPrefixSpace}
	c.spec.PostProcessor = sequence(trim, c.spec.PostProcessor)
	return err
}

func (c *conversion) deberta() error {
	err := c.gpt2()
	c.layOut("cls A sep", "cls A sep sep B sep")
	return err
}

func (c *conversion) bert() error {
	c.spec.Normalizer = &component{
		Type: "BertNormalizer", CleanText: true, ChineseChars: valueOr(c.ChineseChars, true),
		StripAccents: c.StripAccents, Lowercase: valueOr(c.Lowercase, true),
	}
	c.spec.PreTokenizer = &component{Type: "BertPreTokenizer"}
	c.spec.Decoder = &component{Type: "WordPiece", Prefix: "##", Cleanup: true}
	c.layOut("cls A sep", "cls A sep B:1 sep:1")
	return nil
}

func (c *conversion) llama() error {
	c.fallbackBPE()
	scheme := "never"
	if valueOr(c.AddPrefixSpace, true) {
		if scheme = "first"; c.Legacy {
			scheme = "always"
		}
		c.spec.Decoder = sequence(c.spec.Decoder, &component{Type: "Strip", Content: " ", Start: 1})
	}
	c.spec.PreTokenizer = &component{Type: "Metaspace", Replacement: spaceMark, PrependScheme: scheme, Split: new(false)}
	return nil
}

func (c *conversion) gemma() error {
	c.fallbackBPE()
	c.spec.Model.UnkToken = &c.Unk.Content
	c.spec.Normalizer = replacing(aligned.Pattern{String: " "}, spaceMark)
	return nil
}

func (c *conversion) fallbackBPE() {
	vocab := vocabularyOf(c.pieces.pieces)
	c.spec.Model = modelSpec{Type: "BPE", Vocab: vocab, Merges: impliedMerges(&vocab), FuseUnk: true, ByteFallback: true}
	c.reserved = c.pieces.tokensOfKind(controlPiece, userDefinedPiece)
	c.spec.Decoder = sequence(replacing(aligned.Pattern{String: spaceMark}, " "), &component{Type: "ByteFallback"}, &component{Type: "Fuse"})
	c.layOutAsConfigured()
}

// unigram sets up what the Unigram families share. Words are first split by splitter, which may be nil.
func (c *conversion) unigram(pieces []scoredPiece, unknown int32, splitter *component, scheme string) {
	c.spec.Model = modelSpec{Type: "Unigram", Vocab: vocabularyOf(pieces), UnkID: &unknown}
	c.reserved = c.pieces.tokensOfKind(controlPiece)
	c.spec.Normalizer = &component{Type: "Precompiled", Charsmap: c.pieces.charsmap}
	c.spec.Decoder = &component{Type: "Metaspace", Replacement: spaceMark, PrependScheme: scheme}
	c.spec.PreTokenizer = sequence(splitter, c.spec.Decoder)
}

func (c *conversion) t5() error {
	count := valueOr(c.ExtraIDs, 100)
	if count < 0 || count > maxUnusedIDs {
		return fmt.Errorf("extra_ids in tokenizer_config.json is %d, outside 0 to %d", count, maxUnusedIDs)
	}
	pieces := c.pieces.pieces
	var sentinels tokenList
	for i := count - 1; i >= 0; i-- {
		name := fmt.Sprintf("<extra_id_%d>", i)
		pieces, sentinels = append(pieces, scoredPiece{text: name}), append(sentinels, specialToken(name))
	}
	c.unigram(pieces, 2, &component{Type: "WhitespaceSplit"}, "always")
	c.reserved = append(c.reserved, sentinels...)
	c.layOut("A eos", "A eos B eos")
	return nil
}

func (c *conversion) debertaV2() error {
	var splitter, lower *component
	if c.SplitByPunct {
		splitter = &component{Type: "Punctuation"}
	}
	if valueOr(c.Lowercase, false) {
		lower = &component{Type: "Lowercase"}
	}
	scheme := "first"
	if valueOr(c.AddPrefixSpace, true) {
		scheme = "always"
	}
	c.unigram(c.pieces.pieces, c.pieces.unknown, splitter, scheme)
	stripEnd := &component{Type: "Strip", StripRight: true}
	if len(c.pieces.charsmap) > 0 {
		c.spec.Normalizer = sequence(lower, c.spec.Normalizer, stripEnd, replacing(aligned.Pattern{Regex: " {2,}"}, " "))
	} else {
		c.spec.Normalizer = sequence(lower, replacing(aligned.Pattern{Regex: `\s{2,}|[\n\r\t]`}, " "), &component{Type: "NFC"}, stripEnd)
	}
	c.layOut("cls A sep", "cls A sep B:1 sep:1")
	return nil
}

// xlmRoberta renumbers the pieces as fairseq did: four special tokens in place of SentencePiece's three.
func (c *conversion) xlmRoberta() error {
	pieces := slices.Concat(
		[]scoredPiece{{text: c.BOS.Content}, {text: c.Pad.Content}, {text: c.EOS.Content}, {text: c.Unk.Content}},
		c.pieces.pieces[min(3, len(c.pieces.pieces)):],
		[]scoredPiece{{text: c.Mask.Content}},
	)
	scheme := "never"
	if valueOr(c.AddPrefixSpace, true) {
		scheme = "always"
	}
	c.unigram(pieces, 3, &component{Type: "WhitespaceSplit"}, scheme)
	c.layOut("bos A eos", "bos A eos eos B eos")
	return nil
}
