package train

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/autograd"
	"lmx/runtime/internal/memory"
	"lmx/runtime/tensor"
)

// Parameters are tensors that are trained apart from any model's weights.
type Parameters struct {
	ByName map[string]*tensor.Trained

	network
	names   []string
	squares kernels.Tensor
	owned   []kernels.Buffer
}

// NewParameters puts the first values on a device.
func NewParameters(device kernels.Device, initial map[string]*tensor.Tensor) (*Parameters, error) {
	p := &Parameters{ByName: map[string]*tensor.Trained{}, network: network{device: device}, names: slices.Sorted(maps.Keys(initial))}
	var err error
	alloc := func(rows int, values []float32) (t kernels.Tensor) {
		if err == nil {
			t, err = device.Alloc(kernels.F32, rows, len(values)/rows)
			err = memory.Exhausted(err)
		}
		if err == nil {
			p.owned, err = append(p.owned, t.Buffer), device.Upload(t, kernels.Bytes(values))
		}
		return t
	}
	allRows := 0
	for _, name := range p.names {
		values, valuesErr := initial[name].Values()
		if valuesErr == nil && len(values) == 0 {
			valuesErr = fmt.Errorf("it has the shape %v, and so no values", initial[name].Shape())
		}
		if valuesErr != nil {
			p.Close()
			return nil, fmt.Errorf("the parameter %q: %w", name, valuesErr)
		}
		shape, zeros := initial[name].Shape(), make([]float32, len(values))
		rows := shape[:max(len(shape)-1, 0)].Elements()
		own := &parameter{Parameter: autograd.Parameter{Value: alloc(rows, values), Gradient: alloc(rows, zeros)}, mean: alloc(rows, zeros), square: alloc(rows, zeros)}
		p.parameters, p.ByName[name], allRows = append(p.parameters, own), &tensor.Trained{Value: own.Value, Gradient: own.Gradient}, allRows+rows
	}
	if allRows > 0 {
		p.squares = alloc(allRows, make([]float32, allRows))
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Update takes the step that follows so many of all, and clears the gradients.
func (p *Parameters) Update(o *Optimizer, done, total int) error {
	var clears []kernels.Op
	for _, own := range p.parameters {
		own.Written, clears = true, append(clears, &kernels.Clear{X: own.Gradient})
	}
	norm, err := p.gradientNorm(p.squares)
	if err == nil && (math.IsNaN(norm) || math.IsInf(norm, 0)) {
		err = fmt.Errorf("the gradient is not finite at step %d; lower the learning rate, or look for a square root of 0 or a division by it", done+1)
	}
	if err == nil {
		err = p.update(o, done+1, o.rate(done, total), norm)
	}
	if err != nil {
		return err
	}
	return p.device.Run(clears)
}

// Download returns the values as they stand.
func (p *Parameters) Download() (values map[string][]float32, err error) {
	values = map[string][]float32{}
	for i := 0; i < len(p.names) && err == nil; i++ {
		values[p.names[i]], err = p.download(p.parameters[i].Value)
	}
	return values, err
}

// Close frees the device's memory.
func (p *Parameters) Close() {
	for _, buffer := range p.owned {
		p.device.Free(buffer)
	}
}
