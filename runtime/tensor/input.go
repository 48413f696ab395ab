package tensor

import "errors"

// Input stands for values that are given when a Formula runs, anew for each call.
func Input(name string, shape Shape) *Tensor { return newInput(input{name: name, shape: shape}) }

// Parameter stands for one of a Machine's Parameters, which all calls share.
func Parameter(name string, shape Shape) *Tensor {
	return newInput(input{name: name, shape: shape, isParameter: true})
}

func newInput(in input) *Tensor {
	t := apply(in)
	t.varies = true
	return t
}

type input struct {
	name        string
	shape       Shape
	isParameter bool
}

func (in input) shapeOf([]*Tensor) (Shape, error)  { return in.shape, nil }
func (input) gradient(_, _ *Tensor, _ int) *Tensor { return nil }
func (input) makes(string) bool                    { return true }
func (in input) lower(l *lowering, t *Tensor) view { return l.input(in, t.shape) }

// atEachPlace is part of an operation that makes no axis.
type atEachPlace struct{}

func (atEachPlace) makes(string) bool { return false }

// pending is an operation that must know an axis's length. It is built again once an Input has been given that.
type pending struct {
	name  string
	shape Shape
	build func(args []*Tensor) *Tensor
}

func (p pending) shapeOf([]*Tensor) (Shape, error)   { return p.shape, nil }
func (pending) gradient(_, _ *Tensor, _ int) *Tensor { return nil }
func (pending) makes(string) bool                    { return true }

func (pending) lower(l *lowering, t *Tensor) view {
	l.Fail(errors.New("the length of an axis is not known"))
	return l.alloc(nil)
}
