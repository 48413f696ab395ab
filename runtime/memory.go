package runtime

import (
	"cmp"
	"fmt"
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/memory"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
)

// Memory is what a model needs on a device, in bytes.
type Memory struct {
	Weights       int64
	ActiveWeights int64 // Weights without the experts that one token does not go to
	CachePerToken int64 // the KV cache grows by this for each token that it holds
}

// Memory works out from the config alone what the model needs on a device.
func (c *Checkpoint) Memory(device *Device) Memory {
	return c.memory(device, c.storedType())
}

func (c *Checkpoint) memory(device *Device, stored kernels.DType) Memory {
	width, narrowed := int64(cmp.Or(device.weightType, stored).Size()), c.sizes.MatrixElements-c.sizes.ExactElements
	each := c.elementBytes(device, width)
	bytes := c.matrixBytes(width) - narrowed*width + int64(float64(narrowed)*each) + 4*c.sizes.FloatElements
	if device.weightType == 0 && c.Precision(device).IsExact() {
		bytes += (4 - width) * c.adaptedElements()
	}
	idle := int64(each * float64(c.outline.Top().IdleElements()))
	if c.sizes.MXFP4Elements > 0 {
		idle = kernels.MXFP4.Bytes(c.outline.Top().IdleElements())
	}
	return Memory{
		ActiveWeights: bytes - idle,
		Weights:       bytes,
		CachePerToken: c.outline.PageBytes(device.info.Compute, 1) / kernels.PageSize,
	}
}

// elementBytes is the mean size of a weight that a precision narrows, given its size when exact.
func (c *Checkpoint) elementBytes(device *Device, exact int64) float64 {
	format, bytes := c.Precision(device).format(), 1.0
	switch {
	case format.Inputs == kernels.BF16:
		return 2
	case format.Quantized == 0:
		return float64(exact)
	case format.Quantized == kernels.I4:
		bytes = 0.5 + 0.5*float64(c.sizes.SensitiveElements)/float64(max(1, c.sizes.MatrixElements-c.sizes.ExactElements))
	}
	if format.InBlocks() {
		bytes += 1.0 / kernels.BlockSize
	}
	return bytes
}

// matrixBytes is the size of the matrices, if all but those in MXFP4 have elements of a given width.
func (c *Checkpoint) matrixBytes(width int64) int64 {
	return (c.sizes.MatrixElements-c.sizes.MXFP4Elements)*width + kernels.MXFP4.Bytes(c.sizes.MXFP4Elements)
}

// adaptedElements counts the matrices that an adapter changes, which become F32 with all that is joined to them.
func (c *Checkpoint) adaptedElements() (count int64) {
	if c.adapter == nil {
		return 0
	}
	for _, origin := range c.sizes.Origins() {
		if slices.ContainsFunc(origin.Pieces, func(p weights.Piece) bool { return c.adapter.Changes(p.Name) }) {
			count += int64(origin.Matrix.Rows) * int64(origin.Matrix.Cols)
		}
	}
	return count
}

// CheckMemory refuses, before any weights are downloaded, a model that cannot fit beside those
// already on the device. Load checks again, once it sees how the weights are stored.
func (c *Checkpoint) CheckMemory(device *Device) error {
	_, err := c.checkMemory(device, c.Memory(device))
	return err
}

// checkMemory also returns what the weights take of the budget.
func (c *Checkpoint) checkMemory(device *Device, need Memory) (int64, error) {
	if err := device.check(c.Precision(device)); err != nil {
		return 0, fmt.Errorf("%s: %w", c.source, err)
	}
	const leastTokens = 512
	weights := c.weightsOnFullestCard(device, need.Weights)
	work := leastTokens/kernels.PageSize*c.outline.PageBytes(device.info.Compute, device.info.Cards) +
		leastTokens/8*c.outline.Top().RowBytes(device.info.Compute)
	remedy := "use a smaller model or a larger device"
	switch {
	case need.Weights > 3*c.sizes.MatrixElements:
		remedy = "use dtype bf16, which halves the weights, or a larger device"
	case !c.Precision(device).IsQuantized():
		remedy = "use int8 weights, a smaller model, or a larger device, such as several GPUs"
	}
	purpose := fmt.Sprintf("(%s for its weights, and the rest for the least KV cache and activations)", memory.Size(weights))
	if err := device.budget.Check(weights+work, purpose, remedy); err != nil {
		return 0, fmt.Errorf("%s %w", c.source, err)
	}
	return weights, nil
}

// weightsOnFullestCard takes the weights' total. Only a decoder that stands alone is split among cards.
func (c *Checkpoint) weightsOnFullestCard(device *Device, total int64) int64 {
	if device.info.Cards < 2 || c.outline.Encoder != nil {
		return total
	}
	var fullest int64
	decoder, width := c.outline.Decoder, c.elementBytes(device, int64(device.weightType.Size()))
	layers := decoder.LayersByCard(device.info.Cards)[1:]
	for card, elements := range decoder.ElementsByCard(device.info.Cards)[1:] {
		inMXFP4 := c.sizes.MXFP4Elements / int64(len(decoder.Blocks)) * int64(layers[card])
		bytes := int64(float64(elements-inMXFP4)*width) + kernels.MXFP4.Bytes(inMXFP4)
		total, fullest = total-bytes, max(fullest, bytes)
	}
	return max(total, fullest) // the first card has all that the others lack
}

// reserveWorkspace accounts for a GPU's copies of a product's two factors, which it keeps once it has taken a gradient.
func (d *Device) reserveWorkspace(model *nn.Model) {
	if d.isCPU {
		return
	}
	top := model.Top()
	var widest int64
	for _, w := range top.Blocks[0].Matrices() {
		widest = max(widest, int64(w.Rows))
	}
	elements := max(int64(model.Outputs()), widest)*int64(top.Width()) + widest*gpuPassTokens
	if more := elements*int64(d.info.Compute.Size())/8*9 - d.workspace; more > 0 {
		d.budget.Reserve(more)
		d.workspace += more
	}
}

// storedType goes by the config. One that does not say how its weights are stored is from when all were f32,
// unless it is gpt-oss's.
func (c *Checkpoint) storedType() kernels.DType {
	name := c.config.String("dtype", c.config.String("torch_dtype", ""))
	if name == "bfloat16" || name == "float16" || name == "" && c.sizes.MXFP4Elements > 0 {
		return kernels.BF16
	}
	return kernels.F32
}
