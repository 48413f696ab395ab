package tensor

import (
	"fmt"
	"slices"

	"lmx/kernels"
)

// Dot is the sum of a × b along some axes, which both must have. It is a matrix product where the shapes make one.
func Dot(a, b *Tensor, axes ...string) *Tensor {
	if failed := firstFailed(a, b); failed != nil {
		return failed
	} else if len(axes) == 0 {
		return Mul(a, b)
	}
	if _, err := union(a.shape.only(axes...), b.shape.only(axes...)); err != nil {
		return failedf("the shapes %v and %v differ along the axes that are summed, %q", a.shape, b.shape, axes)
	}
	args := aligned([]*Tensor{a, b}, axes...)
	for i, arg := range args {
		if arg.isWeight() {
			args[i] = Keep(arg)
		}
	}
	return apply(dot{axes: axes}, args...)
}

type dot struct {
	atEachPlace
	axes []string
}

func (op dot) shapeOf(args []*Tensor) (Shape, error) {
	a, b := args[0].shape, args[1].shape
	for _, axis := range op.axes {
		if !a.Has(axis) || !b.Has(axis) {
			return nil, fmt.Errorf("the shapes %v and %v do not both have the axis %q", a, b, axis)
		}
	}
	all, err := union(a, b)
	if err != nil {
		return nil, err
	}
	// The first factor's axes come first, as in a matrix product.
	return slices.Concat(all.only(a.Names()...), all.Without(a.Names()...)).Without(op.axes...), a.require(op.axes)
}

func (op dot) gradient(t, d *Tensor, arg int) *Tensor {
	other := t.args[1-arg]
	return Dot(d, other, beyond(other, t.args[arg]).Names()...)
}

// A product is a dot's axes by their part in it.
type product struct{ shared, rows, cols, summed Shape }

func (op dot) parts(a, b Shape) product {
	rest := a.Without(op.axes...)
	return product{rest.only(b.Names()...), rest.Without(b.Names()...), b.Without(a.Names()...), a.only(op.axes...)}
}

// isLarge reports whether a matrix product pays. The two ways add in different orders, so this must not depend on where a graph runs.
func (p product) isLarge() bool {
	rows, cols := p.rows.perCall().Elements(), p.cols.perCall().Elements()
	return max(rows, cols) >= 4 && rows*cols*p.summed.Elements() >= 1024
}

func (op dot) lower(l *lowering, t *Tensor) view {
	a, b := t.args[0], t.args[1]
	if !b.isWeight() && (a.isWeight() || b.shape.Has(batch) && !a.shape.Has(batch)) {
		a, b = b, a
	}
	p := op.parts(a.shape, b.shape)
	if !p.isLarge() || t.shape.Elements() == 0 {
		terms := l.elementwise(kernels.Map{Function: kernels.Times}, slices.Concat(t.shape, p.summed), l.view(a), l.view(b))
		defer l.release(terms)
		return reduction{axes: op.axes}.of(l, terms)
	}
	x := l.view(a)
	p.rows = x.inMemoryOrder(p.rows)
	if b.isWeight() {
		return l.byWeight(p, x, b)
	}
	y := l.view(b)
	p.cols = y.inMemoryOrder(p.cols)
	x, y = l.asMatrices(x, p.shared, p.rows, p.summed), l.asMatrices(y, p.shared, p.summed, p.cols)
	defer l.release(x, y)
	out := l.alloc(slices.Concat(p.shared, p.rows, p.cols))
	for n := range p.shared.Elements() {
		product := &kernels.Product{Out: out.at(p.shared, n).rows(p.rows.Elements(), p.cols.Elements())}
		product.A, product.TransposeA, _ = x.at(p.shared, n).matrix(p.rows, p.summed)
		product.B, product.TransposeB, _ = y.at(p.shared, n).matrix(p.summed, p.cols)
		l.Add(product)
	}
	return out
}

// asMatrices returns a view that is a matrix at each place of the shared axes, and copies x only if that is not one.
func (l *lowering) asMatrices(x view, shared, rows, cols Shape) view {
	if _, _, ok := x.matrix(rows, cols); ok {
		return x.held()
	}
	return l.dense(x, slices.Concat(shared, rows, cols))
}

// byWeight multiplies by a matrix that the device keeps.
func (l *lowering) byWeight(p product, x view, w *Tensor) view {
	x = l.dense(x, slices.Concat(p.shared, p.rows, p.summed))
	defer l.release(x)
	out, rows, depth := l.alloc(slices.Concat(p.shared, p.rows, p.cols)), p.rows.Elements(), p.summed.Elements()
	var rounded kernels.Tensor
	if l.compute != kernels.F32 {
		rounded = l.Temp(l.compute, rows, depth)
	}
	for n := range p.shared.Elements() {
		operand, matrix := x.at(p.shared, n).rows(rows, depth), w
		if rounded.Present() {
			l.Add(&kernels.Copy{Dst: rounded, Src: operand})
			operand = rounded
		}
		for i, rest := len(p.shared)-1, n; i >= 0; i-- {
			matrix, rest = atPlace(matrix, p.shared[i].Name, rest%p.shared[i].Size), rest/p.shared[i].Size
		}
		weight, err := l.weight(matrix, p.cols, p.summed)
		l.Fail(err)
		l.Add(&kernels.MatMul{Out: out.at(p.shared, n).rows(rows, p.cols.Elements()), X: operand, W: weight})
	}
	return out
}
