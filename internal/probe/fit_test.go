package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

func firstRows(n int) []int {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = i
	}
	return rows
}

func mustFit(t testing.TB, x [][]float32, train []int, labels []bool, options Options) *Model {
	t.Helper()
	return mustFitAmong(t, 1, x, train, labels, options)
}

// mustFitAmong uses the solver for a number of targets.
func mustFitAmong(t testing.TB, targets int, x [][]float32, train []int, labels []bool, options Options) *Model {
	t.Helper()
	features, err := NewFeatures(x)
	if err != nil {
		t.Fatal(err)
	}
	model, err := features.Training(train, targets, options).Fit(labels)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// residualStates imitates a language model's: correlated, off centre, and with a few features near 1e4.
func residualStates(seed uint64, rows, width int, scale float64) (x [][]float32, labels []bool) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range rows {
		topic, signal := random.NormFloat64(), random.NormFloat64()
		row := make([]float32, width)
		for j := range row {
			row[j] = float32(scale * (random.NormFloat64() + float64(j%7)*topic + float64(j%3)*0.1*signal + 2))
			if j%200 == 1 {
				row[j] = 1e4 + 300*row[j]/float32(scale)
			}
		}
		x, labels = append(x, row), append(labels, signal+random.NormFloat64() > 0.3)
	}
	return x, labels
}

func TestLogitsMatchScikitLearn(t *testing.T) {
	var cases []struct {
		Name     string
		Features [][]float32
		Labels   []bool
		Train    int
		Fits     []struct {
			Options Options
			Logits  []float64
		}
	}
	data, err := os.ReadFile("testdata/sklearn.json")
	if err = errors.Join(err, json.Unmarshal(data, &cases)); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		for _, fit := range c.Fits {
			t.Run(fmt.Sprintf("%s %+v", c.Name, fit.Options), func(t *testing.T) {
				for _, targets := range []int{1, 2} {
					model := mustFitAmong(t, targets, c.Features, firstRows(c.Train), c.Labels, fit.Options)
					for i, want := range fit.Logits {
						if got := model.Logit(c.Features[i]); !(math.Abs(got-want) <= 1e-6) {
							t.Fatalf("one of %d targets, row %d: logit %v, want %v", targets, i, got, want)
						}
					}
				}
			})
		}
	}
}

// At the optimum w = C Σ (y − p) x and Σ (y − p) = 0, whichever solver found it.
func TestGradientVanishes(t *testing.T) {
	for _, shape := range [][3]int{ // rows, width, targets
		{2, 5, 1}, {160, 576, 1}, {100, 60, 1}, {600, 40, 1}, {500, 210, 1}, {40, 1, 1}, {2, 5, 2}, {160, 576, 2}, {100, 60, 2},
	} {
		for _, scale := range []float64{1e-3, 1, 50} {
			for _, c := range []float64{1e-4, 1, 100} {
				x, labels := residualStates(1, shape[0], shape[1], scale)
				labels[0], labels[1] = true, false
				model := mustFitAmong(t, shape[2], x, firstRows(len(x)), labels, Options{C: c})
				gradient := append(slices.Clone(model.Weights), 0)
				size := make([]float64, len(gradient))
				for i, row := range x {
					sign := map[bool]float64{true: 1, false: -1}[labels[i]]
					residual := sign * c / (1 + math.Exp(sign*model.Logit(row)))
					for j, v := range append(slices.Clone(row), 1) {
						gradient[j] -= residual * float64(v)
						size[j] += math.Abs(residual * float64(v))
					}
				}
				for j, g := range gradient {
					if !(math.Abs(g) <= 1e-5*size[j]) {
						t.Errorf("%v, scale %v, C %v: gradient %d is %v, from terms of size %v", shape, scale, c, j, g, size[j])
						break
					}
				}
			}
		}
	}
}

// The first layer's state at a prompt's last token can be the same for every question.
func TestIdenticalRowsPredictTheBaseRate(t *testing.T) {
	for _, width := range []int{1, 30} {
		x := slices.Repeat([][]float32{slices.Repeat([]float32{12345.678}, width)}, 8)
		labels := []bool{true, true, false, false, false, false, false, false}
		for options, want := range map[Options]float64{{}: 0.25, {Standardize: true}: 0.25, {Balanced: true}: 0.5} {
			for _, targets := range []int{1, 2} {
				logit := mustFitAmong(t, targets, x, firstRows(8), labels, options).Logit(x[0])
				if got := 1 / (1 + math.Exp(-logit)); !(math.Abs(got-want) < 1e-12) {
					t.Errorf("width %d, %+v: probability %v, want %v", width, options, got, want)
				}
			}
		}
	}
}

func TestHeldOutRowsDoNotReachTheProbe(t *testing.T) {
	x, labels := residualStates(2, 60, 80, 5)
	for _, options := range []Options{{}, {Standardize: true}} {
		alone := mustFit(t, x[:40], firstRows(40), labels[:40], options)
		among := mustFit(t, x, firstRows(40), labels, options)
		for _, row := range x {
			if a, b := alone.Logit(row), among.Logit(row); !(math.Abs(a-b) < 1e-8) {
				t.Fatalf("%+v: logit %v without the held-out rows, %v with them", options, a, b)
			}
		}
	}
}

func TestConcurrentFitsGiveTheSameBits(t *testing.T) {
	x, labels := residualStates(3, 50, 70, 5)
	want := mustFit(t, x, firstRows(40), labels, Options{})
	features, _ := NewFeatures(x)
	var fits sync.WaitGroup
	for range 4 {
		fits.Go(func() {
			if got, err := features.Fit(firstRows(40), labels, Options{}); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("a concurrent fit differs (error: %v)", err)
			}
		})
	}
	fits.Wait()
}

func TestBadInputIsExplained(t *testing.T) {
	good := [][]float32{{1}, {2}, {3}}
	for _, c := range []struct {
		x       [][]float32
		labels  []bool
		options Options
		want    string
	}{
		{nil, nil, Options{}, "no features"},
		{[][]float32{{1}, {1, 2}}, nil, Options{}, "row 2 has 2 features, but row 1 has 1"},
		{[][]float32{{1}, {float32(math.NaN())}}, nil, Options{}, "feature 0 of row 2 is NaN"},
		{good, []bool{true}, Options{}, "1 labels for 3 rows"},
		{good, []bool{true, false, true}, Options{C: -1}, "C must be a positive number"},
		{good, []bool{true, true, true}, Options{}, "3 true and 0 false"},
	} {
		features, err := NewFeatures(c.x)
		if err == nil {
			_, err = features.Fit(firstRows(3), c.labels, c.options)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func BenchmarkManyRows(b *testing.B) {
	x, labels := residualStates(5, 3000, 576, 10)
	for b.Loop() {
		mustFit(b, x, firstRows(len(x)), labels, Options{})
	}
}
