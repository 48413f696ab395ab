package dsl_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// tinyGGUF is a Llama of one random layer, whose tokens are bytes and letters. The layout is that of ggml's docs/gguf.md.
func tinyGGUF() []byte {
	const (
		width, alignment               = 32, 32
		uint32Type, int32Type          = 4, 5
		float32Type, textType, arrayOf = 6, 8, 9
	)
	var head bytes.Buffer
	write := func(to *bytes.Buffer, values ...any) {
		for _, v := range values {
			if text, isText := v.(string); isText {
				to.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(text))))
				v = []byte(text)
			} else if n, isInt := v.(int); isInt {
				v = uint32(n)
			}
			to.Write(must(binary.Append(nil, binary.LittleEndian, v)))
		}
	}
	tokens, kinds := []any{"<unk>", "<s>", "</s>"}, []any{2, 3, 3}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, 6)
	}
	firstLetter := len(tokens)
	for letter := 'a'; letter <= 'z'; letter++ {
		tokens, kinds = append(tokens, string(letter)), append(kinds, 1)
	}
	settings := [][]any{
		{"general.architecture", textType, "llama"}, {"tokenizer.ggml.model", textType, "llama"},
		{"llama.context_length", uint32Type, 1024}, {"llama.embedding_length", uint32Type, width}, {"llama.feed_forward_length", uint32Type, width},
		{"llama.block_count", uint32Type, 1}, {"llama.attention.head_count", uint32Type, 1}, {"llama.attention.layer_norm_rms_epsilon", float32Type, float32(1e-5)},
		append([]any{"tokenizer.ggml.tokens", arrayOf, textType, uint64(len(tokens))}, tokens...),
		append([]any{"tokenizer.ggml.token_type", arrayOf, int32Type, uint64(len(kinds))}, kinds...),
	}
	heights := map[string]int{"token_embd": len(tokens), "output": len(tokens), "output_norm": 1, "blk.0.attn_norm": 1, "blk.0.ffn_norm": 1}
	names := strings.Fields("token_embd output output_norm blk.0.attn_norm blk.0.ffn_norm blk.0.attn_q blk.0.attn_k blk.0.attn_v blk.0.attn_output blk.0.ffn_gate blk.0.ffn_up blk.0.ffn_down")
	write(&head, []byte("GGUF"), 3, uint64(len(names)), uint64(len(settings)))
	for _, setting := range settings {
		write(&head, setting...)
	}
	var data bytes.Buffer
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range names {
		height := cmp.Or(heights[name], width)
		write(&head, name+".weight", 2, uint64(width), uint64(height), 0, uint64(data.Len()))
		for i := range height * width {
			weight := float32(random.NormFloat64())
			if name == "output" && i/width < firstLetter {
				weight = 0 // so that it writes only letters, and never ends
			}
			write(&data, weight)
		}
	}
	head.Write(make([]byte, -head.Len()&(alignment-1)))
	return append(head.Bytes(), data.Bytes()...)
}

// startLlamaServer returns the port on loopback of a server that wants a key.
func startLlamaServer(l *lab, key string) int {
	program, err := exec.LookPath("llama-server")
	if err != nil && os.Getenv("CI") != "true" {
		l.Skip("llama-server is not on the path")
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()
	log := must(os.Create(l.write("llama.log", "")))
	defer log.Close()
	server := exec.CommandContext(l.Context(), program, "--model", l.write("tiny.gguf", string(tinyGGUF())), "--host", "127.0.0.1", "--port", fmt.Sprint(port),
		"--api-key", key, "--chat-template", "chatml", "--parallel", "2", "--ctx-size", "1024", "--threads", "1", "--offline")
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		l.Fatal(err)
	}
	ended := make(chan error)
	go func() { _ = server.Wait(); close(ended) }() // it is killed when the test ends
	l.Cleanup(func() { <-ended })
	for deadline := time.After(2 * time.Minute); ; {
		if health, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/health", port)); err == nil {
			if health.Body.Close(); health.StatusCode == http.StatusOK {
				return port
			}
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		l.Fatalf("llama-server did not start:\n%s", must(os.ReadFile(log.Name())))
	}
}

func TestARealLlamaServer(t *testing.T) {
	const key = "llama7Key4test"
	l := newLab(t)
	port := startLlamaServer(l, key)
	spec := l.spec(fmt.Sprintf(`
variable "prompt" { default = "hello" }
model "m" { source = "http://127.0.0.1:%d/v1#tiny" }
table "t" { derive = { n = 1 } }
generate "chat" {
  over       = table.t
  model      = model.m
  messages   = [{ role = "system", content = "" }, { role = "user", content = var.prompt }]
  max_tokens = 12
}
generate "plain" {
  over       = generate.chat
  model      = model.m
  prompt     = var.prompt
  chat       = false
  max_tokens = 12
}
generate "stopped" {
  over   = generate.plain
  model  = model.m
  messages = [{ role = "system", content = "" }, { role = "user", content = var.prompt }]
  stop   = [substr(rows(generate.chat)[0].chat.text, 4, 2)]
}
generate "samples" {
  over       = generate.stopped
  model      = model.m
  prompt     = var.prompt
  max_tokens = 12
  sampling   = { n = 3, temperature = 2, top_k = 10 }
}
cluster "c" {
  over       = generate.samples
  judge      = model.m
  texts      = ["one", "two"]
  max_tokens = 4
}`, port))
	variable := fmt.Sprint("LMX_API_KEY_127_0_0_1_", port)
	_, err := l.try(spec)
	mentions(t, err, "401", "No key was sent", variable)

	t.Setenv(variable, key)
	first := l.apply(spec)
	row := first.rows("c")[0]
	for _, step := range []string{"chat", "plain", "samples.2"} {
		equal(t, step, []any{len(at(row, step+".text").(string)), at(row, step+".tokens"), at(row, step+".finish")}, []any{12, int64(12), "length"})
	}
	greedy := at(row, "chat.text").(string)
	before, _, _ := strings.Cut(greedy, greedy[4:6])
	equal(t, "a second greedy reply, up to a stop", []any{at(row, "stopped.text"), at(row, "stopped.finish")}, []any{before, "stop"})
	equal(t, "a chat has more tokens than its text", number(row, "chat.prompt_tokens") > number(row, "plain.prompt_tokens"), true)
	equal(t, "samples differ", at(row, "samples.0.text") != at(row, "samples.1.text"), true)
	equal(t, "a judge that is cut off", []any{at(row, "c.unparsed"), at(row, "c.count")}, []any{int64(1), nil})

	_, err = l.try(spec, "prompt="+strings.Repeat("a", 2000))
	mentions(t, err, "400", "context")

	t.Setenv(variable, "") // the server would refuse any request
	equal(t, "a run from the cache", l.apply(spec).results(), first.results())
	t.Setenv(variable, key)
	l.CacheDir = t.TempDir()
	equal(t, "the same seeds, with no cache", l.apply(spec).column("samples", "samples"), first.column("samples", "samples"))
}
