package cpu

import (
	"math"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

// hook runs on one thread: its tables are short beside a layer's other work.
func (d *device) hook(op *kernels.Hook) error {
	if op.Table.Rows == 0 {
		return nil
	}
	var c checker
	c.floats("X", &op.X, op.X.Rows, op.X.Cols)
	c.optional("Vectors", &op.Vectors, 1, op.Vectors.Cols)
	c.tensor("Table", &op.Table, kernels.I32, op.Table.Rows, kernels.HookColumns)
	if op.Places.Present() {
		c.tensor("Places", &op.Places, kernels.I32, op.Places.Rows, op.Places.Cols)
	}
	for i := 0; i < op.Table.Rows && c.err == nil; i++ {
		entry := intRow(&op.Table, i)
		action, row := int(entry[kernels.HookAction]), int(entry[kernels.HookRow])
		column, width, vector := int(entry[kernels.HookColumn]), int(entry[kernels.HookWidth]), int(entry[kernels.HookVector])
		c.index("an entry's action", action, 0, kernels.HookFill+1)
		if op.Places.Present() {
			row, column = c.pairOf(op, row, column)
		} else {
			c.index("an entry's row", row, 0, op.X.Rows)
		}
		c.index("an entry's width", width, 0, op.X.Cols+1)
		c.index("an entry's column", column, 0, op.X.Cols-width+1)
		var v []float32
		if action != kernels.HookScale && action != kernels.HookFill {
			if c.index("an entry's vector", vector, 0, op.Vectors.Cols-width+1); c.err == nil {
				v = optionalRow(&op.Vectors, 0)[vector:][:width]
			}
		}
		if c.err == nil && row >= 0 {
			edit(d.Level, action, floatRow(&op.X, row)[column:][:width], v, math.Float32frombits(uint32(entry[kernels.HookFactor])))
		} else if action == kernels.HookCapture {
			clear(v)
		}
	}
	return c.err
}

// pairOf turns a token and a column of all its experts into a row of X, or −1, and a column of X.
func (c *checker) pairOf(op *kernels.Hook, token, column int) (row, within int) {
	c.index("an entry's token", token, 0, op.Places.Rows)
	if c.index("an entry's column", column, 0, op.Places.Cols*op.X.Cols); c.err != nil {
		return -1, 0
	}
	row = int(intRow(&op.Places, token)[column/op.X.Cols])
	c.index("Places", row, -1, op.X.Rows)
	return row, column % op.X.Cols
}

func edit(l *simd.Level, action int, x, v []float32, scale float32) {
	switch action {
	case kernels.HookCapture:
		copy(v, x)
	case kernels.HookAdd:
		if scale != 0 {
			l.AddScaled(x, v, scale)
		}
	case kernels.HookScale:
		l.Affine(x, x, 0, scale)
	case kernels.HookReplace:
		l.Affine(x, v, 0, scale)
	case kernels.HookFill:
		for i := range x {
			x[i] = scale
		}
	case kernels.HookProject:
		var dot float64
		for i := range x {
			dot += float64(x[i]) * float64(v[i])
		}
		l.AddScaled(x, v, float32(-float64(scale)*dot))
	}
}
