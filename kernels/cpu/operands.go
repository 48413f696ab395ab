package cpu

import (
	"fmt"

	"lmx/kernels"
)

// A checker holds an op's first fault. Ops are checked in full before they run, because assembly
// checks no bounds and a worker has nobody to report to.
type checker struct{ err error }

func (c *checker) require(ok bool, what string) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("needs %s", what)
	}
}

func (c *checker) tensor(name string, t *kernels.Tensor, dtype kernels.DType, rows, cols int) {
	switch {
	case c.err != nil:
	case t.Rows != rows || t.Cols != cols || t.DType != dtype:
		c.err = fmt.Errorf("%s is %v [%d, %d], not %v [%d, %d]", name, t.DType, t.Rows, t.Cols, dtype, rows, cols)
	case !inBounds(t):
		c.err = fmt.Errorf("%s does not lie within a live buffer of this device", name)
	}
}

func (c *checker) floats(name string, t *kernels.Tensor, rows, cols int) {
	c.tensor(name, t, kernels.F32, rows, cols)
}

func (c *checker) optional(name string, t *kernels.Tensor, rows, cols int) {
	if t.Present() {
		c.floats(name, t, rows, cols)
	}
}

// indices checks a list whose entries lie in [low, high).
func (c *checker) indices(name string, t *kernels.Tensor, count, low, high int) {
	c.tensor(name, t, kernels.I32, count, 1)
	for i := 0; i < count && c.err == nil; i++ {
		c.index(name, indexAt(t, i), low, high)
	}
}

func (c *checker) index(name string, value, low, high int) {
	if (value < low || value >= high) && c.err == nil {
		c.err = fmt.Errorf("%s holds %d, which is not from %d to %d", name, value, low, high-1)
	}
}

func (c *checker) weight(w kernels.Weight) *weight {
	loaded, _ := w.Buffer.(*weight)
	c.require(loaded != nil && loaded.rows == w.Rows && loaded.cols == w.Cols && loaded.live(), "a live weight of this device")
	return loaded
}

func inBounds(t *kernels.Tensor) bool {
	if t.Rows == 0 || t.Cols == 0 {
		return true
	}
	b, ok := t.Buffer.(*buffer)
	return ok && min(t.Rows, t.Cols, t.Stride, t.Offset) >= 0 && t.Offset+((t.Rows-1)*t.Stride+t.Cols)*t.DType.Size() <= len(b.data)
}

// elements returns everything from a row's start to the end of its buffer's slack.
func elements[E float32 | int32](t *kernels.Tensor, row int) []E {
	data := t.Buffer.(*buffer).data
	return view[E](data[t.Offset+4*row*t.Stride : cap(data)])
}

func floatRow(t *kernels.Tensor, row int) []float32 { return elements[float32](t, row)[:t.Cols] }

func intRow(t *kernels.Tensor, row int) []int32 { return elements[int32](t, row)[:t.Cols] }

func indexAt(list *kernels.Tensor, i int) int { return int(elements[int32](list, i)[0]) }

// optionalRow is nil for an operand that was left out.
func optionalRow(t *kernels.Tensor, row int) []float32 {
	if !t.Present() {
		return nil
	}
	return floatRow(t, row)
}

// A rowJob applies a function to each row of an op.
type rowJob struct {
	op          kernels.Op
	each        func(w *worker, op kernels.Op, row int)
	rows, chunk int
}

func (j *rowJob) run(w *worker, task int) {
	for row := task * j.chunk; row < min(j.rows, (task+1)*j.chunk); row++ {
		j.each(w, j.op, row)
	}
}

// eachRow runs a checked op. A row's cost is a rough count of scalar operations.
func (d *device) eachRow(c checker, op kernels.Op, rows, rowCost int, each func(*worker, kernels.Op, int)) error {
	if c.err != nil || rowCost == 0 {
		return c.err
	}
	cost := ceilDiv(rowCost, d.Lanes)
	d.rows = rowJob{op: op, each: each, rows: rows, chunk: ceilDiv(minShare, cost)}
	d.pool.run(&d.rows, ceilDiv(rows, d.rows.chunk), rows*cost)
	d.rows = rowJob{}
	return nil
}
