// Package cpu runs ops on the processor, in f32, with weights kept at their stored width.
//
// The ops are Go. Their inner loops are a table of routines, with one table for each level of
// instruction set: AVX-512, AVX2, NEON, and plain Go, which defines what each routine means. The
// assembly comes from ./generate. Setting LMX_CPU to avx512, avx2, neon or go chooses the level.
//
// # Same bits
//
// SIMD lanes run across outputs and never along a product's sum, so each output is one chain of
// multiply-adds in input order, whatever tile or thread it falls to. For that, weights are packed
// in panels of outputs, and a page's keys are stored transposed. Sums along a row, as in norms
// and softmax, are ordered by position within that row alone.
//
// The package is not part of the public API.
package cpu

//go:generate go run ./generate -out routines_amd64.s
//go:generate sh -c "go run ./generate/neon >routines_arm64.s"
