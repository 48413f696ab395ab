package dsl_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/internal/table"
)

// scaleFixture is what verify/python/make_scale_fixtures.py wrote.
func scaleFixture(path string) any {
	return at(decode(string(must(os.ReadFile("testdata/scale.json")))), path)
}

const labelledSpec = `
variable "people" { default = ["Zoë", "Bo"] }
variable "site" { default = "attention_weights" }
model "lm" { source = "MODELS/llama" }
table "t" { cross = { passage = ["Zoë met Bo in Oslo. Later, Bo left Oslo for Lima."] } }
score "s" {
  over   = table.t
  model  = model.lm
  prompt = "Bo says: ${row.passage} Is Zoë in Lima?"
  capture "look" {
    site   = var.site
    layers = [-1]
    token  = "last_prompt"
    label "person" {
      spans  = var.people
      within = row.passage
    }
    label "place" { spans = ["Oslo", "Lima"] }
    label "later" { spans = ["Later, Bo left"] }
    label "none" { spans = [] }
  }
}
output "shares" { value = rows(score.s)[0].s.look.shares }`

func TestAttentionSharesMatchTransformers(t *testing.T) {
	for _, device := range []string{"cpu", "sim"} {
		l := newLab(t)
		l.Device.Name, l.Device.DType, l.Device.BatchTokens = device, "f32", 16
		spec := l.spec(labelledSpec)
		shares := l.apply(spec).outputs["shares"]
		equal(t, device, shares, scaleFixture("shares"), cmpopts.EquateApprox(0, 1e-5))
		if device == "cpu" && number(l.apply(spec, `people=["Bo"]`).outputs, "shares.person") >= number(shares, "person") {
			t.Error("fewer spans did not lower the share")
		}
	}
}

func TestMistakesInLabels(t *testing.T) {
	l := newLab(t)
	_, err := l.try(l.spec(labelledSpec), `people=["says"]`)
	mentions(t, err, `The span "says" is not in the text of "within"`, "line 15")
	_, err = l.try(l.spec(labelledSpec), "site=head")
	mentions(t, err, `site = "attention_weights"`)
	_, err = l.try(l.spec(strings.Replace(labelledSpec, `"none"`, `"other"`, 1)))
	mentions(t, err, "Reserved name")
	_, err = l.try(l.spec(strings.NewReplacer(`prompt = "`, `messages = [{ role = "user", content = "`, `Lima?"`, `Lima?" }]`).Replace(labelledSpec)), `people=["says"]`)
	mentions(t, err, `the span "says" is not in the part of the prompt`, "line 15")
}

func TestMacroAveragesMatchScikitLearn(t *testing.T) {
	l := newLab(t)
	for _, c := range scaleFixture("macro").([]any) {
		r := l.apply(l.spec(fmt.Sprintf(`
table "t" { cross = { i = range(15) } }
metric "m" {
  for_each = ["precision", "recall", "f1"]
  over     = table.t
  kind     = "macro_${each.key}"
  score    = %s[row.i]
  label    = %s[row.i]
}
output "all" { value = [metric.m.precision.value, metric.m.recall.value, metric.m.f1.value] }`, table.JSON(at(c, "said")), table.JSON(at(c, "truth")))))
		equal(t, table.JSON(c), r.outputs["all"], at(c, "want"), cmpopts.EquateApprox(0, 1e-12))
	}
}
