package nn

import (
	"lmx/kernels"
	"lmx/runtime/internal/hooks"
)

// Inference is the Recorder of passes that need no gradient. It works in place, fuses neighbouring ops
// wherever no hook comes between them, and allocates nothing. Fusing changes no bits.
type Inference struct {
	Captured kernels.Tensor // what the hooks captured, once the pass has run

	pass    *Pass
	batch   Batch
	vectors kernels.Tensor
	paging
	firstLayer int
	// The rows that the last layer keeps, unless that is all.
	kept     []int32
	keptRows kernels.Tensor
}

// Record returns a recorder that adds to the pass, for rows that belong to no sequence. The table may be nil.
func (p *Pass) Record(table *hooks.Table) *Inference {
	r := &HostSlice[Inference](p, 1)[0]
	r.pass, r.batch = p, Batch{Pass: p, Hooks: table}
	if table != nil {
		r.Captured, r.vectors = p.Temp(kernels.F32, 1, table.Captured()), p.Vectors(table)
	}
	return r
}

// NewInference begins a pass over segments, whose keys and values go to a cache.
func NewInference(p *Pass, segments []Segment, table *hooks.Table, cache []KV) *Inference {
	p.Begin()
	r := p.Record(table)
	r.batch.Segments = segments
	r.page(cache)
	return r
}

// Batch returns the pass's tokens.
func (r *Inference) Batch() *Batch { return &r.batch }

func (r *Inference) newValue(precision Precision, rows, cols int) Value {
	if precision == Exact {
		return Value{Tensor: r.pass.Temp(kernels.F32, rows, cols)}
	}
	return Value{Tensor: r.pass.Temp(r.pass.compute, rows, cols)}
}

// operand returns x in the type that matrix products read.
func (r *Inference) operand(x Value) Value {
	if x.DType == r.pass.compute {
		return x
	}
	rounded := r.newValue(Operand, x.Rows, x.Cols)
	Record(r.pass, kernels.Copy{Dst: rounded.Tensor, Src: x.Tensor})
	return rounded
}

// productOf returns the last op if it is the product that made x, and otherwise nil.
func (r *Inference) productOf(x Value) *kernels.MatMul {
	if product, ok := r.pass.last().(*kernels.MatMul); ok && product.Out == x.Tensor && !product.Accumulate {
		return product
	}
	return nil
}

// Lookup implements Recorder.
func (r *Inference) Lookup(sum Value, table kernels.Weight, rows []int32, scale float32, _ int32) Value {
	accumulate := sum.Present()
	if !accumulate {
		sum = r.newValue(Exact, len(rows), table.Cols)
	}
	Record(r.pass, kernels.Embed{Out: sum.Tensor, Table: table, IDs: r.pass.Ints(rows, 1), Scale: scale, Accumulate: accumulate})
	return sum
}

// Gather implements Recorder.
func (r *Inference) Gather(x Value, rows []int32, precision Precision) Value {
	out := r.newValue(precision, len(rows), x.Cols)
	Record(r.pass, kernels.Copy{Dst: out.Tensor, Src: x.Tensor, SrcRows: r.pass.Ints(rows, 1)})
	return out
}

// Linear implements Recorder.
func (r *Inference) Linear(l *Linear, x Value, precision Precision) Value {
	if x.Routing != nil {
		return r.linearByExpert(l, x, precision)
	}
	x = r.operand(x)
	out := r.newValue(precision, x.Rows, l.Weight.Rows)
	Record(r.pass, kernels.MatMul{Out: out.Tensor, X: x.Tensor, W: l.Weight, Bias: l.Bias})
	return out
}

// Norm implements Recorder.
func (r *Inference) Norm(n *Norm, x Value, precision Precision) Value {
	if n == nil {
		return x
	}
	out := r.newValue(precision, x.Rows, x.Cols)
	Record(r.pass, n.Op(out.Tensor, x.Tensor))
	return out
}

// Normalize implements Recorder.
func (r *Inference) Normalize(n *Norm, x Value) Value {
	if n != nil {
		Record(r.pass, n.Op(x.Tensor, x.Tensor))
	}
	return x
}

// Activate implements Recorder.
func (r *Inference) Activate(x Value, f kernels.Function, limit float32) Value {
	Record(r.pass, kernels.Activate{Out: x.Tensor, X: x.Tensor, Function: f, Limit: limit})
	return x
}

// Gate implements Recorder.
func (r *Inference) Gate(x Value, f kernels.Function, limit float32) Value {
	gate, up := x.SliceCols(0, x.Cols/2), x.SliceCols(x.Cols/2, x.Cols/2)
	if product := r.productOf(x); product != nil && limit == 1 { // a GatedMatMul has no other
		r.pass.dropLast()
		Record(r.pass, kernels.GatedMatMul{MatMul: *product, Function: f})
	} else if product, ok := r.pass.last().(*kernels.ExpertMatMul); ok && product.Out == x.Tensor {
		r.pass.dropLast()
		Record(r.pass, kernels.GatedExpertMatMul{MatMul: *product, Function: f, Limit: limit})
	} else {
		Record(r.pass, kernels.Activate{Out: gate, X: gate, Up: up, Function: f, Limit: limit})
	}
	return x.Columns(0, gate.Cols)
}

// Scale implements Recorder.
func (r *Inference) Scale(x Value, factor float32) {
	entries := HostSlice[hooks.Entry](r.pass, x.Rows)
	for row := range entries {
		entries[row] = hooks.Entry{Action: kernels.HookScale, Row: row, Width: x.Cols, Scale: factor}
	}
	r.pass.Hook(entries, x.Tensor, r.pass.Temp(kernels.F32, 1, 1))
}

// Dropout does nothing.
func (*Inference) Dropout(Value, float32) {}

// Average implements Recorder.
func (r *Inference) Average(x Value) {
	r.batch.Average(x.Tensor, r.pass.Temp(kernels.F32, len(r.batch.Segments), x.Cols))
}

// Add implements Recorder.
func (r *Inference) Add(sum, x Value) Value {
	if product := r.productOf(x); product != nil {
		product.Out, product.Accumulate = sum.Tensor, true
	} else if combine, ok := r.pass.last().(*kernels.Combine); ok && combine.Out == x.Tensor && !combine.Accumulate {
		combine.Out, combine.Accumulate = sum.Tensor, true
	} else {
		Record(r.pass, kernels.Add{Dst: sum.Tensor, Src: x.Tensor})
	}
	return sum
}

// AddRows implements Recorder.
func (r *Inference) AddRows(sum, x Value, rows []int32) Value {
	r.pass.Scatter(sum.Tensor, x.Tensor, rows, 1, -1)
	return sum
}

// Hook implements Recorder.
func (r *Inference) Hook(entries hooks.Entries, x Value) Value {
	if !r.batch.Hooks.HasSets() {
		r.pass.HookRouted(entries.Edits, x.Tensor, r.vectors, x.Routing)
	} else {
		r.edit(entries.Edits, x)
	}
	r.pass.HookRouted(entries.Captures, x.Tensor, r.Captured, x.Routing)
	return x
}

func (r *Inference) edit(edits []hooks.Entry, x Value) {
	for _, stage := range r.batch.Stages(edits) {
		if stage.Calls == nil {
			r.pass.HookRouted(stage.Entries, x.Tensor, r.vectors, x.Routing)
			continue
		}
		mark := r.Mark()
		inputs := r.batch.Inputs(stage.Calls, r.Captured)
		if stage.ReadsOwn() {
			inputs[hooks.Own] = stage.Gather(x, stage.Alloc(r.pass.Temp), stage.Unseen())
		}
		stage.Scatter(x, r.batch.Compute(stage.Calls, inputs))
		r.pass.Release(mark)
	}
}

// One in every headStart layers is sent ahead, so that a GPU works while the host records the rest.
const headStart = 8

// Enter hands the stream to the layer's card.
func (r *Inference) Enter(l Layer, stream Value) {
	if l.Index == len(l.Blocks) {
		r.pass.Leave(stream.Tensor, r.Captured)
		return
	}
	if l.Index > r.firstLayer && l.Index == r.firstLayer+len(l.Blocks)/headStart {
		_ = r.pass.Run() // the pass keeps a failure for its next Run
	}
	l.MoveTo(r.pass, l.Index, stream.Tensor, r.Captured)
}

// Mark implements Recorder.
func (r *Inference) Mark() int { return r.pass.Mark() }

// Release need not spare the stream, which is updated in place.
func (r *Inference) Release(mark int, _ Value) { r.pass.Release(mark) }

// An Entry lets a batch skip the layers below Layer. Its States are that layer's input, row by row.
// The zero Entry starts from the tokens. If Exit is not 0, the batch stops before that layer, and has no final states.
type Entry struct {
	Layer, Exit int
	States      []float32
	// Read, if not empty, lists the only rows whose final states are needed.
	Read []int32
}

// Forward records a stack and returns its final states, F32 [rows, Width].
func (r *Inference) Forward(s *Stack, entry Entry) kernels.Tensor {
	var x Value
	if r.firstLayer = entry.Layer; entry.Layer == 0 {
		x = s.Embedding.forward(Layer{r, s, 0})
	} else {
		x.Tensor = r.pass.Floats(entry.States, s.Width())
	}
	if entry.Exit != 0 {
		s.layers(r, entry.Layer, entry.Exit, x)
		return kernels.Tensor{}
	}
	r.keep(s, entry.Read)
	if r.kept == nil {
		return s.from(r, entry.Layer, x).Tensor
	}
	r.move(kernels.Copy{Dst: x.Tensor, Src: s.from(r, entry.Layer, x).Tensor, DstRows: r.keptRows})
	r.batch.narrowed = nil
	return x.Tensor
}
