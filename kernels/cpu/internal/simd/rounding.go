package simd

import (
	"encoding/binary"
	"math"
	"unsafe"

	"lmx/kernels"
)

// A Rounding is the products that first round x to a narrower type. A tile's Depth is then a number of whole blocks' inputs.
//
// In bf16, x is just that, and a panel has a word for each output and each pair of inputs.
//
// In int8, a block of x is its whole numbers, their f32 scale, and a word for the routines' own use. A block of a panel is a
// byte of scale for each output, and then a word for each output and each four inputs. Its bytes are the weights plus 128,
// since x86 multiplies unsigned bytes by signed ones. In I4, outputs j and j + width/2 share a word.
// A block's sum is exact, so every instruction set gives the same bits.
type Rounding struct {
	Title           string
	Lanes, TileRows int
	BlockBytes      int // of x
	// Round takes whole blocks.
	Round   func(dst []byte, x []float32)
	Product [kernels.I4 + 1]func(*Tile) // by the weights' type
}

const int8BlockBytes = kernels.BlockSize + 8

func int8Rounding(title string, lanes, tileRows int, round func([]byte, []float32), ofI8, ofI4 func(*Tile)) Rounding {
	return Rounding{title, lanes, tileRows, int8BlockBytes, round, [...]func(*Tile){kernels.I8: ofI8, kernels.I4: ofI4}}
}

func bf16Rounding(title string, lanes, tileRows int, round func([]byte, []float32), product func(*Tile)) Rounding {
	return Rounding{title, lanes, tileRows, 2 * kernels.BlockSize, round, [kernels.I4 + 1]func(*Tile){kernels.BF16: product}}
}

var (
	goInt8 = int8Rounding("plain Go", goLanes, goTileRows, roundI8Go,
		func(t *Tile) { integerProductGo(t, kernels.I8) }, func(t *Tile) { integerProductGo(t, kernels.I4) })
	goBF16 = bf16Rounding("plain Go", goLanes, goTileRows, roundBF16Go, pairProductGo)
)

func roundI8Go(dst []byte, x []float32) {
	for ; len(x) > 0; dst, x = dst[int8BlockBytes:], x[kernels.BlockSize:] {
		largest := float32(kernels.LeastInputRange)
		for _, value := range x[:kernels.BlockSize] {
			largest = max(largest, value, -value)
		}
		for i, value := range x[:kernels.BlockSize] {
			dst[i] = byte(int32(math.RoundToEven(float64(value * (127 / largest)))))
		}
		kernels.F32.Put(dst[kernels.BlockSize:], 0, largest/127)
	}
}

func integerProductGo(t *Tile, panel kernels.DType) {
	var sums [goTileRows][goWidth]float32
	var weights [goWidth][kernels.BlockSize]int32
	size := goWidth + kernels.BlockSize*goWidth
	if panel == kernels.I4 {
		size = codeBlockBytes(goWidth)
	}
	for block := range t.Depth / kernels.BlockSize {
		w := unsafe.Slice((*byte)(unsafe.Add(t.W, block*size)), size)
		for j := range weights {
			for k := range weights[j] {
				if panel == kernels.I4 {
					weights[j][k] = int32(kernels.I4Values[w[goWidth+k/4*4*goLanes+j%goLanes*4+k%4]>>(j/goLanes*4)&15])
				} else {
					weights[j][k] = int32(w[goWidth+k/4*4*goWidth+j*4+k%4]) - 128
				}
			}
		}
		for r := range t.Rows {
			x := (*[int8BlockBytes]byte)(unsafe.Add(unsafe.Pointer(t.X), r*t.XStride+block*int8BlockBytes))
			scale := math.Float32frombits(binary.LittleEndian.Uint32(x[kernels.BlockSize:]))
			for j := range weights {
				var sum int32
				for k, weight := range &weights[j] {
					sum += weight * int32(int8(x[k]))
				}
				sums[r][j] = float32(float64(float32(sum)*scale)*float64(kernels.BlockScale(w[j])) + float64(sums[r][j]))
			}
		}
	}
	t.finish(&sums)
}

func roundBF16Go(dst []byte, x []float32) {
	for i, value := range x {
		kernels.BF16.Put(dst, i, value)
	}
}

// pairProductGo adds the second of a pair first, as vdpbf16ps does.
func pairProductGo(t *Tile) {
	var sums [goTileRows][goWidth]float32
	w := unsafe.Slice((*[goWidth]uint32)(t.W), t.Depth/2)
	for r := range t.Rows {
		for k, x := range unsafe.Slice((*uint32)(unsafe.Add(unsafe.Pointer(t.X), r*t.XStride)), len(w)) {
			for j, pair := range &w[k] {
				sums[r][j] += math.Float32frombits(x&^0xffff) * math.Float32frombits(pair&^0xffff)
				sums[r][j] += math.Float32frombits(x<<16) * math.Float32frombits(pair<<16)
			}
		}
	}
	t.finish(&sums)
}
