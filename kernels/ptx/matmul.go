package ptx

import (
	"fmt"
	"slices"
	"strings"

	"lmx/kernels"
)

// A MatMul is a kernel for a matrix product.
type MatMul interface {
	Kernel
	// Outputs and Tokens are the sides of the tile that one block computes.
	Outputs() int
	Tokens() int
}

// A Gateable product has variants for a GatedMatMul, whose tiles hold half as many outputs.
type Gateable interface {
	MatMul
	Gated(f kernels.Function) MatMul
}

// Gates are the activations that a product can apply: those that published models gate with.
var Gates = []kernels.Function{kernels.SiLU, kernels.GELUTanh}

// gating is the activation of a gated variant, and otherwise 0.
type gating struct{ Gate kernels.Function }

func (g gating) Formula() string { return formulas[g.Gate] }

// Halves is how many rows of the weight make one output.
func (g gating) Halves() int { return 1 + int(min(g.Gate, 1)) }

func (g gating) suffix() string { return strings.TrimSuffix("_"+g.Formula(), "_") }

// MatMuls lists the matrix products for a compute type: those on tensor cores and then the others,
// each from the largest tile to the smallest. None for SM80 needs more than the 99 KiB of shared
// memory that the smallest cards allow a block.
func MatMuls(t kernels.DType, target Target) []MatMul {
	scalar := []MatMul{
		matMulFMA{T: t, Across: 16, Down: 16, Each: 4},
		matMulFMA{T: t, Across: 32, Down: 4, Each: 1},
	}
	if t == kernels.F32 {
		return scalar
	}
	var hopper []MatMul
	if target == SM90 {
		hopper = hopperMatMuls(t)
	}
	return slices.Concat(hopper, []MatMul{
		MatMulMMA{T: t, OutputWarps: 4, TokenWarps: 2, WarpOutputs: 32, WarpTokens: 64, Depth: 64, Stages: 3},
		MatMulMMA{T: t, OutputWarps: 2, TokenWarps: 2, WarpOutputs: 32, WarpTokens: 32, Depth: 64, Stages: 4},
		// For decoding. Each block has 24 to 40 KiB of weights in flight.
		MatMulMMA{T: t, OutputWarps: 2, TokenWarps: 2, WarpOutputs: 32, WarpTokens: 16, Depth: 64, Stages: 6},
		MatMulMMA{T: t, OutputWarps: 2, TokenWarps: 2, WarpOutputs: 16, WarpTokens: 16, Depth: 128, Stages: 5},
		MatMulMMA{T: t, OutputWarps: 1, TokenWarps: 1, WarpOutputs: 16, WarpTokens: 8, Depth: 256, Stages: 4},
	}, scalar)
}

func hopperMatMuls(t kernels.DType) []MatMul {
	return []MatMul{
		MatMulWGMMA{T: t, Warpgroups: 2, Width: 256, Stages: 4, Cluster: 2},
		MatMulWGMMA{T: t, Warpgroups: 2, Width: 256, Stages: 4, Cluster: 1},
		MatMulWGMMA{T: t, Warpgroups: 2, Width: 128, Stages: 6, Cluster: 1},
		MatMulWGMMA{T: t, Warpgroups: 2, Width: 64, Stages: 8, Cluster: 1},
		MatMulWGMMA{T: t, Warpgroups: 1, Width: 256, Stages: 5, Cluster: 1},
		MatMulWGMMA{T: t, Warpgroups: 1, Width: 96, Stages: 10, Cluster: 1},
		MatMulWGMMA{T: t, Warpgroups: 1, Width: 64, Stages: 12, Cluster: 1},
		MatMulWGMMA{T: t, Warpgroups: 1, Width: 32, Stages: 16, Cluster: 1},
	}
}

// MatMulWGMMA is matmul_wgmma.ptx.
type MatMulWGMMA struct {
	gating
	T          kernels.DType
	Warpgroups int // of 64 tokens each
	Width      int
	Stages     int
	Cluster    int // 1, or 2 blocks that share their weights
}

func (MatMulWGMMA) file() string { return "matmul_wgmma.ptx" }
func (k MatMulWGMMA) Name() string {
	return fmt.Sprintf("matmul_wgmma_%v_%dx%dx%d%s", k.T, k.Outputs(), k.Tokens(), k.Cluster, k.suffix())
}
func (k MatMulWGMMA) Threads() int     { return 128*k.Warpgroups + 32 }
func (k MatMulWGMMA) Outputs() int     { return k.Width }
func (k MatMulWGMMA) Tokens() int      { return 64 * k.Warpgroups }
func (k MatMulWGMMA) BoxOutputs() int  { return k.Width / 2 }
func (k MatMulWGMMA) SlabBytes() int   { return (k.Outputs() + k.Tokens()) * 128 }
func (k MatMulWGMMA) SharedBytes() int { return k.Stages * (k.SlabBytes() + 16) }

// Band is how many clusters' tiles of tokens pass over the weights together.
func (k MatMulWGMMA) Band() int { return 2048 / (k.Tokens() * k.Cluster) }

func (k MatMulWGMMA) Gated(f kernels.Function) MatMul {
	k.Gate = f
	return k
}

// MatMulMMA is matmul_mma.ptx.
type MatMulMMA struct {
	gating
	scaling
	grouping
	T                       kernels.DType
	OutputWarps, TokenWarps int // the warps that multiply, along each side of the tile
	WarpOutputs, WarpTokens int // one warp's share
	Depth, Stages           int // of a slab, and slabs in the ring
}

func (MatMulMMA) file() string { return "matmul_mma.ptx" }
func (k MatMulMMA) Name() string {
	return fmt.Sprintf("%s_mma_%s%v_%dx%d%s", k.family(), k.prefix(), k.T, k.Outputs(), k.Tokens(), k.suffix())
}
func (k MatMulMMA) Threads() int     { return 32 * max(4, k.OutputWarps*k.TokenWarps) }
func (k MatMulMMA) Outputs() int     { return k.OutputWarps * k.WarpOutputs }
func (k MatMulMMA) Tokens() int      { return k.TokenWarps * k.WarpTokens }
func (k MatMulMMA) SlabBytes() int   { return k.W().bytes() + k.X().bytes() + k.Exponents().bytes() }
func (k MatMulMMA) SharedBytes() int { return k.Stages * k.SlabBytes() }

// A Panel is one matrix's part of a slab.
type Panel struct {
	Name                   string
	Offset, Rows, RowBytes int
	threads                int
	Folded                 bool // lanes read chunks that are four apart, so the swizzle also moves those from the eighth on
}

func (k MatMulMMA) W() Panel {
	return Panel{"w", 0, k.Outputs(), k.Depth * k.Stored(k.T).Size() / k.PerByte(), k.Threads(), false}
}

func (k MatMulMMA) X() Panel {
	return Panel{"x", k.W().bytes(), k.Tokens(), k.Depth * k.T.Size(), k.Threads(), k.Coded()}
}

// Exponents has no rows unless the weights are Coded.
func (k MatMulMMA) Exponents() Panel {
	p := Panel{Offset: k.W().bytes() + k.X().bytes(), RowBytes: k.Depth / kernels.BlockSize}
	if k.Coded() {
		p.Rows = k.Outputs()
	}
	return p
}

func (p Panel) bytes() int { return p.Rows * p.RowBytes }

// Chunks is how many threads copy a row, 16 bytes each.
func (p Panel) Chunks() int      { return p.RowBytes / 16 }
func (p Panel) RowsPerPass() int { return p.threads / p.Chunks() }

func (k MatMulMMA) Gated(f kernels.Function) MatMul {
	k.Gate = f
	return k
}

// OutputOffsets lists a thread's outputs, counted from its first.
func (k MatMulMMA) OutputOffsets() []int { return k.outputOffsets(k.WarpOutputs) }

// outputOffsets are those of a lane whose warp takes so many rows of the weight. A gate and what it multiplies have the same.
func (g gating) outputOffsets(rows int) (offsets []int) {
	for i := range rows / 8 {
		offsets = append(offsets, i/g.Halves()*8)
	}
	return offsets
}

// TokenOffsets lists a thread's tokens, counted from its first.
func (k MatMulMMA) TokenOffsets() []int { return tokenPairs(k.WarpTokens) }

// tokenPairs are the two of every eight tokens whose sums mma gives a lane.
func tokenPairs(tokens int) (offsets []int) {
	for _, first := range multiples(8, tokens/8) {
		offsets = append(offsets, first, first+1)
	}
	return offsets
}

// MostSegments is how many segments a product's depth may have.
const MostSegments = 4

// MatMulMerge is matmul_merge.ptx.
type MatMulMerge struct {
	fourWarps
	gating // never gated
	T      kernels.DType
	Scaled bool
}

func (MatMulMerge) file() string { return "matmul_merge.ptx" }
func (k MatMulMerge) Name() string {
	return fmt.Sprintf("matmul_merge_%s%v", scaling{Int8: k.Scaled}.prefix(), k.T)
}
func (k MatMulMerge) Outputs() int         { return 4 * k.Threads() }
func (k MatMulMerge) OutputOffsets() []int { return multiples(k.Threads(), 4) }
func (MatMulMerge) TokenOffsets() []int    { return []int{0} }
func (MatMulMerge) MostSegments() int      { return MostSegments }

// matMulFMA is matmul_fma.ptx.
type matMulFMA struct {
	staticShared
	scaling
	grouping
	gating       // never gated
	T            kernels.DType
	Across, Down int // threads along the outputs and the tokens
	Each         int // a thread sums Each × Each results
}

func (matMulFMA) file() string { return "matmul_fma.ptx" }
func (k matMulFMA) Name() string {
	return fmt.Sprintf("%s_fma_%s%v_%dx%d", k.family(), k.prefix(), k.T, k.Outputs(), k.Tokens())
}
func (k matMulFMA) Threads() int         { return k.Across * k.Down }
func (k matMulFMA) Outputs() int         { return k.Across * k.Each }
func (k matMulFMA) Tokens() int          { return k.Down * k.Each }
func (k matMulFMA) OutputOffsets() []int { return multiples(k.Across, k.Each) }
func (k matMulFMA) TokenOffsets() []int  { return multiples(k.Down, k.Each) }

func multiples(step, count int) []int {
	values := make([]int, count)
	for i := range values {
		values[i] = i * step
	}
	return values
}
