package dsl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	mock "lmx/internal/hosted/hostedtest"
	"lmx/internal/table"
)

const hostedSamples = `
variable "source" {}
variable "rows" { default = 4 }
variable "samples" { default = 2 }
model "m" {
  source      = var.source
  concurrency = 3
}
table "t" { cross = { n = range(var.rows) } }
generate "g" {
  over     = table.t
  model    = model.m
  prompt   = "Q${row.n}"
  stop     = ["!"]
  sampling = { n = var.samples }
}`

func seededEcho(r mock.Request) mock.Answer {
	return mock.Answer{Text: fmt.Sprintf(" %s %.0f! More.", r.Prompt, r.Body["seed"])}
}

func (l *lab) plannedRequests(spec string, vars map[string]string) (requests int) {
	options := l.Options
	options.OutDir, options.Vars = l.TempDir(), vars
	for _, planned := range must(dsl.Plan(l.Context(), spec, options)) {
		requests += planned.Requests
	}
	return requests
}

func TestHostedRepliesArePaidForOnce(t *testing.T) {
	l, s := newLab(t), mock.Start(t, seededEcho)
	spec, source := l.spec(hostedSamples), "source="+s.Source
	equal(t, "planned, and sent", []int{l.plannedRequests(spec, map[string]string{"source": s.Source}), len(s.Requests())}, []int{8, 0})

	looking := l.Options
	looking.Vars = map[string]string{"source": s.Source}
	mentions(t, dsl.Console{In: strings.NewReader("generate.g"), Out: io.Discard}.Run(t.Context(), spec, looking), "not in the cache")

	first := l.apply(spec, source)
	texts := map[any]bool{}
	for _, row := range first.rows("g") {
		for _, answer := range row["g"].([]any) {
			texts[at(answer, "text")] = true
			mentions(t, errors.New(at(answer, "raw_text").(string)), fmt.Sprintf(" Q%v ", row["n"]))
			equal(t, "an answer", []any{at(answer, "finish"), at(answer, "tokens"), strings.Contains(at(answer, "text").(string), "!")}, []any{"stop", int64(3), false})
		}
	}
	equal(t, "different samples, and requests", []int{len(texts), len(s.Requests())}, []int{8, 8})
	mentions(t, errors.New(string(first.file("manifest.json"))), `"requests": 8`, `"prompt_tokens": 56`, `"reply_tokens": 24`, `"mock-1"`)

	t.Setenv(s.KeyVariable, "a new key")
	equal(t, "a second run", l.apply(spec, "source="+s.Base+"/#mock").results(), first.results())
	equal(t, "planned for more", l.plannedRequests(spec, map[string]string{"source": s.Source, "rows": "5", "samples": "3"}), 15-8)
	l.apply(spec, source, "rows=5", "samples=3")
	equal(t, "requests for more", len(s.Requests()), 15)
	l.apply(spec, "source="+s.Base+"#another")
	equal(t, "requests for another model", len(s.Requests()), 15+8)
}

func TestHostedRepliesOutlastARunThatStops(t *testing.T) {
	for _, how := range []string{"fails", "is interrupted"} {
		ctx, interrupt := context.WithCancel(t.Context())
		var paid atomic.Int64
		l, s := newLab(t), mock.Start(t, func(r mock.Request) mock.Answer {
			if r.Number == 9 && how == "fails" {
				return mock.Failure(400, "", "Too long: "+r.Prompt)
			} else if r.Number == 9 {
				interrupt()
			}
			paid.Add(1)
			return seededEcho(r)
		})
		spec, options := l.spec(hostedSamples), l.Options
		options.OutDir, options.Vars = t.TempDir(), map[string]string{"source": s.Source, "rows": "20"}
		_, err := dsl.Apply(ctx, spec, options)
		if how == "fails" {
			mentions(t, err, "Cannot generate", "400 Bad Request: Too long")
		} else if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		l.apply(spec, "source="+s.Source, "rows=20")
		equal(t, "replies paid for, if the first run "+how, paid.Load(), int64(40))
		interrupt()
	}
}

func TestAHostedModelsKeyIsNeverKept(t *testing.T) {
	const key = "Zq8vN3key7Lp0"
	l, s := newLab(t), mock.Start(t, func(r mock.Request) mock.Answer {
		answers := map[string]mock.Answer{"Q0": {Text: r.Key, Model: r.Key}, "Q1": {Refusal: r.Key}, "Q2": mock.Failure(400, "content_filter", r.Key), "Q4": mock.Failure(401, "", r.Key)}
		return answers[r.Prompt]
	})
	t.Setenv(s.KeyVariable, key)
	var log bytes.Buffer
	l.Progress = &log
	r := l.apply(l.spec(hostedSamples), "source="+s.Source)
	_, err := l.try(l.spec(hostedSamples), "source="+s.Source, "rows=5")
	mentions(t, err, "401", s.KeyVariable)
	mentions(t, errors.New(log.String()), "4 of 8 replies have no text", "come from both")
	equal(t, "the key was sent, and shown", []any{s.Requests()[0].Key, strings.Contains(log.String()+err.Error(), key)}, []any{key, false})
	for _, row := range r.rows("g") {
		want := [][]any{{"stop", "xxxxx", nil}, {"refusal", nil, "xxxxx"}, {"filter", nil, "xxxxx"}, {"stop", "", nil}}[int(number(row, "n"))]
		equal(t, "an answer", []any{at(row, "g.0.finish"), at(row, "g.0.text"), at(row, "g.0.refusal")}, want)
	}
	for _, dir := range []string{l.dir, r.dir} {
		equal(t, "an error", filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && bytes.Contains(must(os.ReadFile(path)), []byte(key)) {
				t.Errorf("%s has the key", path)
			}
			return err
		}), nil)
	}
}

func TestWhatAHostedModelCannotDoIsRefusedByName(t *testing.T) {
	l, s := newLab(t), mock.Start(t, seededEcho)
	generate := func(lines string) string {
		return "generate \"g\" {\nover = table.t\nmodel = model.m\n" + lines + "\n}"
	}
	cases := map[string]string{
		generate(`prompt = [1, 2]`):  "no token ids",
		generate(`prompt = [row.n]`): "no token ids",
		generate(`messages = [{ role = "assistant", content = "${row.n}" }]`):        "cannot end with the assistant's",
		generate(`messages = [{ role = "tool", content = "", tool_call_id = "1" }]`): `no "tool_call_id"`,
		generate("prompt = \"\"\nderive = { p = row.g.mean_log_prob }"):              "mean_log_prob",
		generate("prompt = \"\"\nverdicts = [\"a\", \"A\"]"):                         `No reply could state "A"`,
		`output "o" { value = model.m.layers }`:                                      `"layers"`,
		`output "o" { value = unembed(model.m, [1]) }`:                               "is hosted",
		"model \"q\" {\nsource = model.m.source\nweights = \"int8\"\n}":              `"weights" cannot be used with a hosted model`,
		"model \"q\" {\nsource = model.m.source\nparameters = { seed = 1 }\n}":       `"seed" is for the step to set`,
		"model \"q\" {\nsource = \"MODELS/llama\"\nconcurrency = 2\n}":               `"concurrency" cannot be used with a model that is not hosted`,
		generate("prompt = \"\"\ncompanion \"c\" { prompt = \"\" }"):                 `"companion" cannot be used here`,
	}
	for _, line := range []string{
		`capture = { c = { token = "last_prompt" } }`, `intervention = { multiply = 0 }`, `guide = { model = model.local, label = "x", weight = 1 }`, `entropy = true`, `ignore_eos = true`,
		`split_thinking = true`, `start_token = false`, `parse_control_tokens = true`, `tools = "[]"`, `template_variables = { a = row.n }`,
	} {
		cases[generate("prompt = \"\"\n"+line)] = fmt.Sprintf("%q cannot be used here: %s is hosted", strings.Fields(line)[0], s.Source)
	}
	for block, lines := range map[string]string{"score": `continuation = "a"`, "tokenize": `prompt = "a"`, "classify": `text = "a"`, "train": `text = "a"`} {
		cases[fmt.Sprintf("%s \"b\" {\nover = table.t\nmodel = model.m\n%s\n}", block, lines)] = "A " + block + " block cannot use this model"
	}
	for blocks, want := range cases {
		err := dsl.Validate(t.Context(), l.spec(fmt.Sprintf(`
model "m" { source = %q }
model "local" { source = "MODELS/deberta-v3" }
table "t" { cross = { n = [1] } }
%s`, s.Source, blocks)), l.Options)
		if !errors.Is(err, dsl.ErrSpec) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %q", blocks, err, want)
		}
	}
	equal(t, "requests", len(s.Requests()), 0)
}

// sameInitial judges two texts alike if they start alike. Of some texts it gives no verdict, though each such reply holds one's name.
func sameInitial(r mock.Request) mock.Answer {
	for word, answer := range map[string]mock.Answer{
		"cut": {Text: "entailment", Finish: "length"}, "filtered": {Text: "entailment", Finish: "content_filter"},
		"refused": {Text: "entailment", Refusal: "No."}, "declined": {Text: "I'm sorry, I can't judge entailment."},
	} {
		if strings.Contains(r.Prompt, word) {
			return answer
		}
	}
	_, premise, _ := strings.Cut(r.Prompt, "Premise: ")
	if _, hypothesis, _ := strings.Cut(r.Prompt, "Hypothesis: "); premise[0] == hypothesis[0] {
		return mock.Answer{Text: "Entailment."}
	}
	return mock.Answer{Text: "The answer is neutral."}
}

func TestAHostedJudge(t *testing.T) {
	for prompt, wantFirst := range map[string]string{"": "Both texts below respond to this: Why?", `prompt = "Premise: ${row.premise} Hypothesis: ${row.hypothesis}"`: "Premise: "} {
		l, s := newLab(t), mock.Start(t, sameInitial)
		spec := l.spec(fmt.Sprintf(`
model "judge" { source = %q }
table "t" { cross = { last = ["b2", "cut", "filtered", "refused", "declined"] } }
cluster "c" {
  over    = table.t
  judge   = model.judge
  context = "Why?"
  texts   = ["a1", "b1", "a2", row.last]
  %s
}`, s.Source, prompt))
		equal(t, "planned: each pair both ways, and shared pairs once", l.plannedRequests(spec, nil), 3*2+5*3*2)
		for _, row := range l.apply(spec).rows("c") {
			got := []any{at(row, "c.clusters"), at(row, "c.count"), at(row, "c.discrete_entropy"), at(row, "c.unparsed")}
			want := []any{nil, nil, nil, int64(1)}
			if row["last"] == "b2" {
				want = []any{table.Ints([]int{0, 1, 0, 1}), int64(2), math.Ln2, int64(0)}
			}
			equal(t, row["last"].(string), got, want, cmpopts.EquateApprox(0, 1e-12))
		}
		first := s.Requests()[0]
		equal(t, "a request", []any{strings.HasPrefix(first.Prompt, wantFirst), first.Path, first.Body["max_tokens"]}, []any{true, "/v1/chat/completions", 256.0})
		equal(t, "planned afterwards", l.plannedRequests(spec, nil), 0)
	}
}

func TestAHostedGrader(t *testing.T) {
	l, s := newLab(t), mock.Start(t, func(r mock.Request) mock.Answer {
		_, proposed, _ := strings.Cut(r.Prompt, "Proposed answer: ")
		return map[byte]mock.Answer{'r': {Text: "Yes."}, 'w': {Text: "No, it differs."}, 'c': {Text: "No", Finish: "length"}, 'd': {Text: "I have no opinion."}}[proposed[0]]
	})
	spec := l.spec(fmt.Sprintf(`
variable "right" {}
model "grader" { source = %q }
table "t" {
  cross  = { text = concat(["wrong", "cut", "declined"], formatlist("right %%d", range(var.right))) }
  derive = { question = "Why?", answers = ["So."], answer = { text = row.text } }
}
module "grader" {
  source   = %q
  answered = table.t
  model    = model.grader
}
output "counts" { value = [count(rows(module.grader.table)[*].approved), length(module.grader.table), module.grader.ungraded] }
`, s.Source, must(filepath.Abs("../experiments/modules/grader.hcl"))))
	equal(t, "approved, graded and ungraded", l.apply(spec, "right=17").outputs["counts"], []any{17.0, 18.0, 2.0})
	_, err := l.try(spec, "right=16")
	mentions(t, err, "neither yes nor no to 2 of 19 answers")
}

func TestShippedSpecsTakeAHostedJudgeByAVariable(t *testing.T) {
	l, _, vars := sepLab(t, 12, 3)
	s := mock.Start(t, func(r mock.Request) mock.Answer {
		replies := []string{"entailment", "entailment", "neutral"}
		if strings.Contains(r.Prompt, "yes or no") {
			replies = []string{"Yes", "No"}
		}
		return mock.Answer{Text: replies[len(r.Prompt)%len(replies)]}
	})
	l.apply(sepSpec, append(vars, "judge="+s.Source)...)
	l.apply(entropySpec, append(vars, "p_true_shots=0", "judge="+s.Source, "correctness=judge", "grader="+s.Source)...)
	grades := len(slices.DeleteFunc(s.Requests(), func(r mock.Request) bool { return !strings.Contains(r.Prompt, "yes or no") }))
	equal(t, "grades, and whether pairs were judged", []any{grades, len(s.Requests()) > grades}, []any{12, true})
}

func TestWithSlurmTheSubmitterAsksAHostedModel(t *testing.T) {
	l, s := newLab(t), mock.Start(t, seededEcho)
	l.Slurm = &dsl.Slurm{Command: must(os.Executable())}
	t.Setenv("PATH", "") // so that no job can be submitted
	l.apply(l.spec(hostedSamples), "source="+s.Source)
	equal(t, "requests", len(s.Requests()), 8)
}

func TestTheGuideToHostedModels(t *testing.T) {
	l, s := newLab(t), mock.Start(t, func(r mock.Request) mock.Answer {
		return map[bool]mock.Answer{true: {Text: "Yes"}, false: {Text: "Perhaps"}}[strings.Contains(r.Prompt, "Peru")]
	})
	spec := `output "approved" { value = metric.approved.value }` + "\n"
	for _, example := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../docs/guides/hosted.md")), -1) {
		spec += regexp.MustCompile(`https?://[^#"]*`).ReplaceAllLiteralString(string(example[1]), s.Base)
	}
	equal(t, "the share of verdicts that approve", l.apply(l.spec(spec)).outputs["approved"], 1.0)
}

func TestALocalModelsVerdict(t *testing.T) {
	l := newLab(t)
	spec := l.spec(`
variable "max_tokens" { default = 2 }
variable "stop" { default = "never" }
variable "verdict" { default = "none" }
model "lm" { source = "MODELS/llama" }
table "t" { cross = { n = range(200) } }
generate "g" {
  over       = table.t
  model      = model.lm
  prompt     = "${row.n}"
  max_tokens = var.max_tokens
  stop       = [var.stop]
  verdicts   = [var.verdict]
  sampling   = { temperature = 100 }
}`)
	short, long := l.apply(spec, "max_tokens=1").column("g", "g.raw_text"), l.apply(spec).column("g", "g.raw_text")
	for row, text := range long {
		word := short[row].(string)
		if next := strings.TrimPrefix(text.(string), word); regexp.MustCompile(`^[a-z]+ [A-Z]+$`).MatchString(word + " " + next) {
			verdictWith := func(setting string) any { return l.apply(spec, "verdict="+word, setting).column("g", "g.verdict")[row] }
			equal(t, "the verdict if cut off, and if stopped", []any{verdictWith("max_tokens=1"), verdictWith("stop=" + next)}, []any{nil, word})
			return
		}
	}
	t.Fatal("no reply is a small letter and then a capital")
}
