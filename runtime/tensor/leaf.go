package tensor

import (
	"crypto/sha256"
	"slices"
	"sync"

	"lmx/kernels"
)

// A Source holds values in row-major order, and is read only when they are needed.
type Source interface {
	// Key differs between any two sources whose values do.
	Key() (string, error)
	// Read fills dst with the values from offset on.
	Read(dst []float32, offset int) error
}

// FromSource returns the tensor that a source holds.
func FromSource(shape Shape, source Source) *Tensor {
	return apply(leaf{source: source, shape: shape, steps: shape.steps()})
}

// Weights is FromSource for values that many rows use. A matrix of them is put on a device once, in the layout of a model's own.
func Weights(shape Shape, source Source) *Tensor {
	t := FromSource(shape, source)
	t.fixed = true
	return t
}

// New returns a tensor of the given values, which it keeps.
func New(shape Shape, values []float32) *Tensor {
	if !shape.Known() || shape.Elements() != len(values) {
		return failedf("%d values do not fill the shape %v", len(values), shape)
	}
	return FromSource(shape, Floats(values))
}

// Scalar returns a tensor with no axes.
func Scalar(value float64) *Tensor { return New(nil, []float32{float32(value)}) }

// Floats is a Source in memory.
type Floats []float32

// Key is a hash of the values.
func (f Floats) Key() (string, error) {
	sum := sha256.Sum256(kernels.Bytes(f))
	return string(sum[:]), nil
}

// Read implements Source.
func (f Floats) Read(dst []float32, offset int) error {
	copy(dst, f[offset:])
	return nil
}

// Lazy returns a Source whose values are computed once, when they are first read. compute may call Values.
func Lazy(key func() (string, error), compute func() ([]float32, error)) Source {
	return &lazy{key: key, values: sync.OnceValues(compute)}
}

type lazy struct {
	key    func() (string, error)
	values func() ([]float32, error)
	graph  *Tensor // that gives the values, if one does
}

func (l *lazy) Key() (string, error) { return l.key() }

func (l *lazy) Read(dst []float32, offset int) error {
	values, err := l.values()
	if err == nil {
		copy(dst, values[offset:])
	}
	return err
}

// Keep returns a tensor that is computed at most once, however many others are made of it. One that varies is returned as it is.
func Keep(t *Tensor) *Tensor {
	if _, isLeaf := t.op.(leaf); isLeaf || t.varies || t.err != nil {
		return t
	}
	kept := FromSource(t.shape, &lazy{t.key, sync.OnceValues(t.Values), t})
	kept.fixed, kept.nodes = t.fixed, t.nodes
	return kept
}

// opened returns the graph that a kept tensor stands for, if its parts are better taken token by token. Otherwise it is nil.
func (t *Tensor) opened() *Tensor {
	if op, ok := t.op.(leaf); ok && t.nodes < manyNodes && t.shape.Has(Token) && !op.isPart {
		if source, ok := op.source.(*lazy); ok {
			return source.graph
		}
	}
	return nil
}

// A leaf is some of a source's values.
type leaf struct {
	source Source
	shape  Shape
	offset int
	steps  []int
	isPart bool // or has other names than the source's
}

func (op leaf) shapeOf([]*Tensor) (Shape, error)  { return op.shape, nil }
func (leaf) gradient(_, _ *Tensor, _ int) *Tensor { return nil }
func (leaf) makes(string) bool                    { return true }
func (leaf) lower(l *lowering, t *Tensor) view    { return l.constant(t) }

// leastWeight is the smallest matrix that is worth keeping on a device.
const leastWeight = 1 << 12

// isWeight reports whether the tensor is a matrix that is kept on a device.
func (t *Tensor) isWeight() bool {
	if !t.fixed {
		return false
	}
	own := slices.DeleteFunc(t.shape.perCall(), func(a Axis) bool { return a.Size == 1 })
	return len(own) > 1 && own.Elements() >= leastWeight
}

// narrowed returns a leaf with another axis, or none, in place of its ith. That starts at the place first. Nothing is copied.
func (t *Tensor) narrowed(i, first int, axis ...Axis) *Tensor {
	op := t.op.(leaf)
	op.shape, op.offset, op.isPart = slices.Concat(op.shape[:i], axis, op.shape[i+1:]), op.offset+first*op.steps[i], true
	if len(axis) == 0 {
		op.steps = slices.Concat(op.steps[:i], op.steps[i+1:])
	}
	part := apply(op)
	part.fixed = t.fixed
	return part
}

// read fills dst with the leaf's values, taken so many elements further on in its source.
func (op leaf) read(dst []float32, further int) error {
	outer, run := len(op.shape), 1
	for ; outer > 0 && op.steps[outer-1] == run; outer-- {
		run *= op.shape[outer-1].Size
	}
	for n := 0; n*run < len(dst); n++ {
		offset := op.offset + further
		for i, rest := outer-1, n; i >= 0; i-- {
			offset, rest = offset+rest%op.shape[i].Size*op.steps[i], rest/op.shape[i].Size
		}
		if err := op.source.Read(dst[n*run:][:run], offset); err != nil {
			return err
		}
	}
	return nil
}

func (op leaf) values() ([]float32, error) {
	if err := op.shape.checkSize(); err != nil {
		return nil, err
	}
	values := make([]float32, op.shape.Elements())
	return values, op.read(values, 0)
}

// Reshape lays other axes over the values of a tensor that does not vary.
func Reshape(t *Tensor, shape Shape) *Tensor {
	switch {
	case t.err != nil:
		return t
	case t.varies || t.shape.Elements() != shape.Elements():
		return failedf("a tensor of shape %v cannot take the shape %v", t.shape, shape)
	}
	reshaped := FromSource(shape, Lazy(t.key, t.Values))
	reshaped.fixed = t.fixed
	return reshaped
}

// key is that of a source with the tensor's values.
func (t *Tensor) key() (string, error) {
	digest, err := t.Digest()
	return string(digest[:]), err
}
