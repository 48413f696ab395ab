package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

const (
	// mostSplitTokens fit one tile. More make enough tiles to fill a card without a split.
	mostSplitTokens = 64
	// mostSplitOutputs make 64 tiles of 128, which is half of an H100.
	mostSplitOutputs = 8192
	// usualSegment is long because Hopper's prompts pay for the end of each segment with a trip to L2.
	usualSegment = 2048
	// shortestSegment is the deepest slab. The self-test uses it, to reach several segments with little work.
	shortestSegment = 256
)

// depthSegments cuts the depth into the segments that tensor cores sum apart, and then add in order. They decide the
// bits, so they depend on the weight alone: not on the tokens, the kernel or the card.
func (d *device) depthSegments(w kernels.Weight) (length, count int) {
	depth, slab := max(1, w.Cols), shortestSegment
	switch {
	case formatOf(w) == kernels.I8:
		count, slab = ptx.MostSegments, 64 // one for each warp of matmul_direct.ptx
	case isCoded(w):
		count, slab = ptx.MostSegments, 128
	case w.Rows > mostSplitOutputs:
		count = 1
	default:
		count = min(ptx.MostSegments, ceilDiv(depth, d.segment))
	}
	length = ceilDiv(depth, count*slab) * slab
	return length, ceilDiv(depth, length)
}

// parts is how many blocks share a tile's depth. Without a split, a batch that is decoding fills the card only with narrow
// tiles, each of which reads all the tokens again. A gate needs whole sums, and comes with enough outputs.
func (d *device) parts(op *kernels.MatMul, halves int) int {
	tokens, outputs := op.X.Rows, op.W.Rows
	_, segments := d.depthSegments(op.W)
	if tokens <= fewTokens || tokens > mostSplitTokens || outputs > mostSplitOutputs || op.W.Cols <= d.segment || halves > 1 ||
		segments*tokens*outputs > d.partialsCapacity() {
		return 1
	}
	return segments
}

func (d *device) multiplyInSegments(k ptx.MatMul, op *kernels.MatMul, parts int) error {
	if err := d.allocPartials(); err != nil {
		return err
	}
	tokens, outputs := op.X.Rows, op.W.Rows
	sums := d.partials
	sums.Rows, sums.Cols, sums.Stride = tokens, outputs, outputs
	if err := d.launchProduct(k, &kernels.MatMul{Out: sums, X: op.X, W: op.W}, 1, parts); err != nil {
		return err
	}
	merge := ptx.MatMulMerge{T: d.compute, Scaled: isScaled(op.W)}
	d.pass(op.Out, sums)
	if merge.Scaled {
		d.pass(pointer(scalesOf(op.W)))
	}
	return d.launch(merge, grid{tokens, ceilDiv(outputs, merge.Outputs()), 1},
		pointer(op.Bias), parts, tokens, outputs, op.Accumulate, op.Out.DType != kernels.F32)
}
