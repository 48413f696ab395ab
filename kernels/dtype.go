package kernels

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// A DType is an element type. The zero DType asks a back end for its default.
type DType uint8

// The element types.
const (
	F32 DType = iota + 1
	BF16
	F16
	I32
	I8    // only in weights
	MXFP4 // only in experts' weights; it has no Size, and Part.At reads it
	I4    // only in weights on a device; it has no Size
)

func (d DType) String() string {
	return [...]string{"default", "f32", "bf16", "f16", "i32", "int8", "mxfp4", "int4"}[d]
}

// Size is the width of an element in bytes.
func (d DType) Size() int {
	switch d {
	case I8:
		return 1
	case BF16, F16:
		return 2
	default:
		return 4
	}
}

// Bytes is the size of so many elements, with their blocks' scales in MXFP4 and I4.
func (d DType) Bytes(elements int64) int64 {
	if d == MXFP4 || d == I4 {
		return elements/2 + elements/BlockSize
	}
	return elements * int64(d.Size())
}

// Get reads element i of floating-point data.
func (d DType) Get(data []byte, i int) float32 {
	switch d {
	case BF16:
		return math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
	case F16:
		return float16.Frombits(binary.LittleEndian.Uint16(data[2*i:])).Float32()
	case I8:
		return float32(int8(data[i]))
	default:
		return math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
}

// Put writes element i of floating-point data, rounding to nearest even.
func (d DType) Put(data []byte, i int, value float32) {
	bits := math.Float32bits(value)
	switch d {
	case BF16:
		if math.IsNaN(float64(value)) {
			bits = 0x7fc00000 // rounding could carry a NaN's payload into infinity
		}
		binary.LittleEndian.PutUint16(data[2*i:], uint16((bits+0x7fff+bits>>16&1)>>16))
	case F16:
		binary.LittleEndian.PutUint16(data[2*i:], float16.Fromfloat32(value).Bits())
	case I8:
		data[i] = byte(int8(value))
	default:
		binary.LittleEndian.PutUint32(data[4*i:], bits)
	}
}
