package dsl_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
)

const lineFit = `
variable "order" { default = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11] }
table "points" {
  cross  = { x = var.order }
  derive = { y = 2 * row.x + 1 + row.x * row.x % 3 }
}
split "cv" {
  over  = table.points
  folds = 3
}
fit "line" {
  over  = table.points
  split = split.cv
  steps = 400
  optimizer {
    learning_rate = 0.5
    schedule      = "cosine"
  }
  parameter "center" {
    initial = row.x
    trained = false
  }
  parameter "slope" { initial = 0 }
  parameter "level" { initial = 0 }
  let      = { guess = param.slope * (row.x - param.center) + param.level }
  loss     = pow(let.guess - row.y, 2)
  averages = { mean_y = row.y }
  predict  = { y = let.guess, trained_mean = average.mean_y }
}
locals {
  training = [for fold in range(3) : [for r in rows(split.cv) : r if r.cv.fold != fold]]
  exact    = [for points in local.training : linear_fit(points[*].x, points[*].y)]
}
output "fitted" { value = [for r in rows(fit.line.predictions) : [r.line.y, r.line.trained_mean]] }
output "exact" {
  value = [for r in rows(split.cv) : [local.exact[r.cv.fold].slope * r.x + local.exact[r.cv.fold].intercept, mean(local.training[r.cv.fold][*].y)]]
}
output "folds" { value = rows(fit.line) }`

func TestAFitFindsEachFoldsLeastSquaresFromItsTrainingRowsAlone(t *testing.T) {
	l := newLab(t)
	var progress strings.Builder
	l.Progress = &progress
	first := l.apply(l.spec(lineFit))
	equal(t, "the predictions", first.outputs["fitted"], first.outputs["exact"], cmpopts.EquateApprox(0, 1e-4))
	equal(t, "steps in the history", len(first.rows("fit.line.history")), 3*400)
	l.apply(l.spec(lineFit))
	equal(t, "the folds that two runs fit", strings.Count(progress.String(), "400 steps in"), 3)
	other := newLab(t)
	other.Device.Threads = 1
	equal(t, "the fit of the rows in another order", other.apply(other.spec(lineFit), "order=[11,3,5,7,9,1,0,2,4,6,8,10]").outputs["folds"], first.outputs["folds"])
}

func TestAFitNamesItsMistakes(t *testing.T) {
	for _, c := range [][]string{
		{"param.slope *", "param.slop *", `Did you mean "slope"?`},
		{`"level" { initial = 0 }`, `"level" { initial = tensor([1, 2], "n") + tensor([1, 2, 3], "n") }`, "(n: 2)", "(n: 3)"},
		{"mean_y = row.y", "loss = row.y", `already has a column named "loss"`},
		{"steps = 400", "steps = 400\nprompt = \"a\"", `"prompt" needs a "model"`},
	} {
		l := newLab(t)
		mentions(t, dsl.Validate(t.Context(), l.spec(strings.Replace(lineFit, c[0], c[1], 1)), l.Options), c[2:]...)
	}
	l := newLab(t)
	_, err := l.try(l.spec(strings.Replace(lineFit, "pow(let.guess - row.y, 2)", "ln(let.guess - 100)", 1)))
	mentions(t, err, "Cannot fit", "step 1")
}
