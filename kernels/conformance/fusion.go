package conformance

import (
	"fmt"

	"lmx/kernels"
)

// A fusion must give the bits of its parts, which have cases of their own. What it leaves undefined may be anything.
func anything(float64, float64, kernels.DType) bool { return true }

func (c *catalog) gatedCases() {
	for i, p := range []product{
		{shape: shape{Normal, 1, 64, dense}, outputs: 40}, {shape: shape{Normal, 3, 37, odd}, outputs: 21, bias: true},
		{shape: shape{Normal, 19, 72, strided}, outputs: 136, bias: true}, {shape: shape{Normal, 135, 24, dense}, outputs: 72},
		{shape: shape{Normal, 10, 16, dense}, outputs: 13, bias: true}, {shape: shape{Wide, 40, 576, dense}, outputs: 1536},
	} {
		for _, f := range []kernels.Function{kernels.SiLU, kernels.GELUTanh, kernels.ReLU}[:2+i%2] {
			c.add("GatedMatMul", p.class, fmt.Sprintf("%v,outputs=%d,function=%d", p.shape, p.outputs, f), func(s *scene) {
				s.layout = p.layout
				product := kernels.MatMul{X: s.input("X", s.compute, p.rows, p.cols, s.normal(0, 1)), W: s.weight(single(kernels.BF16), 2*p.outputs, p.cols, false)}
				if p.bias {
					product.Bias = s.input("Bias", kernels.F32, 1, 2*p.outputs, s.normal(0, 1))
				}
				gated := func(name string) *kernels.GatedMatMul {
					product.Out = s.output(name, s.compute, p.rows, 2*p.outputs, constant(nan), anything)
					return &kernels.GatedMatMul{MatMul: product, Function: f}
				}
				fused, apart := gated("fused"), gated("apart")
				s.run(append(apart.Parts(new(kernels.FusionParts)), fused)...)
				s.same(fused.MatMul.Out.SliceCols(0, p.outputs), apart.MatMul.Out.SliceCols(0, p.outputs))
			})
		}
	}
}

func (c *catalog) ropeAndStoreCases() {
	for _, r := range []struct {
		shape                // its columns are one head's
		heads, kvHeads, half int
	}{
		{shape{Tiny, 2, 16, dense}, 2, 1, 8}, {shape{Normal, 19, 64, strided}, 3, 3, 32}, {shape{Normal, 5, 80, dense}, 4, 2, 16},
		{shape{Normal, 3, 24, dense}, 2, 1, 3}, {shape{Normal, 3, 16, odd}, 2, 2, 8}, {shape{Wide, 33, 128, dense}, 32, 8, 64},
	} {
		c.add("RopeAndStore", r.class, fmt.Sprintf("%v,heads=%d:%d,half=%d", r.shape, r.heads, r.kvHeads, r.half), func(s *scene) {
			s.layout = r.layout
			width, pages := (r.heads+2*r.kvHeads)*r.cols, pagesFor(r.rows)+1
			angles, slots := s.input("Angles", kernels.F32, r.rows, 2*r.half, s.normal(0, 0.7)), s.list("Slots", s.random.Perm(pages * kernels.PageSize)[:r.rows])
			qkv := s.input("QKV", kernels.F32, r.rows, width, s.normal(0, 1))
			// results runs the op on a copy of qkv, and returns the queries and the cache.
			results := func(name string, ops func(*kernels.RopeAndStore) []kernels.Op) []kernels.Tensor {
				out := func(dtype kernels.DType, rows, cols int) kernels.Tensor {
					return s.output(name, dtype, rows, cols, constant(nan), anything)
				}
				op := &kernels.RopeAndStore{
					QKV: out(kernels.F32, r.rows, width), Angles: angles, Slots: slots, HeadDim: r.cols,
					Keys: s.pages(pages, r.kvHeads, r.cols), Values: s.pages(pages, r.kvHeads, r.cols),
				}
				if op.Out = op.QKV; s.compute != kernels.F32 {
					op.Out = out(s.compute, r.rows, width)
				}
				keys, values := out(s.compute, pages, op.Keys.Cols), out(s.compute, pages, op.Values.Cols)
				s.run(&kernels.Copy{Dst: op.QKV, Src: qkv})
				s.run(ops(op)...)
				s.run(&kernels.Copy{Dst: keys, Src: op.Keys}, &kernels.Copy{Dst: values, Src: op.Values})
				return []kernels.Tensor{op.Out.SliceCols(0, r.heads*r.cols), keys, values}
			}
			fused := results("fused", func(op *kernels.RopeAndStore) []kernels.Op { return []kernels.Op{op} })
			for i, apart := range results("apart", func(r *kernels.RopeAndStore) []kernels.Op { return r.Parts(new(kernels.FusionParts)) }) {
				s.same(fused[i], apart)
			}
		})
	}
}
