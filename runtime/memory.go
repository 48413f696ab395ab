package runtime

import (
	"cmp"
	"fmt"

	"lmx/kernels"
	"lmx/runtime/internal/scheduler"
)

// Memory is what a model needs on a device, in bytes.
type Memory struct {
	Weights       int64
	CachePerToken int64 // the KV cache grows by this for each token that it holds
}

// Memory works out from the config alone what the model needs on a device.
func (c *Checkpoint) Memory(device *Device) Memory {
	// A config that does not say how its weights are stored is from when all were f32.
	stored := kernels.F32
	if name := c.config.String("dtype", c.config.String("torch_dtype", "")); name == "bfloat16" || name == "float16" {
		stored = kernels.BF16
	}
	return c.memory(device, stored)
}

func (c *Checkpoint) memory(device *Device, stored kernels.DType) Memory {
	return Memory{
		Weights:       c.sizes.MatrixElements*int64(cmp.Or(device.weightType, stored).Size()) + 4*c.sizes.FloatElements,
		CachePerToken: scheduler.PageBytes(c.outline, device.info.Compute) / kernels.PageSize,
	}
}

// CheckMemory refuses, before any weights are downloaded, a model that cannot fit beside those
// already on the device. Load checks again, once it sees how the weights are stored.
func (c *Checkpoint) CheckMemory(device *Device) error {
	return c.checkMemory(device, c.Memory(device))
}

func (c *Checkpoint) checkMemory(device *Device, need Memory) error {
	const leastCacheTokens = 512
	cache, free := leastCacheTokens*need.CachePerToken, device.info.Memory-device.weightBytes
	if need.Weights+cache <= free {
		return nil
	}
	remedy := "use a smaller model or a larger device"
	if need.Weights > 3*c.sizes.MatrixElements {
		remedy = "use dtype bf16, which halves the weights, or a larger device"
	}
	gib := func(bytes int64) float64 { return float64(bytes) / (1 << 30) }
	return fmt.Errorf("%s needs %.2f GiB for its weights and at least %.2f GiB for its KV cache, but %s has %.2f GiB free; %s",
		c.source, gib(need.Weights), gib(cache), device.Name(), gib(free), remedy)
}
