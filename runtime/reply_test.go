package runtime_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"lmx/runtime"
)

// withSentencePiece is a model whose tokenizer is built like Llama 2's: "True" and "▁True" are two tokens.
func withSentencePiece(t *testing.T, template string) rig {
	vocabulary := map[string]int{"<s>": bos, "<pad>": pad, "</s>": eos}
	for _, piece := range append(strings.Split("▁\n[]/<>:INSTrueQA4s", ""), "Tr", "Tru", "True", "▁True") {
		vocabulary[piece] = len(vocabulary)
	}
	space := map[string]any{"type": "Replace", "pattern": map[string]any{"String": " "}, "content": "▁"}
	tokenizer := variant(t, "llama", "tokenizer.json", map[string]any{
		"normalizer":    map[string]any{"type": "Sequence", "normalizers": []any{map[string]any{"type": "Prepend", "prepend": "▁"}, space}},
		"pre_tokenizer": nil,
		"decoder":       map[string]any{"type": "Fuse"},
		"model":         map[string]any{"type": "BPE", "vocab": vocabulary, "merges": []string{"T r", "Tr u", "Tru e", "▁ True"}},
	})
	folder := variant(t, "llama", "tokenizer_config.json", map[string]any{"chat_template": template})
	check(t, os.Rename(filepath.Join(tokenizer, "tokenizer.json"), filepath.Join(folder, "tokenizer.json")))
	return open(t, folder, runtime.DeviceOptions{})
}

func TestAReplyStartsAsTheTemplateStartsIt(t *testing.T) {
	turns := func(user, assistant, opening string) string {
		return "{% for m in messages %}{% if m.role == 'user' %}" + user + "{% else %}" + assistant + "{% endif %}{% endfor %}" +
			"{% if add_generation_prompt %}" + opening + "{% endif %}"
	}
	llama2 := turns("<s>[INST] {{ m.content }} [/INST]", "{{ ' ' + m.content.strip() + ' ' }}</s>", "")
	for _, c := range []struct{ name, template, started, reply, want string }{
		{"Llama 2", llama2, "", "True", "▁True"},
		{"a token that holds no space", llama2, "", "4", "▁ 4"},
		{"the reply's own space", llama2, "", " True", "▁True"},
		{"a continued message", llama2, "A:", " True", "▁True"},
		{"a message that is continued within a word", turns("{{ m.content }}", " {{ m.content }}", ""), "A:", "True", "True"},
		{"an opened turn", turns("Q\n{{ m.content }}\n", "A\n{{ m.content }}</s>", "A\n"), "", "True", "True"},
		{"a line break that the opening lacks", turns("Q\n{{ m.content }}\n", "A\n{{ m.content }}</s>", "A"), "", "True", "\n True"},
		{"more than white space", turns("{{ m.content }}", "A: <T></T> {{ m.content }}", "A:"), "", "True", "True"},
		{"a template that takes no reply", turns("{{ m.content }}", "{{ raise_exception('no') }}", "A:"), "", "True", "True"},
	} {
		r, messages := withSentencePiece(t, c.template), []runtime.Message{{Role: "user", Content: "Q</s>"}}
		if c.started != "" {
			messages = append(messages, runtime.Message{Role: "assistant", Content: c.started})
		}
		prompt := must(r.tokenizer().EncodeChat(messages))(t)
		score := r.score(runtime.ScoreRequest{Prompt: prompt, Continuation: c.reply})[0]
		var pieces []string
		for _, id := range score.IDs {
			pieces = append(pieces, r.tokenizer().TokenText(id))
		}
		if got := strings.Join(pieces, " "); got != c.want {
			t.Errorf("%s: scored %q, want %q", c.name, got, c.want)
		}
		if want := r.score(runtime.ScoreRequest{Prompt: prompt, ContinuationIDs: score.IDs})[0]; !reflect.DeepEqual(score, want) {
			t.Errorf("%s: the text scores %v, and its ids %v", c.name, score.LogProbs, want.LogProbs)
		}
	}
}
