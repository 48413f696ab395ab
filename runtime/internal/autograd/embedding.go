package autograd

import (
	"cmp"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
)

func (t *Tape) embedding(e *nn.Embedding, segments []nn.Segment) *value {
	tokens, types, positions := e.Lookups(segments)
	x := t.newValue(len(tokens), e.Tokens.Cols, false)
	t.lookUp(x, e.Tokens, tokens, e.Scale, t.Padding, false)
	if e.Types != nil {
		t.lookUp(x, *e.Types, types, 1, -1, true)
	}
	if padding := int32(-1); e.Positions != nil {
		if e.SkipPadding {
			padding = int32(e.FirstPosition - 1)
		}
		t.lookUp(x, *e.Positions, positions, 1, padding, true)
	}
	x = t.norm(e.Norm, x)
	t.dropout(x, t.rates().Embedding)
	return x
}

// lookUp sets x to rows of a table, or adds them. The row for padding gets no gradient.
func (t *Tape) lookUp(x *value, table kernels.Weight, rows []int32, scale float32, padding int32, accumulate bool) {
	m := matrixOf(table)
	if m.Parameter == nil {
		t.pass.Add(&kernels.Embed{Out: x.Tensor, Table: m.Frozen, IDs: t.pass.Ints(rows, 1), Scale: scale, Accumulate: accumulate})
		return
	}
	var groups []int32
	for _, i := range count(len(rows)) {
		groups = append(groups, i, i, 1)
	}
	t.pass.Add(&kernels.SumRows{
		Dst: x.Tensor, Src: m.Parameter.Value, Scale: scale, Accumulate: accumulate,
		Groups: t.pass.Ints(groups, kernels.GroupColumns), Members: t.pass.Ints(rows, 1),
	})
	x.tracked = t.Scale != 0
	t.onReturn(x, func(d kernels.Tensor) { t.scatter(t.zeroed(m.Parameter.sum()), d, rows, scale, padding) })
}

// scatter adds row i of d to row rows[i] of sum, unless that is skipped. Each row of sum has one writer.
func (t *Tape) scatter(sum, d kernels.Tensor, rows []int32, scale float32, skipped int32) {
	members := slices.DeleteFunc(count(len(rows)), func(i int32) bool { return rows[i] == skipped })
	slices.SortStableFunc(members, func(a, b int32) int { return cmp.Compare(rows[a], rows[b]) })
	var groups []int32
	for at, i := range members {
		if at == 0 || rows[i] != rows[members[at-1]] {
			groups = append(groups, rows[i], int32(at), 0)
		}
		groups[len(groups)-1]++
	}
	if len(groups) > 0 {
		t.pass.Add(&kernels.SumRows{
			Dst: sum, Src: d, Scale: scale, Accumulate: true,
			Groups: t.pass.Ints(groups, kernels.GroupColumns), Members: t.pass.Ints(members, 1),
		})
	}
}

func (t *Tape) gather(x *value, rows []int32) *value {
	y := t.newValue(len(rows), x.Cols, x.tracked)
	t.pass.Add(&kernels.Copy{Dst: y.Tensor, Src: x.Tensor, SrcRows: t.pass.Ints(rows, 1)})
	t.onReturn(y, func(d kernels.Tensor) { t.scatter(t.zeroed(t.sum(x)), d, rows, 1, -1) })
	return y
}
