package cpu

import (
	"math"

	"lmx/kernels"
)

func (d *device) norm(op *kernels.Norm) error {
	var c checker
	rows, cols, width := op.X.Rows, op.X.Cols, op.Weight.Cols
	c.floats("X", &op.X, rows, cols)
	c.floats("Out", &op.Out, rows, cols)
	c.floats("Weight", &op.Weight, 1, width)
	c.optional("Bias", &op.Bias, 1, width)
	c.require(width > 0 && cols%width == 0, "rows that are a multiple of the weight's width")
	return d.eachRow(c, op, rows, 8*cols, normRow)
}

func normRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Norm)
	x, out, weight, bias := floatRow(&op.X, row), floatRow(&op.Out, row), floatRow(&op.Weight, 0), optionalRow(&op.Bias, 0)
	for width := len(weight); len(x) > 0; x, out = x[width:], out[width:] {
		if op.GainOnly {
			w.Normalize(out[:width], x, weight, bias, 0, 1)
			continue
		}
		var mean float32
		if op.Center {
			mean = w.Sum(x[:width]) / float32(width)
		}
		variance := float64(w.SumSquares(x[:width], mean)) / float64(width)
		w.Normalize(out[:width], x, weight, bias, mean, float32(1/math.Sqrt(variance+float64(op.Epsilon))))
	}
}

func (d *device) activation(op *kernels.Activate) error {
	var c checker
	rows, cols := op.X.Rows, op.X.Cols
	c.floats("X", &op.X, rows, cols)
	c.floats("Out", &op.Out, rows, cols)
	c.optional("Up", &op.Up, rows, cols)
	c.require(op.Function >= kernels.SiLU && int(op.Function) < len(d.Activate), "a known function")
	return d.eachRow(c, op, rows, 16*cols, activateRow)
}

func activateRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Activate)
	w.Activate[op.Function](floatRow(&op.Out, row), floatRow(&op.X, row), w.gain(op.Function, optionalRow(&op.Up, row), op.Limit), op.Limit)
}

// gain returns what a gate multiplies: up itself, or something made of it in the worker's scratch memory.
func (w *worker) gain(f kernels.Function, up []float32, limit float32) []float32 {
	if f != kernels.ClampedSwiGLU || up == nil {
		return up
	}
	gain := grow(&w.floats, len(up))
	w.Activate[kernels.Clamp](gain, up, nil, limit)
	w.Affine(gain, gain, -1, 1)
	return gain
}

func (d *device) rope(op *kernels.Rope) error {
	var c checker
	c.floats("X", &op.X, op.X.Rows, op.X.Cols)
	c.floats("Angles", &op.Angles, op.X.Rows, op.Angles.Cols)
	c.require(op.HeadDim > 0 && op.X.Cols%op.HeadDim == 0, "rows of whole heads")
	c.require(op.Angles.Cols > 0 && op.Angles.Cols <= op.HeadDim, "angles that fit a head")
	return d.eachRow(c, op, op.X.Rows, 6*op.X.Cols, ropeRow)
}

func ropeRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Rope)
	angles, half := floatRow(&op.Angles, row), op.Angles.Cols/2
	for x := floatRow(&op.X, row); len(x) > 0; x = x[op.HeadDim:] {
		w.Rotate(x[:half], x[half:], angles, angles[half:])
	}
}

func (d *device) copyRows(op *kernels.Copy) error {
	var c checker
	count, cols := op.Count(), op.Src.Cols
	c.floats("Src", &op.Src, op.Src.Rows, cols)
	c.floats("Dst", &op.Dst, op.Dst.Rows, cols)
	if op.SrcRows.Present() {
		c.indices("SrcRows", &op.SrcRows, count, math.MinInt32, op.Src.Rows)
	} else {
		c.require(count <= op.Src.Rows, "a source for every row")
	}
	if op.DstRows.Present() {
		c.indices("DstRows", &op.DstRows, count, 0, op.Dst.Rows)
	} else {
		c.require(count <= op.Dst.Rows, "room for every row")
	}
	return d.eachRow(c, op, count, 4*cols, copyRow)
}

func copyRow(_ *worker, o kernels.Op, row int) {
	op := o.(*kernels.Copy)
	from, to := row, row
	if op.SrcRows.Present() {
		from = indexAt(&op.SrcRows, row)
	}
	if op.DstRows.Present() {
		to = indexAt(&op.DstRows, row)
	}
	if from < 0 {
		clear(floatRow(&op.Dst, to))
	} else {
		copy(floatRow(&op.Dst, to), floatRow(&op.Src, from))
	}
}

func (d *device) add(op *kernels.Add) error {
	var c checker
	c.floats("Src", &op.Src, op.Src.Rows, op.Src.Cols)
	c.floats("Dst", &op.Dst, op.Src.Rows, op.Src.Cols)
	return d.eachRow(c, op, op.Src.Rows, 4*op.Src.Cols, addRow)
}

func addRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.Add)
	w.AddScaled(floatRow(&op.Dst, row), floatRow(&op.Src, row), 1)
}
