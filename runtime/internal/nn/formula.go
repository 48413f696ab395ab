package nn

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/tensor"
)

// A Stage is edits of one site that run together: plain ones, or else the calls of one program.
// Those gather their columns, compute, and scatter the result, so they work wherever a plain edit does.
type Stage struct {
	Entries []hooks.Entry
	Calls   []*hooks.Call
	pass    *Pass
}

// Stages divides a site's edits, so that those of each row keep their order.
func (b *Batch) Stages(edits []hooks.Entry) (stages []Stage) {
	byStage := func(a, b hooks.Entry) int { return cmp.Compare(a.Stage, b.Stage) }
	if !slices.IsSortedFunc(edits, byStage) {
		edits = slices.SortedStableFunc(slices.Values(edits), byStage)
	}
	for len(edits) > 0 {
		count := sort.Search(len(edits), func(i int) bool { return edits[i].Stage > edits[0].Stage })
		if edits[0].Stage%2 == 0 {
			stages = append(stages, Stage{Entries: edits[:count]})
		} else {
			stages = append(stages, b.setStages(edits[:count])...)
		}
		edits = edits[count:]
	}
	return stages
}

// setStages batches the calls that some entries belong to. The entries of one call stand together.
func (b *Batch) setStages(entries []hooks.Entry) (stages []Stage) {
	byCall := make([][]hooks.Entry, 0, len(entries))
	for first, i := 0, 1; i <= len(entries); i++ {
		if i == len(entries) || entries[i].Call != entries[first].Call {
			byCall, first = append(byCall, entries[first:i]), i
		}
	}
	formulaOf := func(own []hooks.Entry) *tensor.Formula { return b.Hooks.Set(own[0]).Formula.Formula }
	for _, batch := range tensor.Batches(byCall, formulaOf, hooks.ChunkBytes) {
		stage := Stage{Entries: make([]hooks.Entry, 0, len(batch)), Calls: make([]*hooks.Call, len(batch)), pass: b.Pass}
		size := formulaOf(batch[0]).Shape.Elements()
		for i, own := range batch {
			stage.Calls[i] = b.Hooks.Set(own[0])
			for _, e := range own {
				e.Vector += i * size
				stage.Entries = append(stage.Entries, e)
			}
		}
		stages = append(stages, stage)
	}
	return stages
}

func chunks(calls []*hooks.Call) [][]*hooks.Call {
	return tensor.Batches(calls, func(c *hooks.Call) *tensor.Formula { return c.Formula.Formula }, hooks.ChunkBytes)
}

// Acting returns entries that do something else to the same columns, at the scale 1.
func Acting(entries []hooks.Entry, action int32) []hooks.Entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Action, entries[i].Scale = action, 1
	}
	return entries
}

// ReadsOwn reports whether the stage's formulas read what they replace.
func (s Stage) ReadsOwn() bool {
	_, reads := s.Calls[0].Formula.Inputs[hooks.Own]
	return reads
}

// Unseen is what the formulas read for a key that their token does not see.
func (s Stage) Unseen() float32 { return s.Calls[0].Formula.Unseen }

// Alloc returns a tensor with a row for each call's columns.
func (s Stage) Alloc(take func(dtype kernels.DType, rows, cols int) kernels.Tensor) kernels.Tensor {
	return take(kernels.F32, len(s.Calls), s.Calls[0].Formula.Shape.Elements())
}

// Gather copies the calls' columns of x to dst, and returns that.
func (s Stage) Gather(x Value, dst kernels.Tensor, unseen float32) kernels.Tensor {
	if s.Calls[0].Formula.Shape.Has(tensor.Key) {
		s.pass.fill(dst, unseen)
	}
	s.pass.HookRouted(Acting(s.Entries, kernels.HookCapture), x.Tensor, asRow(dst), x.Routing)
	return dst
}

// Scatter is the reverse of Gather.
func (s Stage) Scatter(x Value, values kernels.Tensor) {
	s.pass.HookRouted(Acting(s.Entries, kernels.HookReplace), x.Tensor, asRow(values), x.Routing)
}

func asRow(t kernels.Tensor) kernels.Tensor {
	t.Rows, t.Cols, t.Stride = 1, t.Rows*t.Cols, t.Rows*t.Cols
	return t
}

func (p *Pass) fill(t kernels.Tensor, value float32) {
	Record(p, kernels.Map{
		Sizes: [kernels.MapAxes]int{1, 1, 1, t.Rows * t.Cols},
		Out:   kernels.View{Tensor: asRow(t), Steps: [kernels.MapAxes]int{3: 1}}, In: [3]kernels.View{{Tensor: p.Floats([]float32{value}, 1)}},
	})
}

// Inputs returns what some calls of one program read, other than what an edit replaces.
func (b *Batch) Inputs(calls []*hooks.Call, captured kernels.Tensor) map[string]kernels.Tensor {
	f, inputs := calls[0].Formula, map[string]kernels.Tensor{}
	for i, read := range f.Reads {
		inputs[read.Name] = b.read(calls, i, captured)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Inputs)) {
		switch size := f.Inputs[name].Elements(); {
		case name == hooks.Position || name == hooks.ID || name == hooks.Counts:
			inputs[name] = b.Pass.Floats(b.tokenFacts(calls, name, size), size)
		case strings.HasPrefix(name, hooks.Companions):
			rows := HostSlice[int32](b.Pass, len(calls))
			for i, call := range calls {
				rows[i] = b.CompanionRows[call.Row]
			}
			inputs[name] = b.Pass.Temp(kernels.F32, len(calls), size)
			Record(b.Pass, kernels.Copy{Dst: inputs[name], Src: b.Companions[name], SrcRows: b.Pass.Ints(rows, 1)})
		}
	}
	return inputs
}

// read gathers the calls' ith read. Over keys, each head's run is as long as its token sees, and is padded.
func (b *Batch) read(calls []*hooks.Call, i int, captured kernels.Tensor) kernels.Tensor {
	f := calls[0].Formula
	size := f.Inputs[f.Reads[i].Name].Elements()
	values := b.Pass.Temp(kernels.F32, len(calls), size)
	if f.Reads[i].Site.OverKeys() {
		b.Pass.fill(values, 0)
		unseen := make([]hooks.Entry, len(calls))
		for row, call := range calls {
			unseen[row] = hooks.Entry{Action: kernels.HookFill, Row: row, Width: size, Scale: call.Formula.Reads[i].Unseen}
		}
		b.Pass.Hook(unseen, values, captured)
		b.Pass.Hook(readEntries(calls, i, kernels.HookReplace), values, captured)
		return values
	}
	starts := HostSlice[int32](b.Pass, len(calls))
	for row, call := range calls {
		starts[row] = int32(call.Reads[i].Start)
	}
	captured.Rows, captured.Cols, captured.Stride = captured.Cols-size+1, size, 1 // a row begins at every value
	Record(b.Pass, kernels.Copy{Dst: values, Src: captured, SrcRows: b.Pass.Ints(starts, 1)})
	return values
}

func readEntries(calls []*hooks.Call, i int, action int32) (entries []hooks.Entry) {
	for row, call := range calls {
		read, span, runs := &call.Formula.Reads[i], call.Reads[i], 1
		if read.Site.OverKeys() {
			runs = len(read.Layers) * len(read.Parts)
		}
		seen, width := (span.End-span.Start)/runs, call.Formula.Inputs[read.Name].Elements()/runs
		for run := 0; run < runs && seen > 0; run++ {
			entries = append(entries, hooks.Entry{Action: action, Row: row, Column: run * width, Width: seen, Vector: span.Start + run*seen, Scale: 1})
		}
	}
	return entries
}

func (b *Batch) tokenFacts(calls []*hooks.Call, name string, size int) []float32 {
	ends, rows := make([]int, len(b.Segments)), 0
	for i := range b.Segments {
		rows += len(b.Segments[i].IDs)
		ends[i] = rows
	}
	facts := make([]float32, len(calls)*size)
	for i, call := range calls {
		s := &b.Segments[sort.SearchInts(ends, call.Row+1)]
		switch own := call.Position - s.Start; name {
		case hooks.Position:
			facts[i] = float32(call.Position)
		case hooks.ID:
			facts[i] = float32(s.IDs[own])
		default:
			for _, id := range slices.Concat(s.Before, s.IDs[:own+1]) {
				facts[i*size+int(id)]++
			}
		}
	}
	return facts
}

func tensorCalls(calls []*hooks.Call) []tensor.Call {
	converted := make([]tensor.Call, len(calls))
	for i, call := range calls {
		converted[i] = tensor.Call{Formula: call.Formula.Formula, Token: call.Token()}
	}
	return converted
}

// Compute records some calls of one program, and returns a row for each.
func (b *Batch) Compute(calls []*hooks.Call, inputs map[string]kernels.Tensor) kernels.Tensor {
	return b.Pass.Machine.Forward(b.Pass, tensorCalls(calls), inputs)
}

// Differentiate is Compute, and then takes the results' gradient d back. Those of the reads go where the reads lie, but in readGradients.
func (b *Batch) Differentiate(calls []*hooks.Call, inputs map[string]kernels.Tensor, d, readGradients kernels.Tensor) (kernels.Tensor, map[string]kernels.Tensor) {
	results, gradients := b.Pass.Machine.Backward(b.Pass, tensorCalls(calls), inputs, d)
	for i, read := range calls[0].Formula.Reads {
		if gradient := gradients[read.Name]; gradient.Present() {
			b.Pass.Hook(readEntries(calls, i, kernels.HookCapture), gradient, readGradients)
		}
	}
	return results, gradients
}

// CaptureValues computes the captures that have a formula, once all that they read is in captured.
func (b *Batch) CaptureValues(captured kernels.Tensor) {
	if len(b.Hooks.Values()) > 0 {
		b.EachValues(captured, b.Compute)
	}
}

// EachValues is CaptureValues with the caller's way to compute them.
func (b *Batch) EachValues(captured kernels.Tensor, compute func([]*hooks.Call, map[string]kernels.Tensor) kernels.Tensor) {
	var all []*hooks.Call
	for i := range b.Hooks.Values() {
		all = append(all, &b.Hooks.Values()[i])
	}
	for _, calls := range chunks(all) {
		mark := b.Pass.Mark()
		values, entries := compute(calls, b.Inputs(calls, captured)), make([]hooks.Entry, len(calls))
		for row, call := range calls {
			entries[row] = hooks.Entry{Action: kernels.HookCapture, Row: row, Width: values.Cols, Vector: call.Result}
		}
		b.Pass.Hook(entries, values, captured)
		b.Pass.Release(mark)
	}
}
