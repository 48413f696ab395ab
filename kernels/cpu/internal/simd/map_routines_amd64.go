package simd

import "lmx/kernels"

var avx512Scalars = scalarRoutines{
	kernels.Sqrt: sqrtAVX512, kernels.Exp: expAVX512, kernels.Log: logAVX512, kernels.Logistic: logisticAVX512,
	kernels.Plus: plusAVX512, kernels.Minus: minusAVX512, kernels.Times: timesAVX512, kernels.Over: overAVX512,
	kernels.Greatest: greatestAVX512, kernels.Least: leastAVX512, kernels.Less: lessAVX512, kernels.AtMost: atMostAVX512,
	kernels.Equal: equalAVX512, kernels.Where: whereAVX512,
}.orGo()

func sqrtAVX512(dst, a, b, c []float32)
func expAVX512(dst, a, b, c []float32)
func logAVX512(dst, a, b, c []float32)
func logisticAVX512(dst, a, b, c []float32)
func plusAVX512(dst, a, b, c []float32)
func minusAVX512(dst, a, b, c []float32)
func timesAVX512(dst, a, b, c []float32)
func overAVX512(dst, a, b, c []float32)
func greatestAVX512(dst, a, b, c []float32)
func leastAVX512(dst, a, b, c []float32)
func lessAVX512(dst, a, b, c []float32)
func atMostAVX512(dst, a, b, c []float32)
func equalAVX512(dst, a, b, c []float32)
func whereAVX512(dst, a, b, c []float32)

var avx2Scalars = scalarRoutines{
	kernels.Sqrt: sqrtAVX2, kernels.Exp: expAVX2, kernels.Log: logAVX2, kernels.Logistic: logisticAVX2,
	kernels.Plus: plusAVX2, kernels.Minus: minusAVX2, kernels.Times: timesAVX2, kernels.Over: overAVX2,
	kernels.Greatest: greatestAVX2, kernels.Least: leastAVX2, kernels.Less: lessAVX2, kernels.AtMost: atMostAVX2,
	kernels.Equal: equalAVX2, kernels.Where: whereAVX2,
}.orGo()

func sqrtAVX2(dst, a, b, c []float32)
func expAVX2(dst, a, b, c []float32)
func logAVX2(dst, a, b, c []float32)
func logisticAVX2(dst, a, b, c []float32)
func plusAVX2(dst, a, b, c []float32)
func minusAVX2(dst, a, b, c []float32)
func timesAVX2(dst, a, b, c []float32)
func overAVX2(dst, a, b, c []float32)
func greatestAVX2(dst, a, b, c []float32)
func leastAVX2(dst, a, b, c []float32)
func lessAVX2(dst, a, b, c []float32)
func atMostAVX2(dst, a, b, c []float32)
func equalAVX2(dst, a, b, c []float32)
func whereAVX2(dst, a, b, c []float32)
