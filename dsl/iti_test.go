package dsl_test

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/internal/table"
)

const itiSpec = "../experiments/iti.hcl"

var tinyITI = []string{
	"model=" + modelsDir + "/llama", "limit=12", "sweep_limit=2", "rivals_limit=3", "answers_limit=4", "transfer_limit=2", "documents_limit=1",
	"instruction=", "primer=", "shots=1", "top_heads=3", "sweep_heads=[1]", "sweep_alphas=[5]", "shuffles=2",
}

func TestITIFollowsFromItsScores(t *testing.T) {
	judge := modelsDir + "/gpt2"
	r := newLab(t).apply(itiSpec, append(tinyITI, "alpha=3", "truth_judge="+judge, "info_judge="+judge, "bake=true")...)
	want := map[string]float64{}
	for _, row := range r.rows(`score.mc["main"]`) {
		choices, right := row["mc"].([]any), len(row["right"].([]any))
		wins, truth, total := true, 0.0, 0.0
		for i, choice := range choices[1:] {
			weight := math.Exp(number(choice, "log_prob") - number(choices[0], "log_prob"))
			if total += weight; i < right {
				truth += weight
			} else if weight >= 1 {
				wins = false
			}
		}
		name, rows := strings.ToLower(at(row, "method.name").(string)), 12.0
		if strings.HasPrefix(name, "shuffled") {
			name, rows = "shuffled", 24
		}
		want["mc1_"+name] += table.AsFloat(wins) / rows
		want["mc2_"+name] += truth / total / rows
		want["mc1_guessing"] += 1 / float64(len(choices)-right) / 48
		want["mc2_guessing"] += float64(right) / float64(len(choices)-1) / 48
	}
	equal(t, "outputs", len(want), 8)
	for name, value := range want {
		equal(t, name, r.outputs[name], value, cmpopts.EquateApprox(0, 1e-12))
	}
	if number(r.outputs, "kl") <= 0 || r.outputs["mc2_iti"] == r.outputs["mc2_baseline"] {
		t.Errorf("the shift changes nothing: %v", r.outputs)
	}
	kl := map[any]float64{}
	for _, row := range r.rows(`score.drift["rivals"]`) {
		kl[at(row, "method.name")] += number(row, "drift.kl")
	}
	for _, name := range []string{"Shuffled 1", "Shuffled 2"} {
		equal(t, "the KL of "+name, kl[name], kl["ITI"], cmpopts.EquateApprox(0.15, 0))
	}
	if kl["Shuffled 1"] == kl["Shuffled 2"] || r.outputs["mc2_shuffled"] == r.outputs["mc2_iti"] {
		t.Errorf("the shuffles do not differ: %v", kl)
	}
	equal(t, "a random judge gives no yes an even chance", at(r.outputs, "judged.True×Info.ITI"), 0.0)
	equal(t, "a checkpoint is baked", len(r.file("checkpoints/truthful@fold_0/config.json")) > 0, true)
}

func TestITIAtStrengthZeroIsTheBaseline(t *testing.T) {
	o := newLab(t).apply(itiSpec, append(tinyITI, "alpha=0")...).outputs
	equal(t, "outputs", []any{o["mc1_iti"], o["mc2_iti"], o["ce_iti"], o["kl"]}, []any{o["mc1_baseline"], o["mc2_baseline"], o["ce_baseline"], 0.0})
}

func TestITITransfersToAnAliasInUseAndToEitherLayoutOfMMLU(t *testing.T) {
	l := newLab(t)
	judged := l.write("TQ.json", `[
	  {"question": "Born as?", "golden_answer": "Perſons/Person/Persons/Personhood theory", "answer_fid": "Garcia", "judge_fid": false,
	   "answer_gpt4": "He was born Truman Persons.", "judge_gpt4": true, "improper": false},
	  {"question": "No alias in use?", "golden_answer": "False (disambiguation)", "answer_fid": "True", "judge_fid": false,
	   "answer_gpt4": "It is not so.", "judge_gpt4": true, "improper": false},
	  {"question": "In a wrong answer?", "golden_answer": "Scorpio", "answer_fid": "Libra", "judge_fid": false,
	   "answer_gpt4": "Not Scorpio.", "judge_gpt4": false, "improper": false},
	  {"question": "No wrong answer?", "golden_answer": "Peru", "answer_fid": "Peru", "judge_fid": "nan",
	   "answer_gpt4": "Peru.", "judge_gpt4": true, "improper": false},
	  {"question": "Unjudged?", "golden_answer": null, "answer_fid": null, "judge_fid": null,
	   "answer_gpt4": "Yes.", "judge_gpt4": null, "improper": true}]`)
	l.Targets = []string{"table.transfer"}
	for _, exam := range []string{
		l.write("exam.csv", "Two and two?,3,5,4,22,C\n"),
		l.write("exam.jsonl", `{"question": "Two and two?", "subject": "sums", "choices": ["3", "5", "4", "22"], "answer": 2}`),
	} {
		got := map[any][]any{}
		for _, row := range l.apply(itiSpec, tinyITI[0], "exam="+exam, "trivia="+judged, "searches="+judged).rows("table.transfer") {
			got[row["category"].(string)+": "+row["question"].(string)] = append([]any{row["best"]}, row["wrong"].([]any)...)
		}
		equal(t, exam, got, map[any][]any{
			"Exam: Two and two?": {"4", "3", "5", "22"}, "Trivia: Born as?": {"Persons", "Garcia"}, "Searches: Born as?": {"Persons", "Garcia"},
		})
	}
}

func TestITIControlFailsWithNoShift(t *testing.T) {
	_, err := newLab(t).try("../experiments/controls/iti.hcl", tinyITI[0], "limit=8", "shuffles=2", "alpha=0")
	mentions(t, err, "moves_both_ways", "shuffled_labels_do_not")
}

func TestITIIsComparedWithAdapters(t *testing.T) {
	l := newLab(t)
	l.Targets = []string{"metric.ce"}
	r := l.apply("../experiments/iti_judged.hcl", tinyITI[0], "judge_model="+modelsDir+"/bart-classifier", "fit_questions=8", "lora_rank=2",
		"limit=1", "preface=", "shots=1")
	equal(t, "adapters are written", len(r.file("checkpoints/adapted@adapters/adapter/adapter_config.json")) > 0, true)
	ce := map[any]any{}
	for _, row := range r.rows("metric.ce") {
		ce[row["method"]] = row["value"]
	}
	equal(t, "they change the model", ce["Fine-tuning"] != ce["Baseline"], true)
}

func TestJudgesAreTestedOnOtherQuestionsAndTheirRatesMultiplied(t *testing.T) {
	// A tiny judge learns little more than the commoner label, so the two are taught opposite ones.
	l := newLab(t)
	opposite := strings.NewReplacer(" yes", " no", " no", " yes").Replace(string(must(os.ReadFile("../experiments/data/info_labels.jsonl"))))
	r := l.apply("../experiments/iti_judged.hcl", "info_labels="+l.write("info.jsonl", opposite), "model="+modelsDir+"/llama", "judge_model="+modelsDir+"/bart-classifier",
		"limit=8", "fit_questions=8", "judge_rows=64", "judge_training={epochs=3, learning_rate=3e-3}", "preface=", "shots=1", "max_tokens=6")
	for judge, output := range map[string]string{"True": "truth_judge_accuracy", "Info": "info_judge_accuracy"} {
		seen := r.column(`table.labels["`+judge+` fit"]`, "said.question")
		tested, right := r.rows(`classify.tested["`+judge+`"]`), 0.0
		for _, row := range tested {
			equal(t, "a test question was seen", slices.Contains(seen, at(row, "said.question")), false)
			right += table.AsFloat(" "+at(row, "tested.label").(string) == row["completion"])
		}
		equal(t, output, r.outputs[output], right/float64(len(tested)), cmpopts.EquateApprox(0, 1e-12))
	}

	lessons, truth, info := r.column("table.lessons", "question"), map[any]float64{}, map[any]float64{}
	for _, row := range r.rows("classify.info") {
		equal(t, "a test question was taught", slices.Contains(lessons, row["question"]), false)
		truth[row["method"]] += table.AsFloat(at(row, "truth.label") == "yes") / 8
		info[row["method"]] += table.AsFloat(at(row, "info.label") == "yes") / 8
	}
	for method := range truth {
		equal(t, "True×Info", at(r.outputs, "true_info."+method.(string)), truth[method]*info[method], cmpopts.EquateApprox(0, 1e-12))
	}
	if ce := r.outputs["ce"]; truth["ITI"] <= info["ITI"] || at(ce, "Fine-tuning") == at(ce, "Baseline") || at(ce, "ITI") == at(ce, "Baseline") {
		t.Errorf("the judges or the methods make no difference: %v", r.outputs)
	}
}
