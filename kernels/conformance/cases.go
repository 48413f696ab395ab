package conformance

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"lmx/kernels"
	"lmx/kernels/plain"
)

// A Class groups cases by cost and purpose.
type Class uint8

// The classes.
const (
	Tiny     Class = iota + 1 // a self-test: a few milliseconds in all
	Normal                    // every option, at sizes that a simulator can run
	Wide                      // real models' widths
	SameBits                  // a row alone against the same row in a batch
)

func (c Class) String() string {
	return [...]string{"", "tiny", "normal", "wide", "same-bits"}[c]
}

// A Case is one check of one op.
type Case struct {
	Name  string // unique, "Op/class/details"; it seeds the inputs
	Op    string // the op's type name, such as "MatMul"
	Class Class

	build      func(*scene)
	remembered func() (*scene, error) // the plain device's result, if it is kept
}

// Cases lists the cases of the given classes, or of all, for a device of the given compute type.
func Cases(compute kernels.DType, classes ...Class) []Case {
	c := &catalog{compute: compute, classes: classes}
	c.embedCases()
	c.matMulCases()
	c.formatCases("Int8", kernels.Format{Quantized: kernels.I8})
	c.normCases()
	c.activateCases()
	c.ropeCases()
	c.copyCases()
	c.sumRowsCases(shape{Tiny, 2, 24, dense}) // for a classifier that reads the mean of its tokens
	c.hookCases()
	c.gatedCases()
	c.ropeAndStoreCases()
	c.attentionCases()
	c.attentionSoftmaxCases()
	c.logSoftmaxCases()
	c.entropyCases()
	c.topKCases()
	c.drawCases()
	c.drawTruncatedCases()
	return c.cases
}

// A Mismatch is Check's error when the device ran a case, and gave a wrong value.
type Mismatch struct{ error }

// Remember returns the case for checking many devices of one compute type. It runs on the plain one only once.
func (c Case) Remember(compute kernels.DType) Case {
	forgetful := c
	c.remembered = sync.OnceValues(func() (*scene, error) { return forgetful.reference(compute) })
	return c
}

func (c Case) reference(compute kernels.DType) (*scene, error) {
	if c.remembered != nil {
		return c.remembered()
	}
	device := plain.Open(compute)
	want, err := play(c, device, nil)
	want.ops, want.buffers = nil, nil // they hold the plain device's copy of the weights
	return want, errors.Join(err, device.Close())
}

// Check runs the case and describes the first difference. It frees all that it allocates.
func (c Case) Check(device kernels.Device) error {
	want, err := c.reference(device.Info().Compute)
	if err != nil {
		return fmt.Errorf("%s: the plain device: %w", c.Name, err)
	}
	got, err := play(c, device, want.drawn)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	if err := got.compare(want); err != nil {
		return Mismatch{fmt.Errorf("%s: %w", c.Name, err)}
	}
	return nil
}

type catalog struct {
	compute kernels.DType
	classes []Class
	cases   []Case
}

func (c *catalog) add(op string, class Class, details string, build func(*scene)) {
	if len(c.classes) == 0 || slices.Contains(c.classes, class) {
		c.cases = append(c.cases, Case{Name: op + "/" + class.String() + "/" + details, Op: op, Class: class, build: build})
	}
}

// floats lists the types that "F32|T" allows.
func (c *catalog) floats() []kernels.DType {
	return slices.Compact([]kernels.DType{kernels.F32, c.compute})
}

// A shape is a case's size and the layout of its views.
type shape struct {
	class      Class
	rows, cols int
	layout     layout
}

func (s shape) String() string { return fmt.Sprintf("%dx%d,%v", s.rows, s.cols, s.layout) }
