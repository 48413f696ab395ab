package ptx

import (
	"maps"
	"slices"

	"lmx/kernels"
)

// Variants lists every kernel that a device of the given compute type can launch.
func Variants(t kernels.DType) []Kernel {
	all := []Kernel{AttentionWeights{T: t}, AttentionMix{T: t}}
	for _, k := range MatMuls(t) {
		all = append(all, k)
	}
	for _, k := range Attentions(t) {
		all = append(all, k)
	}
	for _, v := range []Vocabulary{{}, {Large: true}} {
		all = append(all, LogSoftmax{v}, Entropy{v}, TopK{v}, Draw{v})
	}
	floats := slices.Compact([]kernels.DType{kernels.F32, t})
	for _, in := range floats {
		all = append(all, Hook{T: in})
	}
	for _, width := range []int{1, WideAccess} {
		all = append(all, Embed{T: t, Width: width}, Add{Width: width}, StoreKV{T: t, Width: width})
		for _, in := range floats {
			all = append(all, Rope{T: in, Width: width})
			for _, function := range slices.Sorted(maps.Keys(formulas)) {
				all = append(all, Activate{T: in, Function: function, Width: width})
			}
			for _, out := range floats {
				all = append(all, Copy{In: in, Out: out, Width: width},
					Norm{In: in, Out: out, Width: width}, Norm{In: in, Out: out, Width: width, Long: true})
			}
		}
	}
	return all
}
