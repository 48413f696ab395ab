package cuda

import (
	"slices"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

const (
	// tokenTilesTogether is how many tiles of tokens pass over the weights together. More would push
	// their rows of X out of the L2 cache.
	tokenTilesTogether = 8
	// fewTokens fit the narrow side of one mma, where wgmma would pad them to 64.
	fewTokens = 8
	// bytesAhead is about a third of Hopper's L2 cache, which leaves room for the product that is still running.
	bytesAhead = 16 << 20
)

func (d *device) matMul(op *kernels.MatMul) error {
	return d.multiply(d.chooseMatMul(op, 1), op, 1)
}

func (d *device) gatedMatMul(op *kernels.GatedMatMul) error {
	k, gateable := d.chooseMatMul(&op.MatMul, 2).(ptx.Gateable)
	if !gateable || isScaled(op.MatMul.W) || !slices.Contains(ptx.Gates, op.Function) {
		return d.runAll(op.Parts(&d.fusionParts))
	}
	return d.multiply(d.variant(derivation{plain: k, gate: op.Function}), &op.MatMul, 2)
}

// A derivation names a variant of a product: gated, grouped or both.
type derivation struct {
	plain   ptx.MatMul
	gate    kernels.Function
	grouped bool
}

// variant keeps what it makes, because making one allocates.
func (d *device) variant(key derivation) ptx.MatMul {
	if d.derived[key] == nil {
		k := key.plain
		if key.grouped {
			k = k.(ptx.Groupable).Grouped()
		}
		if key.gate != 0 {
			k = k.(ptx.Gateable).Gated(key.gate)
		}
		d.derived[key] = k
	}
	return d.derived[key]
}

// multiply launches a product in which halves rows of the weight make one output.
func (d *device) multiply(k ptx.MatMul, op *kernels.MatMul, halves int) error {
	if err := d.requireCompute(op.X); err != nil {
		return err
	}
	_, direct := k.(ptx.MatMulDirect) // its warps split the depth among themselves
	if parts := d.parts(op, halves); parts > 1 && onTensorCores(k) && !direct {
		return d.multiplyInSegments(k, op, parts)
	}
	return d.launchProduct(k, op, halves, 1)
}

// launchProduct gives each tile to one block, or to one for each of several parts of the depth. Then Out has the rows of the first
// part, those of the others follow, and quantized sums are not yet scaled.
func (d *device) launchProduct(k ptx.MatMul, op *kernels.MatMul, halves, parts int) error {
	w, blocks := d.matrix(op.W), tileGrid(k, ceilDiv(op.X.Rows, k.Tokens()), op.W.Rows)
	segment, segments := d.depthSegments(op.W)
	if tile, hopper := k.(ptx.MatMulWGMMA); hopper {
		if segments > parts {
			if err := d.allocPartials(); err != nil {
				return err
			}
		}
		blocks = d.passTiles(tile, op, parts)
	} else {
		d.pass(op.Out, op.X, w)
	}
	ahead, splitStride, scales := depthAhead(w), 0, scalesOf(op.W)
	if _, direct := k.(ptx.MatMulDirect); isCoded(op.W) {
		ahead = 0 // the kernels count it in bytes
	} else if direct || parts > 1 {
		// The segments start together, and the last is the shortest.
		ahead = min(ahead/segments, w.Cols-(segments-1)*segment) / 64 * 64
	}
	if parts > 1 {
		blocks[2], splitStride, scales = parts, op.Out.Rows*op.Out.Stride*op.Out.DType.Size(), kernels.Tensor{}
	}
	d.passScales(op.W, scales)
	return d.launch(k, blocks, pointer(op.Bias), ahead, segment, splitStride,
		op.X.Rows, w.Rows/halves, op.W.Cols, op.Accumulate, op.Out.DType != kernels.F32)
}

func (d *device) passScales(w kernels.Weight, scales kernels.Tensor) {
	if isScaled(w) {
		d.pass(pointer(scales))
	}
	if isCoded(w) {
		d.pass(exponentsOf(w))
	}
}

// passTiles gives a kernel for Hopper its operands and the counts by which it places its tiles, and returns its grid.
func (d *device) passTiles(k ptx.MatMulWGMMA, op *kernels.MatMul, parts int) grid {
	tiles, places := d.clusters(k, op, parts)
	tokenTiles, bandTiles := ceilDiv(op.X.Rows, k.Tokens()*k.Cluster), k.Band()*ceilDiv(op.W.Rows, k.Outputs())
	d.pass(boxes{op.X, k.Tokens()}, boxes{d.matrix(op.W), k.BoxOutputs()}, op.Out, pointer(d.partials),
		tiles, tokenTiles, bandTiles, ptx.Reciprocal(bandTiles), ptx.Reciprocal(tokenTiles%k.Band()))
	return grid{min(tiles, places) * k.Cluster, 1, 1}
}

func tileGrid(k ptx.MatMul, tokenTiles, outputs int) grid {
	return grid{min(tokenTiles, tokenTilesTogether), ceilDiv(outputs, k.Outputs()), ceilDiv(tokenTiles, tokenTilesTogether)}
}

// depthAhead is how much of each row of a weight a product asks L2 for while the kernel before it finishes.
func depthAhead(w kernels.Tensor) int {
	return min(w.Cols, bytesAhead/max(1, w.Rows*w.DType.Size())) / 64 * 64
}

// chooseMatMul takes the best family that can read the operands, and its tile that suits the product.
func (d *device) chooseMatMul(op *kernels.MatMul, halves int) ptx.MatMul {
	parts := d.parts(op, halves)
	if isScaled(op.W) {
		return d.choosePortable(*d.matMulsFor(formatOf(op.W)), op, parts)
	}
	portable := d.choosePortable(d.matMuls, op, parts)
	if op.X.Rows <= fewTokens && onTensorCores(portable) || !suitsBulkCopies(op, halves) {
		return portable
	}
	chosen, least := portable, 0
	for _, k := range d.matMuls {
		if tile, hopper := k.(ptx.MatMulWGMMA); hopper {
			if cost := d.cost(tile, op, parts); least == 0 || cost < least {
				chosen, least = k, cost
			}
		}
	}
	return chosen
}

func suitsBulkCopies(op *kernels.MatMul, halves int) bool {
	return aligned(8, op.X) && aligned(4, op.Out) && aligned(2, op.Bias) && op.W.Rows%(8*halves) == 0
}

// clusters counts a product's tiles, each the work of one cluster, and how many the card runs at once for each part of the depth.
func (d *device) clusters(k ptx.MatMulWGMMA, op *kernels.MatMul, parts int) (tiles, places int) {
	return ceilDiv(op.X.Rows, k.Tokens()*k.Cluster) * ceilDiv(op.W.Rows, k.Outputs()), max(1, d.multiprocessors/k.Cluster/parts)
}

// cost is the cycles that the busiest multiprocessor spends on each slab of the depth. It multiplies or waits for bytes, whichever is slower.
func (d *device) cost(k ptx.MatMulWGMMA, op *kernels.MatMul, parts int) int {
	const productsPerCycle, bytesPerCycle = 2048, 40
	tiles, places := d.clusters(k, op, parts)
	bytes := (min(k.Tokens(), op.X.Rows) + k.Outputs()/k.Cluster) * 128
	return ceilDiv(tiles, places) * max(k.Tokens()*k.Outputs()*64/productsPerCycle, bytes/bytesPerCycle)
}

// choosePortable is the choice among the kernels that every card has: the largest tile that suits the product.
func (d *device) choosePortable(choices []ptx.MatMul, op *kernels.MatMul, parts int) ptx.MatMul {
	var chosen ptx.MatMul
	for _, k := range choices {
		if onHopper(k) || onTensorCores(k) && !aligned(8, op.X) {
			continue
		}
		if chosen != nil && (onTensorCores(k) != onTensorCores(chosen) || d.suits(chosen, k, op, parts)) {
			break
		}
		chosen = k
	}
	return chosen
}

// suits reports whether a tile is better than the next smaller: the tokens must have a use for it,
// and it must make enough blocks to occupy most of the card.
func (d *device) suits(k, smaller ptx.MatMul, op *kernels.MatMul, parts int) bool {
	useful := op.X.Rows > smaller.Tokens() || op.X.Rows > fewTokens && k.Tokens() == smaller.Tokens()
	if _, direct := smaller.(ptx.MatMulDirect); direct {
		return useful // that one would read and widen the weights again for every few tokens
	}
	blocks := ceilDiv(op.X.Rows, k.Tokens()) * ceilDiv(op.W.Rows, k.Outputs())
	if onTensorCores(k) {
		blocks *= parts
	}
	return useful && 4*blocks >= 3*d.multiprocessors
}

func onHopper(k ptx.MatMul) bool {
	_, is := k.(ptx.MatMulWGMMA)
	return is
}

func onTensorCores(k ptx.Kernel) bool {
	switch k.(type) {
	case ptx.MatMulWGMMA, ptx.MatMulMMA, ptx.MatMulDirect, ptx.AttentionMMA:
		return true
	}
	return false
}
