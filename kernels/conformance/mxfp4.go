package conformance

import (
	"fmt"
	"math"

	"lmx/kernels"
)

// MXFP4Cases is ExpertCases for weights in MXFP4.
func MXFP4Cases(compute kernels.DType, classes ...Class) []Case {
	c := &catalog{compute: compute, classes: classes}
	for i, m := range []struct {
		mixture
		outputs int
	}{
		{mixture{shape{Tiny, 3, 64, dense}, 3, 2}, 6}, {mixture{shape{Normal, 1, 96, dense}, 8, 3}, 72},
		{mixture{shape{Normal, 9, 32, odd}, 5, 4}, 34}, {mixture{shape{Normal, 150, 64, strided}, 4, 2}, 40},
		{mixture{shape{Normal, 12, 1120, dense}, 3, 2}, 18}, {mixture{shape{Wide, 20, 2880, dense}, 4, 2}, 400},
	} {
		c.mxfp4Cases(m.mixture, m.outputs, i%2 == 0)
	}
	c.add("ExpertMatMulMXFP4", SameBits, "tokens", func(s *scene) {
		sameMixture(s, 96, 32, s.mxfp4Weight)
	})
	return c.cases
}

func (c *catalog) mxfp4Cases(m mixture, outputs int, even bool) {
	product := func(s *scene, byToken bool) kernels.ExpertMatMul {
		return s.expertMatMul(m, s.mxfp4Weight(m.experts, outputs, m.cols), byToken, even == byToken)
	}
	for i, out := range []kernels.DType{c.compute, kernels.F32} {
		c.addMixture("ExpertMatMulMXFP4", m, fmt.Sprint(",by-token=", i == 0), func(s *scene) {
			op := product(s, i == 0)
			op.Out = s.output("Out", out, op.Routing.Capacity(), outputs, constant(outputGuard), productTolerance(m.cols))
			s.run(&op)
		})
	}
	c.addMixture("GatedExpertMatMulMXFP4", m, "", func(s *scene) { s.gatedExperts(product(s, true), kernels.ClampedSwiGLU) })
	c.addMixture("ExpertProductMXFP4", m, "", func(s *scene) {
		r := s.routing(s.choose(m), m.experts)
		s.run(&kernels.ExpertProduct{Routing: r, Product: kernels.Product{
			Out: s.output("Out", kernels.F32, r.Capacity(), m.cols, s.initial(even), productTolerance(outputs)),
			A:   s.byPair("A", kernels.F32, r, outputs, s.normal(0, inverseRoot(1+outputs/m.cols))),
			W:   s.mxfp4Weight(m.experts, outputs, m.cols), Accumulate: even,
		}})
	})
}

// mxfp4Weight is expertWeight with random codes and exponents, and an even number of rows. As in gpt-oss,
// an expert's even rows come before its odd ones.
func (s *scene) mxfp4Weight(experts, rows, cols int) kernels.Weight {
	elements := experts * rows * cols
	codes, exponents := make([]byte, 1+elements/2)[1:], make([]byte, elements/kernels.BlockSize)
	for i := range codes {
		codes[i] = byte(s.random.Uint32())
	}
	largest := 126 - int(math.Log2(float64(cols))/2)
	for i := range exponents {
		exponents[i] = byte(largest - s.random.IntN(4))
		if i%11 == 5 {
			exponents[i] = 0
		}
	}
	all := kernels.Part{Data: codes, Exponents: exponents, DType: kernels.MXFP4, Rows: experts * rows, Cols: cols, RowStride: cols, ColStride: 1}
	matrix := kernels.Matrix{Experts: experts}
	for expert := range experts {
		own := all.SliceRows(expert*rows, rows)
		matrix.Parts = append(matrix.Parts, own.EveryNthRow(0, 2), own.EveryNthRow(1, 2))
	}
	weight, err := s.device.Load(matrix)
	must(err)
	s.buffers = append(s.buffers, weight.Buffer)
	clear(codes) // the device may not keep them
	clear(exponents)
	return weight
}
