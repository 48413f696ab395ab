package dsl_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/safetensors"
)

const sepSpec = "../experiments/sep.hcl"

var tinyModels = []string{"model=" + modelsDir + "/llama", "judge=" + modelsDir + "/deberta-v3"}

// sepLab returns the variables for a short run of sep.hcl on tiny random models.
// So that some answers are right, every other gold answer is the model's own.
func sepLab(t *testing.T, rows, samples int) (l *lab, lines, vars []string) {
	l = newLab(t)
	for i := range rows {
		lines = append(lines, fmt.Sprintf(`{"question": "%c%d", "answers": ["unknowable"]}`, 'a'+i%26, i))
	}
	vars = append(slices.Clone(tinyModels), "dataset="+l.writeLines("qa.jsonl", lines),
		"instruction=", "template=%s", "shots=0", "max_tokens=2", fmt.Sprint("samples=", samples))
	first := l.apply(sepSpec, vars...)
	asked, answers := first.column("answer", "question"), first.column("answer", "answer.text")
	for i := range lines {
		if i%2 == 1 {
			answers[i] = "unknowable"
		}
		lines[i] = table.JSON(map[string]any{"question": asked[i], "answers": answers[i : i+1]})
	}
	l.writeLines("qa.jsonl", lines)
	l.CacheDir = t.TempDir()
	return l, lines, vars
}

func (r *run) states(name string) []float32 {
	file := must(safetensors.Open(filepath.Join(r.dir, "tensors", "generate.answer.safetensors")))
	defer file.Close()
	tensor, _ := file.Tensor(name)
	return must(tensor.Float32s())
}

// countPairs is the AUROC over the pairs of rows that share a fold.
func countPairs(scores, labels, folds []any) float64 {
	wins, pairs := 0.0, 0.0
	for i := range scores {
		for j := range scores {
			if labels[i] == true && labels[j] == false && scores[i] != nil && scores[j] != nil && folds[i] == folds[j] {
				wins, pairs = wins+float64(1+table.Compare(scores[i], scores[j]))/2, pairs+1
			}
		}
	}
	return wins / pairs
}

func TestSEPOutputsFollowFromItsTables(t *testing.T) {
	l, _, vars := sepLab(t, 30, 6)
	r := l.apply(sepSpec, vars...)
	const step = "probe.sep.best"
	wrong, entropies := r.column(step, "wrong"), r.column(step, "meanings.discrete_entropy")
	near := cmpopts.EquateApprox(0, 1e-12)
	equal(t, "semantic_entropy_auroc", r.outputs["semantic_entropy_auroc"], countPairs(entropies, wrong, make([]any, len(wrong))), near)
	equal(t, "sep_auroc", r.outputs["sep_auroc"], countPairs(r.column(step, "sep.logit"), wrong, r.column(step, "sep.fold")), near)

	for row, clusters := range r.column(step, "meanings.clusters") {
		sizes, entropy := map[any]float64{}, 0.0
		for _, cluster := range clusters.([]any) {
			sizes[cluster]++
		}
		for _, size := range sizes {
			entropy -= size / 6 * math.Log(size/6)
		}
		equal(t, "entropy", entropies[row], entropy, near)
	}

	// Each prediction is its fold's chosen weights times the row's saved state.
	file := must(safetensors.Open(filepath.Join(r.dir, "tensors", "probe.sep.safetensors")))
	defer file.Close()
	tensor, _ := file.Tensor("weights")
	weights, width := must(tensor.Float32s()), tensor.Shape[1]
	probes := must(table.ReadParquet(must(dsl.TablePath(r.dir, "probe.sep"))))
	for row, v := range r.column(step, "sep") {
		prediction := v.(map[string]any)
		chosen := slices.IndexFunc(probes.Rows(), func(i int) bool { return probes.Row(i)["best"] == true && probes.Row(i)["fold"] == prediction["fold"] })
		p := probes.Row(chosen)
		const layers = 2
		state := r.states("answer." + strings.ToLower(p["feature"].(string)))[(row*layers+int(p["layer"].(int64)))*width:]
		logit := p["intercept"].(float64)
		for i, w := range weights[chosen*width:][:width] {
			logit += float64(w) * float64(state[i])
		}
		equal(t, "logit", prediction["logit"], logit, cmpopts.EquateApprox(0, 1e-4))
	}
}

func TestSEPGivesTheSameBitsHoweverItIsRun(t *testing.T) {
	l, lines, vars := sepLab(t, 15, 4)
	l.Device.Threads = 1
	want := l.apply(sepSpec, vars...).results()
	cached := l.apply(sepSpec, vars...)
	equal(t, "cached", cached.results(), want)
	equal(t, "tokens of a second run", cached.manifest.TokensComputed, 0)

	var log bytes.Buffer
	l.Progress = &log
	changed := l.apply(sepSpec, append(vars, "probe_c=0.01")...)
	equal(t, "tokens after changing a probe", changed.manifest.TokensComputed, 0)
	equal(t, "probes are unchanged", changed.results()["tables/probe.sep.parquet"] == want["tables/probe.sep.parquet"], false)
	log.Reset()
	l.apply(sepSpec, append(vars, "probe_c=0.01")...)
	equal(t, "probes are fitted again", strings.Contains(log.String(), " layers in "), false)

	slices.Reverse(lines)
	l.writeLines("qa.jsonl", lines)
	for _, device := range []runtime.DeviceOptions{{Threads: 2}, {Threads: 1, BatchTokens: 1}, {Threads: 2, BatchTokens: 37}} {
		device.Name = "cpu"
		l.Device, l.CacheDir = device, t.TempDir()
		l.apply(sepSpec, append(vars, "limit=7")...)
		equal(t, fmt.Sprintf("%+v", device), l.apply(sepSpec, vars...).results(), want)
	}
}

func TestSEPOnTheSimulatorAgreesWithTheCPU(t *testing.T) {
	l, _, vars := sepLab(t, 10, 3)
	cpu := l.apply(sepSpec, vars...)
	l.Device = runtime.DeviceOptions{Name: "sim", DType: "f32"}
	sim := l.apply(sepSpec, vars...)
	if sim.manifest.KernelLaunches == 0 || cpu.outputs["semantic_entropy_auroc"] == nil {
		t.Fatalf("%d kernel launches, and outputs %v", sim.manifest.KernelLaunches, cpu.outputs)
	}
	near := cmpopts.EquateApprox(1e-4, 1e-3)
	equal(t, "outputs", sim.outputs, cpu.outputs, near)
	for _, name := range []string{"answer", "samples", "meanings"} {
		equal(t, name, sim.column(name, name), cpu.column(name, name), near)
	}
	for _, name := range []string{"answer.tbg", "answer.slt"} {
		equal(t, name, sim.states(name), cpu.states(name), near)
	}
}

func TestSEPWithOneClassGivesNullAndTheCounts(t *testing.T) {
	l := newLab(t)
	r := l.apply(sepSpec, append(tinyModels, "limit=6", "samples=1")...)
	equal(t, "outputs", []any{r.outputs["accuracy"], r.outputs["semantic_entropy_auroc"], r.outputs["sep_auroc"]}, []any{0.0, nil, nil})
	page := string(r.file("report.html"))
	equal(t, "the report gives the counts", strings.Contains(page, "6 true and 0 false"), true)
	equal(t, "the report holds NaN", strings.Contains(page, "NaN"), false)
	for _, shot := range r.column("questions.reserved", "question") {
		equal(t, "a shot is in the prompt", strings.Contains(r.column("answer", "answer.prompt")[0].(string), shot.(string)), true)
	}
}

func TestTheJudgesLabelOrderComesFromItsConfig(t *testing.T) {
	l, _, vars := sepLab(t, 6, 6)
	judge := l.copyModel("deberta-v3")
	config := string(must(os.ReadFile(filepath.Join(judge, "config.json"))))
	l.write("deberta-v3/config.json", strings.NewReplacer("entailment", "CONTRADICTION", "contradiction", "ENTAILMENT").Replace(config))
	joined := 0
	for _, source := range []string{judge, modelsDir + "/deberta-v3"} {
		for _, v := range l.apply(sepSpec, append(vars, "judge="+source)...).column("meanings", "meanings") {
			meanings := v.(map[string]any)
			clusters, entails := meanings["clusters"].([]any), map[[2]any]bool{}
			for _, v := range meanings["judgements"].([]any) {
				j := v.(map[string]any)
				pair, back := [2]any{j["premise"], j["hypothesis"]}, [2]any{j["hypothesis"], j["premise"]}
				first, isSecond := entails[back]
				_, isRepeat := entails[pair]
				equal(t, "a needless judgement", isRepeat || isSecond && !first, false)
				entails[pair] = strings.EqualFold(j["label"].(string), "entailment")
				together := clusters[pair[0].(int64)] == clusters[pair[1].(int64)]
				if !entails[pair] {
					equal(t, "texts share a cluster without entailment", together, false)
				} else if together {
					joined++
				}
			}
		}
	}
	equal(t, "entailment ever joins texts", joined > 0, true)

	l.write("deberta-v3/config.json", strings.ReplaceAll(config, "entailment", "LABEL_0"))
	_, err := l.try(sepSpec, append(vars, "judge="+judge)...)
	mentions(t, err, "Not an entailment model", "id2label")
}

func TestNoTestRowLeaksIntoAProbe(t *testing.T) {
	l := newLab(t)
	l.writeLines("qa.jsonl", questions(40))
	spec := l.spec(`
variable "spoil" { default = false }
model "lm" { source = "MODELS/llama" }
dataset "qa" { source = "qa.jsonl" }
split "cv" { over = dataset.qa }
generate "answer" {
  over       = split.cv
  model      = model.lm
  prompt     = var.spoil && row.cv.fold == 0 ? "Spoilt ${row.n * 37}" : row.question
  max_tokens = 1
  capture "stream" { token = "last_prompt" }
  capture "heads" {
    site  = "head"
    heads = [0, -1]
    token = "last_prompt"
  }
}
probe "p" {
  over        = generate.answer
  split       = split.cv
  features    = { stream = row.answer.stream, heads = row.answer.heads }
  target      = var.spoil && row.cv.fold == 0 ? 100 - row.n : row.n
  binarize    = "best_split"
  standardize = true
}`)
	clean, spoilt := l.apply(spec), l.apply(spec, "spoil=true")
	const perFold = 2 + 2*2
	equal(t, "heads", clean.column("p", "head")[:perFold], []any{nil, nil, int64(0), int64(3), int64(0), int64(3)})
	for _, name := range []string{"threshold", "validation_auroc", "best", "intercept"} {
		equal(t, name+" of the spoilt fold", spoilt.column("p", name)[:perFold], clean.column("p", name)[:perFold])
	}
	equal(t, "folds that train on it are unchanged", slices.Equal(spoilt.column("p", "threshold"), clean.column("p", "threshold")), false)
}

func TestSEPOnRealModels(t *testing.T) {
	if os.Getenv("LMX_TEST_MODELS") != "1" {
		t.Skip("set LMX_TEST_MODELS=1 to run real models")
	}
	l := newLab(t)
	start := time.Now()
	first := l.apply(sepSpec, "limit=24")
	middle := time.Now()
	second := l.apply(sepSpec, "limit=24")
	t.Logf("first run %v, second %v: %v", middle.Sub(start), time.Since(middle), first.outputs)
	equal(t, "cached results", second.results(), first.results())
	equal(t, "tokens of a second run", second.manifest.TokensComputed, 0)
	if auroc, _ := first.outputs["semantic_entropy_auroc"].(float64); auroc <= 0.5 {
		t.Errorf("semantic entropy detects wrong answers with AUROC %v", auroc)
	}
}
