package dsl_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/internal/table"
)

const narrativitySpec = "../experiments/narrativity.hcl"

var elements = []string{"time", "place", "entity", "content"}

// differences lists the elements of an event that a text does not hold.
func differences(event any, text string) []string {
	return slices.DeleteFunc(slices.Clone(elements), func(name string) bool { return strings.Contains(text, at(event, name).(string)) })
}

func TestNarrativityAsksWhatThePaperDoes(t *testing.T) {
	r := newLab(t).apply(narrativitySpec, "model="+modelsDir+"/llama", "limit=4", "interference_length=3")
	rows, cells, accuracy := r.rows("score.recall"), map[string]int{}, map[string]any{}
	equal(t, "questions", len(rows), 4*2*4*10)
	for _, row := range rows {
		nearest := elements
		maps.Copy(row, row["question"].(map[string]any))
		row["passage"], row["noise"] = at(row, "passages."+row["narrativity"].(string)), at(row, "after."+row["interference"].(string))
		for _, event := range row["events"].([]any) {
			equal(t, "elements that the passage lacks", differences(event, row["passage"].(string)), []string{})
			if d := differences(event, row["statement"].(string)); len(d) < len(nearest) {
				nearest = d
			}
			for sentence := range strings.SplitSeq(row["noise"].(string), ". ") {
				if shared := 4 - len(differences(event, sentence)); shared > 0 && row["interference"] != "RI" || shared == 4 {
					t.Errorf("%q shares %d elements with %v", sentence, shared, event)
				}
			}
		}
		want := []string{row["element"].(string)}
		if row["truth"] == true {
			want = []string{}
		}
		equal(t, "what the statement changes", nearest, want)
		equal(t, "sentences of interference", strings.Count(row["noise"].(string), "."), map[bool]int{false: 3}[row["interference"] == "NI"])

		total := 0.0
		for _, share := range at(row, "recall.0.attention.shares").(map[string]any) {
			total += share.(float64)
		}
		equal(t, "sum of the shares", total, 1.0, cmpopts.EquateApprox(0, 1e-6))
		condition := row["interference"].(string) + "_" + row["narrativity"].(string)
		cells[table.KeyText(condition, row["element"], row["truth"])]++
		sum, _ := accuracy[condition].(float64)
		accuracy[condition] = sum + table.AsFloat(number(row, "recall.0.log_prob") > number(row, "recall.1.log_prob") == row["truth"])/40
	}
	for cell, count := range cells {
		equal(t, cell, count, 5)
	}
	equal(t, "accuracy", r.outputs["accuracy"], accuracy, cmpopts.EquateApprox(0, 1e-12))

	right := map[string]float64{}
	for _, row := range r.rows("score.nulls") {
		right[row["narrativity"].(string)] += table.AsFloat(number(row, "nulls.0.log_prob") > number(row, "nulls.1.log_prob") == at(row, "question.truth")) / 40
		if sentences := strings.SplitAfter(at(row, "instead.passage").(string)+" ", ". "); row["narrativity"] == "reshuffled" {
			low := strings.SplitAfter(at(row, "passages.low").(string)+" ", ". ")
			equal(t, "the second shuffle's sentences", slices.Sorted(slices.Values(sentences)), slices.Sorted(slices.Values(low)))
			equal(t, "its order is the first's", slices.Equal(sentences, low), false)
		}
	}
	equal(t, "the nulls", []any{r.outputs["no_chapter_accuracy"], r.outputs["reshuffled_minus_low"]},
		[]any{right["none"], right["reshuffled"] - accuracy["RI_low"].(float64)}, cmpopts.EquateApprox(0, 1e-12))

	passages := 0
	for _, row := range r.rows("table.chapters") {
		passages += len(at(row, "passages.high").(string)) + len(at(row, "passages.low").(string))
	}
	// Each question alone would take at least a token for every three bytes of its passage.
	if alone := 40 * passages / 3; r.manifest.TokensComputed > alone/2 {
		t.Errorf("%d tokens were computed, against %d with nothing shared", r.manifest.TokensComputed, alone)
	}
}

func TestRelatedEventsSupportEveryStatementAndStateNone(t *testing.T) {
	l := newLab(t)
	l.Targets = []string{"table.drawn"}
	chapters := l.apply(narrativitySpec, "model="+modelsDir+"/llama", "limit=8", "interference_length=24").rows("table.drawn")
	equal(t, "chapters", len(chapters), 8)
	for _, chapter := range chapters {
		for i, question := range chapter["questions"].([]any) {
			claim, supported := chapter["claims"].([]any)[i], false
			equal(t, "what the statement leaves out", differences(claim, at(question, "statement").(string)), []string{})
			for sentence := range strings.SplitSeq(at(chapter, "after.RI").(string), ". ") {
				d := differences(claim, sentence)
				if supported = supported || len(d) == 1 && d[0] != at(question, "element"); len(d) == 0 {
					t.Errorf("%q states %v", sentence, question)
				}
			}
			equal(t, fmt.Sprint("a related event holds the tested element and two more of ", question), supported, true)
		}
	}
}

func TestTheAnswerFollowsItsCueInAnyTemplate(t *testing.T) {
	l := newLab(t)
	spec := l.spec(`
include { source = "parts/chapters.hcl" }
variable "dataset" {}
variable "limit" { default = 1 }
table "one" { derive = { statement = "B." } }
tokenize "asked" {
  over     = table.one
  model    = model.lm
  prompt   = as_text(["A."], row.statement)
  messages = as_chat(["A."], row.statement)
}
output "prompt" { value = rows(tokenize.asked)[0].asked.prompt }`)
	must(0, os.CopyFS(filepath.Join(l.dir, "parts"), os.DirFS("../experiments/parts")))
	const each = "{%% for m in messages %%}{%% if m.role == 'user' %%}%s{%% else %%}%s{%% endif %%}{%% endfor %%}"
	const question = "A.\n\nTrue or False: B."
	model := l.copyModel("llama")
	for want, template := range map[string]any{
		question + "\nAnswer:":                    nil,
		"[INST] " + question + " [/INST] Answer:": fmt.Sprintf(each, "[INST] {{ m.content }} [/INST]", " {{ m.content|trim }} </s>"),
		question + "<think></think>Answer:":       fmt.Sprintf(each, "{{ m.content }}", "<think></think>{{ m.content }}</s>"),
	} {
		settings := map[string]any{"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
		l.write("llama/tokenizer_config.json", table.JSON(settings))
		equal(t, "the prompt", l.apply(spec, "model="+model, "dataset=../experiments/data/events.json").outputs["prompt"], any(want))
	}
}

func TestNarrativitysControlFailsOnAModelWithNoMemory(t *testing.T) {
	_, err := newLab(t).try("../experiments/controls/narrativity.hcl", "model="+modelsDir+"/llama", "limit=2", "interference_length=2")
	mentions(t, err, "true endings should be likelier", "should at least double")
}

func TestAStoryThatLosesAnElementIsReplaced(t *testing.T) {
	l, model := newLab(t), modelsDir+"/llama"
	r := l.apply(narrativitySpec, "model="+model, "writer="+model, "attempts=1", "limit=1", "interference_length=1")
	equal(t, "stories", len(r.rows(`generate.stories["writer"]`)), 1)
	equal(t, "written", r.outputs["written_chapters"], 0.0)
	equal(t, "a template", strings.HasPrefix(r.column("table.chapters", "passages.high")[0].(string), "It all began"), true)

	_, err := l.try(narrativitySpec, "model="+model, "limit=1", "interference_length=200")
	mentions(t, err, "the context of", "is 2048")
}

// No test model can tell a story, so the spec is given three.
func TestTheFirstWholeStoryIsKept(t *testing.T) {
	l := newLab(t)
	spec := strings.Replace(string(must(os.ReadFile(narrativitySpec))), "try(row.stories, [])", `[
      { finish = "eos", text = "Short. ${join(" ", slice(row.sentences, 1, 10))}" },
      { finish = "length", text = "Cut off. ${join(" ", row.sentences)}" },
      { finish = "eos", text = "Whole. ${join(" ", row.sentences)}" }]`, 1)
	must(0, os.CopyFS(filepath.Join(l.dir, "parts"), os.DirFS("../experiments/parts")))
	r := l.apply(l.write("told.hcl", spec), "model="+modelsDir+"/llama", "dataset=../experiments/data/events.json", "limit=1", "interference_length=1")
	equal(t, "written", r.outputs["written_chapters"], 1.0)
	equal(t, "its start", r.column("table.chapters", "passages.high")[0].(string)[:6], "Whole.")
}
