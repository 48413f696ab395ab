package kernels

import "errors"

// ErrExhausted marks an allocation that failed, which may be one that an op makes for itself.
// The work that asked for it may still fit in smaller steps.
var ErrExhausted = errors.New("out of memory")

// A Device owns memory and runs ops on it, in order. One goroutine uses it at a time.
type Device interface {
	Info() Info

	// Alloc returns a dense tensor with undefined contents.
	Alloc(dtype DType, rows, cols int) (Tensor, error)
	// AllocPages returns a zeroed tensor of type T with one row for each page of keys, or of
	// values. A row holds PageSize tokens of heads × headDim in an order of the back end's choosing.
	AllocPages(pages, heads, headDim int) (Tensor, error)
	// Load puts a weight matrix on the device, in a layout of the back end's choosing.
	Load(m Matrix) (Weight, error)
	// Free releases a tensor's Buffer or a Weight's Buffer. Close releases all that remain.
	Free(b Buffer)

	// Upload and Download copy a whole dense tensor, after every op that was run before them.
	Upload(dst Tensor, src []byte) error
	Download(dst []byte, src Tensor) error
	// StartDownload is Download without the wait: dst is filled once a later Download or Wait returns.
	StartDownload(dst []byte, src Tensor) error
	Wait() error

	// Run executes ops in order. It may return before they finish, and then a fault is reported
	// by the next Download or Wait. It keeps no reference to ops. An op on zero rows does nothing.
	Run(ops []Op) error
	// Launches counts the GPU kernels launched so far. It stays 0 on the CPU.
	Launches() int64

	Close() error
}

// Info describes an open device.
type Info struct {
	// Name is for people: "cpu (AVX-512, 2 threads)".
	Name string
	// Numerics differs between any two devices that may give different bits. It keys stored results.
	Numerics string
	// Compute is the type that matrix products read and the KV cache holds.
	Compute DType
	// Memory is how many bytes could be allocated when the device was opened.
	Memory int64
	// Cards is how many GPUs a model's layers can be split among, with Move. It is 0 for one device.
	Cards int
	// Warnings name the kernels and features that failed the self-test, and that the device does without.
	Warnings []string
	// Int8Fault says why the device cannot take int8 weights, if it cannot.
	Int8Fault error
	// Inputs lists the types that a Format's Inputs may have.
	Inputs []DType
}

// A Buffer is a back end's handle on one allocation.
type Buffer any

// A Matrix is a weight in host memory, as a checkpoint stores it. Logically it is [Rows, Cols],
// outputs by inputs, and is made of Parts stacked in order, such as a query, key and value projection.
type Matrix struct {
	Parts []Part
	// LookupOnly says that only Embed will read the weight. The CPU may then keep using the
	// parts' Data, which must stay valid; otherwise Load retains nothing.
	LookupOnly bool
	Format     // which excludes LookupOnly
	// Cache, if set, keeps what quantizing makes of the matrix.
	Cache Cache
	// Experts, if not 0, says that the rows are so many matrices of one shape, one below the other.
	// Only ExpertMatMul and ExpertProduct will read the weight.
	Experts int
	// OnEveryCard gives each of several GPUs a copy. Otherwise only the one whose turn it is has the weight.
	OnEveryCard bool
}

// A Format says how a product is made cheaper. In the zero Format it is exact.
type Format struct {
	// Quantized is 0, I8 or I4. A product scales its finished sums. I8 is as Quantize gives it, unless the
	// Inputs are I8 too; that and I4 are as QuantizeBlocks does. Embed cannot read I4.
	Quantized DType
	// Inputs is what a product first rounds X to: I8 in blocks for Quantized weights, or BF16, with the weights, for others.
	Inputs DType
}

// InBlocks reports whether the weights are as QuantizeBlocks gives them.
func (f Format) InBlocks() bool { return f.Quantized == I4 || f.Inputs == I8 }

// A Cache returns the bytes that fill writes over zeros, if it can from an earlier run. The layout names how a back end
// orders them. They are read-only, and last until the weight is freed.
type Cache func(layout string, size int, fill func([]byte)) []byte

// A Part is a run of a Matrix's rows. Element (r, c) is number r*RowStride + c*ColStride of Data,
// which is little-endian and may be unaligned. One of the strides is 1, except in odd checkpoints.
type Part struct {
	Data                 []byte
	Exponents            []byte // only in MXFP4, where Cols and RowStride are whole blocks, and ColStride is 1
	DType                DType
	Rows, Cols           int
	RowStride, ColStride int
}

// At returns an element.
func (p *Part) At(row, col int) float32 {
	i := row*p.RowStride + col*p.ColStride
	if p.DType == MXFP4 {
		return MXFP4Values[p.Data[i/2]>>(i%2*4)&15] * MXFP4Scale(p.Exponents[i/BlockSize])
	}
	return p.DType.Get(p.Data, i)
}

// SliceRows returns count rows from first on.
func (p Part) SliceRows(first, count int) Part {
	skipped := first * p.RowStride
	if p.Rows = count; p.DType == MXFP4 {
		p.Data, p.Exponents = p.Data[skipped/2:], p.Exponents[skipped/BlockSize:]
	} else {
		p.Data = p.Data[skipped*p.DType.Size():]
	}
	return p
}

// EveryNthRow returns rows first, first + n and so on. The rows are a multiple of n.
func (p Part) EveryNthRow(first, n int) Part {
	p = p.SliceRows(first, p.Rows/n)
	p.RowStride *= n
	return p
}

// Shape returns the matrix's outputs and inputs.
func (m Matrix) Shape() (rows, cols int) {
	for _, part := range m.Parts {
		rows += part.Rows
	}
	return rows, m.Parts[0].Cols
}

// Expert returns one expert's matrix.
func (m Matrix) Expert(expert int) Matrix {
	rows, _ := m.Shape()
	rows /= m.Experts
	own, first := Matrix{Format: m.Format}, expert*rows
	for _, part := range m.Parts {
		from, to := max(first, 0), min(first+rows, part.Rows)
		if first -= part.Rows; from < to {
			own.Parts = append(own.Parts, part.SliceRows(from, to-from))
		}
	}
	return own
}

// A Weight is a Matrix on a device.
type Weight struct {
	Buffer     Buffer
	Rows, Cols int
}
