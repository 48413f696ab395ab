package dsl_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/internal/table"
)

const familiaritySpec = "../experiments/familiarity.hcl"

// familiarityLab returns the variables for facts that a tiny random model knows: their objects are its own completions.
func familiarityLab(t *testing.T) (*lab, []string) {
	l := newLab(t)
	var lines []string
	for i := range 90 {
		lines = append(lines, table.JSON(map[string]any{"subject": fmt.Sprintf("%c%c", 'a'+i%26, 'A'+i/26), "object": "unknowable"}))
	}
	vars := []string{"model=" + modelsDir + "/llama", "dataset=" + l.writeLines("facts.jsonl", lines), "relation=in", "question=Q:", "max_tokens=1", "min_subjects=6", "strengths=[0]"}
	none := l.apply(familiaritySpec, vars...)
	equal(t, "outputs with no known fact", []any{none.outputs["judgement_accuracy"], none.outputs["flip_rate_target"], none.outputs["known_facts"]}, []any{nil, nil, 0.0})
	equal(t, "the report says so", strings.Contains(string(none.file("report.html")), "There is nothing to judge: that needs two objects which the model gives for 6"), true)
	for _, row := range none.rows("generate.recall") {
		if text := at(row, "recall.text").(string); text != "" {
			lines = append(lines, table.JSON(map[string]any{"subject": row["subject"], "object": text}))
		}
	}
	l.writeLines("facts.jsonl", lines)
	return l, vars
}

func TestFamiliarityFollowsFromItsTables(t *testing.T) {
	l, vars := familiarityLab(t)
	r := l.apply(familiaritySpec, vars...)
	margin := func(row map[string]any, step string) float64 {
		return number(row, step+".0.log_prob") - number(row, step+".1.log_prob")
	}

	facts, balance := r.rows("score.judged"), map[any]int{}
	for _, fact := range facts {
		balance[fact["subject"]] += map[any]int{true: 1, false: -1}[fact["known"]]
		truths := r.column("table.subjects", "truths")[slices.Index(r.column("table.subjects", "subject"), fact["subject"])].([]any)
		equal(t, "a fact is true", slices.Contains(truths, fact["object"]), fact["known"])
	}
	for subject, difference := range balance {
		equal(t, fmt.Sprint("known less unknown facts of ", subject), difference, 0)
	}

	// A fold's threshold is the median margin of the other folds.
	thresholds, right := map[float64]float64{}, 0.0
	for _, fact := range facts {
		var others []float64
		for _, other := range facts {
			if at(other, "cv.fold") != at(fact, "cv.fold") {
				others = append(others, margin(other, "judged"))
			}
		}
		slices.Sort(others)
		threshold := (others[(len(others)-1)/2] + others[len(others)/2]) / 2
		if thresholds[number(fact, "cv.fold")] = threshold; margin(fact, "judged") > threshold == fact["known"] {
			right++
		}
	}
	near := cmpopts.EquateApprox(0, 1e-12)
	equal(t, "judgement_accuracy", r.outputs["judgement_accuracy"], right/float64(len(facts)), near)

	// The outputs are the layer sweep's test rows, at the layer that flips most validation rows.
	flipped := func(row map[string]any) bool {
		return margin(row, "layers") > thresholds[number(row, "fold")] != row["known"]
	}
	sweep, flips := r.rows("score.layers"), map[[2]float64]int{}
	for _, row := range sweep {
		if row["tested"] == false && flipped(row) {
			flips[[2]float64{number(row, "fold"), number(row, "layer")}]++
			equal(t, "a validation row is in the test fold", number(row, "cv.fold") == number(row, "fold"), false)
		}
	}
	for edited, output := range map[string]string{"Target": "flip_rate_target", "Random": "flip_rate_random"} {
		count, total := 0.0, 0.0
		for _, row := range sweep {
			fold, best := number(row, "fold"), 0.0
			if flips[[2]float64{fold, 1}] > flips[[2]float64{fold, 0}] {
				best = 1
			}
			if row["tested"] == true && row["rule"] == "Margin" && row["edited"] == edited && row["layer"] == best {
				count, total = count+table.AsFloat(flipped(row)), total+1
			}
		}
		if equal(t, output, r.outputs[output], count/total, near); count == 0 {
			t.Errorf("no %s edit flips anything", edited)
		}
	}
	for _, row := range r.rows("score.strength") {
		equal(t, "strength 0 flips", row["alpha"] == 0.0 && row["flipped"] == true, false)
	}
	equal(t, "empty groups", r.outputs["empty_groups"], []any{"Known facts, greedy rule", "Unknown facts, greedy rule"})
	equal(t, "the figure of flips against consistency", strings.Contains(string(r.file("report.html")), "Target object"), true)

	// A random model never begins with Yes or No, so the paper's rule leaves nothing to edit.
	greedy := l.apply(familiaritySpec, append(vars, "rule=Greedy")...)
	equal(t, "by the greedy rule", []any{greedy.outputs["judgement_accuracy"], greedy.outputs["flip_rate_target"]}, []any{0.0, nil})
	equal(t, "the layers that are edited", slices.Compact(l.apply(familiaritySpec, append(vars, "layers=[1]")...).column("score.strength", "layer")), []any{1.0})

	// Nor does it recall an object at the subject, so the control must fail.
	_, err := l.try("../experiments/controls/familiarity.hcl", vars[:len(vars)-1]...)
	mentions(t, err, "20 times less likely")
}
