package probe

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"testing"
)

func TestCalibrationMatchesScikitLearn(t *testing.T) {
	var cases []struct {
		Name          string
		Logits        []float64
		Labels        []bool
		LogLoss       float64 `json:"log_loss"`
		Probabilities []float64
	}
	data, err := os.ReadFile("testdata/calibration.json")
	if err = errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range cases {
		if got := LogLoss(c.Logits, c.Labels); !(math.Abs(got-c.LogLoss) <= 1e-6) {
			t.Errorf("%s: log loss %v, want %v", c.Name, got, c.LogLoss)
		}
		calibration, err := Calibrate(c.Logits, c.Labels)
		if err != nil {
			t.Fatal(c.Name, err)
		}
		model := &Model{Weights: []float64{2}, Intercept: 1}
		calibration.Apply(model)
		for i, want := range c.Probabilities {
			if got := 1 / (1 + math.Exp(-model.Logit([]float32{float32(c.Logits[i]-1) / 2}))); !(math.Abs(got-want) <= 1e-5) {
				t.Fatalf("%s, row %d: probability %v, want %v", c.Name, i, got, want)
			}
		}
	}
}

func TestLogitsThatSayNothingKeepTheirOrderAndGiveTheBaseRate(t *testing.T) {
	labels := []bool{true, false, false, false}
	const rate = (2.0/3 + 3*1.0/5) / 4 // the mean of Platt's targets
	for _, logits := range [][]float64{{-900, 5, 40, 700}, {3, 3, 3, 3}} {
		c, err := Calibrate(logits, labels)
		for _, logit := range logits {
			if got := 1 / (1 + math.Exp(-c.Slope*logit-c.Offset)); err != nil || !(c.Slope > 0 && math.Abs(got-rate) < 1e-3) {
				t.Errorf("%v: %+v gives %v (error: %v)", logits, c, got, err)
			}
		}
	}
	if _, err := Calibrate([]float64{1, 2}, []bool{true, true}); !errors.As(err, new(*OneClassError)) {
		t.Errorf("one class gives the error %v", err)
	}
}
