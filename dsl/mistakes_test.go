package dsl_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lmx/dsl"
)

// validSpec is what each case changes. Its models have no weights and no
// tokenizer, so a mistake that is found too late shows as another error.
const validSpec = `
variable "limit" { default = 8 }
model "lm" { source = "llama" }
model "nli" { source = "deberta-v3" }
dataset "qa" {
  source = "qa.jsonl"
  limit  = var.limit
}
generate "answer" {
  over       = dataset.qa
  model      = model.lm
  prompt     = "Q: ${row.question}"
  max_tokens = 4
  capture "state" {
    site   = "residual"
    layers = [0, -1]
    token  = "last_prompt"
  }
}
generate "samples" {
  over     = generate.answer
  model    = model.lm
  messages = [{ role = "user", content = row.question }]
  sampling { n = 3 }
}
cluster "meanings" {
  over  = generate.samples
  judge = model.nli
  texts = row.samples[*].text
}
table "graded" {
  over = cluster.meanings
  derive = {
    wrong   = token_f1(row.answer.text, row.answers) < 0.5
    lengths = [for s in row.samples : s.tokens]
    chosen  = row.wrong ? row.answer.finish : "none"
  }
}
split "cv" { over = dataset.qa }
probe "sep" {
  over     = table.graded
  split    = split.cv
  features = row.answer.state
  target   = row.meanings.discrete_entropy
  binarize = "best_split"
}
metric "auroc" {
  over  = probe.sep.best
  kind  = "auroc"
  score = { probe = row.sep.logit }
  label = row.wrong
}
plot "layers" {
  over = probe.sep
  x    = row.layer
  y    = row.test_auroc
}
output "auroc" { value = metric.auroc.value.probe }
report {
  section "Layers" { plot = plot.layers }
}
`

func TestMistakesAreFoundBeforeAnyWeightsLoad(t *testing.T) {
	l := newLab(t)
	l.writeLines("qa.jsonl", questions(10))
	for _, name := range []string{"llama", "deberta-v3"} {
		l.write(name+"/config.json", string(must(os.ReadFile(filepath.Join(modelsDir, name, "config.json")))))
	}
	l.write("mamba/config.json", `{"model_type": "mamba", "architectures": ["MambaForCausalLM"]}`)
	if err := dsl.Validate(t.Context(), l.spec(validSpec), l.Options); err != nil {
		t.Fatal(err)
	}

	for _, c := range []struct{ name, old, new, want string }{
		{"attribute", "max_tokens =", "max_token =", `Did you mean "max_tokens"?`},
		{"required attribute", "judge =", "juge =", `Did you mean "judge"?`},
		{"block", `cluster "meanings"`, `clutser "meanings"`, `Did you mean "cluster"?`},
		{"nested block", "sampling {", "samplng {", `Did you mean "sampling"?`},
		{"reference", "= generate.samples", "= generate.sample", `Did you mean "samples"?`},
		{"reference's type", "= generate.samples", "= genrate.samples", `Did you mean "generate"?`},
		{"another type's name", "= cluster.meanings", "= table.meanings", "Did you mean cluster.meanings?"},
		{"variable", "var.limit", "var.limt", `Did you mean "limit"?`},
		{"function", "token_f1(", "tokn_f1(", `Did you mean "token_f1"?`},
		{"column", "${row.question}", "${row.questoin}", `no column "questoin". Did you mean "question"?`},
		{"field", "row.answer.text", "row.answer.txt", `Did you mean "text"?`},
		{"field in a splat", "[*].text", "[*].txt", `Did you mean "text"?`},
		{"field in a loop", "s.tokens]", "s.token]", `Did you mean "tokens"?`},
		{"field in a conditional", "row.answer.finish", "row.answer.finsh", `Did you mean "finish"?`},
		{"derived column", "label = row.wrong", "label = row.wrng", `Did you mean "wrong"?`},
		{"capture", "= row.answer.state", "= row.answer.stat", `Did you mean "state"?`},
		{"part of a step", "probe.sep.best", "probe.sep.bset", `Did you mean "best"?`},
		{"score's name", "value.probe", "value.prob", `Did you mean "probe"?`},
		{"site", `"residual"`, `"residul"`, `Did you mean "residual"?`},
		{"position", `"last_prompt"`, `"last_promt"`, `Did you mean "last_prompt"?`},
		{"layer", "[0, -1]", "[0, 2]", "layer 2"},
		{"negative layer", "[0, -1]", "[-3]", "layer -3"},
		{"no layers", "[0, -1]", "[]", "must not be empty"},
		{"type", "max_tokens = 4", `max_tokens = "four"`, "must be a whole number, not a string"},
		{"fraction", "max_tokens = 4", "max_tokens = 4.5", "not the number 4.5"},
		{"bound", "n = 3", "n = 0", "must be from 1 to 10000"},
		{"type in a row", "row.sep.logit", "row.question", "must be a number or bool or list of number, not a string"},
		{"not activations", "= row.answer.state", "= row.answer.tokens", "must be activations"},
		{"not a list", "row.samples[*].text", "row.answer.text", "must be a list of string"},
		{"message", `content = row.question`, `text = row.question`, "{role, content, …}"},
		{"number as a label", "target   = row.meanings.discrete_entropy", "target = row.wrong", `"binarize"`},
		{"text on an axis", "x    = row.layer", "x = row.feature", "must be a number"},
		{"not a table", "over = probe.sep\n", "over = model.lm\n", "must be a table"},
		{"not a split", "split    = split.cv", "split = dataset.qa", "must be a split"},
		{"not a plot", "plot = plot.layers", "plot = metric.auroc", "must be a plot"},
		{"judge that generates", "judge = model.nli", "judge = model.lm", "cannot classify"},
		{"generator that classifies", "model      = model.lm", "model = model.nli", "cannot generate"},
		{"row outside a row", "max_tokens = 4", "max_tokens = row.n", "There is no row here"},
		{"each outside for_each", "max_tokens = 4", "max_tokens = each.value", "for_each"},
		{"colliding column", "lengths =", "question =", `already has a column named "question"`},
		{"colliding capture", `capture "state"`, `capture "text"`, `already has a field named "text"`},
		{"duplicate", `model "nli"`, `model "lm"`, "already a model.lm, on line 3"},
		{"whole block as an output", "metric.auroc.value.probe", "metric.auroc", "name one of its attributes"},
		{"for_each over results", `split "cv" {`, "table \"t\" { for_each = rows(generate.answer)[*].question }\nsplit \"cv\" {", "depend on the results"},
		{"missing file", `"qa.jsonl"`, `"qb.jsonl"`, "qb.jsonl"},
		{"missing column", "limit  = var.limit", `column "answer" {}`, `has no column "answer". Did you mean "answers"?`},
		{"missing model", `"llama"`, `"./lama"`, "lama"},
		{"unknown architecture", `"llama"`, `"mamba"`, "mamba"},
		{"too few rows", `"cv" { over = dataset.qa }`, "\"cv\" {\nfolds = 9\nover = dataset.qa\n}", "Cannot split"},
	} {
		t.Run(c.name, func(t *testing.T) {
			at := strings.Index(validSpec, c.old)
			if at < 0 {
				t.Fatalf("the spec has no %q", c.old)
			}
			text := strings.Replace(validSpec, c.old, c.new, 1)
			_, err := l.try(l.spec(text))
			lines := strings.Split(text, "\n")[strings.Count(validSpec[:at], "\n"):]
			if c.name == "too few rows" {
				lines = lines[1:]
			}
			mentions(t, err, c.want, "spec.hcl line ", ": "+lines[0]+"\n")
			if !errors.Is(err, dsl.ErrSpec) || strings.Count(err.Error(), "Error: ") != 1 {
				t.Errorf("want one error that is ErrSpec, got:\n%v", err)
			}
		})
	}
}

func TestSpecsThatCannotBeRead(t *testing.T) {
	l := newLab(t)
	for text, want := range map[string]string{
		"locals {\n a = local.b\n b = local.a\n}":                          "local.a, local.b, local.a",
		"locals { a = " + strings.Repeat("(", 100_000) + " }":              "Nested too deeply",
		"# " + strings.Repeat("x", 1<<20):                                  "larger than 1 MiB",
		`variable "a" {}`:                                                  "--var a=VALUE",
		`output "a" { value = 1`:                                           "line 1",
		`table "a b" {}`:                                                   "Invalid name",
		`table "t" { for_each = ["a", "a"] }`:                              `has "a" twice`,
		`table "t" { cross = {a=range(999), b=range(999), c=range(999)} }`: "limit is 5000000",
		`locals { a = setproduct(range(999), range(999), range(999)) }`:    "limit is 100000",
	} {
		err := dsl.Validate(t.Context(), l.spec(text), l.Options)
		mentions(t, err, want)
		equal(t, want+" is ErrSpec", errors.Is(err, dsl.ErrSpec), true)
	}
}

func TestIndependentMistakesAreReportedTogether(t *testing.T) {
	l := newLab(t)
	err := dsl.Validate(t.Context(), l.spec("table \"a\" { limit = 0 }\ntable \"b\" { filter = row.x }\ntable \"c\" { over = table.a }"), l.Options)
	mentions(t, err, "line 1", "line 2")
	equal(t, "errors", strings.Count(err.Error(), "Error: "), 2)
}
