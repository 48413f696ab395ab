package dsl_test

import (
	"math"
	"testing"
)

func TestAGroupFillsOneBatch(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`
model "lm" { source = "MODELS/gpt2" }
table "t" { cross = { copy = range(4), text = ["one text", "and quite another"] } }
train "frozen" {
  over       = table.t
  model      = model.lm
  text       = row.text
  group      = row.text
  batch_size = 4
  epochs     = 5
  dropout    = 0
  optimizer { learning_rate = 1e-20 }
}`))
	steps := map[float64]int{}
	for _, row := range r.rows("train.frozen") {
		steps[math.Round(1000*number(row, "loss"))]++
	}
	equal(t, "each step has the loss of one text or the other", len(steps), 2)
}
