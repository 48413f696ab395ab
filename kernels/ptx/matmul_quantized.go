package ptx

import (
	"fmt"

	"lmx/kernels"
)

// scaling says whether a kernel's weights are int8, with a scale for each row, MXFP4, with an exponent for each block, or int4, with both.
type scaling struct{ Int8, MXFP4, Int4 bool }

func (s scaling) Quantized() bool { return s.Scaled() || s.Coded() }

// Scaled weights have a scale for each row.
func (s scaling) Scaled() bool { return s.Int8 || s.Int4 }

// Coded weights are codes of four bits, with a byte for each block that scales them.
func (s scaling) Coded() bool { return s.MXFP4 || s.Int4 }

// Magnitude is what a code stands for, as a literal.
func (s scaling) Magnitude(code int) string {
	if s.Int4 {
		return fmt.Sprintf("%.1f", kernels.I4Values[code])
	}
	return fmt.Sprintf("%.1f", kernels.MXFP4Values[code])
}

// PerByte is how many weights an element of the Stored type holds.
func (s scaling) PerByte() int {
	if s.Coded() {
		return 2
	}
	return 1
}

// Run is how many quantized weights a lane loads at once.
func (s scaling) Run() int { return 16 * s.PerByte() }

// Stored is the type in which the weights are addressed, given the compute type.
func (s scaling) Stored(t kernels.DType) kernels.DType {
	if s.Quantized() {
		return kernels.I8
	}
	return t
}

func (s scaling) prefix() string {
	switch {
	case s.Int8:
		return "int8_"
	case s.MXFP4:
		return "mxfp4_"
	case s.Int4:
		return "int4_"
	}
	return ""
}

// Int8MatMuls lists the products of int8 weights, in the order of MatMuls. The last takes any operands.
func Int8MatMuls(t kernels.DType) []MatMul {
	scaled := scaling{Int8: true}
	scalar := matMulFMA{T: t, scaling: scaled, Across: 16, Down: 16, Each: 4}
	if t == kernels.F32 {
		return []MatMul{scalar}
	}
	// Each warp widens its own weights, so few warps share any.
	return []MatMul{
		MatMulMMA{T: t, scaling: scaled, OutputWarps: 4, TokenWarps: 2, WarpOutputs: 32, WarpTokens: 64, Depth: 64, Stages: 4},
		MatMulMMA{T: t, scaling: scaled, OutputWarps: 2, TokenWarps: 2, WarpOutputs: 32, WarpTokens: 32, Depth: 64, Stages: 6},
		MatMulMMA{T: t, scaling: scaled, OutputWarps: 4, TokenWarps: 1, WarpOutputs: 16, WarpTokens: 32, Depth: 64, Stages: 6},
		MatMulDirect{T: t, scaling: scaled, Width: 16, Height: 8, Unroll: 4},
		scalar,
	}
}

// MXFP4MatMuls is Int8MatMuls for MXFP4. Only experts have such weights, so only the grouped variants are launched.
func MXFP4MatMuls(t kernels.DType) []MatMul { return codedMatMuls(t, scaling{MXFP4: true}) }

// Int4MatMuls is Int8MatMuls for int4.
func Int4MatMuls(t kernels.DType) []MatMul { return codedMatMuls(t, scaling{Int4: true}) }

func codedMatMuls(t kernels.DType, coded scaling) []MatMul {
	scalar := matMulFMA{T: t, scaling: coded, Across: 16, Down: 16, Each: 4}
	if t == kernels.F32 {
		return []MatMul{scalar}
	}
	return []MatMul{
		MatMulMMA{T: t, scaling: coded, OutputWarps: 4, TokenWarps: 1, WarpOutputs: 32, WarpTokens: 64, Depth: 128, Stages: 3},
		MatMulMMA{T: t, scaling: coded, OutputWarps: 4, TokenWarps: 1, WarpOutputs: 16, WarpTokens: 32, Depth: 128, Stages: 4},
		MatMulDirect{T: t, scaling: coded, Width: 16, Height: 8, Unroll: 3},
		scalar,
	}
}

// MatMulDirect is matmul_direct.ptx.
type MatMulDirect struct {
	staticShared
	grouping
	gating
	scaling
	T             kernels.DType
	Width, Height int
	Unroll        int
}

func (MatMulDirect) file() string { return "matmul_direct.ptx" }
func (k MatMulDirect) Name() string {
	return fmt.Sprintf("%s_%s%v_%dx%d%s", k.family(), k.prefix(), k.T, k.Outputs(), k.Tokens(), k.suffix())
}
func (MatMulDirect) Threads() int           { return 128 }
func (k MatMulDirect) Outputs() int         { return k.Width }
func (k MatMulDirect) Tokens() int          { return k.Height }
func (k MatMulDirect) OutputOffsets() []int { return k.outputOffsets(k.Width) }
func (k MatMulDirect) TokenOffsets() []int  { return tokenPairs(k.Height) }

func (k MatMulDirect) Gated(f kernels.Function) MatMul {
	k.Gate = f
	return k
}

// int4Bytes has four of int4's magnitudes in a word.
func int4Bytes(first int) string {
	v := kernels.I4Values[first:]
	return fmt.Sprintf("0x%02X%02X%02X%02X", int(v[3]), int(v[2]), int(v[1]), int(v[0]))
}
