package probe

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"gonum.org/v1/gonum/mat"
)

const (
	maxGramRows   = 2048 // above this, factorising a matrix of rows by rows costs more than iterating
	maxSharedRows = 4096
	maxBlockWidth = 128 // up to this, all the features are preconditioned together
)

// A Training is some rows of a [Features], and the work that their fits to several targets share.
type Training struct {
	features *Features
	train    []int
	options  Options
	solver   func() solver // made on first use
	own      *design       // unless it shares that of all the rows
}

type solver func(*loss) (*Model, error)

// Training prepares to fit a number of targets on the rows that train lists.
func (f *Features) Training(train []int, targets int, options Options) *Training {
	t := &Training{features: f, train: train, options: options}
	t.solver = sync.OnceValue(func() solver {
		if len(train) > min(2*len(f.rows[0]), maxGramRows) {
			return solveByFeatures(t.design())
		}
		solve := solveByRows
		if targets > 1 {
			solve = solveInBasis
		}
		if !options.Standardize && len(f.rows) <= maxSharedRows {
			d, gram := f.shared()
			return solve(d, gram, train)
		}
		d := t.design()
		return solve(d, d.gram(), upTo(len(train)))
	})
	return t
}

func (t *Training) design() *design {
	var memory []float64
	select {
	case memory = <-t.features.spare:
	default:
	}
	t.own = newDesign(memory, t.features.rows, t.train, t.options.Standardize)
	return t.own
}

// Close leaves the Training's memory, which is twice that of its rows, for the next one. It must not be used again.
func (t *Training) Close() {
	if t.own == nil {
		return
	}
	select {
	case t.features.spare <- t.own.x.RawMatrix().Data:
	default:
	}
	t.own, t.solver = nil, nil
}

// Fit fits a probe. labels has an entry for every row of the features, and only those of the training
// rows are read. If they lack a class, the error is a [*OneClassError].
func (t *Training) Fit(labels []bool) (*Model, error) { return t.FitAt(labels, cmp.Or(t.options.C, 1)) }

// FitAt is Fit with another C than that of the options. Each counts as a target of the Training.
func (t *Training) FitAt(labels []bool, c float64) (*Model, error) {
	if len(labels) != len(t.features.rows) {
		return nil, fmt.Errorf("there are %d labels for %d rows of features", len(labels), len(t.features.rows))
	}
	if !(c > 0) || math.IsInf(c, 0) {
		return nil, fmt.Errorf("the inverse penalty C must be a positive number, not %v", c)
	}
	l, err := newLoss(t.train, labels, c, t.options.Balanced)
	if err != nil {
		return nil, err
	}
	return t.solver()(l)
}

func solveByFeatures(d *design) solver {
	n, width := d.x.Dims()
	rows, lead := make([][]float64, n), 0
	for i := range rows {
		rows[i] = d.x.RawRowView(i)
	}
	if width <= maxBlockWidth {
		lead = width
	}
	x := newMatrix(rows, width, lead)
	return func(l *loss) (*Model, error) {
		space := newFeatureSpace(x)
		intercept, err := minimize(l, space)
		if err != nil {
			return nil, err
		}
		return d.model(space.weights, intercept), nil
	}
}

func solveByRows(d *design, gram *mat.SymDense, train []int) solver {
	return func(l *loss) (*Model, error) {
		space := newRowSpace(gram, train)
		intercept, err := minimize(l, space)
		if err != nil {
			return nil, err
		}
		return d.model(d.combine(train, space.coefficients), intercept), nil
	}
}

// solveInBasis factorises once for all targets, where solveByRows does so at every step of each.
func solveInBasis(d *design, gram *mat.SymDense, train []int) solver {
	b := newBasis(gram, train)
	pivots := make([]int, len(b.pivots))
	for j, i := range b.pivots {
		pivots[j] = train[i]
	}
	return func(l *loss) (*Model, error) {
		space := newFeatureSpace(b.matrix)
		intercept, err := minimize(l, space)
		if err != nil {
			return solveByRows(d, gram, train)(l)
		}
		b.coefficients(space.weights)
		return d.model(d.combine(pivots, space.weights), intercept), nil
	}
}
