package ptx

import (
	"maps"
	"slices"

	"lmx/kernels"
)

// Variants lists every kernel that a device of the given compute type and target can launch.
func Variants(t kernels.DType, target Target) []Kernel {
	all := []Kernel{AttentionScores{T: t}, AttentionSoftmax{}, AttentionMix{T: t}, Int8Embed(t)}
	for _, k := range slices.Concat(Int8MatMuls(t), Int4MatMuls(t)) {
		all = append(all, k)
	}
	if t != kernels.F32 {
		all = append(all, AttentionMerge{T: t}, RopeStore{T: t}, MatMulMerge{T: t}, MatMulMerge{T: t, Scaled: true})
	}
	for _, k := range MatMuls(t, target) {
		all = append(all, k)
		if plain, ok := k.(Gateable); ok {
			for _, f := range Gates {
				all = append(all, plain.Gated(f))
			}
		}
	}
	for _, k := range Attentions(t) {
		all = append(all, k)
	}
	for _, v := range []Vocabulary{{}, {Large: true}} {
		all = append(all, LogSoftmax{v}, Entropy{v}, TopK{v}, Draw{v}, DrawTruncated{v})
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
				all = append(all, Copy{In: in, Out: out, Width: width})
				for _, warps := range NormWarps {
					all = append(all, Norm{In: in, Out: out, Width: width, Warps: warps})
				}
			}
		}
	}
	return slices.Concat(all, expertVariants(t), trainingVariants(t))
}
