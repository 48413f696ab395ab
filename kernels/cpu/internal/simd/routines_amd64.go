package simd

import (
	processor "golang.org/x/sys/cpu"

	"lmx/kernels"
)

// SupportedLevels lists the levels that this processor runs, fastest first.
func SupportedLevels() []*Level {
	var levels []*Level
	if processor.X86.HasAVX512F && processor.X86.HasAVX512DQ && processor.X86.HasAVX512VL {
		levels = append(levels, &avx512Level)
	}
	if processor.X86.HasAVX2 && processor.X86.HasFMA { // every such processor has F16C too
		levels = append(levels, &avx2Level)
	}
	return append(levels, &GoLevel)
}

// Relax tells the processor that this thread is waiting in a loop.
func Relax()

var avx512Level = Level{
	Name: "avx512", Title: "AVX-512", Lanes: 16, TileRows: 12,
	PanelProduct: [...]func(*Tile){
		kernels.F32: productF32AVX512, kernels.BF16: productBF16AVX512, kernels.F16: productF16AVX512, kernels.I8: productI8AVX512,
		kernels.MXFP4: productMXFP4AVX512, kernels.I4: productI4AVX512,
	},
	ScatteredProduct: scatteredProductAVX512,
	LaneProducts:     laneProductsAVX512,
	Activate: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluAVX512, kernels.GELU: geluAVX512, kernels.GELUTanh: geluTanhAVX512,
		kernels.ReLU: reluAVX512, kernels.Tanh: tanhAVX512, kernels.Clamp: clampAVX512, kernels.ClampedSwiGLU: swiGLUAVX512,
	},
	Sum: sumAVX512, SumSquares: sumSquaresAVX512, Normalize: normalizeAVX512, Affine: affineAVX512, AddScaled: addScaledAVX512,
	Rotate: rotateAVX512, Maximum: maximumAVX512, ExpSum: expSumAVX512, FirstAbove: firstAboveAVX512,
	Spin: spinAVX512, Touch: touchAVX512, Scalars: avx512Scalars, Training: avx512Training, Roundings: avx512Roundings(),
}

func productF32AVX512(t *Tile)
func productBF16AVX512(t *Tile)
func productF16AVX512(t *Tile)
func productI8AVX512(t *Tile)
func productMXFP4AVX512(t *Tile)
func productI4AVX512(t *Tile)
func scatteredProductAVX512(t *Tile)
func laneProductsAVX512(dst *[kernels.PageSize]float32, keys, table []float32, tableStride int)
func siluAVX512(dst, x, up []float32, limit float32)
func geluAVX512(dst, x, up []float32, limit float32)
func geluTanhAVX512(dst, x, up []float32, limit float32)
func reluAVX512(dst, x, up []float32, limit float32)
func tanhAVX512(dst, x, up []float32, limit float32)
func clampAVX512(dst, x, up []float32, limit float32)
func swiGLUAVX512(dst, x, up []float32, limit float32)
func sumAVX512(x []float32) float32
func sumSquaresAVX512(x []float32, mean float32) float32
func normalizeAVX512(dst, x, weight, bias []float32, mean, scale float32)
func affineAVX512(dst, x []float32, shift, scale float32)
func addScaledAVX512(dst, x []float32, scale float32)
func rotateAVX512(a, b, cos, sin []float32)
func maximumAVX512(x []float32) float32
func expSumAVX512(dst, x []float32, shift, scale float32) float32
func firstAboveAVX512(x []float32, threshold float32) int
func spinAVX512(rounds int)
func touchAVX512(x []float32)

var avx2Level = Level{
	Name: "avx2", Title: "AVX2", Lanes: 8, TileRows: 6,
	PanelProduct: [...]func(*Tile){
		kernels.F32: productF32AVX2, kernels.BF16: productBF16AVX2, kernels.F16: productF16AVX2, kernels.I8: productI8AVX2,
		kernels.MXFP4: productMXFP4AVX2, kernels.I4: productI4AVX2,
	},
	ScatteredProduct: scatteredProductAVX2,
	LaneProducts:     laneProductsAVX2,
	Activate: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluAVX2, kernels.GELU: geluAVX2, kernels.GELUTanh: geluTanhAVX2,
		kernels.ReLU: reluAVX2, kernels.Tanh: tanhAVX2, kernels.Clamp: clampAVX2, kernels.ClampedSwiGLU: swiGLUAVX2,
	},
	Sum: sumAVX2, SumSquares: sumSquaresAVX2, Normalize: normalizeAVX2, Affine: affineAVX2, AddScaled: addScaledAVX2,
	Rotate: rotateAVX2, Maximum: maximumAVX2, ExpSum: expSumAVX2, FirstAbove: firstAboveAVX2,
	Spin: spinAVX2, Touch: touchAVX2, Scalars: avx2Scalars, Training: avx2Training, Roundings: avx2Roundings(),
}

func productF32AVX2(t *Tile)
func productBF16AVX2(t *Tile)
func productF16AVX2(t *Tile)
func productI8AVX2(t *Tile)
func productMXFP4AVX2(t *Tile)
func productI4AVX2(t *Tile)
func scatteredProductAVX2(t *Tile)
func laneProductsAVX2(dst *[kernels.PageSize]float32, keys, table []float32, tableStride int)
func siluAVX2(dst, x, up []float32, limit float32)
func geluAVX2(dst, x, up []float32, limit float32)
func geluTanhAVX2(dst, x, up []float32, limit float32)
func reluAVX2(dst, x, up []float32, limit float32)
func tanhAVX2(dst, x, up []float32, limit float32)
func clampAVX2(dst, x, up []float32, limit float32)
func swiGLUAVX2(dst, x, up []float32, limit float32)
func sumAVX2(x []float32) float32
func sumSquaresAVX2(x []float32, mean float32) float32
func normalizeAVX2(dst, x, weight, bias []float32, mean, scale float32)
func affineAVX2(dst, x []float32, shift, scale float32)
func addScaledAVX2(dst, x []float32, scale float32)
func rotateAVX2(a, b, cos, sin []float32)
func maximumAVX2(x []float32) float32
func expSumAVX2(dst, x []float32, shift, scale float32) float32
func firstAboveAVX2(x []float32, threshold float32) int
func spinAVX2(rounds int)
func touchAVX2(x []float32)
