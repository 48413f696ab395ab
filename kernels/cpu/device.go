package cpu

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"lmx/kernels"
	"lmx/kernels/conformance"

	"lmx/kernels/cpu/internal/simd"
)

// Options configure a device.
type Options struct {
	// Threads is how many threads share the work. 0 means one for each core.
	Threads int
	// Weights, if BF16 or F16, is the type that matrices are rounded to. Otherwise each keeps its own.
	Weights kernels.DType
}

// maxThreads is far more than any machine has cores.
const maxThreads = 4096

// numericsVersion changes whenever any op's bits do.
const numericsVersion = 1

type device struct {
	*simd.Level
	allocator
	info    kernels.Info
	weights kernels.DType // 0 keeps each matrix's own
	pool    *pool

	formatTests map[kernels.Format]error

	// The op in progress. Its job lives here so that running it allocates nothing.
	opNumber  int
	parts     kernels.FusionParts
	rows      rowJob
	product   productJob
	attention attentionJob
}

// Open returns a device at the fastest level that passes its self-test.
func Open(options Options) (kernels.Device, error) {
	levels, err := chosenLevels()
	if err != nil {
		return nil, err
	}
	return open(options, levels)
}

// chosenLevels lists the levels to try, from the one that LMX_CPU names.
func chosenLevels() ([]*simd.Level, error) {
	levels, name := simd.SupportedLevels(), os.Getenv("LMX_CPU")
	if name == "" {
		return levels, nil
	}
	var names []string
	for i, l := range levels {
		if strings.EqualFold(l.Name, name) {
			return levels[i:], nil
		}
		names = append(names, l.Name)
	}
	return nil, fmt.Errorf("LMX_CPU is %q, but this processor runs only: %s", name, strings.Join(names, ", "))
}

func open(options Options, levels []*simd.Level) (kernels.Device, error) {
	if options.Threads < 0 || options.Threads > maxThreads {
		return nil, fmt.Errorf("cpu: cannot use %d threads: choose 1 to %d, or 0 for every core", options.Threads, maxThreads)
	}
	if options.Weights != 0 && !isFloat(options.Weights) {
		return nil, errors.New("cpu: weights must be f32, bf16 or f16")
	}
	memory, err := AvailableMemory()
	if err != nil {
		return nil, fmt.Errorf("cpu: finding the available memory: %w", err)
	}
	var warnings []string
	for _, l := range levels {
		if err := selfTest(l); err != nil {
			warnings = append(warnings, fmt.Sprintf("the %s routines failed their self-test and are not used: %v", l.Title, err))
			continue
		}
		d := newDevice(options, l)
		d.info.Memory, d.info.Warnings = memory, warnings
		return d, nil
	}
	return nil, fmt.Errorf("cpu: %s", strings.Join(warnings, "; "))
}

// passedLevels spares a process's later devices the self-test. Expressions open one of their own.
var passedLevels sync.Map

func selfTest(l *simd.Level) error {
	if _, passed := passedLevels.Load(l); passed {
		return nil
	}
	d := newDevice(Options{Threads: 1}, l)
	defer d.Close()
	for _, c := range append(conformance.Cases(kernels.F32, conformance.Tiny), conformance.MXFP4Cases(kernels.F32, conformance.Tiny)...) {
		if err := c.Check(d); err != nil {
			return err
		}
	}
	passedLevels.Store(l, true)
	return nil
}

func threadsOrCores(threads int) int {
	if threads > 0 {
		return threads
	}
	return runtime.GOMAXPROCS(0)
}

func newDevice(options Options, l *simd.Level) *device {
	threads := threadsOrCores(options.Threads)
	d := &device{Level: l, allocator: allocator{live: map[*buffer]struct{}{}}, pool: newPool(threads, l), formatTests: map[kernels.Format]error{}}
	d.info = kernels.Info{
		Name:     fmt.Sprintf("cpu (%s, %d threads)", l.Title, threads),
		Numerics: fmt.Sprintf("cpu/%d/%s/%s", numericsVersion, runtime.GOARCH, l.Name),
		Compute:  kernels.F32,
		Inputs:   slices.Sorted(maps.Keys(l.Roundings)),
	}
	if threads == 1 {
		d.info.Name = fmt.Sprintf("cpu (%s, 1 thread)", l.Title)
	}
	if compilerFuses(1 + 0x1p-23) {
		d.info.Numerics += "/fused"
	}
	if options.Weights == kernels.BF16 || options.Weights == kernels.F16 {
		d.weights = options.Weights
		d.info.Numerics += "/" + d.weights.String()
	}
	return d
}

// compilerFuses reports whether this build's Go code multiplies and adds in one rounding, given
// a number whose square is inexact.
//
//go:noinline
func compilerFuses(x float32) bool { return x*x+(-1-0x1p-22) != 0 }

func isFloat(dtype kernels.DType) bool {
	return slices.Contains([]kernels.DType{kernels.F32, kernels.BF16, kernels.F16}, dtype)
}

func (d *device) Info() kernels.Info { return d.info }

func (d *device) Launches() int64 { return 0 }

func (d *device) Alloc(dtype kernels.DType, rows, cols int) (kernels.Tensor, error) {
	b, err := d.allocate(rows, min(cols, maxBytes)*dtype.Size(), false)
	if err != nil {
		return kernels.Tensor{}, err
	}
	return kernels.Tensor{Buffer: b, DType: dtype, Rows: rows, Cols: cols, Stride: cols}, nil
}

func (d *device) AllocPages(pages, heads, headDim int) (kernels.Tensor, error) {
	return d.Alloc(kernels.F32, pages, kernels.PageSize*heads*headDim)
}

func (d *device) Free(b kernels.Buffer) {
	switch b := b.(type) {
	case *buffer:
		_ = d.free(b) // unmapping fails only for a range that was never mapped
	case *weight:
		_ = d.free(b.panels)
		*b = weight{}
	}
}

func (d *device) Upload(dst kernels.Tensor, src []byte) error {
	data, err := denseBytes(dst, len(src))
	copy(data, src)
	return err
}

func (d *device) Download(dst []byte, src kernels.Tensor) error {
	data, err := denseBytes(src, len(dst))
	copy(dst, data)
	return err
}

func (d *device) StartDownload(dst []byte, src kernels.Tensor) error { return d.Download(dst, src) }

func (d *device) Wait() error { return nil }

func denseBytes(t kernels.Tensor, size int) ([]byte, error) {
	if !t.Dense() || size != t.Rows*t.Cols*t.DType.Size() || !inBounds(&t) {
		return nil, fmt.Errorf("cpu: %d bytes are not a whole, dense, live %v tensor of [%d, %d]", size, t.DType, t.Rows, t.Cols)
	}
	if size == 0 {
		return nil, nil
	}
	return t.Buffer.(*buffer).data[t.Offset:][:size], nil
}

func (d *device) Run(ops []kernels.Op) error {
	for i, op := range ops {
		d.opNumber++
		if err := d.run(op); err != nil {
			return fmt.Errorf("cpu: op %d, %T: %w", i, op, err)
		}
	}
	return nil
}

func (d *device) run(op kernels.Op) error {
	switch op := op.(type) {
	case *kernels.Embed:
		return d.embed(op)
	case *kernels.MatMul:
		return d.matMul(op)
	case *kernels.Norm:
		return d.norm(op)
	case *kernels.Activate:
		return d.activation(op)
	case *kernels.Rope:
		return d.rope(op)
	case *kernels.Copy:
		return d.copyRows(op)
	case *kernels.Add:
		return d.add(op)
	case *kernels.Hook:
		return d.hook(op)
	case *kernels.Route:
		return d.route(op)
	case *kernels.Dispatch:
		return d.dispatch(op)
	case *kernels.ExpertMatMul:
		return d.expertMatMul(op)
	case *kernels.Combine:
		return d.combine(op)
	case *kernels.StoreKV:
		return d.storeKV(op)
	case *kernels.Attention:
		return d.attend(op)
	case *kernels.AttentionMix:
		return d.attentionMix(op)
	case *kernels.AttentionScores:
		return d.attentionScores(op)
	case *kernels.AttentionSoftmax:
		return d.attentionSoftmax(op)
	case *kernels.LogSoftmax:
		return d.logSoftmax(op)
	case *kernels.Entropy:
		return d.entropy(op)
	case *kernels.TopK:
		return d.topK(op)
	case *kernels.Draw:
		return d.draw(op)
	case *kernels.DrawTruncated:
		return d.drawTruncated(op)
	case kernels.Fusion:
		return d.Run(op.Parts(&d.parts))
	}
	return d.runTraining(op)
}

func (d *device) Close() error {
	d.pool.close()
	var err error
	for b := range d.live {
		err = errors.Join(err, d.free(b))
	}
	return err
}
