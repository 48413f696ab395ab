package cpu

import "lmx/kernels"

func (d *device) embed(op *kernels.Embed) error {
	var c checker
	table := c.weight(op.Table)
	c.require(c.err != nil || table.dtype != kernels.I4, "a table that is not in int4")
	c.floats("Out", &op.Out, op.IDs.Rows, op.Table.Cols)
	c.indices("IDs", &op.IDs, op.IDs.Rows, 0, op.Table.Rows)
	return d.eachRow(c, op, op.IDs.Rows, 64*op.Table.Cols, embedRow)
}

func embedRow(_ *worker, o kernels.Op, row int) {
	op := o.(*kernels.Embed)
	table, id := op.Table.Buffer.(*weight), indexAt(&op.IDs, row)
	out := floatRow(&op.Out, row)
	for i := range out {
		var value float32
		if table.parts == nil {
			value = table.at(id, i)
		} else {
			part, row := locate(table.parts, id)
			if value = part.At(row, i); part.DType != table.dtype {
				var rounded [4]byte
				table.dtype.Put(rounded[:], 0, value)
				value = table.dtype.Get(rounded[:], 0)
			}
		}
		if table.scales != nil {
			value *= table.scales[id]
		}
		value = float32(value * op.Scale)
		if op.Accumulate {
			value += out[i]
		}
		out[i] = value
	}
}
