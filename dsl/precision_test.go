package dsl_test

import (
	"strings"
	"testing"
)

const twoPrecisions = `
variable "judge_weights" { default = "int4" }
model "studied" { source = "MODELS/llama" }
model "judge" {
  source  = "MODELS/llama"
  weights = var.judge_weights
}
table "t" { cross = { text = ["one two three"] } }
score "s" {
  for_each     = { studied = model.studied, judge = model.judge }
  over         = table.t
  model        = each.value
  prompt       = ""
  continuation = row.text
}
output "studied" { value = rows(score.s["studied"])[0].s.log_prob }
output "judge" { value = rows(score.s["judge"])[0].s.log_prob }
`

func TestAModelHasItsOwnPrecision(t *testing.T) {
	l := newLab(t)
	spec := l.spec(twoPrecisions)
	first := l.apply(spec)
	equal(t, "the two differ", first.outputs["studied"] != first.outputs["judge"], true)
	equal(t, "the manifest", strings.Count(string(first.file("manifest.json")), `"precision": "int4 weights"`), 1)

	// Each result is in the cache already, but under the other model's name.
	l.Device.Weights = "int4"
	swapped := l.apply(spec, "judge_weights=exact")
	equal(t, "swapped outputs", swapped.outputs, map[string]any{"studied": first.outputs["judge"], "judge": first.outputs["studied"]})
	equal(t, "tokens computed", swapped.manifest.TokensComputed, 0)

	l.CacheDir = t.TempDir()
	equal(t, "with an empty cache", l.apply(spec, "judge_weights=exact").outputs, swapped.outputs)
	equal(t, "with no precision of its own", l.apply(l.spec(strings.Replace(twoPrecisions, "var.judge_weights", "null", 1))).outputs["judge"], first.outputs["judge"])

	_, err := l.try(l.spec(strings.Replace(twoPrecisions, "  weights =", "activations = \"bf16\"\nweights =", 1)))
	mentions(t, err, "bf16 activations do not go with int4 weights")
}
