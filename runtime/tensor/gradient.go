package tensor

import "slices"

// gradients returns the graph of the gradient of each of some inputs, given that of the output. One that gets none has nil.
func gradients(output, d *Tensor, inputs []*Tensor) []*Tensor {
	nodes, leadsBack := sorted(output), map[*Tensor]bool{}
	for _, t := range nodes {
		leadsBack[t] = slices.Contains(inputs, t) || slices.ContainsFunc(t.args, func(arg *Tensor) bool { return leadsBack[arg] })
	}
	sums := map[*Tensor]*Tensor{output: d}
	for _, t := range slices.Backward(nodes) {
		for i, arg := range t.args {
			if sums[t] == nil || !leadsBack[arg] {
				continue
			}
			term := t.op.gradient(t, sums[t], i)
			if term != nil && sums[arg] != nil {
				sums[arg] = Add(sums[arg], term)
			} else if term != nil {
				sums[arg] = Expand(term, arg.shape)
			}
		}
	}
	return mapped(inputs, func(t *Tensor) *Tensor { return sums[t] })
}
