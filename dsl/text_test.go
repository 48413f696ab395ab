package dsl_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/safetensors"
)

func TestBERTScoreMatchesItsLibrary(t *testing.T) {
	var cases []map[string]any
	fixture := must(filepath.Abs("../internal/metric/testdata/bertscore.json"))
	equal(t, "error", json.Unmarshal(must(os.ReadFile(fixture)), &cases), nil)
	l := newLab(t)
	spec := l.spec(`
variable "model" {}
variable "layer" { default = 0 }
model "m" { source = "MODELS/${var.model}" }
dataset "d" {
  source = "` + filepath.ToSlash(fixture) + `"
  filter = row.model == var.model && row.layer == var.layer
}
table "blank" { derive = { text = " ", references = ["a"], want = { precision = 0, recall = 0, score = 0 } } }
table "all" { concat = [dataset.d, table.blank] }
similarity "got" {
  over       = table.all
  model      = model.m
  layer      = var.layer
  text       = row.text
  references = row.references
}`)
	for i := 0; i < len(cases); i += 4 {
		rows := l.apply(spec, fmt.Sprint("model=", cases[i]["model"]), fmt.Sprint("layer=", cases[i]["layer"])).rows("got")
		equal(t, "rows", len(rows), 5)
		for _, row := range rows {
			equal(t, fmt.Sprint(row), row["got"], row["want"], cmpopts.EquateApprox(0, 1e-5))
		}
	}
}

// regressor makes a model of one output from the first of a classifier's.
func (l *lab) regressor() string {
	dir := l.copyModel("deberta-v3")
	var config map[string]any
	equal(l, "error", json.Unmarshal(must(os.ReadFile(dir+"/config.json")), &config), nil)
	config["id2label"] = map[string]string{"0": "LABEL_0"}
	l.write("deberta-v3/config.json", string(must(json.Marshal(config))))
	file, tensors := must(safetensors.Parse(must(os.ReadFile(dir+"/model.safetensors")))), map[string]safetensors.Tensor{}
	for _, name := range file.Names() {
		tensor, _ := file.Tensor(name)
		if strings.HasPrefix(name, "classifier.") {
			tensor.Shape[0], tensor.Data = 1, tensor.Data[:len(tensor.Data)/3]
		}
		tensors[name] = tensor
	}
	var weights strings.Builder
	equal(l, "error", safetensors.Write(&weights, tensors, nil), nil)
	l.write("deberta-v3/model.safetensors", weights.String())
	return dir
}

func TestALearnedMetricIsItsBestPair(t *testing.T) {
	l := newLab(t)
	l.regressor()
	r := l.apply(l.spec(`
model "whole" { source = "MODELS/deberta-v3" }
model "one" { source = "./deberta-v3" }
table "t" { cross = { text = ["a cat", "the dog"], references = [["a cat sat", "no", "dogs"]] } }
similarity "learned" {
  over       = table.t
  model      = model.one
  text       = row.text
  references = row.references
}
table "pairs" {
  over  = similarity.learned
  cross = { reference = row.references }
}
classify "pair" {
  over      = table.pairs
  model     = model.whole
  text      = row.reference
  text_pair = row.text
}
table "best" {
  over      = classify.pair
  group_by  = { text = row.text, got = row.learned.score }
  aggregate = { want = max([for logits in row.pair.logits : logits[0]]...) }
}`))
	equal(t, "scores", r.column("table.best", "got"), r.column("table.best", "want"), cmpopts.EquateApprox(0, 1e-6))
}

const guidedSpec = `
variable "label" { default = "neutral" }
variable "critic" { default = "MODELS/deberta-v3" }
variable "data" { default = "a cat" }
model "lm" { source = "MODELS/llama" }
model "critic" { source = var.critic }
table "t" { cross = { prompt = ["One", "What is", "the the"] } }
generate "plain" {
  over       = table.t
  model      = model.lm
  prompt     = row.prompt
  max_tokens = 8
}
generate "guided" {
  over       = generate.plain
  cross      = { weight = [0, 30] }
  model      = model.lm
  prompt     = row.prompt
  max_tokens = 8

  guide {
    model  = model.critic
    text   = var.data
    label  = var.label == "" ? null : var.label
    weight = row.weight
  }
}
output "same" { value = [for weight in [0, 30] : count([for r in rows(generate.guided, { weight = weight }) : r.guided.raw_text == r.plain.raw_text])] }`

func TestAGuideIsSweptAndCachedByItsSettings(t *testing.T) {
	l := newLab(t)
	spec := l.spec(guidedSpec)
	equal(t, "answers like the plain one", l.apply(spec).outputs["same"], []any{3.0, 0.0})
	equal(t, "tokens computed again", l.apply(spec).manifest.TokensComputed, 0)
	for _, change := range [][]string{{"label=entailment"}, {"data=a dog"}, {"critic=" + l.regressor(), "label="}} {
		if r := l.apply(spec, change...); r.manifest.TokensComputed == 0 || at(r.outputs, "same.1") == 3.0 {
			t.Errorf("%s: %d tokens computed, and %v", change, r.manifest.TokensComputed, r.outputs)
		}
	}
	for change, want := range map[string]string{
		"label=neutrall": `Did you mean "neutral"`, "label=": `Give the "label"`, "critic=" + modelsDir + "/gpt2": "cannot guide an answer",
		"data=" + strings.Repeat("long ", 600): "the guide cannot read the answer so far",
	} {
		_, err := l.try(spec, change)
		mentions(t, err, want)
	}
}

func TestTextsAreComparedWithReferences(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`
table "t" {
  cross  = { text = ["a b c d", "e <b>f</b> g d"] }
  derive = { diff = word_diff("a b c d", row.text) }
}
metric "bleu" {
  over  = table.t
  kind  = "bleu"
  score = { same = bleu_counts("a b c d", ["a b c d"]), none = bleu_counts(row.text, ["x"]) }
  minus = bleu_counts("", ["x"])
}
output "bleu" { value = [metric.bleu.value, metric.bleu.estimate.same.rows] }
output "words" { value = [words(" a\u00a0b\n"), prefixes("a  b. c"), words("")] }
output "meteor" { value = meteor("Cats sat", ["dog", "cat sat"]) }
report {
  section "s" {
    over    = table.t
    columns = merge({ Z = row.diff }, { A = 1 })
  }
}`))
	equal(t, "outputs", r.outputs, map[string]any{
		"bleu": []any{map[string]any{"same": 100.0, "none": 0.0}, 2.0}, "meteor": 1 - 0.5/8,
		"words": []any{[]any{"a", "b"}, []any{"a", "a  b.", "a  b. c"}, []any{}},
	})
	for _, want := range []string{`<del>a b c</del> <ins>e &lt;b&gt;f&lt;/b&gt; g</ins> d `, `>Z</th><th scope="col" class="number">A<`} {
		equal(t, want, strings.Contains(string(r.file("report.html")), want), true)
	}
}

func TestMistakesInComparingTextsAreExplained(t *testing.T) {
	const similarity = "similarity \"s\" {\n over = table.t\n text = row.text\n"
	for block, want := range map[string]string{
		"metric \"m\" {\n over = table.t\n kind = \"bleu\"\n score = 1\n}":                                   "takes bleu_counts",
		"metric \"m\" {\n over = table.t\n kind = \"bleu\"\n score = [1, 2]\n}":                              "takes bleu_counts",
		"metric \"m\" {\n over = table.t\n kind = \"mean\"\n score = bleu_counts(row.text, [\"a\"])\n}":      "every other kind a number",
		`output "o" { value = meteor("a", []) }`:                                                             "there is no reference",
		similarity + "model = model.m[\"deberta-v3\"]\n references = [\"a\"]\n}":                             `give a "layer"`,
		similarity + "model = model.m[\"deberta-v3\"]\n references = [\"a\"]\n layer = 2\n}":                 "Invalid layer",
		similarity + "model = model.m[\"gpt2\"]\n references = [\"a\"]\n layer = 0\n}":                       "no encoder",
		similarity + "model = model.m[\"deberta-v3\"]\n references = []\n layer = 0\n}":                      "There is no reference for row",
		similarity + "model = model.m[\"deberta-v3\"]\n references = [format(\"%0900d\", 1)]\n layer = 0\n}": "shorten it",
	} {
		l := newLab(t)
		_, err := l.try(l.spec("model \"m\" {\n for_each = [\"deberta-v3\", \"gpt2\"]\n source = \"MODELS/${each.key}\"\n}\ntable \"t\" { cross = { text = [\"a\"] } }\n" + block))
		mentions(t, err, want)
	}
}

func TestLikelyTokensAreSpeltAsPrefixes(t *testing.T) {
	l := newLab(t)
	row := l.apply(l.spec(`
model "lm" { source = "MODELS/llama" }
table "t" {}
score "s" {
  over         = table.t
  model        = model.lm
  prompt       = "Say:"
  continuation = " x!"
  top          = 20
  prefixes     = true
}`)).rows("s")[0]
	last := int(number(row, "s.tokens")) - 1
	for i, token := range at(row, fmt.Sprint("s.top.", last)).([]any) {
		want := strings.TrimSpace(strings.TrimRight("x"+at(token, "text").(string), "\uFFFD"))
		if number(token, "id") < 3 {
			want = "x"
		}
		equal(t, "prefix", at(row, fmt.Sprint("s.prefixes.", last, ".", i)), want)
	}
}
