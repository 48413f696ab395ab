package cpu

import "lmx/kernels"

// supportedLevels lists the levels that this processor runs, fastest first. Every arm64 has NEON.
func supportedLevels() []*level { return []*level{&neonLevel, &goLevel} }

func relax() {}

// A pair of NEON's registers serves as one vector, which gives tiles the shape of AVX2's.
var neonLevel = level{
	name: "neon", title: "NEON", lanes: 8, tileRows: 6,
	panelProduct: [...]func(*tile){
		kernels.F32: productF32NEON, kernels.BF16: productBF16NEON, kernels.F16: productF16NEON, kernels.I8: productI8NEON,
		kernels.MXFP4: productMXFP4NEON,
	},
	scatteredProduct: scatteredProductNEON,
	laneProducts:     laneProductsNEON,
	activate: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluNEON, kernels.GELU: geluNEON, kernels.GELUTanh: geluTanhNEON,
		kernels.ReLU: reluNEON, kernels.Tanh: tanhNEON, kernels.Clamp: clampNEON, kernels.ClampedSwiGLU: swiGLUNEON,
	},
	sum: sumNEON, sumSquares: sumSquaresNEON, normalize: normalizeNEON, affine: affineNEON, addScaled: addScaledNEON,
	rotate: rotateNEON, maximum: maximumNEON, expSum: expSumNEON, firstAbove: firstAboveNEON,
	spin: spinNEON, touch: touchNEON, scalars: goScalars, training: goTraining,
}

func productF32NEON(t *tile)
func productBF16NEON(t *tile)
func productF16NEON(t *tile)
func productI8NEON(t *tile)
func productMXFP4NEON(t *tile)
func scatteredProductNEON(t *tile)
func laneProductsNEON(dst *[kernels.PageSize]float32, keys, table []float32, tableStride int)
func siluNEON(dst, x, up []float32, limit float32)
func geluNEON(dst, x, up []float32, limit float32)
func geluTanhNEON(dst, x, up []float32, limit float32)
func reluNEON(dst, x, up []float32, limit float32)
func tanhNEON(dst, x, up []float32, limit float32)
func clampNEON(dst, x, up []float32, limit float32)
func swiGLUNEON(dst, x, up []float32, limit float32)
func sumNEON(x []float32) float32
func sumSquaresNEON(x []float32, mean float32) float32
func normalizeNEON(dst, x, weight, bias []float32, mean, scale float32)
func affineNEON(dst, x []float32, shift, scale float32)
func addScaledNEON(dst, x []float32, scale float32)
func rotateNEON(a, b, cos, sin []float32)
func maximumNEON(x []float32) float32
func expSumNEON(dst, x []float32, shift, scale float32) float32
func firstAboveNEON(x []float32, threshold float32) int
func spinNEON(rounds int)
func touchNEON(x []float32)
