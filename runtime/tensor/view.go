package tensor

import (
	"cmp"
	"slices"

	"lmx/kernels"
)

// A block is memory on a device.
type block struct {
	kernels.Tensor     // [1, any]
	users          int // of a block that a lowering made, and may use again
}

// A view lays axes over a block. They may be in any order, and a step of 0 repeats a value.
type view struct {
	*block
	shape  Shape
	steps  []int
	offset int
	dtype  kernels.DType
}

// viewOf is a dense tensor's view.
func viewOf(t kernels.Tensor, shape Shape) view {
	t.Rows, t.Cols, t.Stride = 1, t.Rows*t.Cols, t.Rows*t.Cols
	const forever = 1 << 30
	return view{&block{t, forever}, shape, shape.steps(), 0, kernels.F32}
}

// held returns the view for one more user, who must release it.
func (v view) held() view {
	v.users++
	return v
}

// step is 0 along an axis that the view lacks.
func (v view) step(axis string) int {
	if i := v.shape.Index(axis); i >= 0 {
		return v.steps[i]
	}
	return 0
}

// inMemoryOrder sorts axes as the view has them in memory. Those that it lacks or repeats come first.
func (v view) inMemoryOrder(axes Shape) Shape {
	return slices.SortedStableFunc(slices.Values(axes), func(a, b Axis) int {
		return cmp.Compare(uint(v.step(b.Name)-1), uint(v.step(a.Name)-1))
	})
}

// stored counts the values that the view does not repeat.
func (v view) stored() int {
	return slices.DeleteFunc(slices.Clone(v.shape), func(a Axis) bool { return v.step(a.Name) == 0 }).Elements()
}

// at is the view at the nth place of some axes, without them.
func (v view) at(axes Shape, n int) view {
	for _, a := range slices.Backward(axes) {
		if n > 0 {
			v.offset, n = v.offset+n%a.Size*v.step(a.Name), n/a.Size
		}
	}
	rest := v.shape.Without(axes.Names()...)
	v.shape, v.steps = rest, mapped(rest.Names(), v.step)
	return v
}

// run returns the one step that goes through some axes in order, if there is one.
func (v view) run(axes Shape) (step int, ok bool) {
	step, length := 1, 1
	for _, a := range slices.Backward(axes) {
		switch {
		case a.Size == 1:
		case length == 1:
			step = v.step(a.Name)
		case v.step(a.Name) != step*length:
			return 0, false
		}
		length *= a.Size
	}
	return step, step > 0
}

// matrix returns the view with some axes as its rows and others as its columns, if it is such a matrix or the transpose of one.
func (v view) matrix(rows, cols Shape) (_ kernels.Tensor, transposed, ok bool) {
	down, rowsRun := v.run(rows)
	across, colsRun := v.run(cols)
	m := v.rows(rows.Elements(), cols.Elements())
	if transposed = across != 1; transposed {
		m, down, across = v.rows(m.Cols, m.Rows), across, down
	}
	if m.Rows > 1 {
		m.Stride = down
	}
	return m, transposed, rowsRun && colsRun && across == 1 && m.Stride >= m.Cols
}

// rows returns a dense matrix at the view's start.
func (v view) rows(rows, cols int) kernels.Tensor {
	return kernels.Tensor{Buffer: v.Buffer, DType: v.dtype, Offset: v.Offset + 4*v.offset, Rows: rows, Cols: cols, Stride: cols}
}
