package simd

import (
	"math"

	"lmx/kernels"
)

// trainingRoutines are a level's inner loops for the ops of training. Strides are in floats.
type trainingRoutines struct {
	Transpose  func(dst, src []float32, dstStride, srcStride, blocks int)
	PackPanels func(dst, src []float32, panelStride int)
	Widen      [kernels.MXFP4 + 1]func(dst []float32, src []byte) // by the panel's type

	Slope [kernels.ClampedSwiGLU + 1]func(dst, x, up []float32, limit float32) // as activate, with the derivative
	Drop  func(dst, x []float32, key, threshold uint32, gain float32)
	AdamW func(value, mean, square, gradient []float32, step *kernels.AdamWStep)
}

// TransposeSide is the side of the blocks that transpose turns.
const TransposeSide = 8

var goTraining = trainingRoutines{
	Transpose: transposeGo, PackPanels: packPanelsGo,
	Widen: [...]func(dst []float32, src []byte){kernels.BF16: widenBF16Go, kernels.F16: widenF16Go, kernels.MXFP4: widenMXFP4Go},
	Slope: [...]func(dst, x, up []float32, limit float32){
		kernels.SiLU:          elementwise(func(x, _ float64) float64 { return gateSlope(x, x, 1) }),
		kernels.GELU:          elementwise(geluSlope),
		kernels.GELUTanh:      elementwise(geluTanhSlope),
		kernels.ReLU:          elementwise(func(x, _ float64) float64 { return indicator(x > 0) }),
		kernels.Tanh:          elementwise(func(x, limit float64) float64 { return 1 - math.Pow(math.Tanh(x/limit), 2) }),
		kernels.Clamp:         elementwise(func(x, limit float64) float64 { return indicator(math.Abs(x) <= limit) }),
		kernels.ClampedSwiGLU: elementwise(swiGLUSlope),
	},
	Drop: dropGo, AdamW: adamWGo,
}

// transposeGo turns a strip of blocks that lie side by side into one of blocks above one another.
func transposeGo(dst, src []float32, dstStride, srcStride, blocks int) {
	for row := range TransposeSide {
		for col, value := range src[row*srcStride:][:blocks*TransposeSide] {
			dst[col*dstStride+row] = value
		}
	}
}

// packPanelsGo gives each panel its part of a row. Its length is src's, which is whole panels.
func packPanelsGo(dst, src []float32, panelStride int) {
	for panel := range len(src) / goWidth {
		copy(dst[panel*panelStride:][:goWidth], src[panel*goWidth:])
	}
}

// widenBF16Go reads whole rows of a panel, and puts their outputs back in order.
func widenBF16Go(dst []float32, src []byte) {
	for i := range dst {
		j := i % goWidth
		dst[i] = kernels.BF16.Get(src, i-j+2*(j%goLanes)+j/goLanes)
	}
}

func widenF16Go(dst []float32, src []byte) {
	for i := range dst {
		dst[i] = kernels.F16.Get(src, i)
	}
}

// gateSlope is the derivative of x·σ(y), given that of y.
func gateSlope(x, y, ySlope float64) float64 {
	sigmoid := 1 / (1 + math.Exp(-y))
	return sigmoid * (1 + x*ySlope*(1-sigmoid))
}

func geluSlope(x, _ float64) float64 {
	return math.Erfc(-x/math.Sqrt2)/2 + x*math.Exp(-x*x/2)/(math.Sqrt2*math.SqrtPi)
}

func geluTanhSlope(x, _ float64) float64 {
	const c = 2 * math.Sqrt2 / math.SqrtPi
	return gateSlope(x, c*(x+0.044715*x*x*x), c*(1+3*0.044715*x*x))
}

func swiGLUSlope(x, limit float64) float64 {
	return indicator(x <= limit) * gateSlope(x, kernels.SwiGLUSlope*x, kernels.SwiGLUSlope)
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// dropGo applies a run of a kernels.Mask, from the element with the given key on.
func dropGo(dst, x []float32, key, threshold uint32, gain float32) {
	for i := range dst {
		factor := gain
		if kernels.Scramble(key+uint32(i)*kernels.MaskColumnStep)>>8 < threshold {
			factor = 0
		}
		dst[i] = x[i] * factor
	}
}

func adamWGo(value, mean, square, gradient []float32, step *kernels.AdamWStep) {
	approach := func(moment, goal, gain float32) float32 {
		if moment += gain * (goal - moment); max(moment, -moment) < kernels.SmallestMoment {
			return 0
		}
		return moment
	}
	for i := range value {
		g := step.GradientScale * gradient[i]
		mean[i], square[i] = approach(mean[i], g, step.MeanGain), approach(square[i], g*g, step.SquareGain)
		value[i] = step.Shrink*value[i] - step.Rate*mean[i]/(float32(math.Sqrt(float64(square[i])))+step.Epsilon)
	}
}
