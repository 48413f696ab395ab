package dsl_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
)

// reasoningLab has a model "lm" that knows <think> and tools, and a table "one" of one row. In its steps, STEP stands for both.
// It also returns what verify/python/make_prompt_fixtures.py expects.
func reasoningLab(t *testing.T, steps string) (l *lab, spec string, expected map[string]json.RawMessage) {
	l = newLab(t)
	l.copyModel("llama")
	l.write("llama/tokenizer.json", string(must(os.ReadFile("../verify/testdata/prompts/tokenizer.json"))))
	l.write("llama/chat_template.jinja", string(must(os.ReadFile("../runtime/internal/chat/testdata/templates/tools.jinja"))))
	must(0, json.Unmarshal(must(os.ReadFile("../verify/testdata/prompts/expected.json")), &expected))
	return l, l.spec(`
model "lm" { source = "llama" }
table "one" { cross = { n = [1] } }
` + strings.ReplaceAll(steps, "STEP", "over = table.one\nmodel = model.lm")), expected
}

func decoded[T any](text []byte) (v T) {
	must(0, json.Unmarshal(text, &v))
	return v
}

func TestChatsWithToolsHaveTransformersTokens(t *testing.T) {
	l, spec, expected := reasoningLab(t, `
dataset "chats" { source = "chats.jsonl" }
tokenize "chats" {
  over               = dataset.chats
  model              = model.lm
  messages           = row.messages
  tools              = row.tools
  template_variables = row.variables
}
tokenize "objects" {
  STEP
  prompt = "High tide?"
  chat   = true
  tools  = jsondecode(lookup(dataset.chats, { name = "schema" }).tools)
}
output "ids" { value = { for r in rows(tokenize.chats) : r.name => r.chats.tokens[*].id } }
output "objects" { value = rows(tokenize.objects)[0].objects.tokens[*].id }`)

	var lines []string
	want := map[string]any{}
	for name, c := range decoded[map[string]map[string]json.RawMessage](expected["chats"]) {
		messages := decoded[[]map[string]any](c["messages"])
		if name == "calls" { // the arguments as text, as OpenAI's interface has them
			written := decoded[[]struct {
				Calls []struct {
					Function struct{ Arguments json.RawMessage }
				} `json:"tool_calls"`
			}](c["messages"])
			at(messages[1], "tool_calls.0.function").(map[string]any)["arguments"] = string(written[1].Calls[0].Function.Arguments)
		}
		row := map[string]any{"name": name, "messages": messages, "variables": c["variables"]}
		if c["tools"] != nil {
			row["tools"] = string(c["tools"])
		}
		lines, want[name] = append(lines, string(must(json.Marshal(row)))), decoded[any](c["ids"])
	}
	l.writeLines("chats.jsonl", lines)
	equal(t, "the tokens", l.apply(spec).outputs, map[string]any{"ids": want, "objects": want["schema"]})
}

func TestTemplateVariablesKeepCachedRowsApart(t *testing.T) {
	l, spec, _ := reasoningLab(t, `
variable "thinks" {
  type    = bool
  default = null
}
generate "g" {
  STEP
  prompt             = "Why?"
  chat               = true
  template_variables = { enable_thinking = var.thinks }
  max_tokens         = 2
}`)
	for _, thinks := range []bool{true, false} {
		prompt := l.apply(spec, fmt.Sprint("thinks=", thinks)).column("g", "g.prompt")[0].(string)
		equal(t, "whether "+prompt+" is left thinking", strings.HasSuffix(prompt, "<think>"), thinks)
	}
	l.apply(spec)
	l.write("spec.hcl", strings.Replace(string(must(os.ReadFile(spec))), "template_variables", "#", 1))
	equal(t, "the tokens computed for no variable, after a null one", l.apply(spec).manifest.TokensComputed, 0)
}

func TestWindowsAndTheStartTokenInASpec(t *testing.T) {
	l, spec, expected := reasoningLab(t, `
variable "text" { type = string }
variable "window" { type = number }
variable "stride" { type = number }
variable "start" { type = bool }
score "s" {
  STEP
  prompt       = ""
  continuation = var.text
  start_token  = var.start
  window       = var.window
  stride       = var.stride
}`)
	l.write("llama/tokenizer.json", string(must(os.ReadFile(modelsDir+"/llama/tokenizer.json"))))
	for _, c := range decoded[[]map[string]any](expected["windows"])[:4] {
		got := l.apply(spec, "text="+decoded[string](expected["text"]),
			fmt.Sprint("window=", c["window"]), fmt.Sprint("stride=", c["stride"]), fmt.Sprint("start=", c["start"])).rows("s")[0]
		equal(t, fmt.Sprint(c), []any{number(got, "s.tokens"), number(got, "s.log_prob")}, []any{c["tokens"], c["log_prob"]}, cmpopts.EquateApprox(0, 1e-3))
	}
}

func TestIDsStandInForText(t *testing.T) {
	l, spec, expected := reasoningLab(t, `
variable "prompt" { type = list(number) }
variable "greedy" { default = true }
generate "g" {
  STEP
  prompt     = var.prompt
  max_tokens = 5
}
score "s" {
  over    = generate.g
  model   = model.lm
  prompt  = row.g.prompt_ids
  choices = [row.g.ids, [5, 6], " no"]
  greedy  = var.greedy
}
train "t" {
  over         = generate.g
  model        = model.lm
  prompt       = row.g.prompt_ids
  continuation = row.g.ids
  end_token    = false
  dropout      = 0
}`)
	prompt := "prompt=" + string(expected["prompt"])
	l.apply(spec, prompt, "greedy=false") // its rows must not serve the next run
	r := l.apply(spec, prompt)
	scored := r.rows("s")[0]
	equal(t, "the answer", fmt.Sprint(at(r.rows("g")[0], "g.ids")), fmt.Sprint(decoded[[]int32](expected["greedy"])))
	equal(t, "which are greedy", []any{at(scored, "s.0.is_greedy"), at(scored, "s.1.is_greedy"), at(scored, "s.2.is_greedy")}, []any{true, false, false})
	equal(t, "the text of ids", at(scored, "s.1.text"), any("#$"))
	equal(t, "the score", number(scored, "s.0.log_prob"), number(scored, "g.log_prob"), cmpopts.EquateApprox(0, 1e-4))
	equal(t, "the loss", -number(r.rows("t")[0], "loss"), number(scored, "g.mean_log_prob"), cmpopts.EquateApprox(0, 1e-4))
}

func TestASpecSplitsThinkingFromTheAnswer(t *testing.T) {
	l, spec, _ := reasoningLab(t, `
variable "split" { default = true }
generate "g" {
  STEP
  prompt         = "Why?"
  chat           = true
  max_tokens     = 80
  split_thinking = var.split
  sampling {
    n           = 24
    temperature = 3
  }
}`)
	l.apply(spec, "split=false") // its rows must not serve the next run
	answered := 0
	for _, sample := range l.apply(spec).column("g", "g")[0].([]any) {
		thinking, answer, _ := strings.Cut(at(sample, "raw_text").(string), "</think>")
		equal(t, "the parts", []any{at(sample, "thinking"), at(sample, "answer")}, []any{strings.TrimSpace(thinking), strings.TrimSpace(answer)})
		equal(t, "their tokens", number(sample, "thinking_tokens")+number(sample, "answer_tokens"), number(sample, "tokens"))
		answered += min(len(answer), 1)
	}
	if answered == 0 {
		t.Error("no sample ended its thinking")
	}
}

func TestMistakesInPrompts(t *testing.T) {
	const scored, chat = "prompt = \"a\"\ncontinuation = \" b\"\n", "prompt = \"a\"\nchat = true\n"
	for _, c := range [][3]string{
		{"generate", "prompt = \"a\"\ntools = []", `Only a chat template reads "tools"`},
		{"generate", chat + "start_token = false", "the template writes the start token"},
		{"generate", chat + "template_variables = { enable_thinkin = false }", `does not read the variable "enable_thinkin"`},
		{"generate", chat + `tools = "{}"`, "must be a JSON list"},
		{"generate", chat + `tools = ["[]"]`, "tool 0 must be an object"},
		{"generate", `messages = [{ role = "assistant", tool_calls = [{ nam = "f" }] }]`, "names no function"},
		{"generate", `messages = [{ role = "assistant", tool_calls = [{ name = "f", arguments = "{" }] }]`, `"arguments" of tool call 0`},
		{"generate", "prompt = [1, -2]", "-2 is not a token id"},
		{"generate", "prompt = [1, 2.5]", "string or token ids"},
		{"generate", "prompt = [1, 9999]", "token id 9999"},
		{"generate", "prompt = []", "no tokens"},
		{"generate", "prompt = [1]\nchat = true", "used as they are"},
		{"generate", chat + `capture "c" { token = "last_thinking" }`, "needs split_thinking = true"},
		{"score", scored + "intervention {\nzero = true\ntoken = [\"prompt\", \"thinking\", \"answer\", \"generated\"]\n}", `"thinking" and "generated" may overlap`},
		{"score", "prompt = \"a\"\ncontinuation = []", "A continuation is empty"},
		{"score", scored + "stride = 4", `"stride" needs "window"`},
		{"score", scored + "window = 4\nstride = 5", "would skip tokens"},
		{"score", scored + "window = 4096", "llama is 2048"},
		{"score", scored + "window = 4\ncapture \"c\" { token = 0 }", "take no captures"},
	} {
		l, spec, _ := reasoningLab(t, c[0]+" \"s\" {\nSTEP\n"+c[1]+"\n}")
		_, err := l.try(spec)
		mentions(t, err, "spec.hcl", c[2])
	}
}

func TestTheExamplesOfPromptsAndReasoningRun(t *testing.T) {
	var steps string
	for _, page := range []string{"prompts", "reasoning"} {
		for i, match := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/guides/"+page+".md"))), -1) {
			if example := match[1]; page == "prompts" {
				steps += strings.Replace(example, `" {`, fmt.Sprintf(`%d" {`, i), 1)
			} else {
				steps += strings.Replace(example, "2048", "16", 1)
			}
		}
	}
	l, spec, _ := reasoningLab(t, `dataset "rows" { source = "rows.jsonl" }`+"\n"+
		strings.ReplaceAll(regexp.MustCompile(`dataset\.\w+`).ReplaceAllString(steps, "dataset.rows"), "model.tuned", "model.lm"))
	l.write("rows.jsonl", `{"question": "When?", "claim": "It is.", "port": "Oban", "text": "The tide is high."}`)
	r := l.apply(spec)
	equal(t, "the divergence of a reply that is all thinking, so that nothing is edited", number(r.rows("blind")[0], "blind.kl"), 0.0)
}
