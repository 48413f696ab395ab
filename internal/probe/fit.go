package probe

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Options are a fit's settings. The zero value is scikit-learn's default.
type Options struct {
	C           float64 // inverse strength of the penalty; 0 means 1
	Balanced    bool    // weigh each class inversely to its size, as class_weight="balanced" does
	Standardize bool    // scale each feature to unit variance on the training rows, as StandardScaler does
}

// A Model is a fitted probe. It applies to features as they were given, even if the fit standardised them.
type Model struct {
	Weights   []float64
	Intercept float64
}

// Logit returns the log-odds that the label of x is true. Unlike a probability, it never saturates into ties.
func (m *Model) Logit(x []float32) float64 {
	if len(x) != len(m.Weights) {
		panic("probe: features and weights differ in length")
	}
	logit := m.Intercept
	for j, w := range m.Weights {
		logit += w * float64(x[j])
	}
	return logit
}

// Probability returns the probability that the label of x is true.
func (m *Model) Probability(x []float32) float64 { return 1 / (1 + math.Exp(-m.Logit(x))) }

// A OneClassError reports that a probe cannot be fitted because its training rows lack a class.
type OneClassError struct{ Positives, Negatives int }

func (e *OneClassError) Error() string {
	return fmt.Sprintf("a probe needs both classes, but its training labels are %d true and %d false", e.Positives, e.Negatives)
}

const (
	maxGramRows   = 2048 // above this, factorising a matrix of rows by rows costs more than iterating
	maxSharedRows = 4096
)

// A Training is some rows of a [Features], to which any number of targets can be fitted.
type Training struct {
	features *Features
	train    []int
	options  Options
}

// Training prepares to fit on the rows that train lists.
func (f *Features) Training(train []int, options Options) *Training {
	return &Training{f, train, options}
}

// Fit is [Features.Fit].
func (t *Training) Fit(labels []bool) (*Model, error) {
	return t.features.Fit(t.train, labels, t.options)
}

// All lists every row.
func (f *Features) All() []int { return upTo(len(f.rows)) }

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Fit fits a probe on the rows that train lists. labels has an entry for every row of f, and only those of
// train are read. If they lack a class, the error is a [*OneClassError].
func (f *Features) Fit(train []int, labels []bool, options Options) (*Model, error) {
	if len(labels) != len(f.rows) {
		return nil, fmt.Errorf("there are %d labels for %d rows of features", len(labels), len(f.rows))
	}
	c := cmp.Or(options.C, 1)
	if !(c > 0) || math.IsInf(c, 0) {
		return nil, fmt.Errorf("the inverse penalty C must be a positive number, not %v", c)
	}
	l, err := newLoss(train, labels, c, options.Balanced)
	if err != nil {
		return nil, err
	}
	if len(train) > min(2*len(f.rows[0]), maxGramRows) {
		return fitByFeatures(newDesign(f.rows, train, options.Standardize), l)
	}
	if !options.Standardize && len(f.rows) <= maxSharedRows {
		d, gram := f.shared()
		return fitByRows(d, gram, train, l)
	}
	d := newDesign(f.rows, train, options.Standardize)
	all := make([]int, len(train))
	for i := range all {
		all[i] = i
	}
	return fitByRows(d, d.gram(), all, l)
}

func fitByFeatures(d *design, l *loss) (*Model, error) {
	space := newFeatureSpace(d.x)
	intercept, err := minimize(l, space)
	if err != nil {
		return nil, err
	}
	return d.model(space.weights, intercept), nil
}

func fitByRows(d *design, gram *mat.SymDense, train []int, l *loss) (*Model, error) {
	space := newRowSpace(gram, train)
	intercept, err := minimize(l, space)
	if err != nil {
		return nil, err
	}
	weights := make([]float64, len(d.centre))
	for i, row := range train {
		floats.AddScaled(weights, space.coefficients[i], d.x.RawRowView(row))
	}
	return d.model(weights, intercept), nil
}
