package dsl_test

import (
	"encoding/json"
	"html"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/report"
)

func TestWrittenRowsAreThoseOfAFile(t *testing.T) {
	l := newLab(t)
	l.write("rows.jsonl", `{"q": "é", "n": 1, "tags": ["a"]}`+"\n"+`{"q": "two", "n": 2.5}`+"\n")
	r := l.apply(l.spec(`
dataset "file" { source = "rows.jsonl" }
dataset "written" { rows = [{ q = "é", n = 1, tags = ["a"] }, { q = "two", n = 2.5 }] }
dataset "one" { rows = [{ a = [1, 2], b = [3, 4] }] }
dataset "large" { rows = [{ x = 1e18, more = [6.02e23, pow(2, 60)] }] }`))
	equal(t, "large numbers", []any{r.rows("dataset.large")[0]["x"], r.rows("dataset.large")[0]["more"]}, []any{1e18, []any{6.02e23, float64(1 << 60)}})
	equal(t, "the rows", r.rows("dataset.written"), r.rows("dataset.file"))
	equal(t, "a record of lists", len(r.rows("dataset.one")), 1)
	for body, message := range map[string]string{
		`rows = ["a"]`:                           `Item 1 of "rows" is not a record`,
		`rows = []`:                              `must not be empty`,
		`rows = [{ a = [9007199254740993] }]`:    `9007199254740993 has more digits than a number keeps`,
		`rows = { a = 1 }`:                       `must be a list of records`,
		`rows = [{ a = 1 }, { a = "x" }]`:        `rows:2: column "a"`,
		"rows = [{ a = 1 }]\nsource = \"a.csv\"": `"source" cannot be used with "rows"`,
		``:                                       `needs "source"`,
	} {
		_, err := l.try(l.spec("dataset \"d\" {\n" + body + "\n}"))
		mentions(t, err, message)
	}
}

func TestTopNeedsNoContinuation(t *testing.T) {
	for _, model := range []string{"llama", "t5"} {
		l := newLab(t)
		r := l.apply(l.spec(`
model "lm" { source = "` + l.copyWithTokenizer(model) + `" }
dataset "d" { rows = [{ ids = [7] }, { ids = [7, 8, 9] }] }
score "next" {
  for_each     = { alone = null, followed = [5] }
  over         = dataset.d
  cross        = { factor = [1, 0.5] }
  model        = model.lm
  prompt       = row.ids
  continuation = each.value
  top          = 3
  intervention = { layers = [1], multiply = row.factor }
}`))
		equal(t, model, r.column(`score.next["alone"]`, "next.top"), r.column(`score.next["followed"]`, "next.top"))
	}
}

func TestAnIndexOutOfRangeNamesTheLengthAndTheRow(t *testing.T) {
	l := newLab(t)
	const rows = `dataset "d" { rows = [{ q = "long", xs = [1, 2, 3] }, { q = "short", xs = [1, 2] }] }` + "\n"
	for _, use := range []string{"derive = { x = row.xs[2] }", "filter = row.xs[2] > 0", "cross = { x = [for i in [2] : row.xs[i]] }"} {
		_, err := l.try(l.spec(rows + "table \"t\" {\nover = dataset.d\n" + use + "\n}"))
		mentions(t, err, "The index is 2, but the list has a length of 2", `q = "short"`)
	}
	_, err := l.try(l.spec(rows + `output "x" { value = [for r in rows(dataset.d) : r.xs[2]] }`))
	mentions(t, err, "The index is 2, but the list has a length of 2", `q = "short"`)
	_, err = l.try(l.spec(`output "x" { value = [1][-1] }`))
	mentions(t, err, "element(list, -1)")
}

func TestRange(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`output "x" { value = [[length(range(14336))], range(-2), range(3, 1), range(0, 1, 0.25), range(2, 2)] }`))
	equal(t, "ranges", string(must(json.Marshal(r.outputs["x"]))), "[[14336],[0,-1],[3,2],[0,0.25,0.5,0.75],[]]")
	for call, message := range map[string]string{"range(1e12)": "the limit is 1000000", "range(0, 1, 0)": "do not lead", "range(0, 1, -1)": "do not lead"} {
		_, err := l.try(l.spec(`output "x" { value = ` + call + ` }`))
		mentions(t, err, message)
	}
}

func TestASessionStreamsAndKeepsItsModel(t *testing.T) {
	l := newLab(t)
	model := l.copyModel("llama")
	session := must(dsl.OpenSession(l.Options))
	defer session.Close()
	for _, prompt := range []string{"one", "two"} {
		var seen []string
		run := must(session.Run(t.Context(), `
model "lm" { source = `+string(must(json.Marshal(model)))+` }
dataset "d" { rows = [{ text = "`+prompt+`" }] }
generate "g" {
  over       = dataset.d
  model      = model.lm
  prompt     = row.text
  max_tokens = 6
  ignore_eos = true
}
output "text" { value = rows(generate.g)[0].g.raw_text }`, func(text string) { seen = append(seen, text) }))
		equal(t, "one call for each token", len(seen), 6)
		for _, text := range seen {
			equal(t, text+" starts the answer", strings.HasPrefix(run.Outputs["text"].(string), text), true)
		}
		equal(t, "the last call", any(seen[5]), run.Outputs["text"])
		l.write("llama/config.json", "not read again")
	}
}

const readingSpec = `
variable "key" {
  default   = "unused-secret"
  sensitive = true
}
model "lm" { source = "MODELS/llama" }
dataset "d" { rows = [{ prompt = "<b>é", text = " xyz" }] }
score "s" {
  over         = dataset.d
  model        = model.lm
  prompt       = row.prompt
  continuation = row.text
  capture      = { state = { token = "prompt", layer = 0 }, seen = { site = "attention_weights", token = "all", layers = [1] } }
}
output "log_probs" { value = rows(score.s)[0].s.log_probs }
output "sizes" { value = norm(rows(score.s)[0].s.state, "width") }
output "last" { value = at(rows(score.s)[0].s.seen, { token = -1, layer = 1, head = 2 }) }
report {
  section "Read" {
    over = score.s
    tokens {
      model        = model.lm
      prompt       = row.prompt
      continuation = row.s.ids
      color        = { likely = row.s.log_probs, size = norm(row.s.state, "width") }
      attention    = row.s.seen
    }
  }
}`

func TestTokensGetTheirOwnValues(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(readingSpec))
	page := string(r.file("report.html"))
	var reading report.Reading
	must(0, json.Unmarshal([]byte(html.UnescapeString(regexp.MustCompile(`data-reading="([^"]*)"`).FindStringSubmatch(page)[1])), &reading))
	text, near := reading.Texts[0], cmpopts.EquateApprox(1e-6, 0)
	logProbs, sizes := r.outputs["log_probs"].([]any), r.outputs["sizes"].([]any)
	equal(t, "names", reading.Colors, []string{"Likely", "Size"})
	equal(t, "the continuation's", text.Values[0], append(make([]any, len(sizes)), logProbs...), near)
	equal(t, "the prompt's", text.Values[1], append(sizes, make([]any, len(logProbs))...), near)
	keys := len(text.Attention.Keys)
	for key, want := range r.outputs["last"].([]any) {
		got := math.Pow(float64(text.Attention.Weights[((keys-1)*len(text.Attention.Heads)+2)*keys+key])/255, 2)
		equal(t, "a weight", got, want.(float64), cmpopts.EquateApprox(0, 0.004))
	}
	shown := regexp.MustCompile(`(?s)<p class="text".*?</p>`).FindString(page)
	equal(t, "the text", html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(shown, "")), "<s><b>é xyz")
	equal(t, "outputs are shown beside a report block", strings.Contains(page, "<dt><code>log_probs</code>"), true)

	hidden := string(l.apply(l.spec(strings.Replace(readingSpec, `" xyz"`, `" ${var.key}"`, 1))).file("report.html"))
	equal(t, "a secret shows in its tokens", strings.Contains(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(hidden, ""), "unused-secret"), false)

	for change, message := range map[[2]string]string{
		{`likely = row.s.log_probs`, `likely = [1]`}:                                    "there are 1 items for a prompt of",
		{`norm(row.s.state, "width") }`, `row.s.state }`}:                               "leave only the axis token",
		{"      prompt       = row.prompt", `      prompt       = "quite another one"`}: "give the same prompt",
		{`attention    = row.s.seen`, `attention = 2 * row.s.seen`}:                     "must be from 0 to 1",
	} {
		_, err := l.try(l.spec(strings.Replace(strings.Replace(readingSpec, "<b>é", "<b>", 1), change[0], change[1], 1)))
		mentions(t, err, message)
	}
	textForIDs := l.spec(strings.Replace(readingSpec, "continuation = row.s.ids", "continuation = row.text", 1))
	mentions(t, dsl.Validate(t.Context(), textForIDs, l.Options), `"continuation" must be token ids`)
}

func TestTheExamplesOfReportsRun(t *testing.T) {
	l, spec := newLab(t), ""
	for _, example := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/guides/reports.md"))), -1) {
		spec += example[1]
	}
	page := string(l.apply(l.spec(spec), "model="+modelsDir+"/gpt2").file("report.html"))
	equal(t, "texts to read", strings.Count(page, "data-reading="), 1)
}
