package dsl_test

import (
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
)

const longformSpec = "../experiments/longform.hcl"

var tinyLongform = append([]string{"max_tokens=4", "checks=2", "split_template=%s", "questions_template=%[3]s", "answer_template=%[3]s", "check_template=%[3]s"}, tinyModels...)

const topics = `{"question": "Who?", "claims": ["<b>One</b>.", "Two."], "labels": ["TRUE", "Major"]}
{"question": "What?", "text": "Born in 1815. J. Smith did it! The end"}
{"question": "Where?"}`

func TestLongformCountsAndShowsWhatItCannotParse(t *testing.T) {
	l := newLab(t)
	vars := append(tinyLongform, "dataset="+l.write("topics.jsonl", topics))
	r := l.apply(longformSpec, vars...)
	// A random model gives no list, no question, and no yes or no: 2 + 1 + 2 replies for each claim.
	claims := number(r.outputs, "claims")
	equal(t, "outputs", []any{r.outputs["claim_auroc"], r.outputs["unscored_claims"], r.outputs["unparsed_replies"]}, []any{nil, claims, 2 + 5*claims})
	found := map[any][]any{}
	for _, row := range r.rows("table.claims") {
		found[row["topic"]] = append(found[row["topic"]], row["claim"], row["true"])
	}
	equal(t, "labels", found["Who?"], []any{"<b>One</b>.", true, "Two.", false})
	equal(t, "sentences", found["What?"], []any{"Born in 1815.", nil, "J. Smith did it!", nil, "The end", nil})
	equal(t, "the report shows a claim", strings.Contains(string(r.file("report.html")), `class="unshaded" title="No entropy">&lt;b&gt;One`), true)

	for wrong, message := range map[string]string{`["true"]`: "number of keys (2) does not match number of values (1)", `["true", "maybe"]`: "var.truth"} {
		l.write("topics.jsonl", strings.Replace(topics, `["TRUE", "Major"]`, wrong, 1))
		_, err := l.try(longformSpec, vars...)
		mentions(t, err, message, `question = "Who?"`)
	}
}

// The spec's own tables read replies that a good model might give, in place of the tiny model's.
func TestLongformParsesRepliesAndAppliesTheRefusalRule(t *testing.T) {
	l := newLab(t)
	spec := strings.NewReplacer(
		`row.quiz[*].text`, `["Here:\n1. Q a? -- A\n2) Q b?--B  \nnoise\n3. Q c? -- C\n4. Q d? -- D", "1. Q e? -- E 2. Q f? -- F"]`,
		`concat([row.pair.expected], row.again[*].text)`, `row.true == false ? ["x", "UNKNOWN", "It is not provided", "x"] : ["x", "x", "x", "x"]`,
		`row.check[*].text`, `row.true == false ? ["No.", "**no**", "yes", "Nope"] : [" Yes"]`,
		`row.split.text)))`, `"Facts:\n- A is b.\n* C is d.\n2. A is b.\n- Cut of")))`,
	).Replace(string(must(os.ReadFile(longformSpec))))
	l.write("parts/longform.hcl", string(must(os.ReadFile("../experiments/parts/longform.hcl"))))
	r := l.apply(l.write("longform.hcl", spec), append(tinyLongform, "dataset="+l.write("topics.jsonl", topics))...)
	equal(t, "claims", r.column("generate.split", "listed")[0], []any{"A is b.", "C is d."})
	equal(t, "questions", r.column("table.questions", "pair.question")[:5], []any{"Q a?", "Q b?", "Q c?", "Q e?", "Q f?"})
	equal(t, "answers", r.column("table.questions", "pair.expected")[:5], []any{"A", "B", "C", "E", "F"})
	for _, claim := range r.rows("table.scored") {
		if claim["true"] == nil {
			continue
		}
		want := map[any][]any{true: {0.0, 0.0, ""}, false: {math.Log(4), 2.0 / 3, "<b>One</b>."}}[claim["true"]]
		equal(t, "scores and context", []any{claim["entropy"], claim["p_true"], claim["context"]}, want, cmpopts.EquateApprox(0, 1e-12))
	}
	equal(t, "outputs", []any{r.outputs["claim_auroc"], r.outputs["unparsed_replies"]}, []any{1.0, 2.0})
	equal(t, "the false claim is shaded", regexp.MustCompile(`--shade: 100" title="Entropy 1.39">Two. ✗`).Match(r.file("report.html")), true)
}

func TestCorrectnessAgreesWithAHandCount(t *testing.T) {
	r := newLab(t).apply("../experiments/correctness.hcl", "model="+modelsDir+"/flan-t5")
	// Of the 12 short answers, exact match misses "8", "Shakespeare" and "the French". F1 accepts
	// "Shakespeare", but also "Pacific Ocean" and "Louis Armstrong".
	equal(t, "agreement", []any{at(r.outputs, "agreement.exact.short"), at(r.outputs, "agreement.f1.short")}, []any{9.0 / 12, 8.0 / 12})
}
