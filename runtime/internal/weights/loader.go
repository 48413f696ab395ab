package weights

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/edsrzf/mmap-go"

	"lmx/kernels"
	"lmx/safetensors"
)

var elementTypes = map[safetensors.DType]kernels.DType{
	safetensors.F32: kernels.F32, safetensors.BF16: kernels.BF16, safetensors.F16: kernels.F16,
}

// A Loader moves tensors from a Source to a device. The zero Loader has neither: it only counts
// what it is asked for, which sizes a model without its weights. After a failure a Loader
// keeps the error for Err and only counts.
type Loader struct {
	Format    kernels.Format // of the matrices that are multiplied by
	Converted string         // a folder that keeps them once quantized, or empty
	Cards     int            // how many of the device's may share a decoder's layers
	// Interrupted, if set, is asked before each tensor is read, since a large model takes minutes.
	Interrupted func() error

	source  *Source
	device  kernels.Device
	touched []stored
	buffers []kernels.Buffer
	mapped  []mmap.MMap
	err     error
	read    []string
	copies  []string // equal to a tensor that is read
	ignored []*regexp.Regexp
	origins []Origin
	layout  Layout

	MatrixElements    int64 // in weight matrices, whose width depends on the device
	ExactElements     int64 // of those, in the ones that a Format leaves alone
	SensitiveElements int64 // of the others, in the ones that keep 8 bits
	MXFP4Elements     int64 // of those again, in the ones that stay in MXFP4
	FloatElements     int64 // in biases, norms and tables, which are always f32
}

// NewLoader returns a Loader that reads source. With no device, it checks the tensors and loads none.
func NewLoader(source *Source, device kernels.Device) *Loader {
	return &Loader{source: source, device: device}
}

// Err returns the first failure.
func (l *Loader) Err() error { return l.err }

// Device returns the device, or nil while the Loader only counts.
func (l *Loader) Device() kernels.Device {
	if l.err != nil {
		return nil
	}
	return l.device
}

func (l *Loader) reading() bool { return l.source != nil && l.err == nil }

// Fail records err, unless it is nil or comes after another.
func (l *Loader) Fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

// Free releases all that was put on the device.
func (l *Loader) Free() {
	for _, buffer := range l.buffers {
		l.device.Free(buffer)
	}
	for _, file := range l.mapped {
		_ = file.Unmap() // it fails only for a range that was never mapped
	}
	l.buffers, l.mapped = nil, nil
}

func (l *Loader) find(name string) (stored, bool) {
	t, ok := l.source.tensors[l.source.spelling(l.layout.Prefixes, name)]
	return t, ok
}

// Has reports whether the checkpoint holds a tensor. While only counting, it answers assumed.
func (l *Loader) Has(name string, assumed bool) bool {
	if !l.reading() {
		return assumed
	}
	_, ok := l.find(name)
	return ok
}

// Differ reports whether the checkpoint holds both tensors, with different contents.
func (l *Loader) Differ(first, second string) bool {
	if !l.Has(first, false) || !l.Has(second, false) {
		return false
	}
	a, _ := l.find(first)
	b, _ := l.find(second)
	l.touched = append(l.touched, a, b)
	defer l.dropAsRead()()
	if !a.equal(b) {
		return true
	}
	l.copies = append(l.copies, first, second)
	return false
}

func (l *Loader) tensor(name string, shape ...int) (stored, bool) {
	return l.tensorOf(anyFloat, name, shape...)
}

// anyFloat stands for each of the elementTypes.
const anyFloat safetensors.DType = ""

func (l *Loader) tensorOf(dtype safetensors.DType, name string, shape ...int) (stored, bool) {
	if l.Interrupted != nil {
		l.Fail(l.Interrupted())
	}
	if !l.reading() {
		return stored{}, false
	}
	t, ok := l.find(name)
	if l.err = l.source.check(name, t, ok, dtype, shape); l.err == nil {
		l.touched, l.read = append(l.touched, t), append(l.read, name)
	}
	if l.Device() != nil {
		t = t.merged()
	}
	return t, l.err == nil
}

// check refuses a tensor that is not what the config calls for.
func (s *Source) check(name string, t stored, found bool, dtype safetensors.DType, shape []int) error {
	switch {
	case !found:
		return fmt.Errorf("%s: the weights lack %q, which config.json calls for; check that both come from one model",
			s.folder, name)
	case dtype != anyFloat && t.DType != dtype:
		return fmt.Errorf("%s: %q is stored as %s, but config.json calls for %s", t.path, name, t.DType, dtype)
	case dtype == anyFloat && elementTypes[t.DType] == 0:
		return fmt.Errorf("%s: %q is stored as %s; lmx reads weights in F32, F16 and BF16", t.path, name, t.DType)
	case !slices.Equal(t.Shape, shape):
		return fmt.Errorf("%s: %q has shape %v, but config.json calls for %v; check that both come from one model",
			t.path, name, t.Shape, shape)
	}
	return nil
}

// Matrix returns a view of a stored matrix. It has no Data while the Loader only counts.
func (l *Loader) Matrix(name string, rows, cols int) kernels.Part {
	t, ok := l.tensor(name, rows, cols)
	if !ok {
		return kernels.Part{Rows: rows, Cols: cols}
	}
	return t.part(0)
}

// Matrices is Matrix for each of those in a stored tensor [count, rows, cols].
func (l *Loader) Matrices(name string, count, rows, cols int) []kernels.Part {
	t, ok := l.tensor(name, count, rows, cols)
	parts := slices.Repeat([]kernels.Part{{Rows: rows, Cols: cols}}, count)
	if ok {
		stride := t.Strides[0]
		t.Shape, t.Strides = t.Shape[1:], t.Strides[1:]
		for i := range parts {
			parts[i] = t.part(i * stride)
		}
	}
	return parts
}

// Taps returns a convolution's weight [rows, cols, taps] as one matrix for each tap.
func (l *Loader) Taps(name string, rows, cols, taps int) []kernels.Part {
	t, ok := l.tensor(name, rows, cols, taps)
	parts := make([]kernels.Part, taps)
	for tap := range parts {
		parts[tap] = kernels.Part{Rows: rows, Cols: cols}
		if ok {
			parts[tap] = t.part(tap * t.Strides[2])
		}
	}
	return parts
}

func (t stored) part(firstElement int) kernels.Part {
	dtype := elementTypes[t.DType]
	return kernels.Part{
		Data: t.Data[firstElement*dtype.Size():], DType: dtype,
		Rows: t.Shape[0], Cols: t.Shape[1], RowStride: t.Strides[0], ColStride: t.Strides[1],
	}
}

// Floats reads a small tensor into host memory. It returns nil while the Loader only counts.
func (l *Loader) Floats(name string, shape ...int) []float32 {
	t, ok := l.tensor(name, shape...)
	if !ok {
		return nil
	}
	count := 1
	for _, size := range shape {
		count *= size
	}
	dtype, values := elementTypes[t.DType], make([]float32, count)
	for i := range values {
		values[i] = dtype.Get(t.Data, t.element(i))
	}
	return values
}

// element is where in Data the tensor keeps what comes at an index in row-major order.
func (t stored) element(index int) (element int) {
	for axis, size := range slices.Backward(t.Shape) {
		element += index % size * t.Strides[axis]
		index /= size
	}
	return element
}

// A Care says how far a Format may narrow a matrix.
type Care int

// The kinds of care.
const (
	Ordinary  Care = iota
	Sensitive      // keeps 8 bits where others have 4
	Exact          // is never narrowed
)

// Load puts a matrix on the device, and lets the system drop the file's pages that held it.
func (l *Loader) Load(m kernels.Matrix, care Care) kernels.Weight {
	rows, cols := m.Shape()
	elements := int64(rows) * int64(cols)
	if l.MatrixElements += elements; m.IsMXFP4() {
		l.MXFP4Elements += elements
	}
	switch m.Format = l.Format; {
	case care == Exact || m.LookupOnly || m.IsMXFP4():
		m.Format, l.ExactElements = kernels.Format{}, l.ExactElements+elements
	case care == Sensitive:
		if l.SensitiveElements += elements; m.Quantized == kernels.I4 {
			m.Quantized = kernels.I8
		}
	}
	if l.Converted != "" {
		m.Cache = l.cacheOf(m)
	}
	if l.Device() == nil {
		return kernels.Weight{Rows: rows, Cols: cols}
	}
	defer l.dropAsRead()()
	weight, err := l.device.Load(m)
	l.keep(weight.Buffer, err)
	return weight
}

// MoveTo chooses the card that later matrices are put on.
func (l *Loader) MoveTo(card int) {
	if l.Cards > 1 {
		l.Fail(l.device.Run([]kernels.Op{&kernels.Move{Card: card}}))
	}
}

// dropAsRead keeps dropping the touched tensors' pages until stop is called, since one embedding
// can be most of a model. A page dropped too early is just mapped again.
func (l *Loader) dropAsRead() (stop func()) {
	touched, done := l.touched, make(chan struct{})
	l.touched = nil
	var dropping sync.WaitGroup
	dropping.Go(func() {
		ticker := time.NewTicker(20 * time.Millisecond)
		defer ticker.Stop()
		for reading := true; reading; {
			select {
			case <-ticker.C:
			case <-done:
				reading = false
			}
			for _, t := range touched {
				t.release()
			}
		}
	})
	return func() {
		close(done)
		dropping.Wait()
	}
}

// Upload puts an f32 tensor on the device. Its values start as zeros, and fill sets them; fill
// is not called while the Loader only counts.
func (l *Loader) Upload(rows, cols int, fill func(values []float32)) kernels.Tensor {
	l.FloatElements += int64(rows) * int64(cols)
	if l.Device() == nil {
		return kernels.Tensor{}
	}
	values := make([]float32, rows*cols)
	fill(values)
	t, err := l.device.Alloc(kernels.F32, rows, cols)
	if l.keep(t.Buffer, err) {
		l.Fail(l.device.Upload(t, kernels.Bytes(values)))
	}
	return t
}

func (l *Loader) keep(buffer kernels.Buffer, err error) bool {
	if l.Fail(err); err == nil {
		l.buffers = append(l.buffers, buffer)
	}
	return err == nil
}
