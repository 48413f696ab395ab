package runtime

import (
	"context"

	"lmx/kernels/dry"
	"lmx/runtime/internal/weights"
)

// Rehearse turns the device into a stand-in that computes nothing. Its models load no weights, and give made-up results
// whose answers run to their longest. Its Stats count the tokens, time and memory that the real device would need.
// Call it before loading any model. It cannot be undone.
func (d *Device) Rehearse() error {
	standIn, err := dry.Like(d.backend, max(2, d.batchTokens/4))
	if err != nil {
		return err
	}
	err = d.backend.Close()
	d.backend, d.dry = standIn, standIn
	return err
}

func (c *Checkpoint) loadStandIn(d *Device) (*Model, error) {
	need := c.Memory(d)
	reserved, err := c.checkMemory(d, need)
	if err != nil {
		return nil, err
	}
	m := &Model{checkpoint: c, device: d, net: c.outline, source: &weights.Source{}, loader: &weights.Loader{}, weightBytes: reserved, rehearsedBytes: need.Weights}
	d.budget.Reserve(reserved)
	d.dry.Reserve(need.Weights)
	d.dry.WeightBytes = float64(need.Weights) / float64(c.sizes.MatrixElements)
	m.runner, m.weights = m.newRunner(), c.Weights(context.Background(), WeightsOptions{Zeros: func() bool { return true }})
	return m, nil
}
