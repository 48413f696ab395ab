package ptx

import (
	"fmt"
	"maps"
	"slices"

	"lmx/kernels"
)

// PackSide is the side of the tile that a block of Pack copies.
const PackSide = 32

// Pack is pack.ptx.
type Pack struct {
	staticShared
	In, Out    kernels.DType // In may be MXFP4 if Transposed
	Transposed bool
	ByExpert   bool // only if Transposed
}

func (Pack) file() string        { return "pack.ptx" }
func (Pack) Threads() int        { return 256 }
func (k Pack) MXFP4() bool       { return k.In == kernels.MXFP4 }
func (Pack) Byte() kernels.DType { return kernels.I8 }
func (k Pack) Name() string {
	return fmt.Sprintf("pack_%v_%v%s%s", k.In, k.Out, map[bool]string{true: "_transposed"}[k.Transposed], map[bool]string{true: "_grouped"}[k.ByExpert])
}

// ManyWarps is the larger size of a SumRows or NormGradient block. The smaller is one warp.
const ManyWarps = 16

// SumRows is sum_rows.ptx.
type SumRows struct {
	staticShared
	Warps int
}

func (SumRows) file() string   { return "sum_rows.ptx" }
func (k SumRows) Name() string { return fmt.Sprintf("sum_rows_%d", k.Threads()) }
func (k SumRows) Threads() int { return 32 * k.Warps }

// NormGradient is norm_gradient.ptx.
type NormGradient struct {
	staticShared
	Warps int
}

func (NormGradient) file() string   { return "norm_gradient.ptx" }
func (k NormGradient) Name() string { return fmt.Sprintf("norm_gradient_%d", k.Threads()) }
func (k NormGradient) Threads() int { return 32 * k.Warps }

// Clear is clear.ptx.
type Clear struct {
	fourWarps
	Width int
}

func (Clear) file() string   { return "clear.ptx" }
func (k Clear) Name() string { return fmt.Sprintf("clear_x%d", k.Width) }

// Dropout is dropout.ptx.
type Dropout struct {
	fourWarps
	Width int
}

func (Dropout) file() string   { return "dropout.ptx" }
func (k Dropout) Name() string { return fmt.Sprintf("dropout_x%d", k.Width) }

// AdamW is adamw.ptx.
type AdamW struct {
	fourWarps
	Width int
}

func (AdamW) file() string   { return "adamw.ptx" }
func (k AdamW) Name() string { return fmt.Sprintf("adamw_x%d", k.Width) }

// ActivateGradient is activate_gradient.ptx.
type ActivateGradient struct {
	fourWarps
	Function kernels.Function
	Width    int
}

func (ActivateGradient) file() string { return "activate_gradient.ptx" }
func (k ActivateGradient) Name() string {
	return fmt.Sprintf("activate_gradient_%s_x%d", k.Formula(), k.Width)
}

// Formula names the function, and is empty if the kernel lacks it.
func (k ActivateGradient) Formula() string { return formulas[k.Function] }

// CrossEntropy is cross_entropy.ptx.
type CrossEntropy struct{ Vocabulary }

func (CrossEntropy) file() string   { return "cross_entropy.ptx" }
func (k CrossEntropy) Name() string { return fmt.Sprintf("cross_entropy_%d", k.Threads()) }

// SumSquares is sum_squares.ptx.
type SumSquares struct{ staticShared }

func (SumSquares) file() string { return "sum_squares.ptx" }
func (SumSquares) Name() string { return "sum_squares" }
func (SumSquares) Threads() int { return 32 }

// Teams says how the kernels of dense attention share a head among lanes.
type Teams struct {
	fourWarps
	Dim   int // the widest head
	Lanes int // in a team
}

// DenseTeams are the choices, narrowest first.
var DenseTeams = []Teams{{Dim: 16, Lanes: 4}, {Dim: 64, Lanes: 8}, {Dim: 128, Lanes: 8}, {Dim: kernels.MaxHeadDim, Lanes: 16}}

// Each is how many columns a lane holds.
func (t Teams) Each() int { return t.Dim / t.Lanes }

// Rows is how many a block owns.
func (t Teams) Rows() int { return t.Threads() / t.Lanes }

// DenseAttention is dense_attention.ptx.
type DenseAttention struct{ Teams }

func (DenseAttention) file() string   { return "dense_attention.ptx" }
func (k DenseAttention) Name() string { return fmt.Sprintf("dense_attention_%d", k.Dim) }

// DenseQueryGradient is dense_query_gradient.ptx.
type DenseQueryGradient struct{ Teams }

func (DenseQueryGradient) file() string   { return "dense_query_gradient.ptx" }
func (k DenseQueryGradient) Name() string { return fmt.Sprintf("dense_query_gradient_%d", k.Dim) }

// DenseKeyGradient is dense_key_gradient.ptx.
type DenseKeyGradient struct{ Teams }

func (DenseKeyGradient) file() string   { return "dense_key_gradient.ptx" }
func (k DenseKeyGradient) Name() string { return fmt.Sprintf("dense_key_gradient_%d", k.Dim) }

func trainingVariants(t kernels.DType) []Kernel {
	all := []Kernel{Map{}, SumSquares{}, AttentionSoftmaxGradient{}, CrossEntropy{}, CrossEntropy{Vocabulary{Large: true}}, Pack{In: kernels.F32, Out: t}}
	for _, in := range slices.Compact([]kernels.DType{kernels.F32, t}) {
		all = append(all, Pack{In: in, Out: t, Transposed: true})
	}
	for _, warps := range []int{1, ManyWarps} {
		all = append(all, SumRows{Warps: warps}, NormGradient{Warps: warps}, Reduce{Warps: warps}, Reduce{Warps: warps, Maximum: true})
	}
	for _, width := range []int{1, WideAccess} {
		all = append(all, Clear{Width: width}, Dropout{Width: width}, AdamW{Width: width})
		for _, function := range slices.Sorted(maps.Keys(formulas)) {
			all = append(all, ActivateGradient{Function: function, Width: width})
		}
	}
	for _, teams := range DenseTeams {
		all = append(all, DenseAttention{teams}, DenseQueryGradient{teams}, DenseKeyGradient{teams})
	}
	return all
}
