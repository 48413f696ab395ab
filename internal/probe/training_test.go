package probe

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestFastLoopsMatchPlainOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for n := range 70 {
		// Whole numbers make every order of summing exact. The ends guard against overruns.
		x, y := make([]float64, n+2), make([]float64, n+2)
		for j := range x {
			x[j], y[j] = float64(1+random.IntN(99)), float64(random.IntN(99)-50)
		}
		if got, want := dot(x[1:n+1], y[1:n+1]), floats.Dot(x[1:n+1], y[1:n+1]); got != want {
			t.Errorf("dot of %d: %v, want %v", n, got, want)
		}
		for _, loops := range [][2]func([]float64, float64, []float64){{addScaled, floats.AddScaled}, {addSquares, addSquaresPlain}} {
			got, want := slices.Clone(y), slices.Clone(y)
			loops[0](got[1:n+1], 3, x[1:n+1])
			loops[1](want[1:n+1], 3, x[1:n+1])
			if !slices.Equal(got, want) {
				t.Errorf("sum of %d: %v, want %v", n, got, want)
			}
		}
	}
}

// classStates has a power-law spectrum, and repeats some rows under another class, as a subject with two objects does.
func classStates(rows, width, classes int) (x [][]float32, labels [][]bool) {
	random := rand.New(rand.NewPCG(6, 0))
	for range classes {
		labels = append(labels, make([]bool, rows))
	}
	for i := range rows {
		row := make([]float32, width)
		for j := range row {
			row[j] = float32(40 / math.Sqrt(float64(j+1)) * (random.NormFloat64() + 0.3*math.Sin(float64(j*(1+i%classes)))))
		}
		if i%10 == 9 {
			row = x[random.IntN(i)]
		}
		x, labels[i%classes][i] = append(x, row), true
	}
	return x, labels
}

func TestSharedBasisFindsTheSameProbes(t *testing.T) {
	for _, width := range []int{70, 200} {
		x, labels := classStates(130, width, 6)
		for _, options := range []Options{{Balanced: true}, {C: 0.01, Standardize: true}} {
			for _, class := range labels {
				alone, among := mustFit(t, x, firstRows(110), class, options), mustFitAmong(t, 6, x, firstRows(110), class, options)
				for _, row := range x {
					if a, b := alone.Logit(row), among.Logit(row); !(math.Abs(a-b) < 1e-6) {
						t.Fatalf("width %d, %+v: logit %v alone, %v among other targets", width, options, a, b)
					}
				}
			}
		}
	}
}

// benchmarkTwoFolds fits each target on both folds, with and without their validation rows.
func benchmarkTwoFolds(b *testing.B, x [][]float32, targets [][]bool, options Options) {
	groups := make([]string, len(x))
	for i := range groups {
		groups[i] = strconv.Itoa(i)
	}
	split, _ := NewHoldout(groups, 2, 0.2, 0)
	for b.Loop() {
		features, _ := NewFeatures(x)
		for fold, inner := range split.Inner {
			outer, _ := Partition(split.Outer, fold)
			reduced, _ := Partition(inner, 0)
			for _, train := range [][]int{outer, reduced} {
				training := features.Training(train, len(targets), options)
				for _, labels := range targets {
					if _, err := training.Fit(labels); err != nil {
						b.Fatal(err)
					}
				}
			}
		}
	}
}

func BenchmarkOneLayerOfClasses(b *testing.B) {
	x, labels := classStates(600, 576, 30)
	benchmarkTwoFolds(b, x, labels, Options{Balanced: true})
}
