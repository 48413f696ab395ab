package dsl_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/safetensors"
)

// tuningSpec probes one layer for a noisy label. Spoiling it turns over the labels that fold 0 tests.
const tuningSpec = `
variable "c" { default = [1e-3, 1, 1e4] }
variable "calibrate" { default = false }
variable "spoil" { default = false }
model "lm" { source = "MODELS/llama" }
dataset "qa" { source = "qa.jsonl" }
split "cv" { over = dataset.qa }
generate "answer" {
  over       = split.cv
  model      = model.lm
  prompt     = row.question
  max_tokens = 1
  capture    = { state = { token = "last_prompt", layers = [1] } }
  derive     = { high = (row.n >= 30) != (row.n % 5 == 0 || var.spoil && row.cv.fold == 0) }
}
probe "p" {
  over      = generate.answer
  split     = split.cv
  features  = row.answer.state
  target    = row.high
  c         = var.c
  calibrate = var.calibrate
  save { question = row.question }
}`

func tuningLab(t *testing.T) *lab {
	l := newLab(t)
	l.writeLines("qa.jsonl", questions(60))
	return l
}

type savedFit struct {
	C           float64
	Calibration *struct{ Slope, Offset float64 }
}

func (r *run) savedFit() (fit savedFit) {
	file := must(safetensors.Open(r.probeFile()))
	defer file.Close()
	must(0, json.Unmarshal([]byte(file.Metadata()["lmx.fit"]), &fit))
	return fit
}

func TestAProbeTakesThePenaltyOfLeastLogLoss(t *testing.T) {
	l := tuningLab(t)
	tuned := l.apply(l.spec(tuningSpec))
	least, best := math.Inf(1), 0.0
	for _, c := range []string{"1e-3", "1", "1e4"} {
		fixed, loss := l.apply(l.spec(tuningSpec), "c="+c), 0.0
		for i, row := range fixed.rows("probe.p.best") {
			loss += math.Log1p(math.Exp(number(row, "p.logit") * map[any]float64{true: -1, false: 1}[row["high"]]))
			if tuned.column("probe.p", "c")[at(row, "p.fold").(int64)] == fixed.savedFit().C {
				equal(t, "the logit at the chosen c", tuned.column("probe.p.best", "p.logit")[i], at(row, "p.logit"))
			}
		}
		if loss < least {
			least, best = loss, fixed.savedFit().C
		}
	}
	equal(t, "the saved probe's c", tuned.savedFit().C, best)

	for c, want := range map[string]string{"[]": "at least one number", "[1, 0]": "must be above 0", "[1, null]": "null"} {
		_, err := l.try(l.spec(tuningSpec), "c="+c)
		mentions(t, err, want)
	}
}

func TestNoTestRowTunesOrCalibratesAProbe(t *testing.T) {
	l := tuningLab(t)
	clean, spoilt := l.apply(l.spec(tuningSpec), "calibrate=true"), l.apply(l.spec(tuningSpec), "calibrate=true", "spoil=true")
	for _, name := range []string{"c", "intercept", "validation_auroc"} {
		equal(t, name+" of the spoilt fold", spoilt.column("probe.p", name)[0], clean.column("probe.p", name)[0])
	}
	equal(t, "a fold that trains on it is unchanged", spoilt.column("probe.p", "intercept")[1] == clean.column("probe.p", "intercept")[1], false)
}

func TestASavedProbeIsCalibratedOnItsOutOfFoldLogits(t *testing.T) {
	l := tuningLab(t)
	raw := l.apply(l.spec(tuningSpec), "c=1e4")
	byDefault := l.apply(l.spec(strings.Replace(tuningSpec, "calibrate = var.calibrate", "", 1)), "c=1e4")
	equal(t, "the folds' AUROCs", byDefault.column("probe.p", "test_auroc"), raw.column("probe.p", "test_auroc"))

	// At Platt's optimum, the probabilities add up to his targets.
	calibration, sum, counts := byDefault.savedFit().Calibration, 0.0, map[any]float64{}
	for _, row := range raw.rows("probe.p.best") {
		sum += 1 / (1 + math.Exp(-calibration.Slope*number(row, "p.logit")-calibration.Offset))
		counts[row["high"]]++
	}
	equal(t, "the sum of probabilities", sum, counts[true]*(counts[true]+1)/(counts[true]+2)+counts[false]/(counts[false]+2), cmpopts.EquateApprox(0, 1e-4))

	ask := func(r *run) (logit float64, warned bool) {
		var log bytes.Buffer
		l.Progress = &log
		probe := must(dsl.OpenProbe(t.Context(), r.probeFile(), "", l.Options))
		risk := must(probe.Ask(t.Context(), "What is 7 and 9?"))[0].Risk
		must(0, probe.Close())
		return math.Log(risk / (1 - risk)), strings.Contains(log.String(), "is not calibrated")
	}
	before, rawWarned := ask(raw)
	after, warned := ask(byDefault)
	equal(t, "the logit that is asked for", after, calibration.Slope*before+calibration.Offset, cmpopts.EquateApprox(0, 1e-3))
	equal(t, "the warnings", []bool{rawWarned, warned}, []bool{true, false})
}
