package simd

import (
	processor "golang.org/x/sys/cpu"

	"lmx/kernels"
)

var (
	avx2Int8    = int8Rounding("AVX2", 8, 6, roundI8AVX2, integerProductI8AVX2, integerProductI4AVX2)
	avxVNNI     = int8Rounding("AVX-VNNI", 8, 6, roundI8AVX2, dotProductI8AVX2, dotProductI4AVX2)
	avx512VNNI  = int8Rounding("AVX-512 VNNI", 16, 6, roundI8AVX2, dotProductI8AVX512, dotProductI4AVX512)
	avx512Pairs = bf16Rounding("AVX-512 BF16", 16, 12, roundBF16AVX512, pairProductAVX512)
)

func avx2Roundings() map[kernels.DType]*Rounding {
	if processor.X86.HasAVXVNNI {
		return map[kernels.DType]*Rounding{kernels.I8: &avxVNNI}
	}
	return map[kernels.DType]*Rounding{kernels.I8: &avx2Int8}
}

func avx512Roundings() map[kernels.DType]*Rounding {
	roundings := avx2Roundings()
	if processor.X86.HasAVX512BW && processor.X86.HasAVX512VNNI {
		roundings[kernels.I8] = &avx512VNNI
	}
	if processor.X86.HasAVX512BF16 {
		roundings[kernels.BF16] = &avx512Pairs
	}
	return roundings
}

func roundI8AVX2(dst []byte, x []float32)
func roundBF16AVX512(dst []byte, x []float32)
func integerProductI8AVX2(t *Tile)
func integerProductI4AVX2(t *Tile)
func dotProductI8AVX2(t *Tile)
func dotProductI4AVX2(t *Tile)
func dotProductI8AVX512(t *Tile)
func dotProductI4AVX512(t *Tile)
func pairProductAVX512(t *Tile)
