package tensor

import (
	"cmp"
	"errors"
	"sync"

	"lmx/kernels"
	"lmx/kernels/cpu"
)

const (
	// hostWeightBytes is the most weights that Values keeps ready for the next call.
	hostWeightBytes = 4 << 30
	// hostScratchWords serve the small tensors of one row without an allocation.
	hostScratchWords = 1 << 20
)

// host is the CPU on which all calls of Values take turns.
var host struct {
	sync.Mutex
	threads int
	machine *Machine
	scratch kernels.Tensor
}

// SetThreads says how many cores Values may use, or with 0 that it may use all. No result depends on it.
func SetThreads(threads int) {
	host.Lock()
	defer host.Unlock()
	if threads != host.threads && host.machine != nil {
		_ = host.machine.device.Close() // it only unmaps
		host.machine = nil
	}
	host.threads = threads
}

// Values computes the tensor on the CPU, in the order of its shape. The caller may change the result.
func (t *Tensor) Values() ([]float32, error) {
	if t.varies && t.err == nil {
		return nil, errors.New("a tensor that reads a pass or a parameter has values only there")
	} else if t.err != nil {
		return nil, t.err
	} else if op, isLeaf := t.op.(leaf); isLeaf {
		return op.values()
	}
	// What is kept is computed now, since it too must have its turn.
	for _, node := range sorted(t) {
		if op, isLeaf := node.op.(leaf); isLeaf {
			if err := op.source.Read(nil, 0); err != nil {
				return nil, err
			}
		}
	}
	host.Lock()
	defer host.Unlock()
	if err := openHost(); err != nil {
		return nil, err
	}
	host.machine.Trim(hostWeightBytes)
	r := &hostRecorder{device: host.machine.device}
	defer r.free()
	outputs := host.machine.lower(r, []*Tensor{t}, nil)
	if r.err != nil {
		return nil, r.err
	}
	values := make([]float32, t.shape.Elements())
	return values, cmp.Or(r.device.Run(r.ops), r.device.Download(kernels.Bytes(values), outputs[0]))
}

func openHost() error {
	if host.machine != nil {
		return nil
	}
	device, err := cpu.Open(cpu.Options{Threads: host.threads})
	if err != nil {
		return err
	}
	if host.scratch, err = device.Alloc(kernels.F32, 1, hostScratchWords); err != nil {
		return errors.Join(err, device.Close())
	}
	host.machine = NewMachine(device)
	return nil
}

// A hostRecorder records one call of Values.
type hostRecorder struct {
	device  kernels.Device
	ops     []kernels.Op
	used    int // of the host's scratch
	buffers []kernels.Buffer
	err     error
}

func (r *hostRecorder) Add(op kernels.Op) { r.ops = append(r.ops, op) }
func (r *hostRecorder) Fail(err error)    { r.err = cmp.Or(r.err, err) }

func (r *hostRecorder) Temp(dtype kernels.DType, rows, cols int) kernels.Tensor {
	const lineWords = 16
	t := kernels.Tensor{Buffer: host.scratch.Buffer, DType: dtype, Offset: 4 * r.used, Rows: rows, Cols: cols, Stride: cols}
	if words := (rows*cols + lineWords - 1) / lineWords * lineWords; r.used+words <= hostScratchWords {
		r.used += words
	} else if r.err == nil {
		var own kernels.Tensor
		own, r.err = r.device.Alloc(dtype, rows, cols)
		t.Buffer, t.Offset, r.buffers = own.Buffer, 0, append(r.buffers, own.Buffer)
	}
	return t
}

func (r *hostRecorder) Floats(values []float32, cols int) kernels.Tensor {
	t := r.Temp(kernels.F32, len(values)/cols, cols)
	if r.err == nil {
		r.err = r.device.Upload(t, kernels.Bytes(values))
	}
	return t
}

func (r *hostRecorder) free() {
	for _, buffer := range r.buffers {
		r.device.Free(buffer)
	}
}
