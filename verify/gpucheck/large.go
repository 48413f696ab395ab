package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"

	"lmx/kernels"
	"lmx/kernels/cuda"
	"lmx/kernels/cuda/driver"
	"lmx/verify/synthetic"
)

// errWrongValue sets a wrong result apart from an op that could not run.
var errWrongValue = errors.New("wrong value")

// A largeCheck checks values at a size that the conformance cases cannot afford.
type largeCheck interface {
	fmt.Stringer
	check(*bench) error
}

func largeCommand(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("large", flag.ExitOnError)
	device, dtype, shape := flags.String("device", "cuda", deviceNames), flags.String("dtype", "bf16", "bf16, f16 or f32"), shapeFlag(flags)
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 {
		return errors.New("large takes only flags")
	}
	compute, err := named("dtype", *dtype, kernels.BF16, kernels.F16, kernels.F32)
	if err != nil {
		return err
	}
	gpu, err := openDriver(*device)
	if err != nil {
		return err
	}
	if simulator, ok := gpu.(*driver.Simulator); ok {
		simulator.WithMemory(2 * wrapBytes)
	}
	return runLarge(gpu, compute, largeChecks(*shape), out)
}

func largeChecks(shape synthetic.Llama) []largeCheck {
	return append(layerProducts(shape), farEnd{shape})
}

func runLarge(gpu driver.Driver, compute kernels.DType, checks []largeCheck, out io.Writer) error {
	device, err := cuda.Open(gpu, compute)
	if err != nil {
		return err
	}
	defer device.Close()
	failures := 0
	for _, c := range checks {
		b := &bench{device: device}
		err := c.check(b)
		b.free()
		if err == nil || gpu.Properties().Null && errors.Is(err, errWrongValue) {
			fmt.Fprintf(out, "%v, %v: %s\n", compute, c, success(gpu))
			continue
		}
		failures++
		fmt.Fprintf(out, "FAILED %v, %v: %v\n", compute, c, err)
		if fault := device.Wait(); fault != nil {
			return fmt.Errorf("the GPU faulted, so the remaining checks were not run: %w", fault)
		}
	}
	if failures > 0 {
		return fmt.Errorf("%v: %d checks failed", compute, failures)
	}
	return nil
}

// A bench makes operands on one device, and keeps the first error.
type bench struct {
	device  kernels.Device
	buffers []kernels.Buffer
	err     error
}

func (b *bench) do(call func() error) {
	if b.err == nil {
		b.err = call()
	}
}

func (b *bench) alloc(dtype kernels.DType, rows, cols int) kernels.Tensor {
	t, err := b.device.Alloc(dtype, rows, cols)
	b.buffers, b.err = append(b.buffers, t.Buffer), cmp.Or(b.err, err)
	t.DType, t.Rows, t.Cols = dtype, rows, cols // so that it can be sliced after an error too
	return t
}

func (b *bench) upload(dst kernels.Tensor, data []byte) kernels.Tensor {
	b.do(func() error { return b.device.Upload(dst, data) })
	return dst
}

func (b *bench) tensor(dtype kernels.DType, cols int, data []byte) kernels.Tensor {
	return b.upload(b.alloc(dtype, len(data)/dtype.Size()/cols, cols), data)
}

func (b *bench) integers(cols int, values ...int32) kernels.Tensor {
	return b.tensor(kernels.I32, cols, kernels.Bytes(values))
}

func (b *bench) weight(dtype kernels.DType, cols int, data []byte, quantized bool) kernels.Weight {
	part := kernels.Part{Data: data, DType: dtype, Rows: len(data) / dtype.Size() / cols, Cols: cols, RowStride: cols, ColStride: 1}
	var format kernels.Format
	if quantized {
		format.Quantized = kernels.I8
	}
	w, err := b.device.Load(kernels.Matrix{Parts: []kernels.Part{part}, Format: format})
	b.buffers, b.err = append(b.buffers, w.Buffer), cmp.Or(b.err, err)
	return w
}

func (b *bench) run(ops ...kernels.Op) { b.do(func() error { return b.device.Run(ops) }) }

func (b *bench) download(src kernels.Tensor) []byte {
	data := make([]byte, src.Rows*src.Cols*src.DType.Size())
	b.do(func() error { return b.device.Download(data, src) })
	return data
}

func (b *bench) free() {
	for _, buffer := range b.buffers {
		b.device.Free(buffer)
	}
}

func encode(dtype kernels.DType, count int, value func(i int) float32) []byte {
	data := make([]byte, count*dtype.Size())
	for i := range count {
		dtype.Put(data, i, value(i))
	}
	return data
}

// spacing is the distance from 1 to the next number. For f32 it allows for approximate instructions and long sums.
var spacing = map[kernels.DType]float64{kernels.BF16: 0x1p-7, kernels.F16: 0x1p-10, kernels.F32: 0x1p-18}

// compare allows each element an error of tolerance × (1 + |want|). It reads them all even after a wrong one, to count them.
func compare(dtype kernels.DType, got, want []byte, tolerance float64) error {
	first, wrong := 0, 0
	for i := len(want)/dtype.Size() - 1; i >= 0; i-- {
		a, b := float64(dtype.Get(got, i)), float64(dtype.Get(want, i))
		if near := math.Abs(a-b) <= tolerance*(1+math.Abs(b)); !near {
			first, wrong = i, wrong+1
		}
	}
	if wrong == 0 {
		return nil
	}
	return fmt.Errorf("%w: element %d is %v, and should be %v; %d are wrong", errWrongValue, first, dtype.Get(got, first), dtype.Get(want, first), wrong)
}
