package kernels

// The ops in this file, with Product, MatMul and TopK, are what expressions over tensors come to. Their tensors are F32 on every device.

// A Scalar is a function of the elements a, b and c.
type Scalar uint8

// The functions. A comparison gives 1 or 0, and any other function of a NaN gives NaN.
const (
	Identity    Scalar = iota // a
	FromInteger               // a, which is I32
	Floor
	Sqrt
	Exp
	Log
	Logistic          // 1/(1 + e^−a)
	HyperbolicTangent // tanh a
	Plus              // a + b
	Minus
	Times
	Over
	Greatest
	Least
	Less
	AtMost
	Equal
	// Pick is the element of A's view that lies b × Map.PickStep further on, or NaN unless b is a whole number below Map.PickCount.
	Pick
	Where // b if a is not 0, and otherwise c
	Scalars
)

// Operands is how many elements the function reads.
func (s Scalar) Operands() int {
	switch {
	case s < Plus:
		return 1
	case s < Where:
		return 2
	}
	return 3
}

// MapAxes is how many axes a Map has.
const MapAxes = 4

// A View lays axes over one row of memory. Its element (i, j, k, l) is in the column Steps·(i, j, k, l), so a step of 0 repeats a value.
type View struct {
	Tensor // [1, any]
	Steps  [MapAxes]int
}

// Map sets each element of Out to a function of those of In. Out overlaps neither itself nor them, and has fewer than 2³¹ elements.
type Map struct {
	Function            Scalar
	Sizes               [MapAxes]int
	Out                 View
	In                  [3]View // as many as the function has operands
	PickStep, PickCount int
}

// Elements is how many the op writes.
func (m *Map) Elements() int { return m.Sizes[0] * m.Sizes[1] * m.Sizes[2] * m.Sizes[3] }

// Reduce finds the sum of each row, or with Maximum its greatest element. Either is NaN if an element is.
type Reduce struct {
	Out     Tensor // [n, 1]
	X       Tensor // [n, at least 1]
	Maximum bool
}

func (*Map) op()    {}
func (*Reduce) op() {}
