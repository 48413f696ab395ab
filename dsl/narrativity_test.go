package dsl_test

import (
	"maps"
	"os"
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
				if shared := 4 - len(differences(event, sentence)); (shared > 0) != (row["interference"] == "RI") || shared > 2 {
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

	passages := 0
	for _, row := range r.rows("table.chapters") {
		passages += len(at(row, "passages.high").(string)) + len(at(row, "passages.low").(string))
	}
	// Each question alone would take at least a token for every three bytes of its passage.
	if alone := 40 * passages / 3; r.manifest.TokensComputed > alone/2 {
		t.Errorf("%d tokens were computed, against %d with nothing shared", r.manifest.TokensComputed, alone)
	}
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
	r := l.apply(l.write("told.hcl", spec), "model="+modelsDir+"/llama", "dataset=../experiments/data/events.json", "limit=1", "interference_length=1")
	equal(t, "written", r.outputs["written_chapters"], 1.0)
	equal(t, "its start", r.column("table.chapters", "passages.high")[0].(string)[:6], "Whole.")
}
