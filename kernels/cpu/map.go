package cpu

import (
	"math"

	"lmx/kernels"
)

// mapBlock is how many elements of the last axis are worked on at once. It keeps the operands in the first-level cache.
const mapBlock = 1024

func (d *device) mapElements(op *kernels.Map) error {
	var c checker
	c.index("the function", int(op.Function), 0, int(kernels.Scalars))
	if c.err != nil || op.Elements() == 0 {
		return c.err
	}
	c.view("Out", &op.Out, kernels.F32, op.Sizes, 0)
	for i := range op.Function.Operands() {
		dtype, beyond := kernels.F32, 0
		if op.Function == kernels.FromInteger {
			dtype = kernels.I32
		} else if op.Function == kernels.Pick && i == 0 {
			c.require(op.PickStep >= 0 && op.PickCount > 0, "something to pick from")
			beyond = op.PickStep * (op.PickCount - 1)
		}
		c.view("an operand", &op.In[i], dtype, op.Sizes, beyond)
	}
	cols := op.Sizes[kernels.MapAxes-1]
	return d.eachRow(c, op, op.Elements()/cols*ceilDiv(cols, mapBlock), 4*min(cols, mapBlock)+64, mapBlockOf)
}

// view checks that a view's last element, and so many beyond it, lie within its tensor.
func (c *checker) view(name string, v *kernels.View, dtype kernels.DType, sizes [kernels.MapAxes]int, beyond int) {
	c.tensor(name, &v.Tensor, dtype, 1, v.Cols)
	for axis, step := range v.Steps {
		c.require(step >= 0 && sizes[axis] > 0, "steps and sizes that are not negative")
		beyond += step * (sizes[axis] - 1)
	}
	c.index(name, beyond, 0, v.Cols)
}

// mapBlockOf copies what is not contiguous, so that every element meets the same routine.
func mapBlockOf(w *worker, o kernels.Op, task int) {
	const last = kernels.MapAxes - 1
	op := o.(*kernels.Map)
	blocks := ceilDiv(op.Sizes[last], mapBlock)
	index, rest := [kernels.MapAxes]int{last: task % blocks * mapBlock}, task/blocks
	for axis := last - 1; axis >= 0; axis-- {
		index[axis], rest = rest%op.Sizes[axis], rest/op.Sizes[axis]
	}
	from := func(v *kernels.View) []float32 {
		return elements[float32](&v.Tensor, 0)[index[0]*v.Steps[0]+index[1]*v.Steps[1]+index[2]*v.Steps[2]+index[3]*v.Steps[3]:]
	}
	count, room := min(mapBlock, op.Sizes[last]-index[last]), grow(&w.floats, 4*mapBlock)
	var in [3][]float32
	for i := range op.Function.Operands() {
		in[i] = contiguous(room[i*mapBlock:][:count], from(&op.In[i]), op.In[i].Steps[last])
	}
	out, step := from(&op.Out), op.Out.Steps[last]
	dst := room[3*mapBlock:][:count]
	if step == 1 {
		dst = out[:count]
	}
	switch op.Function {
	case kernels.Pick:
		pick(dst, from(&op.In[0]), op.In[0].Steps[last], in[1], op.PickStep, op.PickCount)
	case kernels.HyperbolicTangent:
		w.Activate[kernels.Tanh](dst, in[0], nil, 1)
	default:
		w.Scalars[op.Function](dst, in[0], in[1], in[2])
	}
	for i := 0; step != 1 && i < count; i++ {
		out[i*step] = dst[i]
	}
}

// contiguous returns elements that lie a step apart, and copies them to room unless that is 1.
func contiguous(room, src []float32, step int) []float32 {
	switch step {
	case 1:
		return src[:len(room)]
	case 0:
		room[0] = src[0]
		for filled := 1; filled < len(room); filled *= 2 {
			copy(room[filled:], room[:filled])
		}
	default:
		for i := range room {
			room[i] = src[i*step]
		}
	}
	return room
}

func pick(dst, src []float32, step int, places []float32, pickStep, count int) {
	for i, place := range places {
		if place >= 0 && place < float32(count) && float32(int(place)) == place {
			dst[i] = src[i*step+int(place)*pickStep]
		} else {
			dst[i] = float32(math.NaN())
		}
	}
}

func (d *device) reduce(op *kernels.Reduce) error {
	c := alike(&op.X)
	c.floats("Out", &op.Out, op.X.Rows, 1)
	c.require(op.X.Cols > 0, "something to reduce")
	return d.eachRow(c, op, op.X.Rows, 4*op.X.Cols+64, reduceRow)
}

func reduceRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Reduce)
	x, sum := floatRow(&op.X, row), 0.0
	for first := 0; first < len(x); first += logitBlock {
		sum += float64(w.Sum(x[first:min(first+logitBlock, len(x))]))
	}
	result := float32(sum)
	if op.Maximum {
		result = w.Maximum(x)
		for i := 0; math.IsNaN(sum) && i < len(x); i++ { // the routine passes over a NaN
			result = max(result, x[i])
		}
	}
	floatRow(&op.Out, row)[0] = result
}
