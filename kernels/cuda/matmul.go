package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

// tokenTilesTogether is how many tiles of tokens pass over the weights together. More would push
// their rows of X out of the L2 cache.
const tokenTilesTogether = 8

func (d *device) matMul(op *kernels.MatMul) error {
	if err := d.requireCompute(op.X); err != nil {
		return err
	}
	k := d.chooseMatMul(op)
	tokens, tokenTiles := op.X.Rows, ceilDiv(op.X.Rows, k.Tokens())
	blocks := grid{min(tokenTiles, tokenTilesTogether), ceilDiv(op.W.Rows, k.Outputs()), ceilDiv(tokenTiles, tokenTilesTogether)}
	return d.launch(k, blocks, op.Out, op.X, d.matrix(op.W), pointer(op.Bias),
		tokens, op.W.Rows, op.W.Cols, op.Accumulate, op.Out.DType != kernels.F32)
}

// chooseMatMul takes the best family that can read X, and its largest tile that suits the product.
func (d *device) chooseMatMul(op *kernels.MatMul) ptx.MatMul {
	var chosen ptx.MatMul
	for _, k := range d.matMuls {
		if onTensorCores(k) && !aligned(8, op.X) {
			continue
		}
		if chosen != nil && (onTensorCores(k) != onTensorCores(chosen) || d.suits(chosen, k, op)) {
			break
		}
		chosen = k
	}
	return chosen
}

// suits reports whether a tile is better than the next smaller: it must hold more of the tokens,
// and make enough blocks to occupy most of the card.
func (d *device) suits(k, smaller ptx.MatMul, op *kernels.MatMul) bool {
	blocks := ceilDiv(op.X.Rows, k.Tokens()) * ceilDiv(op.W.Rows, k.Outputs())
	return op.X.Rows > smaller.Tokens() && 4*blocks >= 3*d.multiprocessors
}

func onTensorCores(k ptx.Kernel) bool {
	switch k.(type) {
	case ptx.MatMulMMA, ptx.AttentionMMA:
		return true
	}
	return false
}
