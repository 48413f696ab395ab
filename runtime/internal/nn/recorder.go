package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// A Value is activations, a token to a row.
type Value struct {
	kernels.Tensor
	Node any // what a tape knows of them

	// With a Routing, a row is a pair of a token and an expert.
	Routing *kernels.Routing
	byToken bool // but the Tensor's rows are still the tokens'
}

// Columns returns a view. What is given a view changes it in place, so nothing may have read it yet.
func (v Value) Columns(first, count int) Value {
	v.Tensor = v.SliceCols(first, count)
	return v
}

// A Precision is the type that a new Value needs.
type Precision bool

// The precisions.
const (
	Exact   Precision = true  // F32
	Operand Precision = false // no finer than what matrix products read
)

// A Recorder turns the model's arithmetic into ops. Fusing them and reusing their memory is its own affair.
// A method that "takes" a Value may overwrite it, so only the result may be used afterwards.
type Recorder interface {
	Batch() *Batch

	// Lookup returns scale × some rows of a table, and takes a sum to add them to, if that is present.
	// The row for padding, or −1, gets no gradient.
	Lookup(sum Value, table kernels.Weight, rows []int32, scale float32, padding int32) Value
	// Gather copies rows. A negative one gives zeros.
	Gather(x Value, rows []int32, precision Precision) Value
	Linear(l *Linear, x Value, precision Precision) Value
	// Norm leaves x as it is, and Normalize takes it.
	Norm(n *Norm, x Value, precision Precision) Value
	Normalize(n *Norm, x Value) Value
	// Activate takes x. The limit is for Tanh and Clamp.
	Activate(x Value, f kernels.Function, limit float32) Value
	// Gate takes x, and returns f(its left half) × its right half.
	Gate(x Value, f kernels.Function, limit float32) Value
	// Scale and Dropout change x in place, so nothing may have read it yet.
	Scale(x Value, factor float32)
	Dropout(x Value, rate float32)
	// Average sets each row of x to the mean of its segment's rows, and nothing may have read x yet.
	Average(x Value)
	// Add takes both, and nothing may have read x yet.
	Add(sum, x Value) Value
	// AddRows adds row i of x to row rows[i] of sum, which nothing may have read yet.
	AddRows(sum, x Value, rows []int32) Value

	// Rotate turns a view of queries and keys by their positions.
	Rotate(l Layer, rope *Rope, x Value)
	// Attend takes queries, keys and values side by side, and returns every head's output.
	Attend(l Layer, a *Attention, qkv Value) Value
	// AttendSource is Attend over the encoder's tokens.
	AttendSource(l Layer, a *CrossAttention, queries Value) Value

	// Route returns each token's weights for the experts, which are 0 for all but the chosen.
	Route(logits Value, chosen int, normalize bool) Value
	// Dispatch pairs each row of x with the experts whose weight is not 0, of which there are at most capacity
	// in all. Only Linear may read the result. It, Gate, Activate and Hook then treat a pair as its expert's.
	Dispatch(x, weights Value, capacity int) Value
	// Combine adds up each token's pairs, times their weights.
	Combine(x, weights Value) Value

	// Hook takes x, and returns it as edited.
	Hook(entries hooks.Entries, x Value) Value

	// Enter says that the stream goes on to a layer, or after the last to the final norm.
	Enter(l Layer, stream Value)
	// Narrow says that in this layer no row of x will read another. In the last, rows that nothing reads may be dropped.
	Narrow(l Layer, x Value) Value
	// Release says that of all that was made since a Mark, only the stream is still needed.
	Mark() int
	Release(mark int, stream Value)
}

// A Layer is where in a pass a part is being recorded.
type Layer struct {
	Recorder
	*Stack
	Index int
}

// Entries returns the hooks at one of the layer's sites.
func (l Layer) Entries(site hooks.Site) hooks.Entries {
	b := l.Batch()
	all := b.Hooks.At(hooks.Point{Site: site, Layer: l.Index})
	if b.narrowed != nil {
		return b.hooksOn(b.narrowed, all)
	}
	return all
}

// Site offers x to the hooks at a site. It takes x.
func (l Layer) Site(site hooks.Site, x Value) Value { return l.Hook(l.Entries(site), x) }
