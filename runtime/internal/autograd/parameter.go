package autograd

import "lmx/kernels"

// A Parameter is a tensor that is trained. Passes add to its gradient until Written is cleared.
type Parameter struct {
	Value, Gradient kernels.Tensor
	Written         bool
}

// sum returns the gradient for an op to write, and whether the op must add to it.
func (p *Parameter) sum() (gradient kernels.Tensor, accumulate bool) {
	accumulate, p.Written = p.Written, true
	return p.Gradient, accumulate
}

// A Matrix may stand as the Buffer of a model's kernels.Weight. Any other weight is frozen.
type Matrix struct {
	Frozen    kernels.Weight
	Parameter *Parameter // in place of Frozen
	Adapters  []Adapter
}

func matrixOf(w kernels.Weight) *Matrix {
	if m, ok := w.Buffer.(*Matrix); ok {
		return m
	}
	return &Matrix{Frozen: w}
}

// An Adapter is LoRA: it adds Scale × x·Aᵀ·Bᵀ to a layer's outputs, from First on.
type Adapter struct {
	A, B           *Parameter
	First          int
	Scale, Dropout float32
}
