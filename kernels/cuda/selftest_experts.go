package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lmx/kernels"
	"lmx/kernels/conformance"
	"lmx/kernels/ptx"
)

// vouchForExperts refuses ops that have a mixture, unless its kernels pass their self-test. That waits until
// they are needed, so that other models neither compile them nor are refused for them.
func (d *device) vouchForExperts(ops []kernels.Op) (err error) {
	if d.expertTests == nil {
		return nil
	}
	for _, op := range ops {
		switch op := op.(type) {
		case *kernels.Dispatch:
			err = d.testExperts(0)
		case *kernels.ExpertMatMul:
			err = d.testExperts(formatOf(op.W))
		case *kernels.GatedExpertMatMul:
			err = d.testExperts(formatOf(op.MatMul.W))
		case *kernels.ExpertProduct:
			err = d.testExperts(formatOf(op.Product.W))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// testExperts checks the products for weights of one format. That of the compute type, 0, comes with the other ops.
func (d *device) testExperts(format kernels.DType) error {
	if err, begun := d.expertTests[format]; begun {
		return err
	}
	defer func(launches int64) { d.launches = launches }(d.launches)
	d.expertTests[format] = nil // the test's own ops come here too
	err := d.checkGrouped(format)
	for _, c := range slices.Concat(conformance.ExpertCases(d.compute, conformance.Tiny), conformance.MXFP4Cases(d.compute, conformance.Tiny),
		conformance.FormatCases(d.compute, kernels.Format{Quantized: kernels.I4}, conformance.Tiny)) {
		if err == nil && formatOfCase(c) == format {
			err = c.Check(d)
		}
	}
	if err != nil {
		d.expertTests[format] = fmt.Errorf("%s failed its self-test for mixtures of experts in %v, so it cannot run this model; use --device cpu: %w",
			d.info.Name, cmp.Or(format, d.compute), err)
	}
	return d.expertTests[format]
}

func formatOfCase(c conformance.Case) kernels.DType {
	switch {
	case strings.HasSuffix(c.Op, "Int8"):
		return kernels.I8
	case strings.HasSuffix(c.Op, "Int4"):
		return kernels.I4
	case strings.HasSuffix(c.Op, "MXFP4"):
		return kernels.MXFP4
	}
	return 0
}

// checkGrouped tries the grouped variants of each of a device's choices.
func (d *device) checkGrouped(format kernels.DType) error {
	choices := d.matMulsFor(format)
	all := *choices
	defer func() { *choices = all }()
	for _, k := range all {
		if onHopper(k) || format == kernels.I4 && d.compute == kernels.F32 { // whose inexact sums are left to the cases
			continue
		}
		*choices = []ptx.MatMul{k}
		for _, gate := range append([]kernels.Function{0}, ptx.GroupedGates(k)...) {
			if err := groupedTrial(k, format, gate).check(d); err != nil {
				return fmt.Errorf("kernel %s: %w", d.variant(derivation{k, gate, true}).Name(), err)
			}
		}
	}
	return nil
}

// groupedTrial sends every token to the last of three experts, which spills over a tile's edge, and a few also to the first. It leaves
// the depth to matMulTrial, since the variants differ only in where they read and write. But MXFP4 has no ordinary product to try.
func groupedTrial(k ptx.MatMul, format kernels.DType, gate kernels.Function) trial {
	const experts, few = 3, 2
	tokens, outputs, width, depth := k.Tokens()+1, k.Outputs(), k.Outputs(), kernels.BlockSize
	if gate != 0 {
		tokens, width = few+1, outputs/2
	} else if format == kernels.MXFP4 {
		depth = mxfp4TrialDepth(k)
	}
	weights := make([]float32, tokens*experts)
	for token := range tokens {
		if weights[token*experts+2] = 1; token >= tokens-few {
			weights[token*experts] = 1
		}
	}
	return trial{roundings: 2, build: func(b *bench) kernels.Tensor {
		t, r := b.device.Info().Compute, b.dispatch(experts, tokens+few, weights)
		product := kernels.ExpertMatMul{
			Out: b.random(t, r.Capacity(), outputs), X: b.random(t, tokens, depth), W: b.loadExperts(experts, outputs, depth, format),
			Bias: b.random(kernels.F32, experts, outputs), Routing: r, ByToken: true,
		}
		var op kernels.Op = &product
		if gate != 0 {
			op = &kernels.GatedExpertMatMul{MatMul: product, Function: gate, Limit: 3}
		}
		result := b.random(t, r.Capacity(), width)
		b.run(op, &kernels.Copy{Dst: result, Src: product.Out.SliceCols(0, width)})
		return result
	}}
}

// mxfp4TrialDepth takes each kernel's loop round a second time.
func mxfp4TrialDepth(k ptx.MatMul) int {
	switch k := k.(type) {
	case ptx.MatMulMMA:
		return k.Stages*k.Depth + kernels.BlockSize
	case ptx.MatMulDirect:
		return ptx.MostSegments*k.Unroll*4*k.Run() + kernels.BlockSize
	}
	return 2 * kernels.BlockSize
}

// dispatch sorts the pairs of a matrix of weights, which has a column for each expert.
func (b *bench) dispatch(experts, capacity int, weights []float32) kernels.Routing {
	blank := func(rows, cols int) kernels.Tensor { return b.integers(cols, make([]int32, rows*cols)...) }
	r := kernels.Routing{Places: blank(len(weights)/experts, experts), Tokens: blank(capacity, 1), Starts: blank(experts+1, 1)}
	b.run(&kernels.Dispatch{Routing: r, Weights: b.tensor(kernels.F32, experts, kernels.Bytes(weights))})
	return r
}
