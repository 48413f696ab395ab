package nn

import (
	"slices"

	"lmx/kernels"
)

// keep chooses the rows that the last layer keeps after its attention: those that are read or captured, if they are few enough to gain by.
func (r *Inference) keep(s *Stack, read []int32) {
	last, most := len(s.Blocks)-1, r.batch.Rows()/2
	if len(read) == 0 || len(read) > most || s.Averaged || last == 0 && s.Convolution != nil {
		return
	}
	rows := r.batch.Hooks.AppendTopRows(append(HostSlice[int32](r.pass, 2*most)[:0], read...), last)
	slices.Sort(rows)
	if rows = slices.Compact(rows); len(rows) <= most {
		r.kept, r.keptRows = rows, r.pass.Ints(rows, 1)
	}
}

// Narrow moves the kept rows to the front, since the stream must stay in its own memory.
func (r *Inference) Narrow(l Layer, x Value) Value {
	if r.kept == nil || l.Index < len(l.Blocks)-1 {
		return x
	}
	front := x.SliceRows(0, len(r.kept))
	r.move(kernels.Copy{Dst: front, Src: x.Tensor, SrcRows: r.keptRows})
	r.batch.narrowed = r.kept
	return Value{Tensor: front}
}

// move is a copy of the kept rows, whose two sides may overlap.
func (r *Inference) move(c kernels.Copy) {
	defer r.pass.Release(r.Mark())
	between := r.pass.Temp(c.Src.DType, len(r.kept), c.Src.Cols)
	Record(r.pass, kernels.Copy{Dst: between, Src: c.Src, SrcRows: c.SrcRows})
	Record(r.pass, kernels.Copy{Dst: c.Dst, Src: between, DstRows: c.DstRows})
}
