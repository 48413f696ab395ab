package conformance

import (
	"fmt"
	"math"

	"lmx/kernels"
)

// edges are the values at which a function of a Map is most easily wrong.
var edges = []float32{0, 1, -1, 0.5, -2.5, 1.0001, 0.999, 1e-40, 1e-30, 1e30, 80.5, 88.5, 89, -87, -200, 1e4, inf, -inf, nan}

func (c *catalog) mapCases() {
	for f := range kernels.Scalars {
		if f == kernels.Pick || f == kernels.FromInteger {
			continue
		}
		c.add("Map", Tiny, fmt.Sprintf("%d,edges", f), func(s *scene) { mapEdges(s, f) })
		c.add("Map", Normal, fmt.Sprintf("%d,repeated-and-turned", f), func(s *scene) { mapViews(s, f, [4]int{2, 3, 5, 7}) })
	}
	c.add("Map", Normal, "long", func(s *scene) { mapViews(s, kernels.Where, [4]int{1, 2, 1, 1100}) })
	c.add("Map", Normal, "empty", func(s *scene) { mapViews(s, kernels.Plus, [4]int{1, 0, 1, 3}) })
	c.add("Map", Wide, "vocabulary", func(s *scene) { mapViews(s, kernels.Minus, [4]int{1, 1, 3, 50257}) })
	c.add("Map", Tiny, "integers", func(s *scene) {
		s.run(&kernels.Map{
			Function: kernels.FromInteger, Sizes: [4]int{1, 1, 1, 4}, Out: s.outputView(4, exactly, 0, 0, 0, 1),
			In: [3]kernels.View{{Tensor: s.integers("A", 4, []int{0, 7, -3, 262143}), Steps: [4]int{3: 1}}},
		})
	})
	c.add("Map", Tiny, "pick", func(s *scene) {
		places := []float32{0, 4, 2, 5, -1, 1.5, nan, inf}
		s.run(&kernels.Map{
			Function: kernels.Pick, PickStep: 3, PickCount: 5, Sizes: [4]int{1, 1, len(places), 3}, Out: s.outputView(3*len(places), exactly, 0, 0, 3, 1),
			In: [3]kernels.View{
				s.inputView("A", 15, s.normal(0, 1), 0, 0, 0, 1),
				s.inputView("B", len(places), func(_, i int) float32 { return places[i] }, 0, 0, 1, 0),
			},
		})
	})
}

func (s *scene) inputView(name string, length int, fill filler, steps ...int) kernels.View {
	return kernels.View{Tensor: s.input(name, kernels.F32, 1, length, fill), Steps: [4]int(steps)}
}

func (s *scene) outputView(length int, accept acceptance, steps ...int) kernels.View {
	return kernels.View{Tensor: s.output("Out", kernels.F32, 1, length, constant(outputGuard), accept), Steps: [4]int(steps)}
}

// mapAcceptance is exact for the functions that IEEE 754 defines. Near overflow, e^x magnifies a rounding of x 88 times.
func mapAcceptance(f kernels.Scalar) acceptance {
	switch f {
	case kernels.Exp, kernels.Logistic:
		return func(got, want float64, dtype kernels.DType) bool {
			return exactly(got, want, dtype) || math.Abs(got-want) <= 1e-5*want+0x1p-125
		}
	case kernels.Log, kernels.HyperbolicTangent:
		return within(5e-7)
	}
	return exactly
}

// mapEdges pairs every edge with every other.
func mapEdges(s *scene, f kernels.Scalar) {
	n, edge := len(edges), func(_, i int) float32 { return edges[i] }
	op := &kernels.Map{Function: f, Sizes: [4]int{1, 1, n, n}, Out: s.outputView(n*n, mapAcceptance(f), 0, 0, n, 1)}
	in := []kernels.View{s.inputView("A", n, edge, 0, 0, 0, 1), s.inputView("B", n, edge, 0, 0, 1, 0), s.inputView("C", 1, constant(7), 0, 0, 0, 0)}
	copy(op.In[:f.Operands()], in)
	s.run(op)
}

// mapViews reads a dense operand, one that is repeated and one that is turned, and writes to every other element.
func mapViews(s *scene, f kernels.Scalar, sizes [4]int) {
	s.layout = odd
	i, j, k, l := sizes[0], sizes[1], sizes[2], sizes[3]
	all := max(1, i*j*k*l)
	op := &kernels.Map{Function: f, Sizes: sizes, Out: s.outputView(2*all, mapAcceptance(f), 2*j*k*l, 2*k*l, 2*l, 2)}
	in := []kernels.View{
		s.inputView("A", all, func(int, int) float32 { return float32(s.random.IntN(3)) * float32(s.random.NormFloat64()) }, j*k*l, k*l, l, 1),
		s.inputView("B", i*k, s.normal(0, 1), k, 0, 1, 0),
		s.inputView("C", all, s.normal(0, 1), 1, i, i*j, i*j*k),
	}
	copy(op.In[:f.Operands()], in)
	s.run(op)
}

func (c *catalog) reduceCases(sh shape) {
	for _, maximum := range []bool{false, true} {
		c.addShaped("Reduce", sh, fmt.Sprint(",maximum=", maximum), func(s *scene) {
			normal := s.normal(0, 1/math.Sqrt(float64(sh.cols)))
			x := s.input("X", kernels.F32, sh.rows, sh.cols, func(row, col int) float32 {
				if row >= 1 && row <= 2 && col == sh.cols/2 {
					return []float32{-inf, nan}[row-1]
				}
				return normal(row, col)
			})
			s.run(&kernels.Reduce{Out: s.output("Out", kernels.F32, sh.rows, 1, constant(outputGuard), within(2e-6)), X: x, Maximum: maximum})
		})
	}
}
