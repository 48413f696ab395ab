package tensor

import (
	"maps"
	"slices"

	"lmx/kernels"
)

// A graph is a program for a batch of calls.
type graph struct {
	outputs []*Tensor // the result, then the gradients
	inputs  []input   // whose gradients those are
}

type graphKey struct {
	program  Digest
	calls    int
	varying  string // a byte for each constant: whether the calls differ in it
	backward bool
}

const (
	mostGraphs = 1 << 12
	// resultGradient names the input that the way back starts from.
	resultGradient = "#gradient"
)

// Forward records calls of formulas that have one Program. Each input and the result are dense F32, with a row for each call.
func (m *Machine) Forward(r Recorder, calls []Call, inputs map[string]kernels.Tensor) kernels.Tensor {
	result, _ := m.run(r, calls, inputs, false)
	return result
}

// Backward is Forward, and then takes the result's gradient back. It adds to those of the parameters, and returns those of the inputs that get any.
func (m *Machine) Backward(r Recorder, calls []Call, inputs map[string]kernels.Tensor, gradient kernels.Tensor) (result kernels.Tensor, gradients map[string]kernels.Tensor) {
	all := map[string]kernels.Tensor{resultGradient: gradient}
	maps.Copy(all, inputs)
	return m.run(r, calls, all, true)
}

func (m *Machine) run(r Recorder, calls []Call, given map[string]kernels.Tensor, backward bool) (result kernels.Tensor, gradients map[string]kernels.Tensor) {
	f, inputs := calls[0].Formula, map[string]kernels.Tensor{}
	maps.Copy(inputs, given)
	varying := make([]byte, len(f.constants))
	for i, c := range f.constants {
		var differs bool
		inputs[c.name], differs = m.upload(r, calls, i)
		if differs {
			varying[i] = 1
		}
	}
	g := m.graph(f, graphKey{f.Program, len(calls), string(varying), backward})
	outputs := m.lower(r, g.outputs, inputs)
	if outputs == nil {
		return r.Temp(kernels.F32, len(calls), f.Shape.Elements()), map[string]kernels.Tensor{}
	}
	gradients = map[string]kernels.Tensor{}
	for i, in := range g.inputs {
		if p := m.Parameters[in.name]; in.isParameter && p != nil {
			r.Add(&kernels.Add{Dst: p.Gradient, Src: inRows(outputs[1+i], p.Gradient.Rows)})
		} else {
			gradients[in.name] = inRows(outputs[1+i], len(calls))
		}
	}
	return inRows(outputs[0], len(calls)), gradients
}

func inRows(t kernels.Tensor, rows int) kernels.Tensor {
	t.Rows, t.Cols, t.Stride = rows, t.Cols/rows, t.Cols/rows
	return t
}

// upload returns one of the calls' constants: a row for each call if they differ in it, and otherwise one.
// Neighbours that have the same values, as the tokens of a sequence do, send them once.
func (m *Machine) upload(r Recorder, calls []Call, i int) (_ kernels.Tensor, differs bool) {
	size, rows := calls[0].constants[i].shape.Elements(), make([]int32, len(calls))
	if size == 0 {
		return r.Temp(kernels.F32, 1, 0), false
	}
	m.staged = m.staged[:0]
	for n, call := range calls {
		c, first := &call.constants[i], len(m.staged)
		if n == 0 || c.digest != calls[n-1].constants[i].digest || c.tokenStep > 0 && call.Token != calls[n-1].Token {
			m.staged = slices.Grow(m.staged, size)[:first+size]
			r.Fail(c.read(m.staged[first:], call.Token*c.tokenStep))
		}
		rows[n] = int32(len(m.staged)/size - 1)
	}
	distinct := r.Floats(m.staged, size)
	if distinct.Rows == 1 || distinct.Rows == len(calls) {
		return distinct, distinct.Rows > 1
	}
	each := r.Temp(kernels.F32, len(calls), size)
	r.Add(&kernels.Copy{Dst: each, Src: distinct, SrcRows: r.Ints(rows, 1)})
	return each, true
}

// graph gives all that differs between calls one more axis. The operations then line it up as they do any other.
func (m *Machine) graph(f *Formula, key graphKey) *graph {
	if g := m.graphs[key]; g != nil {
		return g
	}
	calls := Shape{{Name: batch, Size: key.calls}}
	batched := map[string]*Tensor{}
	for name, shape := range f.Inputs {
		batched[name] = Input(name, slices.Concat(calls, shape))
	}
	for i, c := range f.constants {
		if key.varying[i] == 1 {
			batched[c.name] = Input(c.name, slices.Concat(calls, c.shape))
		}
	}
	shape := slices.Concat(calls, f.Shape)
	g := &graph{outputs: []*Tensor{Arrange(Expand(Substitute(f.graph, batched), calls), shape.Names()...)}}
	if key.backward && g.outputs[0].err == nil {
		g.addGradients(f, Input(resultGradient, shape))
	}
	if len(m.graphs) == mostGraphs {
		clear(m.graphs)
	}
	m.graphs[key] = g
	return g
}

func (g *graph) addGradients(f *Formula, d *Tensor) {
	inputs := slices.DeleteFunc(sorted(g.outputs[0]), func(t *Tensor) bool {
		in, ok := t.op.(input)
		_, given := f.Inputs[in.name]
		return !ok || !given && !in.isParameter
	})
	for i, gradient := range gradients(g.outputs[0], d, inputs) {
		if gradient != nil {
			g.outputs, g.inputs = append(g.outputs, Arrange(gradient, inputs[i].shape.Names()...)), append(g.inputs, inputs[i].op.(input))
		}
	}
}

// Batches divides calls into those that can run together, each within so many bytes of scratch memory unless one call takes more.
func Batches[T any](calls []T, formulaOf func(T) *Formula, mostBytes int64) (batches [][]T) {
	filling := map[Digest]int{}
	for _, call := range calls {
		f := formulaOf(call)
		i, ok := filling[f.Program]
		if !ok || int64(len(batches[i])+1)*f.CallBytes > mostBytes {
			i, filling[f.Program], batches = len(batches), len(batches), append(batches, nil)
		}
		batches[i] = append(batches[i], call)
	}
	return batches
}
