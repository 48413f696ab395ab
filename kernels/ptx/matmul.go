package ptx

import (
	"fmt"

	"lmx/kernels"
)

// A MatMul is a kernel for a matrix product. All take the same parameters.
type MatMul interface {
	Kernel
	// Outputs and Tokens are the sides of the tile that one block computes.
	Outputs() int
	Tokens() int
}

// MatMuls lists the matrix products for a compute type: those on tensor cores and then the others,
// each from the largest tile to the smallest. None needs more than the 99 KiB of shared memory
// that the smallest cards allow a block.
func MatMuls(t kernels.DType) []MatMul {
	scalar := []MatMul{
		MatMulFMA{T: t, Across: 16, Down: 16, Each: 4},
		MatMulFMA{T: t, Across: 32, Down: 4, Each: 1},
	}
	if t == kernels.F32 {
		return scalar
	}
	return append([]MatMul{
		MatMulMMA{T: t, OutputWarps: 2, TokenWarps: 2, WarpOutputs: 64, WarpTokens: 64, Depth: 64, Stages: 3},
		MatMulMMA{T: t, OutputWarps: 2, TokenWarps: 2, WarpOutputs: 32, WarpTokens: 32, Depth: 64, Stages: 4},
		// For decoding. A layer of 4096 outputs makes 128 or 256 blocks, with 32 or 24 KiB of weights in flight in each.
		MatMulMMA{T: t, OutputWarps: 2, TokenWarps: 2, WarpOutputs: 16, WarpTokens: 16, Depth: 128, Stages: 5},
		MatMulMMA{T: t, OutputWarps: 1, TokenWarps: 1, WarpOutputs: 16, WarpTokens: 8, Depth: 256, Stages: 4},
	}, scalar...)
}

// MatMulMMA is matmul_mma.ptx.
type MatMulMMA struct {
	fourWarps
	T                       kernels.DType
	OutputWarps, TokenWarps int // the warps that multiply, along each side of the tile
	WarpOutputs, WarpTokens int // one warp's share
	Depth, Stages           int // of a slab, and slabs in the ring
}

func (MatMulMMA) file() string { return "matmul_mma.ptx" }
func (k MatMulMMA) Name() string {
	return fmt.Sprintf("matmul_mma_%v_%dx%d", k.T, k.Outputs(), k.Tokens())
}
func (k MatMulMMA) Outputs() int     { return k.OutputWarps * k.WarpOutputs }
func (k MatMulMMA) Tokens() int      { return k.TokenWarps * k.WarpTokens }
func (k MatMulMMA) RowBytes() int    { return k.Depth * k.T.Size() }
func (k MatMulMMA) SlabBytes() int   { return (k.Outputs() + k.Tokens()) * k.RowBytes() }
func (k MatMulMMA) SharedBytes() int { return k.Stages * k.SlabBytes() }

// OutputOffsets lists a thread's outputs, counted from its first.
func (k MatMulMMA) OutputOffsets() []int { return multiples(8, k.WarpOutputs/8) }

// TokenOffsets lists a thread's tokens, counted from its first.
func (k MatMulMMA) TokenOffsets() (offsets []int) {
	for _, first := range multiples(8, k.WarpTokens/8) {
		offsets = append(offsets, first, first+1)
	}
	return offsets
}

// MatMulFMA is matmul_fma.ptx.
type MatMulFMA struct {
	staticShared
	T            kernels.DType
	Across, Down int // threads along the outputs and the tokens
	Each         int // a thread sums Each × Each results
}

func (MatMulFMA) file() string { return "matmul_fma.ptx" }
func (k MatMulFMA) Name() string {
	return fmt.Sprintf("matmul_fma_%v_%dx%d", k.T, k.Outputs(), k.Tokens())
}
func (k MatMulFMA) Threads() int         { return k.Across * k.Down }
func (k MatMulFMA) Outputs() int         { return k.Across * k.Each }
func (k MatMulFMA) Tokens() int          { return k.Down * k.Each }
func (k MatMulFMA) OutputOffsets() []int { return multiples(k.Across, k.Each) }
func (k MatMulFMA) TokenOffsets() []int  { return multiples(k.Down, k.Each) }

func multiples(step, count int) []int {
	values := make([]int, count)
	for i := range values {
		values[i] = i * step
	}
	return values
}
