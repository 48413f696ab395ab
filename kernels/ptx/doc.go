// Package ptx holds the GPU kernels, written by hand in PTX for sm_80 and later.
//
// Each kernel is one file, a text/template whose data is the Go struct of the same name. The
// template fills in types and tile sizes and unrolls loops; macros.ptx and the two *_parts.ptx
// files hold what several kernels share. add.ptx is the place to start reading, and matmul_mma.ptx
// and attention_mma.ptx the place to end.
//
// # Conventions
//
// A tensor is passed as an address and a stride, the bytes from one row to the next. {{prologue}}
// loads each parameter into a register of its name, and sets %thread, %warp and %lane.
//
// Floating-point instructions name their rounding, as in mul.rn, because the assembler may fuse
// those that do not, and two variants of a kernel would then give different bits. There are no atomics.
//
// The package is not part of the public API.
package ptx
