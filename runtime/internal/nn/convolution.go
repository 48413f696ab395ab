package nn

import "lmx/kernels"

// Convolution is DeBERTa v2's branch beside its first block: Norm(block(x) + f(conv(x))).
type Convolution struct {
	Taps       []Linear // an odd number, centred on the token
	Activation kernels.Function
	Norm       *Norm
}

// around records the branch around a block that updates x in place.
func (c *Convolution) around(b *Batch, x kernels.Tensor, block func()) {
	defer b.Release(b.Mark())
	var sum kernels.Tensor
	for tap := range c.Taps {
		shift, row := tap-len(c.Taps)/2, -1
		neighbours := b.gather(x, b.perToken(func(s *Segment, i int) int32 {
			row++
			if i+shift < 0 || i+shift >= len(s.IDs) {
				return -1 // zero padding
			}
			return int32(row + shift)
		}))
		if tap == 0 {
			sum = c.Taps[tap].Apply(b.Pass, neighbours, kernels.F32)
		} else {
			c.Taps[tap].addTo(b.Pass, sum, neighbours)
		}
	}
	activate(b.Pass, sum, c.Activation, 1)
	block()
	b.Add(&kernels.Add{Dst: x, Src: sum})
	c.Norm.inPlace(b.Pass, x)
}
