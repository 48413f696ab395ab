package autograd

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

// A Tape runs passes of one model.
type Tape struct {
	// Vectors has the biases and norms' weights that are trained, by their tensors' buffers.
	Vectors map[kernels.Buffer]*Parameter
	// Padding is the token whose embedding gets no gradient from being looked up, or −1.
	Padding int32

	model   *nn.Model
	pass    *nn.Pass
	heap    heap
	compute kernels.DType
	// mostLogits are held at a time. The head's gradient is taken before the next are made.
	mostLogits int

	// The rest is of the current pass.
	Options
	entries []entry
	masks   uint32
	allRows map[int][2]kernels.Tensor
}

// A value is an activation. A layer that has just made one may change it in place, and then its
// gradient is changed in place on the way back.
type value struct {
	kernels.Tensor
	gradient kernels.Tensor // absent until something flows back
	tracked  bool           // something wants its gradient
}

// An entry passes a value's gradient back. Without a function, it is where the value began.
type entry struct {
	value *value
	back  func(gradient kernels.Tensor)
}

// NewTape returns a tape on which all of the model is frozen but its Matrices' parameters.
func NewTape(device kernels.Device, model *nn.Model) *Tape {
	return &Tape{Padding: -1, model: model, pass: nn.NewPass(device), heap: heap{device: device}, compute: device.Info().Compute, mostLogits: 1 << 25}
}

// Close releases the tape's memory. It may be used again.
func (t *Tape) Close() {
	t.pass.Close()
	t.heap.close()
}

func (t *Tape) floats(rows, cols int) kernels.Tensor { return t.heap.take(kernels.F32, rows, cols) }

// newValue returns a value that lasts until the tape unwinds to here.
func (t *Tape) newValue(rows, cols int, tracked bool) *value {
	v := &value{Tensor: t.floats(rows, cols), tracked: tracked && t.Scale != 0}
	t.entries = append(t.entries, entry{value: v})
	return v
}

// onReturn says what to do with a value's gradient once everything later has added to it.
func (t *Tape) onReturn(v *value, back func(gradient kernels.Tensor)) {
	if v.tracked {
		t.entries = append(t.entries, entry{v, back})
	}
}

// unwind runs the entries from a mark on, last first.
func (t *Tape) unwind(mark int) {
	for _, e := range slices.Backward(t.entries[mark:]) {
		if e.back == nil {
			t.heap.free(e.value.Tensor)
			t.heap.free(e.value.gradient)
		} else if e.value.gradient.Present() {
			e.back(e.value.gradient)
		}
	}
	t.entries = t.entries[:mark]
}

// forget frees what was made since a mark on the way to a value, if no gradient will come back.
func (t *Tape) forget(mark int, result *value) {
	if !result.tracked {
		t.entries = append(t.entries[:mark], slices.DeleteFunc(t.entries[mark:], func(e entry) bool { return e.value == result })...)
		t.unwind(mark)
		t.entries = append(t.entries, entry{value: result})
	}
}

// sum returns a value's gradient for an op to write, and whether the op must add to it.
func (t *Tape) sum(v *value) (gradient kernels.Tensor, accumulate bool) {
	if accumulate = v.gradient.Present(); !accumulate {
		v.gradient = t.floats(v.Rows, v.Cols)
	}
	return v.gradient, accumulate
}

// zeroed returns a sum for an op that adds to only some of its rows.
func (t *Tape) zeroed(gradient kernels.Tensor, accumulate bool) kernels.Tensor {
	if !accumulate {
		t.pass.Add(&kernels.Clear{X: gradient})
	}
	return gradient
}

// flow adds to a value's gradient.
func (t *Tape) flow(to *value, d kernels.Tensor) {
	if !to.tracked {
		return
	}
	if gradient, accumulate := t.sum(to); accumulate {
		t.pass.Add(&kernels.Add{Dst: gradient, Src: d})
	} else {
		t.pass.Add(&kernels.Copy{Dst: gradient, Src: d})
	}
}

// sumRows adds the sum of all of x's rows to a vector's gradient.
func (t *Tape) sumRows(p *Parameter, x kernels.Tensor) {
	lists, ok := t.allRows[x.Rows]
	if !ok {
		lists = [2]kernels.Tensor{t.pass.Ints([]int32{0, 0, int32(x.Rows)}, kernels.GroupColumns), t.pass.Ints(count(x.Rows), 1)}
		t.allRows[x.Rows] = lists
	}
	gradient, accumulate := p.sum()
	t.pass.Add(&kernels.SumRows{Dst: gradient, Src: x, Groups: lists[0], Members: lists[1], Scale: 1, Accumulate: accumulate})
}

// count lists 0, 1, 2…
func count(n int) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}

// mask returns the pass's next dropout mask.
func (t *Tape) mask(rate float32) kernels.Mask {
	if t.Dropout == nil {
		return kernels.Mask{}
	}
	t.masks++
	return kernels.Mask{Rate: rate, Seed: kernels.Scramble(t.Seed ^ kernels.Scramble(t.masks))}
}

func (t *Tape) rates() nn.Dropout {
	if t.Dropout == nil {
		return nn.Dropout{}
	}
	return *t.Dropout
}
