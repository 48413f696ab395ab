package kernels

import "unsafe"

// A Tensor is a two-dimensional view of device memory. The zero Tensor stands for an optional
// operand that is left out.
type Tensor struct {
	Buffer     Buffer
	DType      DType
	Offset     int // in bytes from the start of Buffer; a multiple of the element's size
	Rows, Cols int
	Stride     int // in elements from one row to the next
}

// Present reports whether an optional operand was given.
func (t Tensor) Present() bool { return t.Buffer != nil }

// SliceRows returns the view of count rows from first on.
func (t Tensor) SliceRows(first, count int) Tensor {
	if first < 0 || count < 0 || first+count > t.Rows {
		panic("kernels: rows out of range")
	}
	t.Offset += first * t.Stride * t.DType.Size()
	t.Rows = count
	return t
}

// SliceCols returns the view of count columns from first on.
func (t Tensor) SliceCols(first, count int) Tensor {
	if first < 0 || count < 0 || first+count > t.Cols {
		panic("kernels: columns out of range")
	}
	t.Offset += first * t.DType.Size()
	t.Cols = count
	return t
}

// Dense reports whether the rows follow one another without gaps.
func (t Tensor) Dense() bool { return t.Rows <= 1 || t.Stride == t.Cols }

// Bytes views a slice as the bytes that Upload and Download take.
func Bytes[E float32 | int32 | uint16](values []E) []byte {
	var zero E
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}
