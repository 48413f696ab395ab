package tokenizer

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"lmx/runtime/internal/tokenizer/aligned"
)

func words(find aligned.Matcher, s string) (parts []string) {
	splitter{find: find}.bind(func(word aligned.Text) { parts = append(parts, string(word.Runes)) })(aligned.New(s))
	return parts
}

func randomString(rng *rand.Rand, alphabet string, length int) string {
	letters, out := []rune(alphabet), make([]rune, length)
	for i := range out {
		out[i] = letters[rng.IntN(len(letters))]
	}
	return string(out)
}

func TestEachModelSplitsByItsOwnPattern(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{aligned.Gpt2Pattern, "1234567", "1234567"},
		{aligned.Llama3Pattern, "1234567", "123|456|7"},
		{aligned.Qwen2Pattern, "1234567", "1|2|3|4|5|6|7"},
		{aligned.Gpt2Pattern, "a?!b-c", "a|?!|b|-|c"},
		{aligned.Llama3Pattern, "a?!b-c", "a|?!|b|-c"},
		{aligned.Gpt2Pattern, "a\n\n   b", "a|\n\n  | b"},
		{aligned.Llama3Pattern, "a\n\n   b", "a|\n\n|  | b"},
	} {
		if got := strings.Join(words(must(aligned.Pattern{Regex: c.pattern}.Compile()), c.text), "|"); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestScannersEqualTheirPatterns(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for expr, scan := range aligned.Scanners {
		regex := must(aligned.MatchRegex(expr))
		for range 5000 {
			s := randomString(rng, "   \n\r\t\u3000'''sStrevVmlLdé語12²?!\u0301", 1+rng.IntN(12))
			if got, want := words(scan.MatchAll, s), words(regex, s); !slices.Equal(got, want) {
				t.Fatalf("%s on %q: got %q, want %q", expr, s, got, want)
			}
		}
	}
}

func fromJSON(t *testing.T, source string) *Tokenizer {
	dir := t.TempDir()
	writeFile(t, dir, "tokenizer.json", []byte(source))
	return load(t, dir)
}

func TestIgnoreMergesTakesWholeWords(t *testing.T) {
	const model = `"vocab": {"V": 0, "i": 1, "ệ": 2, "t": 3, "Vi": 4, "Việt": 5}, "merges": ["V i"]`
	for ignore, want := range map[string][]int32{"true": {5, 4, 3}, "false": {4, 2, 3, 4, 3}} {
		tok := fromJSON(t, `{"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": {"ignore_merges": `+ignore+`, `+model+`}}`)
		if got := tok.Encode("Việt Vit", false).IDs; !slices.Equal(got, want) {
			t.Errorf("ignore_merges %s: got %v, want %v", ignore, got, want)
		}
	}
}

func TestOneBOSAsTextAndAsChat(t *testing.T) {
	for _, name := range []string{"llama2", "llama3", "mistral", "old-llama"} {
		tok := fixture(t, name)
		bos, _ := tok.tokenID("<s>")
		for _, ids := range [][]int32{tok.Encode("Hi", true).IDs, tok.Encode("<s>[INST] Hi [/INST]", false).IDs} {
			if ids[0] != bos || slices.Contains(ids[1:], bos) {
				t.Errorf("%s: %v does not have BOS %d once, at its start", name, ids, bos)
			}
		}
	}
}

func TestOffsetsShowATokenAcrossAJoin(t *testing.T) {
	tok := fromJSON(t, `{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
		"model": {"vocab": {"Answer": 0, ":": 1, "ĠC": 2}, "merges": [], "ignore_merges": true}}`)
	if got, want := tok.Encode("Answer: "+"C", false).Offsets, [][2]int{{0, 6}, {6, 7}, {7, 9}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// TestBucketsMergeAsTheHeapDoes shuffles the ranks, so that merges often lead to merges of earlier rank.
func TestBucketsMergeAsTheHeapDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		m := modelSpec{}
		for _, token := range []string{"a", "b", "aa", "ab", "ba", "bb", "aab", "aba", "bab", "abb", "aaaa", "abab", "baab"} {
			m.Vocab.add(token)
		}
		m.Merges = impliedMerges(&m.Vocab)
		rng.Shuffle(len(m.Merges), func(i, j int) { m.Merges[i], m.Merges[j] = m.Merges[j], m.Merges[i] })
		word := randomString(rng, "ab", 1+rng.IntN(60))
		var got []string
		for _, p := range must(newBPE(&m)).segmenter()([]byte(word), nil) {
			got = append(got, word[p.start:p.end])
		}
		if want := mergeNaively(word, m.Merges); !slices.Equal(got, want) {
			t.Fatalf("%s with %v: got %v, want %v", word, m.Merges, got, want)
		}
	}
}

func mergeNaively(word string, merges mergeList) []string {
	parts := strings.Split(word, "")
	for {
		best, at := len(merges), -1
		for i := 1; i < len(parts); i++ {
			if rank := slices.Index(merges, [2]string{parts[i-1], parts[i]}); rank >= 0 && rank < best {
				best, at = rank, i
			}
		}
		if at < 0 {
			return parts
		}
		parts = slices.Replace(parts, at-1, at+1, parts[at-1]+parts[at])
	}
}

func TestStreamContinuesThePromptAtEveryToken(t *testing.T) {
	for _, name := range []string{"gpt2", "llama2", "mistral", "gemma", "unigram-fallback", "bert"} {
		tok := fixture(t, name)
		ids := tok.Encode("The keeper 👍🏽 counted  नमस्ते gulls.", true).IDs
		for cut := range ids {
			var text string
			prompt := tok.NewStream(nil)
			for _, id := range ids[:cut] {
				text += string(prompt.Push(nil, id))
			}
			if got, want := text+streamed(tok, ids[:cut], ids[cut:]), tok.Decode(ids, true); got != want {
				t.Errorf("%s, cut at %d: got %q, want %q", name, cut, got, want)
			}
		}
	}
}

func TestStreamHoldsBackPartOfACharacter(t *testing.T) {
	for name, broken := range map[string]string{"gpt2": "\uFFFD", "gemma": "\uFFFD\uFFFD\uFFFD"} {
		tok := fixture(t, name)
		ids := tok.Encode("🙂", false).IDs
		stream := tok.NewStream(nil)
		if got := string(stream.Push(nil, ids[0])) + string(stream.Push(nil, ids[1])) + string(stream.Push(nil, ids[2])); got != "" {
			t.Errorf("%s: three bytes of four gave %q", name, got)
		}
		clone := stream.Clone()
		if got := string(stream.Push(nil, ids[3])); got != "🙂" {
			t.Errorf("%s: the last byte gave %q", name, got)
		}
		stream.Push(nil, ids[2])
		if got := string(clone.Flush(nil)) + string(clone.Flush(nil)); got != broken {
			t.Errorf("%s: the clone flushed %+q", name, got)
		}
	}
}

func TestLookups(t *testing.T) {
	tok := fixture(t, "old-alpaca")
	if id, ok := tok.tokenID("[PAD]"); id != 800 || !ok || tok.token(801) != "<more>" || tok.size() != 802 {
		t.Errorf("[PAD] is %d, token 801 is %q, and the size is %d", id, tok.token(801), tok.size())
	}
	if _, ok := tok.tokenID("no such token"); ok || tok.Decode([]int32{-1, 802}, false) != "" {
		t.Error("something outside the vocabulary was found")
	}
}

func TestConcurrentUse(t *testing.T) {
	tok := fixture(t, "mistral-tekken")
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 3))
			for range 300 {
				s := randomString(rng, "the lighthouse 語\n1", 40)
				if got := tok.Decode(tok.Encode(s, true).IDs, true); got != s {
					t.Errorf("%q came back as %q", s, got)
				}
			}
		})
	}
	group.Wait()
}

// exercise checks what must hold for any tokenizer and any text.
func exercise(t *testing.T, tok *Tokenizer, s string) {
	length := utf8.RuneCountInString(s)
	e := tok.EncodePair(s, s)
	for i, id := range e.IDs {
		if id < 0 || int(id) >= tok.size() || e.Offsets[i][0] < 0 || e.Offsets[i][0] > e.Offsets[i][1] || e.Offsets[i][1] > length {
			t.Fatalf("%q: token %d has id %d and offsets %v", s, i, id, e.Offsets[i])
		}
	}
	if !utf8.ValidString(tok.Decode(e.IDs, false)) || !utf8.ValidString(streamed(tok, nil, e.IDs)) {
		t.Fatalf("%q decodes to invalid UTF-8", s)
	}
}

func FuzzEncode(f *testing.F) {
	var all []*Tokenizer
	for _, name := range []string{"neox", "prefix-space", "falcon", "phi3", "deberta-v3", "unigram-fallback", "bert", "flags"} {
		all = append(all, fixture(f, name))
	}
	f.Add("Hi <mask> e\u0301\u0323 \xff\xe2\x82<both>  <both>\x04ｶﾞ")
	f.Fuzz(func(t *testing.T, s string) {
		for _, tok := range all {
			exercise(t, tok, s)
		}
	})
}

// benchmarkFolders gives the cached models with LMX_TEST_MODELS=1, and otherwise a few fixtures.
func benchmarkFolders(b *testing.B) map[string]string {
	if os.Getenv("LMX_TEST_MODELS") == "1" {
		return cachedModels(b, "tokenizer.json")
	}
	folders := map[string]string{}
	for _, name := range []string{"llama2", "qwen2", "mistral-tekken", "falcon", "deberta-v3", "bert"} {
		folders[name] = fixtureFolder(b, name)
	}
	return folders
}

func BenchmarkLoad(b *testing.B) {
	for name, dir := range benchmarkFolders(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				load(b, dir)
			}
		})
	}
}

// BenchmarkEncode uses random words, which the word cache hardly helps with. The two lengths of one word show
// whether time is linear.
func BenchmarkEncode(b *testing.B) {
	const letters = "eeeetttaaooiinnsshhrrdlcumwfgypb"
	rng := rand.New(rand.NewPCG(4, 4))
	inputs := [][2]string{
		{"words", randomString(rng, letters+"       ,", 1<<20)},
		{"cjk", randomString(rng, "今日は雨なので図書館で本を読みます、오늘은 비가 와서", 1<<20/3)},
		{"word-128KB", randomString(rng, letters, 1<<17)},
		{"word-1MB", randomString(rng, letters, 1<<20)},
		{"letter-1MB", strings.Repeat("a", 1<<20)},
		{"spaces-1MB", strings.Repeat(" ", 1<<20)},
		{"marks-1MB", strings.Repeat("\u0301\u0323", 1<<18)},
	}
	for name, dir := range benchmarkFolders(b) {
		b.Run(name, func(b *testing.B) {
			tok := load(b, dir)
			for _, input := range inputs {
				b.Run(input[0], func(b *testing.B) {
					b.SetBytes(int64(len(input[1])))
					for b.Loop() {
						tok.Encode(input[1], true)
					}
				})
			}
		})
	}
}
