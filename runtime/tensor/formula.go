package tensor

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// A Formula is a graph that is ready to run for single tokens. Its small constants are set apart from its program, so that
// formulas which differ only in those, as the rows of a table do, run as one batch.
type Formula struct {
	// Shape is that of one call's result.
	Shape Shape
	// Tokens is the result's axis of tokens, if it has one. A call computes one place of it.
	Tokens *Axis
	// Inputs has the shape of each Input that the formula reads.
	Inputs map[string]Shape
	// Program is the same for formulas that can run together, and Digest for those that give the same results.
	Program, Digest Digest
	// A batch takes at most SharedBytes of scratch memory, and CallBytes more for each call. WeightBytes stay on the device.
	CallBytes, SharedBytes, WeightBytes int64
	// ConstantBytes are sent to the device for a formula, and TokenBytes for each of its calls.
	ConstantBytes, TokenBytes int64
	// Trains reports whether the formula reads a Parameter.
	Trains bool

	graph     *Tensor
	constants []constant
}

// A constant is the values of one of a program's inputs.
type constant struct {
	leaf
	name      string
	digest    Digest
	isShared  bool // it is a number or a weight, and so hardly differs between calls
	tokenStep int  // how far apart those of neighbouring tokens lie; 0 if all tokens have the same
}

// A Call is one use of a formula.
type Call struct {
	*Formula
	Token int // a place along Tokens, or 0
}

// Bind makes a formula of a graph.
func Bind(t *Tensor) (*Formula, error) {
	if t.err != nil {
		return nil, t.err
	}
	f := &Formula{Shape: t.shape.Without(Token), Inputs: t.Inputs()}
	if tokens, err := t.shape.Axis(Token); err == nil {
		f.Tokens = &tokens
	}
	b := binder{f, map[binding]*Tensor{}}
	f.graph = Arrange(b.bind(t, true), f.Shape.Names()...)
	var err error
	if f.Program, err = f.graph.Digest(); err != nil {
		return nil, err
	}
	all := f.Program[:len(f.Program):len(f.Program)]
	for _, c := range f.constants {
		all = append(all, c.digest[:]...)
	}
	f.Digest = sha256.Sum256(all)
	return f, f.measure()
}

func (f *Formula) measure() error {
	bytesOf := func(shape Shape) int64 { return 4*int64(shape.Elements()) + 128 } // with what aligns it
	shared := map[string]bool{}
	for _, c := range f.constants {
		if shared[c.name] = c.isShared; c.tokenStep > 0 {
			f.TokenBytes += bytesOf(c.shape)
		} else {
			f.ConstantBytes += bytesOf(c.shape)
		}
	}
	perCall := map[*Tensor]bool{}
	for _, t := range sorted(f.graph) {
		if !t.shape.Known() {
			return errors.New("the length of an axis is not known")
		}
		bytes := 2 * bytesOf(t.shape) // a reader may have to copy it
		perCall[t] = slices.ContainsFunc(t.args, func(arg *Tensor) bool { return perCall[arg] })
		switch op := t.op.(type) {
		case input:
			perCall[t], f.Trains = !op.isParameter && !shared[op.name], f.Trains || op.isParameter
		case dot:
			if p := op.parts(t.args[0].shape, t.args[1].shape); !p.isLarge() {
				bytes *= int64(p.summed.Elements())
			}
		}
		switch {
		case t.isWeight():
			f.WeightBytes += bytesOf(t.shape)
		case perCall[t] || t == f.graph:
			f.CallBytes += bytes
		default:
			f.SharedBytes += bytes
		}
	}
	return nil
}

type binder struct {
	*Formula
	done map[binding]*Tensor
}

type binding struct {
	*Tensor
	byToken bool
}

// bind returns a graph's program. With byToken, that is the program for one place along its tokens.
func (b binder) bind(t *Tensor, byToken bool) *Tensor {
	byToken = byToken && t.shape.Has(Token)
	key := binding{t, byToken}
	switch graph := t.opened(); {
	case b.done[key] != nil:
	case byToken && graph != nil && !graph.op.makes(Token):
		b.done[key] = b.bind(graph, true)
	case !t.varies && !byToken && t.isWeight():
		b.done[key] = Keep(t)
	case !t.varies && (!byToken || t.op.makes(Token)):
		b.done[key] = b.setApart(Keep(t), byToken)
	case byToken && t.op.makes(Token):
		return failedf("a tensor of shape %v makes its own axis %q of what varies, and a pass sees one token at a time", t.shape, Token)
	default:
		b.done[key] = t.with(mapped(t.args, func(arg *Tensor) *Tensor { return b.bind(arg, byToken) }))
	}
	return b.done[key]
}

func (b binder) setApart(t *Tensor, byToken bool) *Tensor {
	c := constant{leaf: t.op.(leaf), name: "#" + strconv.Itoa(len(b.constants)), isShared: t.fixed || len(t.shape) == 0}
	var err error
	if c.digest, err = t.Digest(); err != nil {
		return Failed(fmt.Errorf("reading a tensor of shape %v: %w", t.shape, err))
	}
	if i := t.shape.Index(Token); byToken {
		c.tokenStep, c.leaf = c.steps[i], t.narrowed(i, 0).op.(leaf)
	}
	b.constants = append(b.constants, c)
	return Input(c.name, c.shape)
}
