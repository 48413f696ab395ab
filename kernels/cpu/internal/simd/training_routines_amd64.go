package simd

import "lmx/kernels"

var avx512Training = trainingRoutines{
	Transpose: transposeAVX512, PackPanels: packPanelsAVX512,
	Widen: [...]func(dst []float32, src []byte){kernels.BF16: widenBF16AVX512, kernels.F16: widenF16AVX512, kernels.MXFP4: widenMXFP4AVX512},
	Slope: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluSlopeAVX512, kernels.GELU: geluSlopeAVX512, kernels.GELUTanh: geluTanhSlopeAVX512,
		kernels.ReLU: reluSlopeAVX512, kernels.Tanh: tanhSlopeAVX512, kernels.Clamp: clampSlopeAVX512, kernels.ClampedSwiGLU: swiGLUSlopeAVX512,
	},
	Drop: dropAVX512, AdamW: adamWAVX512,
}

func transposeAVX512(dst, src []float32, dstStride, srcStride, blocks int)
func packPanelsAVX512(dst, src []float32, panelStride int)
func widenBF16AVX512(dst []float32, src []byte)
func widenF16AVX512(dst []float32, src []byte)
func widenMXFP4AVX512(dst []float32, src []byte)
func siluSlopeAVX512(dst, x, up []float32, limit float32)
func geluSlopeAVX512(dst, x, up []float32, limit float32)
func geluTanhSlopeAVX512(dst, x, up []float32, limit float32)
func reluSlopeAVX512(dst, x, up []float32, limit float32)
func tanhSlopeAVX512(dst, x, up []float32, limit float32)
func clampSlopeAVX512(dst, x, up []float32, limit float32)
func swiGLUSlopeAVX512(dst, x, up []float32, limit float32)
func dropAVX512(dst, x []float32, key, threshold uint32, gain float32)
func adamWAVX512(value, mean, square, gradient []float32, step *kernels.AdamWStep)

var avx2Training = trainingRoutines{
	Transpose: transposeAVX2, PackPanels: packPanelsAVX2,
	Widen: [...]func(dst []float32, src []byte){kernels.BF16: widenBF16AVX2, kernels.F16: widenF16AVX2, kernels.MXFP4: widenMXFP4AVX2},
	Slope: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU: siluSlopeAVX2, kernels.GELU: geluSlopeAVX2, kernels.GELUTanh: geluTanhSlopeAVX2,
		kernels.ReLU: reluSlopeAVX2, kernels.Tanh: tanhSlopeAVX2, kernels.Clamp: clampSlopeAVX2, kernels.ClampedSwiGLU: swiGLUSlopeAVX2,
	},
	Drop: dropAVX2, AdamW: adamWAVX2,
}

func transposeAVX2(dst, src []float32, dstStride, srcStride, blocks int)
func packPanelsAVX2(dst, src []float32, panelStride int)
func widenBF16AVX2(dst []float32, src []byte)
func widenF16AVX2(dst []float32, src []byte)
func widenMXFP4AVX2(dst []float32, src []byte)
func siluSlopeAVX2(dst, x, up []float32, limit float32)
func geluSlopeAVX2(dst, x, up []float32, limit float32)
func geluTanhSlopeAVX2(dst, x, up []float32, limit float32)
func reluSlopeAVX2(dst, x, up []float32, limit float32)
func tanhSlopeAVX2(dst, x, up []float32, limit float32)
func clampSlopeAVX2(dst, x, up []float32, limit float32)
func swiGLUSlopeAVX2(dst, x, up []float32, limit float32)
func dropAVX2(dst, x []float32, key, threshold uint32, gain float32)
func adamWAVX2(value, mean, square, gradient []float32, step *kernels.AdamWStep)
