package tensor

import (
	"fmt"
	"slices"

	"lmx/kernels"
)

// A Recorder takes the ops that a graph comes to, and lends them memory.
type Recorder interface {
	recorder
	// Ints is Floats for I32.
	Ints(values []int32, cols int) kernels.Tensor
}

type recorder interface {
	Add(op kernels.Op)
	// Temp returns a dense tensor with undefined contents.
	Temp(dtype kernels.DType, rows, cols int) kernels.Tensor
	// Floats returns a dense tensor that will hold the values.
	Floats(values []float32, cols int) kernels.Tensor
	// Fail notes an error, unless it is nil. Nothing that was recorded may then run.
	Fail(err error)
}

// A lowering turns one graph into ops. Memory is used again as soon as its last reader is recorded.
type lowering struct {
	recorder
	*Machine
	inputs map[string]kernels.Tensor
	views  map[*Tensor]view
	uses   map[*Tensor]int
	free   map[int][]*block // by length
}

// lower records some tensors, and returns each as one dense row.
func (m *Machine) lower(r recorder, outputs []*Tensor, inputs map[string]kernels.Tensor) []kernels.Tensor {
	if failed := firstFailed(outputs...); failed != nil {
		r.Fail(failed.err)
		return nil
	}
	l := &lowering{r, m, inputs, map[*Tensor]view{}, map[*Tensor]int{}, map[int][]*block{}}
	for _, t := range append(sorted(outputs...), &Tensor{args: outputs}) {
		for _, arg := range t.args {
			l.uses[arg]++
		}
	}
	return mapped(outputs, func(t *Tensor) kernels.Tensor { return l.dense(l.view(t), t.shape).rows(1, t.shape.Elements()) })
}

// view records a tensor if it has not been. The result lasts until all that read the tensor are recorded.
func (l *lowering) view(t *Tensor) view {
	if v, ok := l.views[t]; ok {
		return v
	}
	for _, arg := range t.args { // first, so that this operation holds no memory of its own meanwhile
		if len(arg.args) > 0 {
			l.view(arg)
		}
	}
	l.views[t] = t.op.lower(l, t)
	for _, arg := range t.args {
		l.uses[arg]--
		if v, ok := l.views[arg]; ok && l.uses[arg] == 0 {
			l.release(v)
		}
	}
	return l.views[t]
}

func (l *lowering) alloc(shape Shape) view {
	l.Fail(shape.checkSize())
	length := min(max(shape.Elements(), 1), maxElements)
	v := view{shape: shape, steps: shape.steps(), dtype: kernels.F32}
	if free := l.free[length]; len(free) > 0 {
		v.block, l.free[length] = free[len(free)-1], free[:len(free)-1]
	} else {
		v.block = &block{Tensor: l.Temp(kernels.F32, 1, length)}
	}
	return v.held()
}

func (l *lowering) release(views ...view) {
	for _, v := range views {
		if v.users--; v.users == 0 {
			l.free[v.Cols] = append(l.free[v.Cols], v.block)
		}
	}
}

func (l *lowering) input(in input, shape Shape) view {
	t := l.inputs[in.name]
	if p := l.Parameters[in.name]; in.isParameter && p != nil {
		t = p.Value
	}
	if t.Rows*t.Cols != shape.Elements() || !t.Dense() {
		l.Fail(fmt.Errorf("%s has no values of the shape %v here", in.name, shape))
		return l.alloc(shape)
	}
	return viewOf(t, shape)
}

func (l *lowering) constant(t *Tensor) view {
	if t.isWeight() {
		memory, err := l.resident(t)
		if l.Fail(err); err == nil {
			return viewOf(memory, t.shape)
		}
	} else if values, err := t.op.(leaf).values(); err != nil {
		l.Fail(err)
	} else if len(values) > 0 {
		return viewOf(l.Floats(values, len(values)), t.shape)
	}
	return l.alloc(t.shape)
}

// dense returns a view whose values follow one another along the given axes, and copies them only if they do not already.
func (l *lowering) dense(v view, order Shape) view {
	if step, ok := v.run(order); ok && step == 1 {
		v.shape, v.steps = order, order.steps()
		return v.held()
	}
	out := l.alloc(order)
	l.write(kernels.Map{Function: kernels.Identity}, out, v)
	return out
}

// elementwise lays its result out as its largest operand is, so that both are read and written in runs.
func (l *lowering) elementwise(op kernels.Map, shape Shape, in ...view) view {
	largest := slices.MaxFunc(in, func(a, b view) int { return a.stored() - b.stored() })
	out := l.alloc(largest.inMemoryOrder(shape))
	l.write(op, out, in...)
	return out
}

// write records a Map. Neighbouring axes become one where they can, and any beyond the op's four take an op for each place.
func (l *lowering) write(op kernels.Map, out view, in ...view) {
	if out.shape.Elements() == 0 {
		return
	}
	views := append([]view{out}, in...)
	var axes Shape // each is named for the fastest of those that it joins
	for _, a := range out.shape {
		last := len(axes) - 1
		switch {
		case a.Size == 1:
		case last >= 0 && !slices.ContainsFunc(views, func(v view) bool { return v.step(axes[last].Name) != v.step(a.Name)*a.Size }):
			axes[last] = Axis{Name: a.Name, Size: axes[last].Size * a.Size}
		default:
			axes = append(axes, a)
		}
	}
	outer := axes[:max(0, len(axes)-kernels.MapAxes)]
	inner := slices.Concat(slices.Repeat(Shape{{Size: 1}}, max(0, kernels.MapAxes-len(axes))), axes[len(outer):])
	op.Sizes = [kernels.MapAxes]int(inner.Sizes())
	for n := range outer.Elements() {
		part := op
		for i, v := range views {
			operand := kernels.View{Steps: [kernels.MapAxes]int(mapped(inner.Names(), v.step))}
			if n > 0 {
				v = v.at(outer, n)
			}
			operand.Tensor = v.rows(1, v.Cols-v.offset)
			if i == 0 {
				part.Out = operand
			} else {
				part.In[i-1] = operand
			}
		}
		l.Add(&part)
	}
}
