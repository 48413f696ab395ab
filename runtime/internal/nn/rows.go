package nn

import (
	"cmp"
	"slices"

	"lmx/kernels"
)

// count lists 0, 1, 2…
func (p *Pass) count(n int) []int32 {
	list := HostSlice[int32](p, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}

// Scatter adds scale × row i of x to row rows[i] of sum, unless that is skipped. Each row of sum has one writer.
func (p *Pass) Scatter(sum, x kernels.Tensor, rows []int32, scale float32, skipped int32) {
	members := slices.DeleteFunc(p.count(len(rows)), func(i int32) bool { return rows[i] == skipped })
	slices.SortStableFunc(members, func(a, b int32) int { return cmp.Compare(rows[a], rows[b]) })
	groups := HostSlice[int32](p, kernels.GroupColumns*len(members))[:0]
	for at, i := range members {
		if at == 0 || rows[i] != rows[members[at-1]] {
			groups = append(groups, rows[i], int32(at), 0)
		}
		groups[len(groups)-1]++
	}
	if len(groups) > 0 {
		Record(p, kernels.SumRows{
			Dst: sum, Src: x, Scale: scale, Accumulate: true, Groups: p.Ints(groups, kernels.GroupColumns), Members: p.Ints(members, 1),
		})
	}
}
