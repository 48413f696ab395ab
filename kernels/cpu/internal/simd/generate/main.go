// Generate writes the assembly routines of package simd. Each routine is described once, for any
// vector width. What it computes is defined by its twin in routines_go.go.
//
// It is not part of the public API.
package main

import (
	asm "github.com/mmcloughlin/avo/build"
)

func main() {
	asm.Package("lmx/kernels/cpu/internal/simd")
	asm.Implement("Relax")
	asm.PAUSE()
	asm.RET()
	for _, set := range []isa{
		{name: "AVX512", lanes: 16, tileRows: 12},
		{name: "AVX2", lanes: 8, tileRows: 6},
	} {
		set.products()
		set.roundings()
		set.activations()
		set.reductions()
		set.maps()
		set.limits()
		set.packing()
		set.slopes()
		set.updates()
		set.scalars()
	}
	asm.Generate()
}
