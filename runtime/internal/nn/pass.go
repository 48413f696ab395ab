package nn

import (
	"cmp"
	"math"
	"reflect"

	"lmx/kernels"
	"lmx/runtime/internal/memory"
	"lmx/runtime/tensor"
)

// A Pass records ops and owns the memory they work in. The first failure is kept for Run.
type Pass struct {
	// Machine runs the hooks' formulas. Between passes it keeps at most WeightBytes.
	Machine     *tensor.Machine
	WeightBytes int64

	device  kernels.Device
	compute kernels.DType
	ops     []kernels.Op
	err     error
	reading bool
	card    int // where the next op will run

	hostArenas map[reflect.Type]interface{ reset() }
	scratch    arena
	inputs     arena
	staged     []int32          // the end of inputs, not yet uploaded
	retired    []kernels.Buffer // outgrown, but recorded ops may still use them
}

// An arena hands out one allocation from the bottom up, in 4-byte words.
type arena struct {
	memory kernels.Tensor
	used   int
}

// NewPass returns an empty Pass.
func NewPass(device kernels.Device) *Pass {
	return &Pass{Machine: tensor.NewMachine(device), WeightBytes: math.MaxInt64, device: device, compute: device.Info().Compute, hostArenas: map[reflect.Type]interface{ reset() }{}}
}

// Begin starts a new forward pass. Tensors and lent memory from the one before become invalid.
func (p *Pass) Begin() {
	for _, buffer := range p.retired {
		p.device.Free(buffer)
	}
	p.Machine.Trim(p.WeightBytes)
	for _, hostArena := range p.hostArenas {
		hostArena.reset()
	}
	p.ops, p.staged, p.retired, p.err = p.ops[:0], p.staged[:0], nil, nil
	p.scratch.used, p.inputs.used, p.card = 0, 0, 0
}

// Close releases the Pass's memory.
func (p *Pass) Close() {
	p.retire(&p.scratch)
	p.retire(&p.inputs)
	p.Machine.Trim(0)
	p.Begin()
}

// Bytes is the device memory that the Pass keeps from one Begin to the next.
func (p *Pass) Bytes() int64 {
	return 4*int64(p.scratch.memory.Cols+p.inputs.memory.Cols) + p.Machine.Bytes()
}

// Reserve begins a pass with so many bytes of scratch in one allocation, which spares holding several as it grows.
// It leaves room to grow, up to most.
func (p *Pass) Reserve(bytes, most int64) error {
	const padding = 1 << 14 // for aligning the tensors
	if bytes += padding; bytes > 4*int64(p.scratch.memory.Cols) {
		p.retire(&p.scratch)
		p.Begin()
		p.allocate(&p.scratch, int(max(bytes, min(bytes+bytes/2, most))+3)/4)
	}
	return p.err
}

func (p *Pass) allocate(a *arena, words int) {
	var err error
	a.memory, err = p.device.Alloc(kernels.I32, 1, max(words, 1<<14))
	p.err = memory.Exhausted(err)
}

// Add records an op.
func (p *Pass) Add(op kernels.Op) { p.ops = append(p.ops, op) }

// Fail keeps an error for Run, unless it is nil or comes after another.
func (p *Pass) Fail(err error) { p.err = cmp.Or(p.err, err) }

// last returns the op that was recorded last and has not run, or nil.
func (p *Pass) last() kernels.Op {
	if len(p.ops) == 0 {
		return nil
	}
	return p.ops[len(p.ops)-1]
}

func (p *Pass) dropLast() { p.ops = p.ops[:len(p.ops)-1] }

// Run executes what has been recorded since the last Run.
func (p *Pass) Run() error {
	if p.upload(); p.err == nil && len(p.ops) > 0 {
		p.err = p.device.Run(p.ops)
	}
	p.ops = p.ops[:0]
	return p.err
}

// Read runs what has been recorded, and returns the contents of a dense tensor.
func Read[E float32 | int32](p *Pass, t kernels.Tensor) ([]E, error) {
	values := make([]E, t.Rows*t.Cols)
	return values, ReadInto(p, values, t)
}

// ReadInto is Read with the caller's destination.
func ReadInto[E float32 | int32](p *Pass, dst []E, t kernels.Tensor) error {
	StartRead(p, dst, t)
	return p.Wait()
}

// StartRead is ReadInto without the wait: dst is filled once a later Read or Wait returns.
func StartRead[E float32 | int32](p *Pass, dst []E, t kernels.Tensor) {
	if p.Run() == nil && len(dst) > 0 {
		p.err, p.reading = p.device.StartDownload(kernels.Bytes(dst), t), true
	}
}

// Wait finishes the reads that were started.
func (p *Pass) Wait() error {
	if p.reading {
		p.err, p.reading = cmp.Or(p.err, p.device.Wait()), false
	}
	return p.err
}

// Temp returns a tensor with undefined contents that lasts until the enclosing Release.
func (p *Pass) Temp(dtype kernels.DType, rows, cols int) kernels.Tensor {
	return p.take(&p.scratch, dtype, rows, cols)
}

// Mark notes how much scratch memory is in use, for Release.
func (p *Pass) Mark() int { return p.scratch.used }

// Release lets later ops reuse every Temp taken since the mark.
func (p *Pass) Release(mark int) { p.scratch.used = mark }

// Ints returns a tensor that will hold values. All such inputs of a pass travel in one upload.
func (p *Pass) Ints(values []int32, cols int) kernels.Tensor {
	t, staged := p.input(kernels.I32, len(values)/cols, cols)
	copy(staged, values)
	return t
}

// Floats is Ints for f32.
func (p *Pass) Floats(values []float32, cols int) kernels.Tensor {
	t, staged := p.input(kernels.F32, len(values)/cols, cols)
	for i, value := range values {
		staged[i] = Bits(value)
	}
	return t
}

// Bits returns a number as a table of integers carries it.
func Bits(value float32) int32 { return int32(math.Float32bits(value)) }

func (p *Pass) input(dtype kernels.DType, rows, cols int) (kernels.Tensor, []int32) {
	words := alignedWords(dtype, rows, cols)
	if p.inputs.used+words > p.inputs.memory.Cols {
		p.upload()
	}
	p.staged = append(p.staged, make([]int32, words)...)
	return p.take(&p.inputs, dtype, rows, cols), p.staged[len(p.staged)-words:]
}

func (p *Pass) upload() {
	if p.err == nil && len(p.staged) > 0 {
		p.err = p.device.Upload(p.inputs.memory.SliceCols(p.inputs.used-len(p.staged), len(p.staged)), kernels.Bytes(p.staged))
	}
	p.staged = p.staged[:0]
}

// alignedWords rounds a tensor up to 128 bytes, a GPU's cache line.
func alignedWords(dtype kernels.DType, rows, cols int) int {
	return (rows*cols*dtype.Size() + 127) / 128 * 32
}

// take moves a full arena to a larger allocation at the same offset, so that marks stay valid.
func (p *Pass) take(a *arena, dtype kernels.DType, rows, cols int) kernels.Tensor {
	first := a.used
	a.used += alignedWords(dtype, rows, cols)
	if a.used > a.memory.Cols && p.err == nil {
		p.retire(a)
		p.allocate(a, a.used+a.used/2)
	}
	t := kernels.Tensor{Buffer: a.memory.Buffer, DType: dtype, Offset: 4 * first, Rows: rows, Cols: cols, Stride: cols}
	if p.err != nil {
		t.Buffer = unallocated{}
	}
	return t
}

// unallocated is the Buffer of a tensor in a pass that has failed and will not run. Without one, the
// tensor would stand for an operand that is left out, and the shapes of later ones would change.
type unallocated struct{}

func (p *Pass) retire(a *arena) {
	if a.memory.Present() {
		p.retired = append(p.retired, a.memory.Buffer)
	}
	a.memory = kernels.Tensor{}
}
