package kernels

import "math"

// In a blocked format, a weight is its code's value, times its block's scale, times its row's. A block is BlockSize
// neighbours in a row, and its scale is one byte. The last block of a row is padded.

// I4Values is what each code of I4 stands for. As in MXFP4, the top bit is the sign. They lie closer together near zero, as weights do.
var I4Values = [16]float32{6, 19, 33, 47, 63, 81, 102, 127, -6, -19, -33, -47, -63, -81, -102, -127}

// A block's scale is a float with four bits of exponent and four of fraction. These turn its byte into the bits of an f32.
const (
	BlockScaleShift = 19
	BlockScaleBias  = 112 << 23
)

// BlockScale is from 2⁻¹⁵ to nearly 2.
func BlockScale(code byte) float32 {
	return math.Float32frombits(uint32(code)<<BlockScaleShift + BlockScaleBias)
}

// blockScaleFrom returns the code of the least scale that is not below a given one.
func blockScaleFrom(least float32) int {
	const below = 1<<BlockScaleShift - 1
	return max(0, (int(math.Float32bits(least))-BlockScaleBias+below)>>BlockScaleShift)
}

// QuantizeBlocks writes one of a part's rows in I8 or I4, and returns the row's scale. I4 has two codes to a byte,
// with the first in the low bits. A row that is not finite gets a scale that is not either.
func (p *Part) QuantizeBlocks(format DType, codes, blockScales []byte, row int) (scale float32) {
	values := p.row(row)
	if scale = largestMagnitude(values) / 127; !(scale > 0 && scale <= math.MaxFloat32) {
		clear(codes)
		clear(blockScales)
		return scale
	}
	for first := 0; first < len(values); first += BlockSize {
		var block [BlockSize]float32
		count := copy(block[:], values[first:])
		for i := range block {
			block[i] /= scale
		}
		fitting := blockScaleFrom(largestMagnitude(block[:]) / 127)
		if format == I4 {
			fitting = bestI4Scale(block[:count], fitting)
			encodeI4(codes[first/2:][:BlockSize/2], &block, BlockScale(byte(fitting)))
		} else {
			inSteps(codes[first:], block[:], BlockScale(byte(fitting)))
		}
		blockScales[first/BlockSize] = byte(fitting)
	}
	return scale
}

// nearestI4 is the code for a magnitude, in halves and rounded down. The midpoints between values are whole halves.
var nearestI4 = func() (codes [256]byte) {
	code := byte(0)
	for halves := range codes {
		if code < 7 && float32(halves) >= I4Values[code]+I4Values[code+1] {
			code++
		}
		codes[halves] = code
	}
	return codes
}()

func magnitude(x float32) float32 { return math.Float32frombits(math.Float32bits(x) & math.MaxInt32) }

// bestI4Scale tries the scales around the one that just fits a block, and takes the one with the least squared error.
func bestI4Scale(block []float32, fitting int) (best int) {
	least := float32(math.Inf(1))
	for code := max(0, fitting-4); code <= min(fitting+7, math.MaxUint8); code++ {
		scale := BlockScale(byte(code))
		squares, inverse := float32(0), 2/scale
		for _, x := range block {
			x = magnitude(x)
			miss := x - float32(scale*I4Values[nearestI4[byte(min(int32(x*inverse), 255))]&7])
			squares += float32(miss * miss)
		}
		if squares < least {
			best, least = code, squares
		}
	}
	return best
}

func encodeI4(codes []byte, block *[BlockSize]float32, scale float32) {
	clear(codes)
	inverse := 2 / scale
	for i, x := range block {
		code := nearestI4[byte(min(int32(magnitude(x)*inverse), 255))] | byte(math.Float32bits(x)>>31<<3)
		codes[i/2] |= code << (i % 2 * 4)
	}
}

// LeastInputRange stands in for the largest magnitude in a block of inputs that are all smaller. A block is rounded to 127ths of that.
const LeastInputRange = 0x1p-100
