package tokenizer

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func writeFile(tb testing.TB, dir, name string, data []byte) {
	if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
		tb.Fatal(err)
	}
}

func TestRefusals(t *testing.T) {
	const model = `"model": {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"]}`
	split := func(regex string) string {
		return model + `, "pre_tokenizer": {"type": "Split", "pattern": {"Regex": "` + regex + `"}}`
	}
	for _, c := range [][2]string{
		{model + `, "normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]}`, `normalizer "Nmt" is not supported`},
		{model + `, "pre_tokenizer": {"type": "UnicodeScripts"}`, `pre-tokenizer "UnicodeScripts" is not supported`},
		{model + `, "post_processor": {"type": "Novel"}`, `post-processor "Novel" is not supported`},
		{model + `, "decoder": {"type": "CTC"}`, `decoder "CTC" is not supported`},
		{model + `, "decoder": {"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Metaspace"}]}`, `"Metaspace" is not supported after "Fuse"`},
		{model + `, "normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////wAAAAAAAAAA"}`, "precompiled_charsmap is damaged"},
		{model + `, "post_processor": {"type": "BertProcessing", "cls": ["c", 9], "sep": ["s", 0]}`, "token 9 is outside the vocabulary"},
		{split(`[a-z&&b]`), `"&&" is not supported`},
		{split(`a{1,3}+`), `"{1,3}+" is not supported`},
		{split(`[[:alpha:]]`), `"[" is not supported`},
		{split(`(a`), `pattern "(a" is not supported`},
		{`"model": {"type": "WordLevel", "vocab": {"a": 0}}`, `tokenizer model "WordLevel" is not supported`},
		{`"model": {"type": "BPE", "vocab": {"a": 0}, "dropout": 0.1}`, "dropout is not supported"},
		{`"model": {"type": "BPE", "vocab": {"a": 0}, "end_of_word_suffix": "</w>"}`, `end_of_word_suffix "</w>" is not supported`},
		{`"model": {"type": "BPE", "vocab": {"a": 2000000000}}`, `token "a" has the invalid id 2000000000`},
		{`"model": {"type": "BPE", "vocab": {"a": 0}, "merges": [["a", "b"]]}`, `the merge of "a" and "b"`},
		{`"model": {"type": "Unigram", "vocab": [["a", -1]], "unk_id": 1}`, "unk_id 1 is outside the vocabulary"},
		{`"version": "1.0"`, "the vocabulary is missing"},
	} {
		dir := t.TempDir()
		writeFile(t, dir, "tokenizer.json", []byte("{"+c[0]+"}"))
		_, err := Load(inFolder(dir))
		if err == nil || !strings.Contains(err.Error(), c[1]) || !strings.HasPrefix(err.Error(), filepath.Join(dir, "tokenizer.json")) {
			t.Errorf("%s: got %v, want the file's name and %s", c[0], err, c[1])
		}
	}
}

func TestNoTokenizer(t *testing.T) {
	for _, c := range []struct {
		config, want string
		missing      bool
	}{
		{`{}`, "no tokenizer.json, and no tokenizer_class", true},
		{`{"tokenizer_class": "LLaMATokenizer"}`, "neither tokenizer.json nor tokenizer.model", true},
		{`{"tokenizer_class": "MarianTokenizer"}`, `class "MarianTokenizer" needs a tokenizer.json`, false},
	} {
		dir := t.TempDir()
		writeFile(t, dir, "tokenizer_config.json", []byte(c.config))
		if _, err := Load(inFolder(dir)); err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, fs.ErrNotExist) != c.missing {
			t.Errorf("%s: got %v, want %s", c.config, err, c.want)
		}
	}
}

func TestFailedDownloadIsNotAMissingFile(t *testing.T) {
	failure := errors.New("connection reset")
	var asked []string
	_, err := Load(func(name string) (string, error) { asked = append(asked, name); return "", failure })
	if !errors.Is(err, failure) || len(asked) != 1 {
		t.Errorf("got %v after asking for %v", err, asked)
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	for name, file := range map[string]string{"old-gpt2": "merges.txt", "old-bert": "vocab.txt"} {
		dir := fixtureFolder(t, name)
		lines := string(must(os.ReadFile(filepath.Join(dir, file))))
		writeFile(t, dir, file, []byte("\uFEFF"+strings.ReplaceAll(lines, "\n", "\r\n")))
		checkCases(t, load(t, dir), must(os.ReadFile(filepath.Join(dir, "cases.jsonl"))))
	}
}

const damagedFileProbe = "The <s> keeper's ｶﾞ 12 e\u0301 👍\n"

func TestDamagedFiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for _, c := range [][2]string{
		{"llama2", "tokenizer.json"}, {"deberta-v3", "tokenizer.json"}, {"old-t5", "spiece.model"},
		{"old-llama", "tokenizer.model"}, {"old-qwen2", "tokenizer_config.json"}, {"old-gpt2", "vocab.json"},
	} {
		dir := fixtureFolder(t, c[0])
		whole := must(os.ReadFile(filepath.Join(dir, c[1])))
		for range 40 {
			size := rng.IntN(len(whole))
			writeFile(t, dir, c[1], whole[:size])
			if _, err := Load(inFolder(dir)); err == nil || !strings.Contains(err.Error(), c[1]) {
				t.Fatalf("%s cut to %d bytes: got %v", c, size, err)
			}
			flipped := slices.Clone(whole)
			flipped[rng.IntN(len(whole))] ^= 1 << rng.IntN(8)
			writeFile(t, dir, c[1], flipped)
			if tok, err := Load(inFolder(dir)); err == nil {
				exercise(t, tok, damagedFileProbe)
			}
		}
	}
}

func TestTruncatedMerges(t *testing.T) {
	dir := fixtureFolder(t, "old-gpt2")
	writeFile(t, dir, "merges.txt", []byte("#version: 0.2\na b\nc"))
	if _, err := Load(inFolder(dir)); err == nil || !strings.Contains(err.Error(), "merges.txt: line 3") {
		t.Errorf("got %v", err)
	}
}

func fuzzFile(f *testing.F, fixtureName, file string) {
	dir := fixtureFolder(f, fixtureName)
	f.Add(must(os.ReadFile(filepath.Join(dir, file))))
	f.Fuzz(func(t *testing.T, data []byte) {
		writeFile(t, dir, file, data)
		if tok, err := Load(inFolder(dir)); err == nil {
			exercise(t, tok, damagedFileProbe)
		}
	})
}

func FuzzTokenizerJSON(f *testing.F) {
	f.Add([]byte(`{"added_tokens": [{"content": "<s>", "lstrip": true}], "normalizer": {"type": "Replace", "pattern": {"Regex": "e*"}, "content": "a"},
		"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}, "model": {"vocab": {"a": 0, "aa": 1}, "merges": [["a", "a"]], "unk_token": "a"}}`))
	fuzzFile(f, "deberta-v3", "tokenizer.json")
}

func FuzzSentencePiece(f *testing.F)   { fuzzFile(f, "old-t5", "spiece.model") }
func FuzzTokenizerConfig(f *testing.F) { fuzzFile(f, "old-qwen2", "tokenizer_config.json") }
