// Package simd has the inner loops of package cpu, in one table for each level of instruction set:
// AVX-512, AVX2, NEON, and plain Go, which defines what each routine means. The assembly comes from ./generate.
package simd

//go:generate go run ./generate -out routines_amd64.s
//go:generate sh -c "go run ./generate/neon >routines_arm64.s"
