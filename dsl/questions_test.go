package dsl_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTriviaQAsExamplesShowARealAnswer(t *testing.T) {
	l := newLab(t)
	var evouna, official []string
	for i := range 30 {
		evouna = append(evouna, fmt.Sprintf(`{"question": "Q%d?", "golden_answer": "Junk (disambiguation)/Real %[1]d", "answer_fid": "%s %[1]d"}`, i, []string{"Real", "Wrong"}[i%2]))
		official = append(official, fmt.Sprintf(`{"Question": "Q%d?", "Answer": {"Aliases": ["Junk", "Real %[1]d"], "Value": "Real %[1]d"}}`, i))
	}
	l.VarFiles = []string{"../experiments/paper/triviaqa.vars.hcl"}
	short := slices.Concat(tinyModels, []string{"shots=3", "limit=6", "samples=1", "max_tokens=1", "probe_c=1"})
	for _, vars := range [][]string{
		{"dataset=" + l.write("TQ.json", "["+strings.Join(evouna, ",")+"]")},
		{"dataset=" + l.write("dev.json", `{"Data": [`+strings.Join(official, ",")+"]}"), "records=Data", "answers_column=Answer.Aliases", "example_column=Answer.Value"},
	} {
		prompt := l.apply(sepSpec, append(vars, short...)...).column("answer", "answer.prompt")[0].(string)
		if strings.Count(prompt, "Answer: Real") != 3 || strings.Count(prompt, "Answer: ") != 3 {
			t.Errorf("the prompt is %q", prompt)
		}
	}
}

func TestEachDatasetsSettingsFitBothSpecs(t *testing.T) {
	l := newLab(t)
	var squad, svamp []string
	for i := range 8 {
		squad = append(squad, fmt.Sprintf(`{"id": "%d", "question": "Q%[1]d?", "answers": [{"text": "A", "answer_start": 0}]}`, i))
		svamp = append(svamp, fmt.Sprintf(`{"ID": "%d", "Body": "Story %[1]d", "Question": "Q%[1]d?", "Answer": 51.0}`, i))
	}
	for name, c := range map[string]struct{ setting, prompt string }{
		"squad":     {"dataset=" + l.write("squad.json", `{"data": [{"paragraphs": [{"context": "A", "qas": [`+strings.Join(squad, ",")+`]}]}]}`), "?\nAnswer: A\n\nQuestion"},
		"svamp":     {"dataset=" + l.write("svamp.json", "["+strings.Join(svamp, ",")+"]"), "?\nAnswer: 51\n\nContext: Story"},
		"sentences": {"grader=" + modelsDir + "/flan-t5", "complete sentence"},
	} {
		l.VarFiles = []string{"../experiments/paper/" + name + ".vars.hcl"}
		vars := slices.Concat(tinyModels, []string{c.setting, "shots=1", "limit=6", "samples=2", "max_tokens=1", "probe_c=1"})
		probes, estimators := l.apply(sepSpec, vars...), l.apply(entropySpec, append(vars, "p_true_shots=0")...)
		equal(t, name+"'s prompt", strings.Contains(probes.column("answer", "answer.prompt")[0].(string), c.prompt), true)
		for _, column := range []string{"answer.prompt", "meanings", "wrong"} {
			equal(t, name+"'s "+column, estimators.column("table.graded", column), probes.column("table.graded", column))
		}
	}
}

func TestF1DoesNotGradeASentenceByDefault(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(fmt.Sprintf(`
include { source = %q }
output "right" {
  value = [for c in [
    ["The capital city of France is Paris.", "Paris"], ["It's surely Paris, I think", "Paris"], ["Shakespeare", "William Shakespeare"],
    ["It was the battle of Waterloo", "Battle of Hastings"], ["The capital city of France is Parisian.", "Paris"], ["!", "The Who"], ["It is in the key of G", "A"],
  ] : is_right("auto", c[0], [c[1]])]
}`, must(filepath.Abs("../experiments/parts/correct.hcl")))))
	equal(t, "right", r.outputs["right"], []any{true, true, true, false, false, false, false})
}

func TestTheEntropyControlsFailWithNothingToFind(t *testing.T) {
	l, tiny := newLab(t), slices.Concat(tinyModels, []string{"limit=24", "shots=1", "samples=1", "max_tokens=1"})
	_, err := l.try("../experiments/controls/semantic_entropy.hcl", tiny...)
	mentions(t, err, "entropy_finds_wrong_answers", "meanings_are_fewer_than_texts") // one sample has no entropy

	// The planted label is in a question's first word, which is the same in all of these.
	_, err = l.try("../experiments/controls/sep.hcl", append(tiny, "dataset="+l.writeLines("qa.jsonl", questions(60)), "limit=59")...)
	mentions(t, err, "a_planted_label_shows")
}
