package lang

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"lmx/internal/direction"
	"lmx/runtime/tensor"
)

const componentAxis = "component"

// A factorization gives several results for one matrix, each in row-major order.
type factorization func(values []float32, rows, cols int) ([][]float64, error)

// matrixAxes returns the axes that a call names as a matrix's rows and columns.
func (c *tensorCall) matrixAxes() (t *tensor.Tensor, rows, cols tensor.Axis) {
	t = tensor.Arrange(c.tensor(0), c.axis(1), c.axis(2))
	if c.fail(t.Err()); c.err != nil {
		return t, rows, cols
	}
	if c.parts[0].InPass {
		c.failf("the tensor is made of x, a capture or a parameter, and a matrix is factored only outside the pass")
	}
	return t, t.Shape()[len(t.Shape())-2], t.Shape()[len(t.Shape())-1]
}

// factors returns a tensor for each of a factorization's results, which have the given axes after any others of t.
func factors(name string, t *tensor.Tensor, factorize factorization, results ...tensor.Shape) []*tensor.Tensor {
	others := t.Shape()[:max(0, len(t.Shape())-2)]
	all := sync.OnceValues(func() ([][]float32, error) { return factorEach(t, factorize, len(results)) })
	tensors := make([]*tensor.Tensor, len(results))
	for i, axes := range results {
		key := func() (string, error) {
			digest, err := t.Digest()
			return fmt.Sprint(name, i, digest), err
		}
		switch shape := slices.Concat(others, axes); {
		case t.Err() != nil:
			tensors[i] = t
		case t.Varies():
			tensors[i] = Awaited(shape).Tensor
		default:
			tensors[i] = tensor.FromSource(shape, tensor.Lazy(key, func() ([]float32, error) {
				values, err := all()
				return values[i], err
			}))
		}
	}
	return tensors
}

var errNotFinite = errors.New("a matrix that is to be factored is empty, or holds a number that is not finite")

func factorEach(t *tensor.Tensor, factorize factorization, count int) ([][]float32, error) {
	results, sizes := make([][]float32, count), t.Shape().Sizes()
	rows, cols := sizes[len(sizes)-2], sizes[len(sizes)-1]
	values, err := t.Values()
	if err == nil && (rows*cols == 0 || slices.ContainsFunc(values, func(x float32) bool { return math.IsNaN(float64(x - x)) })) {
		err = errNotFinite
	}
	for first := 0; first < len(values) && err == nil; first += rows * cols {
		var parts [][]float64
		parts, err = factorize(values[first:][:rows*cols], rows, cols)
		for i, part := range parts {
			results[i] = append(results[i], narrowed(part)...)
		}
	}
	return results, err
}

func denseOf(values []float32, rows, cols int) *mat.Dense {
	wide := make([]float64, len(values))
	for i, x := range values {
		wide[i] = float64(x)
	}
	return mat.NewDense(rows, cols, wide)
}

// signOf makes a vector's largest entry positive, as a direction's is.
func signOf(vector []float64) float64 { return math.Copysign(1, floats.Max(vector)+floats.Min(vector)) }

var errNoConvergence = errors.New("the matrix's factors did not converge")

// singular returns the left vectors, the values and the right vectors.
func singular(t *tensor.Tensor, rows, cols tensor.Axis) []*tensor.Tensor {
	component := tensor.Axis{Name: componentAxis, Size: min(rows.Size, cols.Size)}
	return factors("svd 1", t, func(values []float32, rows, cols int) ([][]float64, error) {
		var f mat.SVD
		if !f.Factorize(denseOf(values, rows, cols), mat.SVDThin) {
			return nil, errNoConvergence
		}
		var u, v mat.Dense
		f.UTo(&u)
		f.VTo(&v)
		var lefts, rights []float64
		for i := range min(rows, cols) {
			left, right := mat.Col(nil, i, &u), mat.Col(nil, i, &v)
			floats.Scale(signOf(right), left)
			floats.Scale(signOf(right), right)
			lefts, rights = append(lefts, left...), append(rights, right...)
		}
		return [][]float64{lefts, f.Values(nil), rights}, nil
	}, tensor.Shape{component, rows}, tensor.Shape{component}, tensor.Shape{component, cols})
}

func svd(c *tensorCall) cty.Value {
	parts := singular(c.matrixAxes())
	return Object(map[string]cty.Value{"left": c.result(parts[0]), "values": c.result(parts[1]), "right": c.result(parts[2])})
}

func eigen(c *tensorCall) cty.Value {
	t, rows, cols := c.matrixAxes()
	if rows.Size != cols.Size && min(rows.Size, cols.Size) != tensor.Unknown {
		c.failf("the shape %v is not square", t.Shape())
	}
	component := tensor.Axis{Name: componentAxis, Size: rows.Size}
	parts := factors("eigen 1", t, func(values []float32, size, _ int) ([][]float64, error) {
		m := denseOf(values, size, size)
		if !mat.EqualApprox(m, m.T(), 1e-4*max(1, mat.Max(m), -mat.Min(m))) {
			return nil, errors.New("the matrix is not symmetric; use svd()")
		}
		var f mat.EigenSym
		if !f.Factorize(mat.NewSymDense(size, m.RawMatrix().Data), true) {
			return nil, errNoConvergence
		}
		f.VectorsTo(m)
		eigenvalues, vectors := f.Values(nil), []float64{}
		slices.Reverse(eigenvalues)
		for i := size - 1; i >= 0; i-- {
			vector := mat.Col(nil, i, m)
			vectors = append(vectors, floats.ScaleTo(vector, signOf(vector), vector)...)
		}
		return [][]float64{eigenvalues, vectors}, nil
	}, tensor.Shape{component}, tensor.Shape{component, rows})
	return Object(map[string]cty.Value{"values": c.result(parts[0]), "vectors": c.result(parts[1])})
}

func pca(c *tensorCall) cty.Value {
	t, samples, features := c.matrixAxes()
	k := c.whole(3, "k")
	if c.err == nil && (k < 1 || features.Size != tensor.Unknown && k > features.Size) {
		c.failf("k is %d, and must be from 1 to the length of (%v)", k, features)
	}
	component := tensor.Axis{Name: componentAxis, Size: k}
	parts := factors(fmt.Sprint("pca 1 ", k), t, func(values []float32, _, cols int) ([][]float64, error) {
		components, err := direction.PCA(slices.Collect(slices.Chunk(values, cols)), k)
		var axes, explained []float64
		for _, found := range components {
			axes, explained = append(axes, found.Axis...), append(explained, found.Explained)
		}
		return [][]float64{axes, explained}, err
	}, tensor.Shape{component, features}, tensor.Shape{component})
	return Object(map[string]cty.Value{"components": c.result(parts[0]), "explained": c.result(parts[1]), "mean": c.result(tensor.Mean(t, samples.Name))})
}
