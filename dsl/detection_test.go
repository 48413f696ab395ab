package dsl_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/internal/table"
)

const entropySpec = "../experiments/semantic_entropy.hcl"

var estimatorNames = []string{
	"semantic_entropy", "discrete_semantic_entropy", "naive_entropy", "p_true", "embedding_regression", "mean_token_entropy",
	"lexical_similarity", "number_of_clusters", "eigenscore", "mahalanobis", "semantic_entropy_probe",
}

func TestEveryEstimatorsAUROCFollowsFromItsScores(t *testing.T) {
	l, _, vars := sepLab(t, 32, 4)
	r := l.apply(entropySpec, append(vars, "p_true_shots=2")...)
	wrong := r.column("table.scores", "wrong")
	equal(t, "rows", []int{len(wrong), r.manifest.DatasetRows, len(r.outputs["auroc"].(map[string]any))}, []int{30, 30, len(estimatorNames)})
	for _, name := range estimatorNames {
		folds := make([]any, len(wrong))
		if slices.Contains([]string{"embedding_regression", "mahalanobis", "semantic_entropy_probe"}, name) {
			folds = r.column("table.scores", "sep.fold")
		}
		equal(t, name, at(r.outputs, "auroc."+name), countPairs(r.column("table.scores", "uncertainty."+name), wrong, folds), cmpopts.EquateApprox(0, 1e-12))
	}
	for _, point := range r.rows(`metric.detection["rejection_accuracy"]`) {
		if point["coverage"] == 1.0 && number(point, "missing") == 0 {
			equal(t, "accuracy with nothing refused", point["value"], r.outputs["accuracy"])
		}
	}
	for _, example := range r.column("tokenize.block", "row_id") {
		equal(t, "an example for p(True) is tested", slices.Contains(r.column("table.scores", "row_id"), example), false)
	}
}

func TestEmptyIdenticalAndCutOffAnswersHaveValues(t *testing.T) {
	l, _, vars := sepLab(t, 10, 3)
	vars = append(vars, "p_true_shots=0")
	cut := l.apply(entropySpec, vars...).rows("table.scores")
	cut = slices.DeleteFunc(cut, func(row map[string]any) bool { return at(row, "answer.finish") != "length" })
	equal(t, "some answers are cut off", len(cut) > 0, true)
	for _, row := range cut {
		for _, name := range slices.Concat(estimatorNames[:4], estimatorNames[5:10]) {
			equal(t, "a cut-off answer lacks "+name, math.IsNaN(number(row, "uncertainty."+name)), false)
		}
	}

	// A model whose every token ends the text gives empty, and so identical, answers.
	ends := make([]int, 320)
	for id := range ends {
		ends[id] = id
	}
	silent := l.copyModel("llama")
	l.write("llama/generation_config.json", table.JSON(map[string]any{"eos_token_id": table.Ints(ends)}))
	r := l.apply(entropySpec, append(vars, "model="+silent)...)
	for _, row := range r.rows("table.scores") {
		for name, want := range map[string]float64{
			"semantic_entropy": 0, "discrete_semantic_entropy": 0, "naive_entropy": 0, "mean_token_entropy": 0, "lexical_similarity": 0, "number_of_clusters": 1,
		} {
			equal(t, name, number(row, "uncertainty."+name), want)
		}
		for _, name := range []string{"eigenscore", "mahalanobis", "p_true"} {
			equal(t, name+" is missing", math.IsNaN(number(row, "uncertainty."+name)), false)
		}
	}
	equal(t, "the report holds NaN", bytes.Contains(r.file("report.html"), []byte("NaN")), false)
}

func TestLanguageModelsAsJudgeAndGrader(t *testing.T) {
	l, _, vars := sepLab(t, 8, 3)
	var log bytes.Buffer
	l.Progress = &log
	r := l.apply(entropySpec, append(vars, "p_true_shots=0", "judge="+modelsDir+"/llama", "correctness=judge", "grader="+modelsDir+"/flan-t5")...)
	judged := 0.0
	for _, row := range r.rows("table.graded") {
		judged += float64(len(at(row, "meanings.judgements").([]any)))
		equal(t, "wrong", row["wrong"], number(row, "grade.0.share")+number(row, "grade.1.share") <= 0.5)
	}
	if equal(t, "a random model's replies are counted", r.outputs["unparsed_judgements"], judged); judged == 0 || !strings.Contains(log.String(), "do not name one verdict") {
		t.Errorf("%v judgements, and the log:\n%s", judged, &log)
	}
	_, err := l.try(entropySpec, "correctness=judg")
	mentions(t, err, `"correctness" cannot be "judg"`, `"judge"`)
}

func TestAJudgeIsAskedWhatGenerateWouldBe(t *testing.T) {
	r := newLab(t)
	run := r.apply(r.spec(`
model "lm" { source = "MODELS/llama" }
table "t" { derive = { premise = "hidden", topic = "T" } }
cluster "c" {
  over       = table.t
  judge      = model.lm
  texts      = ["one", "two"]
  prompt     = "${row.topic}: ${row.premise} > ${row.hypothesis}"
  chat       = model.lm.chat
  max_tokens = 5
}
generate "g" {
  over       = table.t
  model      = model.lm
  messages   = [{ role = "user", content = "T: one > two" }]
  max_tokens = 5
}`))
	equal(t, "the reply", at(run.rows("c")[0], "c.judgements.0.label"), at(run.rows("g")[0], "g.text"))
}

func TestBioASQAsPublished(t *testing.T) {
	l := newLab(t)
	var questions []string
	for i := range 3 {
		questions = append(questions,
			fmt.Sprintf(`{"body": "Is %d?", "type": "yesno", "exact_answer": "yes", "ideal_answer": ["Yes."]}`, i),
			fmt.Sprintf(`{"body": "Which %d?", "type": "list", "exact_answer": [["a", "b"], ["c"]], "ideal_answer": "All."}`, i),
			fmt.Sprintf(`{"body": "Why %d?", "type": "summary", "ideal_answer": ["Because."]}`, i))
	}
	l.VarFiles = []string{"../experiments/paper/bioasq.vars.hcl"}
	r := l.apply(entropySpec, append(tinyModels, "shots=0", "p_true_shots=0", "samples=2", "max_tokens=1",
		"dataset="+l.write("bioasq.json", `{"questions": [`+strings.Join(questions, ",")+`]}`))...)
	equal(t, "rows", r.manifest.DatasetRows, 6)
	for _, row := range r.rows("dataset.questions") {
		equal(t, "answers", row["answers"], map[byte]any{'I': []any{"yes"}, 'W': []any{"a", "b", "c"}}[row["question"].(string)[0]])
	}
}

func TestTransferReadsEachRowWithAProbeThatNeverSawIt(t *testing.T) {
	l, _, vars := sepLab(t, 30, 6)
	vars = slices.DeleteFunc(vars, func(v string) bool { return strings.HasPrefix(v, "template=") })
	r := l.apply("../experiments/sep_transfer.hcl", append(vars, "limit=20", "samples=8", "max_tokens=1")...)
	predicted := 0
	for _, row := range r.rows("table.predictions") {
		if at(row, "sep.logit") != nil {
			predicted++
			equal(t, "the probe is a fold's", at(row, "sep.fold") != nil, row["train"] == row["test"])
			equal(t, "the layers", []any{at(row, "sep.layer"), at(row, "sep.last_layer")}, []any{int64(0), int64(1)})
		}
	}
	equal(t, "some rows are predicted", predicted > 0, true)
	equal(t, "folds with the context", r.column(`predict.relaxed["Facts"]`, "relaxed.fold"), r.column(`predict.relaxed["Facts"]`, "sep.fold"))
}
