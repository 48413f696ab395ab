package conformance

import (
	"cmp"
	"fmt"

	"lmx/kernels"
)

// FormatCases lists the cases for a format other than plain int8, whose own are among Cases and ExpertCases.
func FormatCases(compute kernels.DType, format kernels.Format, classes ...Class) []Case {
	c, name := &catalog{compute: compute, classes: classes}, "Int4"
	if format.Inputs != 0 {
		name = fmt.Sprintf("(%v×%v)", cmp.Or(format.Quantized, format.Inputs), format.Inputs)
	}
	c.formatCases(name, format)
	for i, m := range []mixture{{shape{Tiny, 3, 40, dense}, 3, 2}, {shape{Normal, 9, 37, odd}, 5, 4}, {shape{Normal, 80, 200, strided}, 4, 2}} {
		for _, byToken := range []bool{false, true} {
			c.addMixture("ExpertMatMul"+name, m, fmt.Sprint(",by-token=", byToken), func(s *scene) {
				const outputs = 34
				s.format = format
				op := s.expertMatMul(m, s.expertWeight(awkwardForms[i].form, m.experts, outputs, m.cols), byToken, i%2 == 0)
				op.Out = s.output("Out", kernels.F32, op.Routing.Capacity(), outputs, constant(outputGuard), productTolerance(m.cols))
				s.run(&op)
			})
		}
	}
	return c.cases
}

func (c *catalog) formatCases(name string, format kernels.Format) {
	add := func(op string, class Class, details string, build func(*scene)) {
		c.add(op+name, class, details, func(s *scene) {
			s.format = format
			build(s)
		})
	}
	f32, t := kernels.F32, c.compute
	for i, p := range []product{
		{shape{Tiny, 1, 24, dense}, 17, t, false, false},
		{shape{Tiny, 9, 8, dense}, 9, f32, true, true},
		{shape{Tiny, 65, 8, dense}, 3, t, true, false},
		{shape{Normal, 3, 37, odd}, 67, f32, true, true},
		{shape{Normal, 70, 35, odd}, 67, t, false, false},
		{shape{Normal, 8, 1096, strided}, 33, t, true, false},
		{shape{Normal, 37, 584, dense}, 40, f32, false, true},
		{shape{Normal, 270, 72, strided}, 70, t, true, false},
		{shape{Wide, 1, 4096, dense}, 1024, t, false, false},
		{shape{Wide, 70, 14336, dense}, 72, f32, true, true},
		{shape{Normal, 10, 2056, strided}, 19, f32, true, true},
	} {
		f := awkwardForms[i%len(awkwardForms)]
		add("MatMul", p.class, fmt.Sprintf("%v,outputs=%d,w=%s", p.shape, p.outputs, f.name), func(s *scene) {
			s.multiply(p, f.form)
		})
	}
	add("MatMul", SameBits, "rows", func(s *scene) {
		sameProduct(s, kernels.BF16, 70, 328, 40)
	})
	add("MatMul", SameBits, "segments", func(s *scene) {
		sameProduct(s, kernels.BF16, 66, 2120, 8)
	})
	if format.Quantized == kernels.I4 {
		return
	}
	for _, sh := range []shape{{Tiny, 3, 24, dense}, {Normal, 7, 37, odd}} {
		add("Embed", sh.class, sh.String(), func(s *scene) {
			s.embed(sh, single(kernels.BF16), 37, false, sh.layout == odd)
		})
	}
}
