package dsl_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/safetensors"
)

// twoFacts starts a spec. Its rows are in the order of factRows.
const twoFacts = `
variable "model" { default = "MODELS/llama" }
model "lm" { source = var.model }
` + factPairs

const factPairs = `table "pairs" {
  cross  = { i = [0, 1] }
  derive = {
    prompt  = ["The old tower is in", "A small red dog ran to"][row.i]
    subject = ["old tower", "red dog"][row.i]
    answer  = [" the city", " me"][row.i]
  }
}
`

var factRows = []struct{ prompt, subject, answer string }{
	{"The old tower is in", "old tower", " the city"},
	{"A small red dog ran to", "red dog", " me"},
}

// direct is a model used without the language, for expected values.
type direct struct {
	*testing.T
	*runtime.Model
	*runtime.Tokenizer
}

func openDirect(t *testing.T, dir string) *direct {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(modelsDir, dir)
	}
	checkpoint := must(runtime.OpenCheckpoint(t.Context(), dir, runtime.CheckpointOptions{}))
	device := must(runtime.OpenDevice(runtime.DeviceOptions{Name: "cpu"}))
	d := &direct{t, must(checkpoint.Load(t.Context(), device)), must(checkpoint.Tokenizer(t.Context()))}
	t.Cleanup(func() { d.Close(); device.Close() })
	return d
}

func (d *direct) score(request runtime.ScoreRequest) (score runtime.Score) {
	d.Helper()
	if err := d.Score(d.Context(), []runtime.ScoreRequest{request}, func(_ int, s runtime.Score) error { score = s; return nil }); err != nil {
		d.Fatal(err)
	}
	return score
}

func (d *direct) fact(row int) runtime.ScoreRequest {
	return runtime.ScoreRequest{Prompt: d.Encode(factRows[row].prompt), Continuation: factRows[row].answer}
}

func (d *direct) capture(row int, c runtime.Capture) *runtime.Activations {
	request := d.fact(row)
	request.Captures = []runtime.Capture{c}
	return &d.score(request).Captures[0]
}

func (d *direct) subject(row int) runtime.Position {
	return must(d.Encode(factRows[row].prompt).Span(factRows[row].subject))
}

// widened is a list as it comes back from a results table.
func widened(xs []float32) []any { return table.Map(xs, func(x float32) float64 { return float64(x) }) }

func total(xs []float32) (sum float64) {
	for _, x := range xs {
		sum += float64(x)
	}
	return sum
}

func TestScoreAgreesWithTheRuntime(t *testing.T) {
	for _, name := range []string{"llama", "gpt2", "flan-t5"} {
		l, d := newLab(t), openDirect(t, name)
		r := l.apply(l.spec(twoFacts+`
score "s" {
  over         = table.pairs
  model        = model.lm
  prompt       = row.prompt
  continuation = row.answer
  top          = 2
  divergence   = true
  intervention {
    site     = "mlp_out"
    multiply = 3
  }
}
score "mc" {
  over       = table.pairs
  model      = model.lm
  prompt     = row.prompt
  choices    = [row.answer, " a"]
  max_tokens = 1
}`), "model="+must(filepath.Abs(filepath.Join(modelsDir, name))))
		for row := range factRows {
			request := d.fact(row)
			request.Top, request.Divergence = 2, true
			request.Edits = []runtime.Edit{{Site: runtime.MLPOut, Position: runtime.All, Action: runtime.Multiply, Scale: 3}}
			s := d.score(request)
			count := float64(len(s.IDs))
			equal(t, name+": score", r.column("score.s", "s")[row], map[string]any{
				"log_prob": total(s.LogProbs), "mean_log_prob": total(s.LogProbs) / count, "tokens": int64(count),
				"ids": table.Map(s.IDs, func(id int32) int64 { return int64(id) }), "log_probs": widened(s.LogProbs),
				"cross_entropy": -total(s.LogProbs) / count, "unedited_cross_entropy": -total(d.score(d.fact(row)).LogProbs) / count,
				"kl": total(s.KL) / count, "kls": widened(s.KL), "unedited_log_probs": widened(s.UneditedLogProbs),
				"top": table.Map(s.Top, func(top []runtime.Candidate) []any { return candidateRecords(d, top) }),
			})

			other := d.fact(row)
			other.Continuation = " a"
			first, second := float64(s.UneditedLogProbs[0]), float64(d.score(other).LogProbs[0])
			var got []any
			for _, choice := range r.column("score.mc", "mc")[row].([]any) {
				c := choice.(map[string]any)
				got = append(got, c["text"], c["log_prob"], c["share"])
			}
			share := 1 / (1 + math.Exp(second-first))
			equal(t, name+": choices", got, []any{factRows[row].answer, first, share, " a", second, 1 - share}, cmpopts.EquateApprox(0, 1e-12))
		}
	}
}

func candidateRecords(d *direct, top []runtime.Candidate) []any {
	return table.Map(top, func(c runtime.Candidate) map[string]any {
		return map[string]any{"text": d.TokenText(c.ID), "id": int64(c.ID), "log_prob": float64(c.LogProb)}
	})
}

func TestCapturesMayDifferByRow(t *testing.T) {
	l, d := newLab(t), openDirect(t, "llama")
	r := l.apply(l.spec(twoFacts + `
score "s" {
  over   = table.pairs
  model  = model.lm
  prompt = row.prompt
  capture "subject" {
    span  = row.subject
    token = "last"
  }
  capture "own" {
    site   = "head"
    layers = [row.i]
    heads  = [-1 - row.i]
    token  = row.i == 0 ? 2 : "last_prompt"
  }
}`))
	file := must(safetensors.Open(filepath.Join(r.dir, "tensors", "score.s.safetensors")))
	defer file.Close()
	var subjects []float32
	for row, position := range []runtime.Position{runtime.Token(2), runtime.LastPrompt} {
		subjects = append(subjects, d.capture(row, runtime.Capture{Site: runtime.Residual, Position: d.subject(row).Last()}).Values...)
		name := fmt.Sprintf("s.own/%d", row)
		got, _ := file.Tensor(name)
		want := d.capture(row, runtime.Capture{Site: runtime.Head, Layers: []int{row}, Heads: []int{3 - row}, Position: position})
		equal(t, name, got.Data, table.Float32Bytes(want.Values))
		labels := []string{file.Metadata()[name+".site"], file.Metadata()[name+".layers"], file.Metadata()[name+".heads"]}
		equal(t, "labels", labels, []string{"head", fmt.Sprintf("[%d]", row), fmt.Sprintf("[%d]", 3-row)})
	}
	got, _ := file.Tensor("s.subject")
	equal(t, "the subjects' last tokens", got.Data, table.Float32Bytes(subjects))
	equal(t, "the model's source", filepath.Base(file.Metadata()["s.subject.model_source"]), "llama")
}

func TestTokensSpellThePrompt(t *testing.T) {
	for _, name := range []string{"llama", "gpt2", "flan-t5"} {
		l, d := newLab(t), openDirect(t, name)
		r := l.apply(l.spec(twoFacts+`
tokenize "t" {
  over   = table.pairs
  model  = model.lm
  prompt = row.prompt
}`), "model="+must(filepath.Abs(filepath.Join(modelsDir, name))))
		in, text := d.Encode(factRows[1].prompt), ""
		tokens := r.column("tokenize.t", "t.tokens")[1].([]any)
		equal(t, name+": tokens", len(tokens), len(in.IDs))
		for i, token := range tokens {
			token := token.(map[string]any)
			equal(t, name+": index and id", []any{token["index"], token["id"]}, []any{int64(i), int64(in.IDs[i])})
			if token["end"] != int64(0) {
				text += token["text"].(string)
			} else if token["text"] == "" {
				t.Errorf("%s: the special token %d has no text", name, i)
			}
		}
		equal(t, name+": text", strings.TrimPrefix(text, " "), factRows[1].prompt)
	}
}

func TestLensAgreesWithTheRuntimeAndEndsAtTheModelsAnswer(t *testing.T) {
	l, d := newLab(t), openDirect(t, "llama")
	r := l.apply(l.spec(twoFacts + `
score "s" {
  over         = table.pairs
  model        = model.lm
  prompt       = row.prompt
  continuation = row.answer
  capture "residual" { token = "last_prompt" }
  capture "neurons" {
    site = "mlp_hidden"
    span = row.subject
  }
}
lens "read" {
  for_each    = ["residual", "neurons"]
  over        = score.s
  model       = model.lm
  activations = row.s[each.key]
  target      = row.s.ids
  top         = 2
}`))
	plain := d.score(d.fact(1))
	last := r.column(`lens.read["residual"]`, "read")[1].([]any)[1].(map[string]any)
	equal(t, "the last layer", last["log_prob"], float64(plain.LogProbs[0]), cmpopts.EquateApprox(0, 1e-5))

	seen := d.capture(1, runtime.Capture{Site: runtime.MLPHidden, Position: d.subject(1)})
	readings := must(d.Lens(runtime.MLPHidden, *seen, plain.IDs[:1], 2))
	var want []any
	for _, token := range seen.Tokens {
		for _, layer := range seen.Layers {
			reading := readings[len(want)]
			want = append(want, map[string]any{
				"token": int64(token), "layer": int64(layer), "head": nil, "log_prob": float64(reading.LogProbs[0]),
				"text": d.TokenText(reading.Top[0].ID), "top": candidateRecords(d, reading.Top),
			})
		}
	}
	equal(t, "the MLP's writes", r.column(`lens.read["neurons"]`, "read")[1], want)
}

func TestABakedModelScoresAsTheShiftedOne(t *testing.T) {
	l := newLab(t)
	const shift = `
  intervention {
    where = [{ layer = 0, head = 2 }, { layer = -1, head = 0 }]
    add   = rows(score.clean)[0].clean.heads
    scale = var.alpha
  }`
	spec := l.spec(twoFacts + `
variable "alpha" { default = 2 }
score "clean" {
  over   = table.pairs
  model  = model.lm
  prompt = row.prompt
  capture "heads" {
    site  = "head"
    token = -1
  }
}
score "shifted" {
  over         = table.pairs
  model        = model.lm
  prompt       = row.prompt
  continuation = row.answer` + shift + `
}
bake "steered" {
  model = model.lm` + shift + `
}`)
	r := &run{dir: t.TempDir()}
	dir := filepath.Join(r.dir, "checkpoints", "steered")
	var planned []string
	bake := func(alpha string) error {
		options := l.Options
		options.OutDir, options.Vars = r.dir, map[string]string{"alpha": alpha}
		planned = append(planned, must(dsl.Plan(t.Context(), spec, options))[2].State)
		_, err := dsl.Apply(t.Context(), spec, options)
		return err
	}
	for _, alpha := range []string{"2", "2", "-3"} {
		if err := bake(alpha); err != nil {
			t.Fatal(err)
		}
		t.Run("alpha "+alpha, func(t *testing.T) {
			baked := openDirect(t, dir)
			equal(t, "log-probabilities", widened(baked.score(baked.fact(1)).LogProbs), r.column("score.shifted", "shifted.log_probs")[1], cmpopts.EquateApprox(0, 1e-4))
		})
	}
	equal(t, "the bake's plans", planned, []string{"to run", "cached", "to run"})

	if err := os.Remove(filepath.Join(dir, "lmx_checkpoint.json")); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(r.dir, ".lmx-files.json")); err != nil {
		t.Fatal(err)
	}
	mentions(t, bake("1"), "lmx did not write")
	must(os.Stat(filepath.Join(dir, "config.json")))
}
