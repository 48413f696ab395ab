package autograd

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
	"lmx/runtime/tensor"
)

// A Tape runs passes of one model.
type Tape struct {
	// Vectors has the biases, norms' weights and sinks that are trained, by their tensors' buffers.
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
	options Options
	stack   *stack
	entries []entry
	masks   uint32
	allRows map[int][2]kernels.Tensor
}

// A node is what the tape knows of an nn.Value. One that nothing has read yet may be changed in place,
// and then its gradient is changed in place on the way back.
type node struct {
	kernels.Tensor
	gradient kernels.Tensor   // absent until something flows back
	tracked  bool             // something wants its gradient
	routing  *kernels.Routing // if its rows are pairs of a token and an expert
}

func (n *node) value() nn.Value { return nn.Value{Tensor: n.Tensor, Node: n, Routing: n.routing} }

func nodeOf(x nn.Value) *node { return x.Node.(*node) }

func isView(x nn.Value) bool { return x.Cols < nodeOf(x).Cols }

// columnsOf returns what takes the same view of a gradient as x is of its node.
func columnsOf(x nn.Value) func(kernels.Tensor) kernels.Tensor {
	first := (x.Offset - nodeOf(x).Offset) / x.DType.Size()
	return func(d kernels.Tensor) kernels.Tensor { return d.SliceCols(first, x.Cols) }
}

// An entry passes a node's gradient back. Without a function, it is where the node began.
type entry struct {
	node *node
	back func(gradient kernels.Tensor)
	adds bool // back adds a gradient of its own, so it runs even if none has come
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

// newNode returns a node that lasts until the tape unwinds to here.
func (t *Tape) newNode(rows, cols int, tracked bool) *node {
	v := &node{Tensor: t.floats(rows, cols), tracked: tracked && t.options.Scale != 0}
	t.entries = append(t.entries, entry{node: v})
	return v
}

// temporary returns a tensor that lasts until the tape unwinds to here.
func (t *Tape) temporary(rows, cols int) kernels.Tensor { return t.newNode(rows, cols, false).Tensor }

// onReturn says what to do with a node's gradient once everything later has added to it.
func (t *Tape) onReturn(v *node, back func(gradient kernels.Tensor)) {
	if v.tracked {
		t.entries = append(t.entries, entry{node: v, back: back})
	}
}

// unwind runs the entries from a mark on, last first.
func (t *Tape) unwind(mark int) {
	for _, e := range slices.Backward(t.entries[mark:]) {
		if e.back == nil {
			t.heap.free(e.node.Tensor)
			t.heap.free(e.node.gradient)
		} else if e.adds || e.node.gradient.Present() {
			e.back(t.zeroed(t.sum(e.node)))
		}
	}
	t.entries = t.entries[:mark]
}

// Mark implements nn.Recorder.
func (t *Tape) Mark() int { return len(t.entries) }

// Release frees nothing that a gradient will come back through.
func (t *Tape) Release(mark int, stream nn.Value) {
	result := nodeOf(stream)
	if !result.tracked {
		t.entries = append(t.entries[:mark], slices.DeleteFunc(t.entries[mark:], func(e entry) bool { return e.node == result })...)
		t.unwind(mark)
		t.entries = append(t.entries, entry{node: result})
	}
}

// sum returns a node's gradient for an op to write, and whether the op must add to it.
func (t *Tape) sum(v *node) (gradient kernels.Tensor, accumulate bool) {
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

// flow adds to a node's gradient.
func (t *Tape) flow(to *node, d kernels.Tensor) {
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
	if t.options.Dropout == nil {
		return kernels.Mask{}
	}
	t.masks++
	return kernels.Mask{Rate: rate, Seed: kernels.Scramble(t.options.Seed ^ kernels.Scramble(t.masks))}
}

// Machine is what runs the hooks' formulas.
func (t *Tape) Machine() *tensor.Machine { return t.pass.Machine }
