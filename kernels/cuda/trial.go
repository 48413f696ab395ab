package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"lmx/kernels"
	"lmx/kernels/plain"
)

// A trial compares a device with the plain one on a case cut to fit one kernel's tiles.
type trial struct {
	build     func(*bench) (result kernels.Tensor)
	roundings float64 // how many of the compute type's the result may be off by
}

// roundingError is what one rounding does to a value near 1. For f32 it allows for a long sum too.
var roundingError = map[kernels.DType]float64{kernels.BF16: 0x1p-8, kernels.F16: 0x1p-11, kernels.F32: 0x1p-19}

func (t trial) check(d kernels.Device) error {
	compute := d.Info().Compute
	got, err := t.play(d)
	want, plainErr := t.play(plain.Open(compute))
	if err := errors.Join(err, plainErr); err != nil {
		return err
	}
	for i := range want {
		if near := math.Abs(got[i]-want[i]) <= t.roundings*roundingError[compute]*max(1, math.Abs(want[i])); !near {
			return fmt.Errorf("element %d is %.6g, and should be %.6g", i, got[i], want[i])
		}
	}
	return nil
}

func (t trial) play(d kernels.Device) ([]float64, error) {
	b := &bench{device: d, source: rand.New(rand.NewPCG(1, 2))}
	result := t.build(b)
	values := make([]float64, result.Rows*result.Cols)
	data := make([]byte, len(values)*result.DType.Size())
	if b.err == nil {
		b.err = d.Download(data, result)
	}
	b.free()
	for i := range values {
		values[i] = float64(result.DType.Get(data, i))
	}
	return values, b.err
}

// A bench makes a trial's operands on one device, and keeps the first error.
type bench struct {
	device  kernels.Device
	source  *rand.Rand
	buffers []kernels.Buffer
	err     error

	fractions bool // noise is not whole numbers
}

func (b *bench) free() {
	for _, buffer := range b.buffers {
		b.device.Free(buffer)
	}
}

func (b *bench) keep(buffer kernels.Buffer, err error) {
	b.buffers, b.err = append(b.buffers, buffer), cmp.Or(b.err, err)
}

func (b *bench) run(ops ...kernels.Op) {
	if b.err == nil {
		b.err = b.device.Run(ops)
	}
}

func (b *bench) tensor(dtype kernels.DType, cols int, data []byte) kernels.Tensor {
	t, err := b.device.Alloc(dtype, len(data)/dtype.Size()/cols, cols)
	if err == nil {
		err = b.device.Upload(t, data)
	}
	b.keep(t.Buffer, err)
	return t
}

func (b *bench) integers(cols int, values ...int32) kernels.Tensor {
	return b.tensor(kernels.I32, cols, kernels.Bytes(values))
}

// noise is whole numbers from −2 to 2, or else normal.
func (b *bench) noise(dtype kernels.DType, count int) []byte {
	data := make([]byte, count*dtype.Size())
	for i := range count {
		value := float32(b.source.IntN(5) - 2)
		if b.fractions {
			value = float32(b.source.NormFloat64())
		}
		dtype.Put(data, i, value)
	}
	return data
}

// bytes are each one of so many choices, from least up.
func (b *bench) bytes(count, least, choices int) []byte {
	data := make([]byte, count)
	for i := range data {
		data[i] = byte(least + b.source.IntN(choices))
	}
	return data
}

func (b *bench) random(dtype kernels.DType, rows, cols int) kernels.Tensor {
	return b.tensor(dtype, cols, b.noise(dtype, rows*cols))
}

func (b *bench) weight(rows, cols int) kernels.Weight { return b.loadExperts(0, rows, cols, 0) }

func (b *bench) loadExperts(experts, rows, cols int, format kernels.DType) kernels.Weight {
	rows *= max(1, experts)
	part := kernels.Part{DType: kernels.F32, Rows: rows, Cols: cols, RowStride: cols, ColStride: 1}
	var quantized kernels.DType
	if format == kernels.MXFP4 {
		part.DType, part.Data, part.Exponents = format, b.bytes(rows*cols/2, 0, 256), b.bytes(rows*cols/kernels.BlockSize, 124, 3)
	} else {
		part.Data, quantized = b.noise(kernels.F32, rows*cols), format
	}
	w, err := b.device.Load(kernels.Matrix{Parts: []kernels.Part{part}, Format: kernels.Format{Quantized: quantized}, Experts: experts})
	b.keep(w.Buffer, err)
	return w
}

func (b *bench) pages(count, headDim int) kernels.Tensor {
	t, err := b.device.AllocPages(count, 1, headDim)
	b.keep(t.Buffer, err)
	return t
}
