package simd

import (
	processor "golang.org/x/sys/cpu"

	"lmx/kernels"
)

// SupportedLevels lists the levels that this processor runs, fastest first. Every arm64 has NEON.
func SupportedLevels() []*Level { return []*Level{&neonLevel, &GoLevel} }

func Relax() {}

// A pair of NEON's registers serves as one vector, which gives tiles the shape of AVX2's.
var neonLevel = Level{
	Name: "neon", Title: "NEON", Lanes: 8, TileRows: 6,
	PanelProduct: [...]func(*Tile){
		kernels.F32: productF32NEON, kernels.BF16: productBF16NEON, kernels.F16: productF16NEON, kernels.I8: productI8NEON,
		kernels.MXFP4: productMXFP4NEON, kernels.I4: productI4NEON,
	},
	ScatteredProduct: scatteredProductNEON,
	LaneProducts:     laneProductsNEON,
	Activate: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluNEON, kernels.GELU: geluNEON, kernels.GELUTanh: geluTanhNEON,
		kernels.ReLU: reluNEON, kernels.Tanh: tanhNEON, kernels.Clamp: clampNEON, kernels.ClampedSwiGLU: swiGLUNEON,
	},
	Sum: sumNEON, SumSquares: sumSquaresNEON, Normalize: normalizeNEON, Affine: affineNEON, AddScaled: addScaledNEON,
	Rotate: rotateNEON, Maximum: maximumNEON, ExpSum: expSumNEON, FirstAbove: firstAboveNEON,
	Spin: spinNEON, Touch: touchNEON, Scalars: goScalars, Training: goTraining, Roundings: neonRoundings(),
}

func productF32NEON(t *Tile)
func productBF16NEON(t *Tile)
func productF16NEON(t *Tile)
func productI8NEON(t *Tile)
func productMXFP4NEON(t *Tile)
func productI4NEON(t *Tile)
func scatteredProductNEON(t *Tile)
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
func roundI8NEON(dst []byte, x []float32)
func dotProductI8NEON(t *Tile)
func dotProductI4NEON(t *Tile)

func neonRoundings() map[kernels.DType]*Rounding {
	if !processor.ARM64.HasASIMDDP {
		return nil
	}
	return map[kernels.DType]*Rounding{kernels.I8: new(int8Rounding("NEON sdot", 8, 6, roundI8NEON, dotProductI8NEON, dotProductI4NEON))}
}
