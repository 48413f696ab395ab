package safetensors

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"
)

// DType is the type of a tensor's elements, spelt as the format spells it.
type DType string

// The common element types. The format's others, such as F8_E4M3, are read and written as bytes but not converted.
const (
	F64  DType = "F64"
	F32  DType = "F32"
	F16  DType = "F16"
	BF16 DType = "BF16"
	I64  DType = "I64"
	I32  DType = "I32"
	I16  DType = "I16"
	I8   DType = "I8"
	U64  DType = "U64"
	U32  DType = "U32"
	U16  DType = "U16"
	U8   DType = "U8"
	BOOL DType = "BOOL"
)

var elementBits = map[DType]int{
	F64: 64, I64: 64, U64: 64, "C64": 64,
	F32: 32, I32: 32, U32: 32,
	F16: 16, BF16: 16, I16: 16, U16: 16,
	I8: 8, U8: 8, BOOL: 8,
	"F8_E4M3": 8, "F8_E5M2": 8, "F8_E8M0": 8, "F8_E4M3FNUZ": 8, "F8_E5M2FNUZ": 8,
	"F6_E2M3": 6, "F6_E3M2": 6, "F4": 4,
}

// Size returns the bytes in one element, or 0 for a type that is unknown or narrower than a byte.
func (d DType) Size() int { return elementBits[d] / 8 }

// Tensor is an array in row-major order, with little-endian elements. An empty Shape is a scalar.
//
// The Data of a tensor from a File is read-only, valid until the File is closed, and not necessarily aligned.
type Tensor struct {
	DType DType
	Shape []int
	Data  []byte
}

// FromFloat32s returns an F32 tensor holding a copy of values. Write reports a shape that does not fit them.
func FromFloat32s(shape []int, values []float32) Tensor {
	data := make([]byte, 0, 4*len(values))
	for _, v := range values {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(v))
	}
	return Tensor{F32, slices.Clone(shape), data}
}

// FromInt64s returns an I64 tensor holding a copy of values. Write reports a shape that does not fit them.
func FromInt64s(shape []int, values []int64) Tensor {
	data := make([]byte, 0, 8*len(values))
	for _, v := range values {
		data = binary.LittleEndian.AppendUint64(data, uint64(v))
	}
	return Tensor{I64, slices.Clone(shape), data}
}

// Float32s returns a copy of the elements of an F32, F16, BF16 or F64 tensor. Only F64 is rounded.
func (t Tensor) Float32s() ([]float32, error) {
	le := binary.LittleEndian
	switch t.DType {
	case F32:
		return convert(t, func(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) })
	case BF16:
		return convert(t, func(b []byte) float32 { return math.Float32frombits(uint32(le.Uint16(b)) << 16) })
	case F16:
		return convert(t, func(b []byte) float32 { return float16.Frombits(le.Uint16(b)).Float32() })
	case F64:
		return convert(t, func(b []byte) float32 { return float32(math.Float64frombits(le.Uint64(b))) })
	}
	return nil, fmt.Errorf("the tensor holds %q, not F32, F16, BF16 or F64", t.DType)
}

// Int64s returns a copy of the elements of a BOOL tensor, or of an integer tensor of any type but U64.
func (t Tensor) Int64s() ([]int64, error) {
	le := binary.LittleEndian
	switch t.DType {
	case I64:
		return convert(t, func(b []byte) int64 { return int64(le.Uint64(b)) })
	case I32:
		return convert(t, func(b []byte) int64 { return int64(int32(le.Uint32(b))) })
	case I16:
		return convert(t, func(b []byte) int64 { return int64(int16(le.Uint16(b))) })
	case I8:
		return convert(t, func(b []byte) int64 { return int64(int8(b[0])) })
	case U32:
		return convert(t, func(b []byte) int64 { return int64(le.Uint32(b)) })
	case U16:
		return convert(t, func(b []byte) int64 { return int64(le.Uint16(b)) })
	case U8, BOOL:
		return convert(t, func(b []byte) int64 { return int64(b[0]) })
	}
	return nil, fmt.Errorf("the tensor holds %q, not integers that fit in I64", t.DType)
}

func convert[T any](t Tensor, element func([]byte) T) ([]T, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	size := t.DType.Size()
	values := make([]T, len(t.Data)/size)
	for i := range values {
		values[i] = element(t.Data[i*size:])
	}
	return values, nil
}

// check reports whether the type, the shape and the length of the data agree.
func (t Tensor) check() error { return checkLength(t.DType, t.Shape, len(t.Data)) }

func checkLength(dtype DType, shape []int, length int) error {
	bits, known := elementBits[dtype]
	if !known {
		return fmt.Errorf("unknown element type %q", dtype)
	}
	for _, n := range shape {
		if n < 0 || n > 0 && bits > math.MaxInt/n {
			return fmt.Errorf("impossible shape %v", shape)
		}
		bits *= n
	}
	if bits%8 != 0 {
		return fmt.Errorf("shape %v of %s does not fill whole bytes", shape, dtype)
	}
	if bits/8 != length {
		return fmt.Errorf("shape %v of %s needs %d bytes, not %d", shape, dtype, bits/8, length)
	}
	return nil
}
