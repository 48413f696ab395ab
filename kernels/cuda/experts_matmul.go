package cuda

import (
	"slices"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

func (d *device) gatedExpertMatMul(op *kernels.GatedExpertMatMul) error {
	k := d.chooseGrouped(&op.MatMul)
	if !slices.Contains(ptx.GroupedGates(k), op.Function) {
		return d.runAll(op.Parts(&d.fusionParts))
	}
	return d.multiplyByExpert(k, &op.MatMul, ending{gate: op.Function, limit: op.Limit})
}

// An ending is what a grouped product does with its sums.
type ending struct {
	gate       kernels.Function
	limit      float32
	accumulate bool
}

// chooseGrouped takes the tile for an ordinary product as wide as the experts that have work. It has half as many
// tokens again as they have on average, because routers are uneven.
func (d *device) chooseGrouped(op *kernels.ExpertMatMul) ptx.MatMul {
	r := &op.Routing
	busy := max(1, min(r.Experts(), r.Capacity()))
	like := kernels.MatMul{X: op.X, W: kernels.Weight{Rows: busy * op.Out.Cols}}
	like.X.Rows = min(r.Places.Rows, ceilDiv(3*r.Capacity(), 2*busy))
	return d.choosePortable(*d.matMulsFor(formatOf(op.W)), &like, 1)
}

// mostTiles bounds the tiles of so many rows that the pairs can need, if each expert starts a new one.
func mostTiles(r *kernels.Routing, height int) int {
	busy := min(r.Experts(), r.Capacity())
	return min(busy+(r.Capacity()-busy)/height, r.Experts()*ceilDiv(r.Places.Rows, height))
}

// multiplyByExpert launches a product's grouped variant. Its segments are those of a MatMul with one expert's matrix, and so are its bits.
func (d *device) multiplyByExpert(k ptx.MatMul, op *kernels.ExpertMatMul, end ending) error {
	if err := d.requireCompute(op.X); err != nil {
		return err
	}
	r, own, outputs := &op.Routing, op.W, op.Out.Cols
	if own.Rows = outputs; end.gate != 0 {
		outputs /= 2
	}
	segment, _ := d.depthSegments(own)
	var sources kernels.Tensor
	if op.ByToken {
		sources = r.Tokens
	}
	d.pass(op.Out, op.X, d.matrix(op.W))
	d.passScales(op.W, scalesOf(op.W))
	d.pass(op.Bias.Stride*kernels.F32.Size(), end.limit, r.Starts, sources, r.Experts(), false)
	return d.launch(d.variant(derivation{k, end.gate, true}), tileGrid(k, mostTiles(r, k.Tokens()), own.Rows),
		pointer(op.Bias), 0, segment, 0, r.Capacity(), outputs, own.Cols, end.accumulate, op.Out.DType != kernels.F32)
}

// expertProduct packs its factors as product does, and runs on the grouped kernels of inference.
func (d *device) expertProduct(op *kernels.ExpertProduct) error {
	p := &op.Product
	if p.Out.Rows == 0 || p.Out.Cols == 0 {
		return nil
	}
	if p.TransposeA {
		return d.sumOverPairs(p, &op.Routing)
	}
	x, w, err := d.packFactors(p, op.Routing.Experts())
	if err != nil {
		return err
	}
	packed := kernels.ExpertMatMul{Out: p.Out, X: x, W: asWeight(w), Bias: p.Bias, Routing: op.Routing}
	return d.multiplyByExpert(d.chooseGrouped(&packed), &packed, ending{accumulate: p.Accumulate})
}

// sumOverPairs is the product whose depth is by pair: the gradient of the experts' weights.
func (d *device) sumOverPairs(p *kernels.Product, r *kernels.Routing) error {
	rows, cols, depth := p.A.Cols, p.B.Cols, (r.Capacity()/ptx.PackSide+r.Experts())*ptx.PackSide
	x, w, err := d.factors(rows, cols, depth)
	if err != nil {
		return err
	}
	for _, factor := range [][2]kernels.Tensor{{x, p.A}, {w, p.B}} {
		dst, src := factor[0], factor[1]
		k, blocks := ptx.Pack{In: src.DType, Out: dst.DType, Transposed: true, ByExpert: true}, grid{ceilDiv(dst.Rows, ptx.PackSide), mostTiles(r, ptx.PackSide), 1}
		if err := d.launch(k, blocks, dst, src, r.Starts, r.Experts(), dst.Rows, 0, depth); err != nil {
			return err
		}
	}
	k := d.choosePortable(d.matMuls, &kernels.MatMul{X: x, W: kernels.Weight{Rows: r.Experts() * cols}}, 1)
	d.pass(p.Out, x, w, 0, float32(0), r.Starts, kernels.Tensor{}, r.Experts(), true)
	return d.launch(d.variant(derivation{plain: k, grouped: true}), grid{ceilDiv(rows, k.Tokens()), ceilDiv(cols, k.Outputs()), r.Experts()},
		pointer{}, 0, depth, 0, rows, cols, 0, p.Accumulate, false)
}
