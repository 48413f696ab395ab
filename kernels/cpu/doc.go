// Package cpu runs ops on the processor, in f32, with weights kept at their stored width.
//
// The ops are Go. Their inner loops are the routines of package simd. Setting LMX_CPU to
// avx512, avx2, neon or go chooses their instruction set.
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
