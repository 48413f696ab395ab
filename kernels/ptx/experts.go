package ptx

import (
	"fmt"
	"slices"

	"lmx/kernels"
)

// A Groupable product has a variant that multiplies each expert's pairs by that expert's matrix.
type Groupable interface {
	MatMul
	Grouped() MatMul
}

var gatesByScaling = map[scaling][]kernels.Function{{}: {kernels.SiLU}, {MXFP4: true}: {kernels.ClampedSwiGLU}}

// GroupedGates are the activations that a product's grouped variant can apply: those that published mixtures have with such weights.
func GroupedGates(k MatMul) []kernels.Function {
	switch k := k.(type) {
	case MatMulMMA:
		return gatesByScaling[k.scaling]
	case MatMulDirect:
		return gatesByScaling[k.scaling]
	}
	return nil
}

// grouping says whether a product is the grouped variant.
type grouping struct{ ByExpert bool }

func (g grouping) family() string {
	if g.ByExpert {
		return "grouped"
	}
	return "matmul"
}

func (k MatMulMMA) Grouped() MatMul {
	k.ByExpert = true
	return k
}

func (k MatMulDirect) Grouped() MatMul {
	k.ByExpert = true
	return k
}

func (k matMulFMA) Grouped() MatMul {
	k.ByExpert = true
	return k
}

// routerRows is a kernel whose warps each hold a token's number for every expert.
type routerRows struct{ fourWarps }

// Rows is how many tokens a block takes.
func (k routerRows) Rows() int { return k.Threads() / 32 }

// Each is how many experts a lane holds.
func (routerRows) Each() int { return kernels.MaxExperts / 32 }

// Route is route.ptx.
type Route struct{ routerRows }

func (Route) file() string { return "route.ptx" }
func (Route) Name() string { return "route" }

// RouteGradient is route_gradient.ptx.
type RouteGradient struct{ routerRows }

func (RouteGradient) file() string { return "route_gradient.ptx" }
func (RouteGradient) Name() string { return "route_gradient" }

// Dispatch is dispatch.ptx.
type Dispatch struct{ staticShared }

func (Dispatch) file() string { return "dispatch.ptx" }
func (Dispatch) Name() string { return "dispatch" }
func (Dispatch) Threads() int { return kernels.MaxExperts }

// Combine is combine.ptx.
type Combine struct {
	fourWarps
	Width int
}

func (Combine) file() string    { return "combine.ptx" }
func (k Combine) Name() string  { return fmt.Sprintf("combine_x%d", k.Width) }
func (Combine) MaxExperts() int { return kernels.MaxExperts }

// CombineGradient is combine_gradient.ptx.
type CombineGradient struct{ fourWarps }

func (CombineGradient) file() string { return "combine_gradient.ptx" }
func (CombineGradient) Name() string { return "combine_gradient" }

func expertVariants(t kernels.DType) []Kernel {
	all := []Kernel{
		Route{}, Dispatch{}, Combine{Width: 1}, Combine{Width: WideAccess},
		RouteGradient{}, CombineGradient{}, Pack{In: kernels.F32, Out: t, Transposed: true, ByExpert: true},
		Pack{In: kernels.MXFP4, Out: t, Transposed: true},
	}
	for _, k := range slices.Concat(MatMuls(t, SM80), Int8MatMuls(t), Int4MatMuls(t), MXFP4MatMuls(t)) {
		grouped := k.(Groupable).Grouped()
		all = append(all, grouped)
		for _, f := range GroupedGates(k) {
			all = append(all, grouped.(Gateable).Gated(f))
		}
	}
	return all
}
