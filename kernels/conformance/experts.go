package conformance

import (
	"fmt"
	"slices"

	"lmx/kernels"
)

// ExpertCases is Cases and TrainingCases for the ops of a mixture of experts.
func ExpertCases(compute kernels.DType, classes ...Class) []Case {
	c := &catalog{compute: compute, classes: classes}
	c.expertCases()
	c.expertTrainingCases()
	return c.cases
}

// A mixture is a case's size. Its rows are tokens, and its columns their width.
type mixture struct {
	shape
	experts, chosen int
}

var mixtures = []mixture{
	{shape{Tiny, 3, 24, dense}, 4, 2}, {shape{Normal, 1, 64, dense}, 8, 3}, {shape{Normal, 2, 1, dense}, 1, 1},
	{shape{Normal, 9, 37, odd}, 5, 4}, {shape{Normal, 150, 16, strided}, 4, 2}, {shape{Normal, 7, 8, dense}, 70, 4},
	{shape{Wide, 3, 1024, dense}, 8, 2}, {shape{Wide, 300, 8, dense}, kernels.MaxExperts, 10},
}

func (c *catalog) addMixture(op string, m mixture, details string, build func(*scene)) {
	c.addShaped(op, m.shape, fmt.Sprintf(",experts=%d:%d%s", m.chosen, m.experts, details), build)
}

func (c *catalog) expertCases() {
	for i, m := range mixtures {
		c.routeCases(m)
		c.dispatchCases(m)
		c.expertMatMulCases(m, i)
		c.combineCases(m)
		c.expertHookCases(m)
	}
	c.routeCases(mixture{shape{Normal, 0, 8, dense}, 4, 2})
	c.routeCases(mixture{shape{Normal, 9, 8, dense}, 6, 6})
	c.dispatchCases(mixture{shape{Normal, 1100, 8, dense}, 3, 2})
	c.add("ExpertMatMul", SameBits, "tokens", func(s *scene) {
		sameMixture(s, 72, 24, func(experts, rows, cols int) kernels.Weight {
			return s.expertWeight(single(kernels.BF16), experts, rows, cols)
		})
	})
}

// A choice lists each token's experts, in order.
type choice [][]int

// choose sends no token to expert 1, so that one has no rows. Token 1 goes nowhere, and token 2 to all the others.
func (s *scene) choose(m mixture) choice {
	chosen := make(choice, m.rows)
	for token := range chosen {
		experts := slices.DeleteFunc(s.random.Perm(m.experts), func(e int) bool { return e == 1 })
		switch token {
		case 1:
			experts = nil
		case 2:
		default:
			experts = experts[:min(m.chosen, len(experts))]
		}
		chosen[token] = slices.Sorted(slices.Values(experts))
	}
	return chosen
}

// weights fills what is chosen with numbers, and the rest with another.
func (ch choice) weights(chosen filler, rest float32) filler {
	return func(token, expert int) float32 {
		if slices.Contains(ch[token], expert) {
			return chosen(token, expert)
		}
		return rest
	}
}

// spareRows follow the pairs in a routing that a case makes.
const spareRows = 3

// routing makes what Dispatch would of a choice.
func (s *scene) routing(ch choice, experts int) kernels.Routing {
	places, tokens, starts := slices.Repeat([]int{-1}, len(ch)*experts), []int{}, []int{0}
	for expert := range experts {
		for token := range ch {
			if slices.Contains(ch[token], expert) {
				places[token*experts+expert], tokens = len(tokens), append(tokens, token)
			}
		}
		starts = append(starts, len(tokens))
	}
	tokens = append(tokens, slices.Repeat([]int{-1}, spareRows)...)
	return kernels.Routing{Places: s.integers("Places", experts, places), Tokens: s.list("Tokens", tokens), Starts: s.list("Starts", starts)}
}

// byPair makes an input whose spare rows are NaN, so that using them shows.
func (s *scene) byPair(name string, dtype kernels.DType, r kernels.Routing, cols int, fill filler) kernels.Tensor {
	return s.input(name, dtype, r.Capacity(), cols, func(row, col int) float32 {
		if row >= r.Capacity()-spareRows {
			return nan
		}
		return fill(row, col)
	})
}

func (s *scene) expertWeight(f form, experts, rows, cols int) kernels.Weight {
	defer func() { s.experts = 0 }()
	s.experts = experts
	return s.weight(f, experts*rows, cols, false)
}

func (c *catalog) routeCases(m mixture) {
	for _, normalize := range []bool{false, true} {
		c.addMixture("Route", m, fmt.Sprint(",normalize=", normalize), func(s *scene) {
			logits := func(row, col int) float32 {
				value, last := s.normal(0, 2)(row, col), col == m.experts-1
				switch {
				case row == 1: // ties, of zeros with either sign too
					return float32(s.random.IntN(2)-1) * float32(s.random.IntN(2))
				case row == 2:
					return 500 + value
				case row == 3 && last:
					return nan
				case row == 4 && last:
					return inf
				case row == 5, row == 6 && !last:
					return -inf
				}
				return value
			}
			sameChoice := func(got, want float64, t kernels.DType) bool {
				return within(1e-6)(got, want, t) && (got == 0) == (want == 0)
			}
			s.run(&kernels.Route{
				Weights: s.output("Weights", kernels.F32, m.rows, m.experts, constant(outputGuard), sameChoice),
				Logits:  s.input("Logits", kernels.F32, m.rows, m.experts, logits), Chosen: m.chosen, Normalize: normalize,
			})
		})
	}
}

func (s *scene) blankRouting(tokens, experts, capacity int) kernels.Routing {
	blank := func(name string, rows, cols int) kernels.Tensor {
		return s.output(name, kernels.I32, rows, cols, constant(nan), exactly)
	}
	return kernels.Routing{Places: blank("Places", tokens, experts), Tokens: blank("Tokens", capacity, 1), Starts: blank("Starts", experts+1, 1)}
}

func (c *catalog) dispatchCases(m mixture) {
	for _, spare := range []int{spareRows, 0, -2} {
		c.addMixture("Dispatch", m, fmt.Sprint(",spare=", spare), func(s *scene) {
			ch := s.choose(m)
			unusual := func(token, expert int) float32 { return []float32{0.5, -2, nan, 1e-30}[(token+expert)%4] }
			s.run(&kernels.Dispatch{
				Routing: s.blankRouting(m.rows, m.experts, max(1, len(slices.Concat(ch...))+spare)),
				Weights: s.input("Weights", kernels.F32, m.rows, m.experts, ch.weights(unusual, 0)),
			})
		})
	}
}

func (c *catalog) expertMatMulCases(m mixture, number int) {
	outputs := []int{20, 72, 1, 35, 40, 6, 128, 8}[number]
	for variant := range 4 {
		byToken, bias, f := variant%2 == 0, (number+variant/2)%2 == 0, single(storedTypes[(number+variant)%3])
		if variant > 0 && m.experts*outputs > 8 {
			f = awkwardForms[(3*number+variant)%len(awkwardForms)].form
		}
		name := []string{"ExpertMatMul", "ExpertMatMulInt8"}[variant/2]
		c.addMixture(name, m, fmt.Sprintf(",by-token=%t,bias=%t", byToken, bias), func(s *scene) {
			s.format.Quantized = []kernels.DType{0, kernels.I8}[variant/2]
			op := s.expertMatMul(m, s.expertWeight(f, m.experts, outputs, m.cols), byToken, bias)
			op.Out = s.output("Out", []kernels.DType{s.compute, kernels.F32}[variant%2], op.Routing.Capacity(), outputs, constant(outputGuard), productTolerance(m.cols))
			s.run(&op)
		})
	}
	c.addMixture("GatedExpertMatMul", m, "", func(s *scene) {
		op := s.expertMatMul(m, s.expertWeight(single(kernels.BF16), m.experts, 2*outputs, m.cols), true, number%2 == 1)
		s.gatedExperts(op, []kernels.Function{kernels.SiLU, kernels.SiLU, kernels.GELUTanh, kernels.ReLU, kernels.ClampedSwiGLU}[number%5])
	})
}

// expertMatMul makes all of a product but its Out.
func (s *scene) expertMatMul(m mixture, w kernels.Weight, byToken, bias bool) kernels.ExpertMatMul {
	op := kernels.ExpertMatMul{Routing: s.routing(s.choose(m), m.experts), W: w, ByToken: byToken}
	if byToken {
		op.X = s.input("X", s.compute, m.rows, m.cols, s.normal(0, 1))
	} else {
		op.X = s.byPair("X", s.compute, op.Routing, m.cols, s.normal(0, 1))
	}
	if bias {
		op.Bias = s.input("Bias", kernels.F32, m.experts, w.Rows/m.experts, s.normal(0, 1))
	}
	return op
}

// gatedExperts runs a gated product whole, and in its parts.
func (s *scene) gatedExperts(op kernels.ExpertMatMul, f kernels.Function) {
	outputs := op.W.Rows / op.Routing.Experts()
	gated := func(name string) *kernels.GatedExpertMatMul {
		op.Out = s.output(name, s.compute, op.Routing.Capacity(), outputs, constant(nan), anything)
		return &kernels.GatedExpertMatMul{MatMul: op, Function: f, Limit: 0.75}
	}
	hidden := func(g *kernels.GatedExpertMatMul) kernels.Tensor {
		return g.MatMul.Out.SliceRows(0, op.Routing.Capacity()-spareRows).SliceCols(0, outputs/2)
	}
	fused, apart := gated("fused"), gated("apart")
	s.run(append(apart.Parts(new(kernels.FusionParts)), fused)...)
	s.same(hidden(fused), hidden(apart))
}

func (c *catalog) combineCases(m mixture) {
	for _, weighted := range []bool{false, true} {
		c.addMixture("Combine", m, fmt.Sprint(",weighted=", weighted), func(s *scene) {
			ch := s.choose(m)
			out := func(name string, fill filler) kernels.Tensor {
				return s.output(name, kernels.F32, m.rows, m.cols, fill, within(2e-6+1e-7*float64(m.experts)))
			}
			apart := kernels.Combine{Out: out("Out", constant(nan)), Routing: s.routing(ch, m.experts)}
			if apart.X = s.byPair("X", kernels.F32, apart.Routing, m.cols, s.normal(0, 1)); weighted {
				apart.Weights = s.input("Weights", kernels.F32, m.rows, m.experts, ch.weights(s.normal(0, 1), nan))
			}
			start := func(row, col int) float32 { return float32(row-col) / 210 }
			fused, added := apart, out("added", start)
			fused.Out, fused.Accumulate = out("accumulated", start), true
			s.run(&apart, &kernels.Add{Dst: added, Src: apart.Out}, &fused)
			s.same(fused.Out, added)
		})
	}
}

// expertHookCases take each action on an expert that a token has, and on one that it lacks. Their small integers are exact in every type.
func (c *catalog) expertHookCases(m mixture) {
	for _, dtype := range c.floats() {
		c.addMixture("ExpertHook", m, ","+dtype.String(), func(s *scene) {
			ch, small := s.choose(m), func(int, int) float32 { return float32(s.random.IntN(3) - 1) }
			r, captured := s.routing(ch, m.experts), m.cols
			var table []int
			for token := range min(m.rows, 4) {
				for _, expert := range append(ch[token][len(ch[token])/2:], 1%m.experts) {
					first := expert * m.cols
					table = append(table,
						kernels.HookAdd, token, first, m.cols, 0, bitsOf(2),
						kernels.HookScale, token, first+m.cols/2, m.cols-m.cols/2, 0, bitsOf(-2),
						kernels.HookReplace, token, first+m.cols/3, 1, 0, bitsOf(3),
						kernels.HookProject, token, first, min(m.cols, 4), 0, bitsOf(1),
						kernels.HookCapture, token, first, m.cols, captured, 0,
					)
					captured += m.cols
				}
			}
			s.run(&kernels.Hook{
				X: s.output("X", dtype, r.Capacity(), m.cols, small, exactly), Places: r.Places,
				Vectors: s.output("Vectors", kernels.F32, 1, captured, small, exactly), Table: s.table("Table", kernels.HookColumns, table),
			})
		})
	}
}

// sameMixture runs a whole mixture on a batch, and on slices of it.
func sameMixture(s *scene, width, hidden int, weight func(experts, rows, cols int) kernels.Weight) {
	const tokens, experts, chosen = 70, 4, 3
	x, logits := s.input("X", s.compute, tokens, width, s.normal(0, 1)), s.input("Logits", kernels.F32, tokens, experts, s.normal(0, 1))
	up, down := weight(experts, 2*hidden, width), weight(experts, width, hidden)
	s.sameInSlices(tokens, func(name string, first, count int) kernels.Tensor {
		temp := func(dtype kernels.DType, rows, cols int) kernels.Tensor {
			return s.output(name, dtype, rows, cols, constant(nan), anything)
		}
		r, weights := s.blankRouting(count, experts, count*chosen), temp(kernels.F32, count, experts)
		gates, terms, out := temp(s.compute, r.Capacity(), 2*hidden), temp(kernels.F32, r.Capacity(), width), temp(kernels.F32, count, width)
		s.run(
			&kernels.Route{Weights: weights, Logits: logits.SliceRows(first, count), Chosen: chosen},
			&kernels.Dispatch{Routing: r, Weights: weights},
			&kernels.GatedExpertMatMul{MatMul: kernels.ExpertMatMul{Out: gates, X: x.SliceRows(first, count), W: up, Routing: r, ByToken: true}, Function: kernels.SiLU},
			&kernels.ExpertMatMul{Out: terms, X: gates.SliceCols(0, hidden), W: down, Routing: r},
			&kernels.Combine{Out: out, X: terms, Weights: weights, Routing: r},
		)
		return out
	})
}

func (c *catalog) expertTrainingCases() {
	for i, m := range mixtures {
		for _, normalize := range []bool{false, true} {
			c.addMixture("RouteGradient", m, fmt.Sprint(",normalize=", normalize), func(s *scene) {
				in := func(name string, fill filler) kernels.Tensor {
					return s.input(name, kernels.F32, m.rows, m.experts, fill)
				}
				s.run(&kernels.RouteGradient{
					DLogits: s.output("DLogits", kernels.F32, m.rows, m.experts, constant(nan), within(4e-6)), DWeights: in("DWeights", s.normal(0, 1)),
					Route: kernels.Route{
						Weights: in("Weights", s.choose(m).weights(s.normal(0.2, 0.1), 0)), Logits: in("Logits", s.normal(100, 2)), Chosen: m.chosen, Normalize: normalize,
					},
				})
			})
		}
		c.addMixture("CombineGradient", m, "", func(s *scene) {
			ch := s.choose(m)
			r := s.routing(ch, m.experts)
			s.run(&kernels.CombineGradient{
				DX:       s.output("DX", kernels.F32, r.Capacity(), m.cols, constant(outputGuard), within(2e-7)),
				DWeights: s.output("DWeights", kernels.F32, m.rows, m.experts, constant(nan), productTolerance(m.cols)),
				DOut:     s.factor("DOut", m.rows, m.cols, false, m.cols),
				Combine: kernels.Combine{
					X: s.byPair("X", kernels.F32, r, m.cols, s.normal(0, 1)), Routing: r,
					Weights: s.input("Weights", kernels.F32, m.rows, m.experts, ch.weights(s.normal(0, 1), nan)),
				},
			})
		})
		if m.experts < kernels.MaxExperts {
			c.expertProductCases(m, i)
		}
	}
}

// expertProductCases are a layer, the gradient of its input if it is trained and if it is frozen, and that of its weight.
func (c *catalog) expertProductCases(m mixture, number int) {
	outputs := []int{20, 72, 1, 35}[number%4]
	for variant, name := range []string{"forward", "input", "frozen", "weight"} {
		c.addMixture("ExpertProduct", m, ","+name, func(s *scene) {
			r, p := s.routing(s.choose(m), m.experts), kernels.Product{Accumulate: (number+variant)%2 == 0}
			rows, cols, depth := r.Capacity(), m.cols, outputs
			switch name {
			case "forward":
				cols, depth = outputs, m.cols
				p.B, p.TransposeB = s.factor("B", m.experts*outputs, m.cols, false, depth), true
				p.Bias = s.input("Bias", kernels.F32, m.experts, outputs, s.normal(0, 1))
			case "input":
				p.B = s.factor("B", m.experts*outputs, m.cols, false, depth)
			case "frozen":
				p.W = s.expertWeight(single(storedTypes[(number+1)%3]), m.experts, outputs, m.cols)
			case "weight":
				rows, p.TransposeA = m.experts*outputs, true
				p.B = s.byPair("B", kernels.F32, r, m.cols, s.normal(0, inverseRoot(m.rows)))
			}
			p.A = s.byPair("A", kernels.F32, r, depth, s.normal(0, inverseRoot(1+depth/cols)))
			p.Out = s.output("Out", kernels.F32, rows, cols, s.initial(p.Accumulate), productTolerance(max(depth, m.rows)))
			s.run(&kernels.ExpertProduct{Product: p, Routing: r})
		})
	}
}
