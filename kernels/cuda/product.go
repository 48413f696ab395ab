package cuda

import (
	"errors"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

// product packs both factors as a MatMul reads them, and so runs on the same tensor-core kernels as inference.
func (d *device) product(op *kernels.Product) error {
	if op.Out.Rows == 0 || op.Out.Cols == 0 {
		return nil
	}
	x, w, err := d.packFactors(op, 1)
	if err != nil {
		return err
	}
	first := len(d.queue.launches)
	if err := d.matMul(&kernels.MatMul{Out: op.Out, X: x, W: asWeight(w), Bias: op.Bias, Accumulate: op.Accumulate}); err != nil {
		return err
	}
	// A MatMul fetches its weight before it waits for the kernels before it, and here they write that.
	d.queue.launches[first].Overlaps = false
	return nil
}

func asWeight(dense kernels.Tensor) kernels.Weight {
	return kernels.Weight{Buffer: dense.Buffer, Rows: dense.Rows, Cols: dense.Cols}
}

// packFactors takes the second factor as so many matrices, one below the other.
func (d *device) packFactors(op *kernels.Product, matrices int) (x, w kernels.Tensor, err error) {
	if !op.B.Present() && isScaled(op.W) {
		return x, w, errors.New("a weight of int8 or int4 cannot be multiplied transposed")
	}
	depth := max(1, ceilDiv(op.Depth(), 8)) * 8 // an empty sum is one of zeros
	if x, w, err = d.factors(op.Out.Rows, matrices*op.Out.Cols, depth); err == nil {
		err = errors.Join(d.packSecond(w, op, matrices), d.pack(x, op.A, op.TransposeA, 1))
	}
	return x, w, err
}

func (d *device) packSecond(dst kernels.Tensor, op *kernels.Product, matrices int) error {
	switch {
	case op.B.Present():
		return d.pack(dst, op.B, !op.TransposeB, matrices)
	case formatOf(op.W) == kernels.MXFP4:
		k, rows := ptx.Pack{In: kernels.MXFP4, Out: dst.DType, Transposed: true}, op.W.Cols
		return d.launch(k, packGrid(rows, dst.Cols, matrices), dst, d.matrix(op.W), exponentsOf(op.W), rows, op.W.Rows/matrices, dst.Cols)
	}
	return d.pack(dst, d.matrix(op.W), true, matrices)
}

func packGrid(rows, cols, matrices int) grid {
	return grid{ceilDiv(rows, ptx.PackSide), ceilDiv(cols, ptx.PackSide), matrices}
}

// factors makes room for a MatMul's operands.
func (d *device) factors(tokens, outputs, depth int) (x, w kernels.Tensor, err error) {
	if x, err = d.scratch(0, d.compute, tokens, depth); err == nil {
		w, err = d.scratch(1, d.compute, outputs, depth)
	}
	return x, w, err
}

func (d *device) pack(dst, src kernels.Tensor, transposed bool, matrices int) error {
	rows, depth := dst.Rows/matrices, src.Cols
	if transposed {
		depth = src.Rows / matrices
	} else if depth == dst.Cols {
		return d.copyRows(&kernels.Copy{Dst: dst, Src: src})
	}
	k := ptx.Pack{In: src.DType, Out: dst.DType, Transposed: transposed}
	return d.launch(k, packGrid(rows, dst.Cols, matrices), dst, src, rows, depth, dst.Cols)
}
