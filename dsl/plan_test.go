package dsl_test

import (
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/table"
)

func (l *lab) plannedTokens(spec string) (tokens float64) {
	for _, s := range must(dsl.Plan(l.Context(), spec, l.Options)) {
		equal(l, s.Step+" is estimated", s.Estimated, true)
		equal(l, s.Step+" in an empty cache", s.State, "to run")
		tokens += float64(s.Tokens)
	}
	return tokens
}

func TestAPlanLearnsHowLongAnswersAre(t *testing.T) {
	l, ends := newLab(t), []int{}
	for id := 2; id < 320; id += 4 {
		ends = append(ends, id)
	}
	l.copyModel("llama")
	l.write("llama/generation_config.json", table.JSON(map[string]any{"eos_token_id": table.Ints(ends)}))
	spec := l.spec(`
model "lm" { source = "llama" }
table "t" { cross = { i = range(40) } }
generate "g" {
  over       = table.t
  model      = model.lm
  prompt     = "${row.i}"
  max_tokens = 100
  sampling   = { n = 3, temperature = 1 }
}`)
	planned := l.plannedTokens(spec)
	equal(t, "tokens", planned, float64(l.apply(spec).manifest.TokensComputed), cmpopts.EquateApprox(0.02, 0))
	equal(t, "answers end far short of their longest", planned < 40*3*20, true)
}

func TestAPlanSizesWhatFollowsFitting(t *testing.T) {
	l := newLab(t)
	spec := l.spec(`
model "lm" { source = "MODELS/llama" }
table "t" { cross = { i = range(24) } }
split "cv" {
  over  = table.t
  folds = 2
}
score "read" {
  over    = split.cv
  model   = model.lm
  prompt  = "Bird ${row.i}"
  capture = { h = { token = "last_prompt" }, low = { token = "last_prompt", layer = 0 } }
}
probe "p" {
  over     = score.read
  split    = split.cv
  features = row.read.h
  target   = row.i % 2 == 0
}
probe "again" { # finds the made-up results of the first
  over     = score.read
  split    = split.cv
  features = row.read.h
  target   = row.i % 2 == 0
}
direction "d" {
  probe = probe.p
  kind  = "probe"
}
fit "f" {
  over  = score.read
  steps = 50
  parameter "w" { initial = 0 * rows(score.read)[0].read.low }
  loss = norm(param.w - row.read.low)
}
train "tuned" {
  over  = table.t
  model = model.lm
  text  = "Bird ${row.i}"
}
score "patched" { # The rows differ only in their edits.
  for_each     = { base = model.lm, tuned = train.tuned }
  over         = score.read
  model        = each.value
  prompt       = "A bird"
  continuation = " sings"
  intervention {
    add         = lookup(direction.d, { fold = 0 }).vector
    other_model = true
  }
  intervention {
    add         = row.read.low * fit.f.param.w
    layers      = [0]
    other_model = true
  }
}`)
	equal(t, "tokens", l.plannedTokens(spec), float64(l.apply(spec).manifest.TokensComputed), cmpopts.EquateApprox(0.02, 0))
}
