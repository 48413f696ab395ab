package conformance

import (
	"fmt"

	"lmx/kernels"
)

// TrainingCases is Cases for the ops that only gradients and expressions over tensors use. They are apart so that
// a device which runs neither need not compile and test their kernels.
func TrainingCases(compute kernels.DType, classes ...Class) []Case {
	c := &catalog{compute: compute, classes: classes}
	c.productCases()
	c.mapCases()
	c.denseAttentionCases()
	c.attentionSoftmaxGradientCases()
	for _, sh := range []shape{
		{Tiny, 3, 40, dense}, {Normal, 0, 8, dense}, {Normal, 2, 1, dense}, {Normal, 5, 37, odd}, {Normal, 35, 300, strided}, {Wide, 70, 4096, dense},
	} {
		c.sumRowsCases(sh)
		c.elementCases(sh)
		c.reduceCases(sh)
		c.normGradientCases(sh)
		c.activateGradientCases(sh)
		c.crossEntropyCases(sh)
	}
	c.reduceCases(shape{Tiny, 3, 1100, odd})
	c.crossEntropyCases(shape{Normal, 2, 9001, odd})
	c.crossEntropyCases(shape{Wide, 5, 50257, dense})
	return c.cases
}

// addShaped adds a case whose views have the shape's layout.
func (c *catalog) addShaped(op string, sh shape, details string, build func(*scene)) {
	c.add(op, sh.class, sh.String()+details, func(s *scene) {
		s.layout = sh.layout
		build(s)
	})
}

func (c *catalog) productCases() {
	// Sizes are rows, depth and columns.
	for i, p := range []struct {
		class Class
		size  [3]int
	}{
		{Tiny, [3]int{17, 24, 40}}, {Normal, [3]int{1, 1, 1}}, {Normal, [3]int{3, 37, 5}}, {Normal, [3]int{70, 9, 131}},
		{Normal, [3]int{133, 67, 10}}, {Normal, [3]int{13, 403, 33}}, {Wide, [3]int{200, 800, 900}},
	} {
		rows, depth, cols := p.size[0], p.size[1], p.size[2]
		for variant := range 4 + len(storedTypes) {
			if p.class == Tiny && variant > 4 && storedTypes[variant-4] != kernels.BF16 {
				continue
			}
			sh := shape{p.class, rows, cols, layout((i + variant) % 3)}
			c.addShaped("Product", sh, fmt.Sprintf(",depth=%d,variant=%d", depth, variant), func(s *scene) {
				op := &kernels.Product{TransposeA: variant < 4 && variant&1 != 0, TransposeB: variant < 4 && variant&2 != 0, Accumulate: (i+variant/2)%2 == 1}
				op.Out = s.output("Out", kernels.F32, rows, cols, s.initial(op.Accumulate), productTolerance(depth))

				if variant < 4 {
					op.A, op.B = s.factor("A", rows, depth, op.TransposeA, 1), s.factor("B", depth, cols, op.TransposeB, depth)
				} else {
					op.W = s.weight(single(storedTypes[variant-4]), depth, cols, false)
					op.A = s.factor("A", rows, depth, false, 1+depth/cols)
				}
				if (i+variant)%2 == 0 {
					op.Bias = s.input("Bias", kernels.F32, 1, cols, s.normal(0, 1))
				}
				s.run(op)
			})
		}
	}
}

// factor makes a matrix, or its transpose, whose elements have a variance of one over terms.
func (s *scene) factor(name string, rows, cols int, transposed bool, terms int) kernels.Tensor {
	if transposed {
		rows, cols = cols, rows
	}
	return s.input(name, kernels.F32, rows, cols, s.normal(0, inverseRoot(terms)))
}

func (c *catalog) sumRowsCases(sh shape) {
	for _, accumulate := range []bool{false, true} {
		c.addShaped("SumRows", sh, fmt.Sprint(",accumulate=", accumulate), func(s *scene) {
			var groups, members []int
			for i, count := range []int{1, 0, 3, 2 * sh.rows}[:min(4, 2*sh.rows)] {
				groups = append(groups, []int{4, 0, 2, 1}[i], len(members), count)
				for range count {
					members = append(members, s.random.IntN(sh.rows))
				}
			}
			s.run(&kernels.SumRows{
				Dst: s.output("Dst", kernels.F32, 5, sh.cols, s.normal(0, 1), within(2e-6+2e-7*float64(sh.rows))),
				Src: s.input("Src", kernels.F32, sh.rows, sh.cols, s.normal(0, 1)), Scale: 0.7, Accumulate: accumulate,
				Groups: s.table("Groups", kernels.GroupColumns, groups), Members: s.list("Members", members),
			})
		})
	}
}

func (c *catalog) elementCases(sh shape) {
	in := func(s *scene, name string) kernels.Tensor {
		return s.input(name, kernels.F32, sh.rows, sh.cols, s.normal(0, 1))
	}
	out := func(s *scene, name string, fill filler) kernels.Tensor {
		return s.output(name, kernels.F32, sh.rows, sh.cols, fill, within(1e-6))
	}
	c.addShaped("Clear", sh, "", func(s *scene) { s.run(&kernels.Clear{X: out(s, "X", constant(nan))}) })
	c.addShaped("Dropout", sh, "", func(s *scene) {
		x := out(s, "in place", s.normal(0, 1))
		s.run(
			&kernels.Dropout{Out: out(s, "Out", constant(nan)), X: in(s, "X"), Scale: 3},
			&kernels.Dropout{Out: x, X: x, Scale: 1, Mask: kernels.Mask{Rate: 0.3, Seed: 0xfeedbeef}},
		)
	})
	c.addShaped("SumSquares", sh, "", func(s *scene) {
		s.run(&kernels.SumSquares{Out: s.output("Out", kernels.F32, sh.rows, 1, constant(nan), within(2e-6)), X: in(s, "X")})
	})
	c.addShaped("AdamW", sh, "", func(s *scene) {
		// The first column has had no gradient for so long that its moments vanish.
		idle := func(first float32, rest filler) filler {
			return func(row, col int) float32 { return []float32{first, rest(row, col)}[min(col, 1)] }
		}
		moment := func(name string, fill filler) kernels.Tensor {
			return s.output(name, kernels.F32, sh.rows, sh.cols, idle(kernels.SmallestMoment, fill), func(got, want float64, t kernels.DType) bool {
				return within(1e-6)(got, want, t) && (want != 0 || got == 0)
			})
		}
		s.run(&kernels.AdamW{
			Value: out(s, "Value", s.normal(0, 1)), Mean: moment("Mean", s.normal(0, 1)), Square: moment("Square", s.normal(1, 0.1)),
			Gradient:  s.input("Gradient", kernels.F32, sh.rows, sh.cols, idle(0, s.normal(0, 1))),
			AdamWStep: kernels.AdamWStep{GradientScale: 0.8, MeanGain: 0.1, SquareGain: 0.02, Shrink: 0.95, Rate: 0.3, Epsilon: 0.01},
		})
	})
}

func (c *catalog) normGradientCases(sh shape) {
	for _, center := range []bool{false, true} {
		c.addShaped("NormGradient", sh, fmt.Sprint(",center=", center), func(s *scene) {
			runs := map[bool]int{false: 3, true: 1}[center]
			tensor := func(name string, fill filler) kernels.Tensor {
				return s.output(name, kernels.F32, sh.rows, runs*sh.cols, fill, within(4e-6))
			}
			apart := kernels.NormGradient{
				DX: tensor("DX", s.normal(0, 1)), Accumulate: true, Epsilon: 0.5, Center: center,
				DOut:   s.input("DOut", kernels.F32, sh.rows, runs*sh.cols, s.normal(0, 1)),
				X:      s.input("X", kernels.F32, sh.rows, runs*sh.cols, s.normal(1, 2)),
				Weight: s.input("Weight", kernels.F32, 1, sh.cols, s.normal(1, 0.5)),
			}
			inPlace := apart
			inPlace.DX, inPlace.Terms, inPlace.Accumulate = tensor("in place", s.normal(0, 1)), tensor("Terms", constant(nan)), false
			inPlace.DOut = inPlace.DX
			gain := apart
			gain.DX, gain.Terms, gain.GainOnly = tensor("of the gain", s.normal(0, 1)), tensor("the gain's terms", constant(nan)), true
			s.run(&apart, &inPlace, &gain)
		})
	}
}

func (c *catalog) activateGradientCases(sh shape) {
	for function := kernels.SiLU; function <= kernels.ClampedSwiGLU; function++ {
		c.addShaped("ActivateGradient", sh, fmt.Sprint(",function=", function), func(s *scene) {
			in := func(name string, fill filler) kernels.Tensor {
				return s.input(name, kernels.F32, sh.rows, sh.cols, fill)
			}
			out := func(name string, fill filler) kernels.Tensor {
				return s.output(name, kernels.F32, sh.rows, sh.cols, fill, within(4e-6))
			}
			corners := []float32{0, 1.5, -1.5, 200, -200, 12, -12}
			x := in("X", func(row, col int) float32 {
				if row == 1 && col < len(corners) {
					return corners[col]
				}
				return s.normal(0, 2)(row, col)
			})
			up := in("Up", func(row, col int) float32 {
				if row == 0 && col < 3 {
					return corners[col]
				}
				return s.normal(0, 1)(row, col)
			})
			inPlace := out("in place", s.normal(0, 1))
			s.run(
				&kernels.ActivateGradient{DX: out("DX", constant(nan)), DOut: in("DOut", s.normal(0, 1)), X: x, Function: function, Limit: 1.5},
				&kernels.ActivateGradient{DX: inPlace, DOut: inPlace, X: x, DUp: out("DUp", constant(nan)), Up: up, Function: function, Limit: 1.5},
			)
		})
	}
}

func (c *catalog) crossEntropyCases(sh shape) {
	c.addShaped("CrossEntropy", sh, "", func(s *scene) {
		targets := make([]int, sh.rows)
		for i := range targets {
			targets[i] = s.random.IntN(sh.cols)
		}
		broken := map[[2]int]float32{{3, 2}: nan, {4, 7}: inf, {2, 1}: 300}
		logits := func(row, col int) float32 { return s.normal(20, 4)(row, col) + broken[[2]int{row, col}] }
		s.run(&kernels.CrossEntropy{
			Losses: s.output("Losses", kernels.F32, sh.rows, 1, constant(nan), within(3e-6)), Targets: s.list("Targets", targets),
			X: s.output("X", kernels.F32, sh.rows, sh.cols, logits, within(3e-6)), Scale: -1.5,
		})
	})
}
