package cpu

import "lmx/kernels"

func (d *device) attentionMix(op *kernels.AttentionMix) error {
	chosen := op.Chosen.Rows
	if chosen == 0 {
		return nil
	}
	var c checker
	a := op.Attention
	c.floats("Out", &a.Out, a.Out.Rows, a.Heads*a.HeadDim)
	c.floats("Values", &a.Values, a.Values.Rows, pageSize*a.KVHeads*a.HeadDim)
	// What is not read need not be there, so operands of the same shape stand in.
	a.Q, a.Keys, a.Relative = a.Out, a.Values, kernels.Relative{}
	maxKeys, _ := c.attention(&a)
	c.chosen(&a, &op.Chosen, &op.Weights, maxKeys)
	return d.eachRow(c, op, chosen, 2*maxKeys*a.Out.Cols, mixRow)
}

func mixRow(w *worker, o kernels.Op, row int) {
	op := o.(*kernels.AttentionMix)
	a, entry := &op.Attention, intRow(&op.Chosen, row)
	s, query := sequenceAt(a, int(entry[0])), int(entry[1])
	if a.Causal {
		s.keys += query + 1 - s.queries
	}
	out, weights := floatRow(&a.Out, s.firstRow+query), floatRow(&op.Weights, row)
	clear(out)
	for key := range s.keys {
		page := floatRow(&a.Values, indexAt(&a.Pages, s.firstPage+key/pageSize))
		for head := range a.Heads {
			value := page[(head/(a.Heads/a.KVHeads)*pageSize+key%pageSize)*a.HeadDim:]
			w.AddScaled(out[head*a.HeadDim:][:a.HeadDim], value, weights[head*a.MaxKeys+key])
		}
	}
}
