package cpu

import (
	processor "golang.org/x/sys/cpu"

	"lmx/kernels"
)

// supportedLevels lists the levels that this processor runs, fastest first.
func supportedLevels() []*level {
	var levels []*level
	if processor.X86.HasAVX512F && processor.X86.HasAVX512DQ && processor.X86.HasAVX512VL {
		levels = append(levels, &avx512Level)
	}
	if processor.X86.HasAVX2 && processor.X86.HasFMA { // every such processor has F16C too
		levels = append(levels, &avx2Level)
	}
	return append(levels, &goLevel)
}

// relax tells the processor that this thread is waiting in a loop.
func relax()

var avx512Level = level{
	name: "avx512", title: "AVX-512", lanes: 16, tileRows: 12,
	panelProduct: [...]func(*tile){
		kernels.F32: productF32AVX512, kernels.BF16: productBF16AVX512, kernels.F16: productF16AVX512, kernels.I8: productI8AVX512,
		kernels.MXFP4: productMXFP4AVX512,
	},
	scatteredProduct: scatteredProductAVX512,
	laneProducts:     laneProductsAVX512,
	activate: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluAVX512, kernels.GELU: geluAVX512, kernels.GELUTanh: geluTanhAVX512,
		kernels.ReLU: reluAVX512, kernels.Tanh: tanhAVX512, kernels.Clamp: clampAVX512, kernels.ClampedSwiGLU: swiGLUAVX512,
	},
	sum: sumAVX512, sumSquares: sumSquaresAVX512, normalize: normalizeAVX512, affine: affineAVX512, addScaled: addScaledAVX512,
	rotate: rotateAVX512, maximum: maximumAVX512, expSum: expSumAVX512, firstAbove: firstAboveAVX512,
	spin: spinAVX512, touch: touchAVX512, scalars: avx512Scalars, training: avx512Training,
}

func productF32AVX512(t *tile)
func productBF16AVX512(t *tile)
func productF16AVX512(t *tile)
func productI8AVX512(t *tile)
func productMXFP4AVX512(t *tile)
func scatteredProductAVX512(t *tile)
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

var avx2Level = level{
	name: "avx2", title: "AVX2", lanes: 8, tileRows: 6,
	panelProduct: [...]func(*tile){
		kernels.F32: productF32AVX2, kernels.BF16: productBF16AVX2, kernels.F16: productF16AVX2, kernels.I8: productI8AVX2,
		kernels.MXFP4: productMXFP4AVX2,
	},
	scatteredProduct: scatteredProductAVX2,
	laneProducts:     laneProductsAVX2,
	activate: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluAVX2, kernels.GELU: geluAVX2, kernels.GELUTanh: geluTanhAVX2,
		kernels.ReLU: reluAVX2, kernels.Tanh: tanhAVX2, kernels.Clamp: clampAVX2, kernels.ClampedSwiGLU: swiGLUAVX2,
	},
	sum: sumAVX2, sumSquares: sumSquaresAVX2, normalize: normalizeAVX2, affine: affineAVX2, addScaled: addScaledAVX2,
	rotate: rotateAVX2, maximum: maximumAVX2, expSum: expSumAVX2, firstAbove: firstAboveAVX2,
	spin: spinAVX2, touch: touchAVX2, scalars: avx2Scalars, training: avx2Training,
}

func productF32AVX2(t *tile)
func productBF16AVX2(t *tile)
func productF16AVX2(t *tile)
func productI8AVX2(t *tile)
func productMXFP4AVX2(t *tile)
func scatteredProductAVX2(t *tile)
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
