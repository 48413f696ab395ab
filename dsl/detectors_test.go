package dsl_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/internal/table"
	"lmx/safetensors"
)

const detectorsSpec = "../experiments/detectors.hcl"

// detectorsFixture is how verify/python/check_detectors.py ran the spec, and what LM-Polygraph and scikit-learn then gave.
type detectorsFixture struct {
	Variables map[string]any
	Ends      []int
	Biases    []float32 // of the judge
	Rows      []struct {
		Question    string
		Answers     []string
		Uncertainty map[string]float64
		Lookback    []float32
		Logit       float64
	}
}

func readDetectorsFixture() (f detectorsFixture) {
	must(0, json.Unmarshal(must(os.ReadFile("testdata/detectors.json")), &f))
	return f
}

func (f detectorsFixture) judge(l *lab) string {
	dir := filepath.Join(l.dir, "judge")
	must(0, os.Rename(l.copyModel("deberta-v3"), dir))
	file, tensors := must(safetensors.Parse(must(os.ReadFile(dir+"/model.safetensors")))), map[string]safetensors.Tensor{}
	for _, name := range file.Names() {
		tensors[name], _ = file.Tensor(name)
	}
	tensors["classifier.bias"] = safetensors.FromFloat32s([]int{len(f.Biases)}, f.Biases)
	var weights strings.Builder
	must(0, safetensors.Write(&weights, tensors, nil))
	l.write("judge/model.safetensors", weights.String())
	return dir
}

func (f detectorsFixture) apply(l *lab) *run {
	model := l.copyModel("qwen3-moe")
	l.write("qwen3-moe/config.json", strings.Replace(string(must(os.ReadFile(model+"/config.json"))), `"use_sliding_window": true`, `"use_sliding_window": false`, 1))
	l.write("qwen3-moe/generation_config.json", table.JSON(map[string]any{"eos_token_id": table.Ints(f.Ends)}))
	var lines []string
	for _, row := range f.Rows {
		lines = append(lines, string(must(json.Marshal(map[string]any{"question": row.Question, "answers": row.Answers}))))
	}
	vars := []string{"model=" + model, "judge=" + f.judge(l), "similarity=" + l.regressor(), "dataset=" + l.writeLines("qa.jsonl", lines)}
	for name, value := range f.Variables {
		vars = append(vars, fmt.Sprint(name, "=", value))
	}
	return l.apply(detectorsSpec, vars...)
}

func TestDetectorsMatchLMPolygraph(t *testing.T) {
	f := readDetectorsFixture()
	r := f.apply(newLab(t))
	file := must(safetensors.Parse(r.file("tensors/module.detectors.table.measured.safetensors")))
	tensor, _ := file.Tensor("lookback")
	ratios, lookback, rows := must(tensor.Float32s()), map[any][]float32{}, map[any]map[string]any{}
	for i, question := range r.column("module.detectors.table.measured", "question") {
		lookback[question] = ratios[i*len(f.Rows[0].Lookback):][:len(f.Rows[0].Lookback)]
	}
	for _, row := range r.rows("probe.lens.best") {
		if row["label"] == "real" {
			rows[row["question"]] = row
		}
	}
	compared, near := map[string]bool{}, cmpopts.EquateApprox(0, 2e-5)
	for _, want := range f.Rows {
		for name, value := range want.Uncertainty {
			equal(t, name+" of "+want.Question, number(rows[want.Question], "uncertainty."+name), value, near)
			compared[name] = true
		}
		equal(t, "the lookback ratios of "+want.Question, lookback[want.Question], want.Lookback, near)
		equal(t, "the lens's logit of "+want.Question, number(rows[want.Question], "lens.logit"), want.Logit, near)
	}
	equal(t, "detectors compared", len(compared), len(rows[f.Rows[0].Question]["uncertainty"].(map[string]any)))
	verdicts := table.JSON(r.column("module.detectors.classify.swaps", "swaps"))
	for _, label := range []string{"entailment", "neutral", "contradiction"} {
		equal(t, "the judge sometimes says "+label, strings.Count(verdicts, `"label":"`+label) > 100, true)
	}

	real, shuffled := r.column("table.labelled", "labels.real"), r.column("table.labelled", "labels.shuffled")
	equal(t, "the null keeps the labels' counts", shuffled, real, cmpopts.SortSlices(func(a, b any) bool { return a == false && b == true }))
	equal(t, "the null keeps their places", fmt.Sprint(shuffled) == fmt.Sprint(real), false)
}

func TestDetectorsOfAModelThatSaysNothing(t *testing.T) {
	f := readDetectorsFixture()
	f.Rows, f.Ends = f.Rows[:5], make([]int, 320)
	for id := range f.Ends {
		f.Ends[id] = id
	}
	for _, scores := range f.apply(newLab(t)).column("module.detectors.table.measured", "uncertainty") {
		for name, score := range scores.(map[string]any) {
			equal(t, name+" is null", score == nil, name == "sar" || name == "token_sar")
		}
	}
}

func TestAListOfPairsIsClassifiedAsEachAlone(t *testing.T) {
	l := newLab(t)
	l.regressor()
	const start = `
model "one" { source = "./deberta-v3" }
table "t" { cross = { texts = [["a cat", "no", "a cat"], []] } }
classify "all" {
  over  = table.t
  model = model.one
`
	r := l.apply(l.spec(start + `  pairs = setproduct(row.texts, ["the dog", ""])
}
table "apart" {
  over  = classify.all
  cross = { i = range(length(row.all)) }
}
classify "alone" {
  over      = table.apart
  model     = model.one
  text      = row.texts[floor(row.i / 2)]
  text_pair = row.i % 2 == 0 ? "the dog" : ""
}`))
	rows := r.rows("classify.alone")
	equal(t, "pairs", len(rows), 6)
	for _, row := range rows {
		equal(t, "a verdict", at(row, fmt.Sprint("all.", row["i"])), row["alone"])
		equal(t, "a single output's probability", number(row, "alone.probabilities.LABEL_0"), 1/(1+math.Exp(-number(row, "alone.logits.0"))))
	}
	for rest, want := range map[string]string{
		``:                                    `Give either "text"`,
		"text = \"a\"\npairs = []":            `Give either "text"`,
		`pairs = [["a", "b"], ["a", "b", 1]]`: "A pair has two texts",
		`pairs = row.texts`:                   "list of list of string",
	} {
		_, err := l.try(l.spec(start + rest + "\n}"))
		mentions(t, err, want)
	}
}

func TestAListOfTokensIsSpeltTogether(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`
model "lm" { source = "MODELS/llama" }
table "t" {}
tokenize "p" {
  over   = table.t
  model  = model.lm
  prompt = "né 東京"
}
output "texts" { value = [token_text(model.lm, concat(rows(tokenize.p)[0].p.tokens[*].id, [2])), token_text(model.lm, []), token_text(model.lm, 2)] }`))
	equal(t, "texts", r.outputs["texts"], any([]any{"né 東京", "", "</s>"}))
}

func TestRejectionAndCalibrationTakeTheirSettings(t *testing.T) {
	l := newLab(t)
	spec := func(settings string) string {
		return l.spec(`
table "t" { cross = { i = range(4) } }
locals { p = [0.1, 0.4, 0.6, 0.9] }
metric "m" {
  over  = table.t
  score = local.p[row.i]
` + strings.ReplaceAll(settings, "; ", "\n") + `
}
output "value" { value = metric.m.value }`)
	}
	for settings, want := range map[string]float64{
		`kind = "prr"; label = row.i % 2 == 1`:                           (1.0/6 + 0 + 0.5) / (1.0/6 + 0.5 + 0.5),
		`kind = "prr"; label = [0, 4, 1, 3][row.i]; max_rejection = 0.5`: (2 - 5.0/3) / (2 - 4.0/3),
		`kind = "brier"; label = row.i % 2 == 1`:                         (0.01 + 0.36 + 0.36 + 0.01) / 4,
		`kind = "calibration_error"; label = row.i % 2 == 1`:             (0.1 + 0.6 + 0.6 + 0.1) / 4,
		`kind = "calibration_error"; label = row.i % 2 == 1; bins = 2`:   (0.5 + 0.5) / 4,
	} {
		equal(t, settings, number(l.apply(spec(settings)).outputs, "value"), want, cmpopts.EquateApprox(0, 1e-12))
	}
	for settings, want := range map[string]string{
		`kind = "auroc"; label = row.i`:                     "must be a bool",
		`kind = "brier"; label = true; bins = 5`:            `Only the kind "calibration_error" takes "bins"`,
		`kind = "aurac"; label = true; max_rejection = 0.5`: `Only the kind "prr" takes "max_rejection"`,
		`kind = "prr"; label = true; times = 1`:             "can be negative",
	} {
		_, err := l.try(spec(settings))
		mentions(t, err, want)
	}
}
