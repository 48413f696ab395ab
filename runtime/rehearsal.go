package runtime

import (
	"io/fs"

	"lmx/kernels"
	"lmx/kernels/dry"
	"lmx/runtime/internal/scheduler"
	"lmx/runtime/internal/weights"
)

// Rehearse turns the device into a stand-in that computes nothing. Its models load no weights, and give made-up results
// whose answers run to their longest. Its Stats count the tokens, time and memory that the real device would need.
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
	if err := c.checkMemory(d, need); err != nil {
		return nil, err
	}
	m := &Model{checkpoint: c, device: d, net: c.outline, source: &weights.Source{}, loader: &weights.Loader{}, weightBytes: need.Weights}
	d.weightBytes += need.Weights
	d.dry.Reserve(need.Weights)
	d.dry.WeightBytes = float64(need.Weights) / float64(c.sizes.MatrixElements)
	m.runner = scheduler.NewRunner(m.net, d.backend, d.batchTokens, c.cacheBytes(d))
	return m, nil
}

// DownloadBytes is about how much of its weights has still to be fetched: all of them, or 0 if they are here.
func (c *Checkpoint) DownloadBytes() int64 {
	if c.Revision() == "" {
		return 0
	}
	_, err := weights.Locate(func(name string) (string, error) {
		if path, ok := c.repo.Cached(name); ok {
			return path, nil
		}
		return "", fs.ErrNotExist
	})
	if err == nil {
		return 0
	}
	return c.sizes.MatrixElements * int64(c.storedType().Size())
}

// storedType goes by the config. One that does not say how its weights are stored is from when all were f32.
func (c *Checkpoint) storedType() kernels.DType {
	if name := c.config.String("dtype", c.config.String("torch_dtype", "")); name == "bfloat16" || name == "float16" {
		return kernels.BF16
	}
	return kernels.F32
}
