package tensor

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"
)

// A Tensor is F32 values along named axes, or the way to compute them. It never changes.
type Tensor struct {
	op    operation
	args  []*Tensor
	shape Shape
	err   error

	varies bool // it reads an Input or a Parameter
	fixed  bool // it is made of weights and numbers alone
	nodes  int  // how many operations it takes if none is shared, up to manyNodes

	digest atomic.Pointer[Digest]
}

const manyNodes = 256

// An operation makes a tensor of others. Its fields, as fmt prints them, tell it from others of its type.
type operation interface {
	shapeOf(args []*Tensor) (Shape, error)
	// lower records the ops that compute t.
	lower(l *lowering, t *Tensor) view
	// gradient passes d, which has t's shape, back to one of its arguments. It is nil if that gets none.
	gradient(t, d *Tensor, arg int) *Tensor
	// makes reports whether the result's axis of that name is the operation's own, and not just its arguments'.
	makes(axis string) bool
}

// Failed returns a tensor that only holds an error.
func Failed(err error) *Tensor { return &Tensor{err: err} }

func failedf(format string, args ...any) *Tensor { return Failed(fmt.Errorf(format, args...)) }

func firstFailed(tensors ...*Tensor) *Tensor {
	if i := slices.IndexFunc(tensors, func(t *Tensor) bool { return t.err != nil }); i >= 0 {
		return tensors[i]
	}
	return nil
}

func apply(op operation, args ...*Tensor) *Tensor {
	if failed := firstFailed(args...); failed != nil {
		return failed
	}
	t := &Tensor{op: op, args: args, nodes: 1}
	if t.shape, t.err = op.shapeOf(args); t.err == nil {
		t.err = t.shape.check()
	}
	if t.err == nil && len(args) > 0 {
		t.err = t.shape.checkSize()
	}
	onlyWeights := true
	for _, arg := range args {
		t.varies, t.fixed, t.nodes = t.varies || arg.varies, t.fixed || arg.fixed, min(t.nodes+arg.nodes, manyNodes)
		onlyWeights = onlyWeights && (arg.fixed || len(arg.shape) == 0)
	}
	t.fixed = t.fixed && onlyWeights && !t.varies
	return t
}

// with returns what t's operation makes of other arguments.
func (t *Tensor) with(args []*Tensor) *Tensor {
	if slices.Equal(args, t.args) {
		return t
	}
	if p, ok := t.op.(pending); ok {
		return p.build(args)
	}
	// A place that has become known is read alone, and not picked from the whole.
	if op, ok := t.op.(take); ok && firstFailed(args...) == nil && !args[0].varies && !args[1].varies && len(args[1].shape) == 0 {
		a, _ := args[0].shape.Axis(op.axis)
		if places, err := args[1].Values(); err == nil && places[0] >= 0 && places[0] < float32(a.Size) && places[0] == float32(int(places[0])) {
			return atPlace(args[0], op.axis, int(places[0]))
		}
	}
	return apply(t.op, args...)
}

// Err is the first mistake that went into the tensor.
func (t *Tensor) Err() error { return t.err }

// Shape returns the axes. They must not be changed.
func (t *Tensor) Shape() Shape { return t.shape }

// Varies reports whether the tensor reads an Input or a Parameter, and so has no Values.
func (t *Tensor) Varies() bool { return t.varies }

// Substitute replaces the Inputs that are named.
func Substitute(t *Tensor, inputs map[string]*Tensor) *Tensor {
	done := map[*Tensor]*Tensor{}
	var visit func(t *Tensor) *Tensor
	visit = func(t *Tensor) *Tensor {
		if in, ok := t.op.(input); ok && inputs[in.name] != nil {
			return inputs[in.name]
		} else if !t.varies {
			return t
		}
		if done[t] == nil {
			done[t] = t.with(mapped(t.args, visit))
		}
		return done[t]
	}
	return visit(t)
}

// Inputs has the shape of each Input that the tensor reads.
func (t *Tensor) Inputs() map[string]Shape {
	inputs := map[string]Shape{}
	for _, node := range sorted(t) {
		if in, ok := node.op.(input); ok && !in.isParameter {
			inputs[in.name] = node.shape
		}
	}
	return inputs
}

// sorted lists each node of a graph once, after its arguments.
func sorted(outputs ...*Tensor) (nodes []*Tensor) {
	seen := map[*Tensor]bool{}
	var visit func(t *Tensor)
	visit = func(t *Tensor) {
		if seen[t] {
			return
		}
		seen[t] = true
		for _, arg := range t.args {
			visit(arg)
		}
		nodes = append(nodes, t)
	}
	for _, t := range outputs {
		visit(t)
	}
	return nodes
}

func mapped[From, To any](items []From, f func(From) To) []To {
	results := make([]To, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// A Digest is the same for two tensors only if they have the same axes and values.
type Digest [sha256.Size]byte

// digestVersion changes whenever an operation's bits do.
const digestVersion = "tensor 1"

// Digest identifies the tensor by how it is made. It computes no values.
func (t *Tensor) Digest() (Digest, error) {
	if known := t.digest.Load(); known != nil {
		return *known, nil
	} else if t.err != nil {
		return Digest{}, t.err
	}
	text := fmt.Appendf([]byte(digestVersion), "%T", t.op)
	switch op := t.op.(type) {
	case leaf:
		key, err := op.source.Key()
		if err != nil {
			return Digest{}, err
		}
		text = fmt.Appendf(text, "%q%d%v%v", key, op.offset, op.steps, t.fixed)
	case pending:
		text = append(text, op.name...)
	default:
		text = fmt.Appendf(text, "%v", op)
	}
	for _, a := range t.shape {
		text = append(append(text, a.Name...), 0)
		for _, n := range append([]int{a.Size, a.PromptTokens, len(a.Coordinates)}, a.Coordinates...) {
			text = binary.AppendVarint(text, int64(n))
		}
	}
	for _, arg := range t.args {
		digest, err := arg.Digest()
		if err != nil {
			return Digest{}, err
		}
		text = append(text, digest[:]...)
	}
	digest := Digest(sha256.Sum256(text))
	t.digest.Store(&digest)
	return digest, nil
}
